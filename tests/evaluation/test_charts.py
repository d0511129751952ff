"""A report's charts, read back from their SVG as a person reads them: by the ticks."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jinja2 import Environment, PackageLoader, StrictUndefined

from handraise.evaluation.report.charts import charts, sweep_charts
from handraise.evaluation.report.pen import COLOURS, LETTER_WIDTH

LOADER = PackageLoader("handraise.evaluation.report", ".")
TEMPLATE = Environment(loader=LOADER, autoescape=True, undefined=StrictUndefined).get_template("chart.html")
shares = st.integers(0, 1000).map(lambda count: count / 1000)


def report_of(methods, **more):
    methods = {
        name: {"interval": [accuracy] * 2, "accuracy": accuracy, "asked": asked, "tokens": tokens}
        for name, (accuracy, asked, tokens) in methods.items()
    }
    usual = {"study": "answers", "reference": "handraise", "goal": 0.9, "learning_curve": []}
    return usual | {"methods": methods} | more


def drawn(found):
    return {chart.title: ElementTree.fromstring(TEMPLATE.module.svg(chart.pen)) for chart in found}


def read(svg, name):
    """The values at the method's dots."""
    ticks = {"x": [], "y": []}
    for text in svg.findall("text[@x]"):
        if (number := (text.text or "").rstrip("%").replace(",", "")).replace(".", "").isdigit():
            side = "y" if text.get("text-anchor") == "end" else "x"
            ticks[side].append((float(text.get(side)), float(number) / (100 if "%" in text.text else 1)))
    assert all(2 <= len(each) <= 7 for each in ticks.values())
    return [
        tuple(np.polyval(np.polyfit(*zip(*ticks[s], strict=True), 1), float(dot.get(f"c{s}"))) for s in "xy")
        for dot in svg.findall(f"circle[@color='{COLOURS[name]}']")
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(shares, shares.filter(bool), st.integers(1, 10**6)), min_size=2, max_size=2))
def test_each_dot_is_in_the_plot_and_where_the_ticks_say(figures):
    methods = dict(zip(["handraise", "margin"], figures, strict=True))
    svgs = drawn(charts(report_of(methods)))
    for name, (accuracy, asked, tokens) in methods.items():
        assert read(svgs["Accuracy against share asked"], name) == [
            pytest.approx((asked, accuracy), abs=0.002)
        ]
        [(x, y)] = read(svgs["Accuracy against tokens"], name)
        assert abs(y - accuracy) < 0.002 and abs(x - tokens) < 0.002 * max(each[2] for each in figures)
    for svg in svgs.values():
        width, height = (float(svg.find("svg").get(side)) for side in ("width", "height"))
        assert all(
            0 <= float(d.get("cx")) <= width and 0 <= float(d.get("cy")) <= height for d in svg.iter("circle")
        )


def test_the_names_of_methods_that_tie_do_not_cover_each_other():
    _, tokens = charts(report_of(dict.fromkeys([*COLOURS][:12], (0.8, 0.1, 500))))
    assert {words.text for words in tokens.pen.words} == {*[*COLOURS][:12]}
    for one, other in combinations(tokens.pen.words, 2):
        assert abs(one.y - other.y) >= 10 or (
            one.anchor != other.anchor and abs(one.x - other.x) > LETTER_WIDTH
        )


def test_a_goal_that_is_never_reached_leaves_a_gap_and_says_so():
    curve = [{"answers": 10 * n, "asked_for_goal": s} for n, s in enumerate([0.9, 0.7, None, 0.3, 0.2])]
    svg = drawn(charts(report_of({"handraise": (0.8, 0.1, 0)}, learning_curve=curve)))["Learning curve"]
    expected = [(0, 0.9), (10, 0.7), (30, 0.3), (40, 0.2)]
    np.testing.assert_allclose(read(svg, "handraise"), expected, atol=0.02)
    assert svg.find("svg/path").get("d").count("M") == 2 and "never" in svg.itertext()


def test_swept_values_stay_text_and_a_method_may_miss_one():
    both, one = {"handraise": (0.8, 0, 0), "single": (0.7, 0, 0)}, {"handraise": (0.9, 0, 0)}
    report = report_of(both, sweeps={"model": {"<b>&": report_of(both), "$x$": report_of(one)}})
    [svg] = drawn(sweep_charts(report, "model")).values()
    assert {"<b>&", "$x$"} <= {*svg.itertext()} and len(svg.findall("circle")) == 3

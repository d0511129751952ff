"""The charts of a report."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.ticker import MaxNLocator

from handraise.evaluation.report.pen import GUIDE, Chart, Figures, Pen, drawn

DASHED = ("oracle", "random", "cache-cold")
CACHES = ("cache", "cache-cold")
CLEARLY_WORSE = 0.25
"""A cache that is this far behind, as on questions that never repeat, would flatten the rest of a chart."""


def charts(report: Figures) -> Iterator[Chart]:
    """Those for which the report has something to show."""
    methods = report["methods"].values()
    spends = any(each["tokens"] for each in methods)
    if report["study"] == "advice":
        yield drawn(report, _ranking, "Success", "Bars are 95% intervals.")
        if spends:
            yield drawn(report, _tokens, "Success against tokens", "Higher and further left is better.")
        if any(len(each["waves"]) > 1 for each in methods):
            yield drawn(report, _waves, "Learning curve", "Each wave of requests remembers those before it.")
        return
    if any(each["asked"] or "curve" in each for each in methods):
        caption = (
            "Lines sweep the share asked. Dots are the rows of the table. Higher and further left is better."
        )
        yield drawn(report, _asking, "Accuracy against share asked", caption)
    else:
        yield drawn(report, _ranking, "Accuracy", "Bars are 95% intervals.")
    if spends:
        caption = "The team's tokens for one question, with 95% intervals. Hollow dots had the expert's help."
        yield drawn(report, _tokens, "Accuracy against tokens", caption)
    if report["learning_curve"]:
        caption = f"The share of unseen questions to ask for {100 * report['goal']:g}%, as answers add up."
        yield drawn(report, _learning, "Learning curve", caption)
    if any("reliability" in each for each in methods):
        caption = "Of the team's own answers. On the diagonal, a confidence of 80% is right 80% of the time."
        yield drawn(report, _reliability, "Reliability", caption)


def sweep_charts(report: Figures, name: str) -> Iterator[Chart]:
    variants, flag = report["sweeps"][name], name.replace("_", "-")
    for key, what in (("accuracy", "Accuracy"), ("asked", "Share asked")):
        if any(each.get(key) for variant in variants.values() for each in variant["methods"].values()):
            yield drawn(report, partial(_sweep, name=name, key=key, what=what), f"{what} by {flag}")


def _in_view(report: Figures) -> Figures:
    lead = report["methods"][report["reference"]]["accuracy"]
    far_behind = [
        name for name in CACHES if report["methods"].get(name, {}).get("accuracy", 1) < lead - CLEARLY_WORSE
    ]
    return {name: each for name, each in report["methods"].items() if name not in far_behind}


def _asking(pen: Pen, report: Figures) -> None:
    shown = _in_view(report)
    for name, each in report["methods"].items():
        if curve := each.get("curve"):
            pen.line(name, np.linspace(0, 1, len(curve)), curve, name in DASHED, clip_on=True)
        if name in shown:
            pen.dot(name, each["asked"], each["accuracy"], listed=not curve)
    starts = [each["curve"][0] for name, each in shown.items() if "curve" in each and name not in CACHES]
    floor = min([*starts, *(each["accuracy"] for each in shown.values())])
    top = max(max(each.get("best_accuracy", 0), each["accuracy"]) for each in shown.values())
    if floor <= report["goal"] <= top:
        pen.axes.axhline(report["goal"], **GUIDE)
    room = max(top - floor, 0.02)
    pen.axes.set(xlim=(-0.015, 1.015), ylim=(floor - 0.08 * room, top + 0.05 * room))
    pen.label("questions sent to the expert", "accuracy", "xy")


def _tokens(pen: Pen, report: Figures) -> None:
    shown = _in_view(report)
    for name, each in shown.items():
        pen.axes.plot([each["tokens"]] * 2, each["interval"], color=pen.colour(name), lw=1, alpha=0.4)
        pen.dot(name, each["tokens"], each["accuracy"], hollow=bool(each.get("asked")))
    pen.axes.set_xlim(np.array([-0.04, 1.3]) * max(1, *(each["tokens"] for each in shown.values())))
    pen.axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    pen.axes.xaxis.set_major_formatter("{x:,.0f}")
    pen.label("tokens", "success" if report["study"] == "advice" else "accuracy", "y")
    pen.name({name: (each["tokens"], each["accuracy"]) for name, each in shown.items()})


def _learning(pen: Pen, report: Figures) -> None:
    points = report["learning_curve"]
    shares, last = np.array([point["asked_for_goal"] for point in points], float), max(1, len(points) - 1)
    pen.line("handraise", range(len(points)), shares, marker="o", ms=5)
    for name in ("margin", "oracle"):
        if (share := report["methods"].get(name, {}).get("asked_for_goal")) is not None:
            pen.line(name, [0, last], [share] * 2, name in DASHED)
    for place in np.flatnonzero(np.isnan(shares)).tolist():
        pen.axes.text(
            place, 0.03, "never", rotation=90, ha="center", transform=pen.axes.get_xaxis_transform()
        )
    pen.axes.set_xticks(range(len(points)), [f"{point['answers']:,}" for point in points])
    pen.axes.set(xlim=(-0.3, last + 0.3), ylim=(0, max(0.02, 1.08 * pen.axes.get_ylim()[1])))
    pen.label("expert's answers learned from", f"asked for {100 * report['goal']:g}%", "y")


def _reliability(pen: Pen, report: Figures) -> None:
    pen.axes.plot([0, 1], [0, 1], **GUIDE)
    forecasting = [name for name, each in report["methods"].items() if "reliability" in each]
    wanted = ("handraise", "margin", "confidence", "policy", report["reference"])
    for name in [name for name in forecasting if name in wanted] or forecasting:
        bins = report["methods"][name]["reliability"]
        sure, right, count = (
            np.array([b[key] for b in bins]) for key in ("confidence", "accuracy", "questions")
        )
        pen.line(name, sure, right, lw=1.2, alpha=0.6)
        pen.axes.scatter(sure, right, 8 + 260 * count / count.sum(), pen.colour(name), lw=0, clip_on=False)
    pen.axes.set(xlim=(-0.015, 1.03), ylim=(-0.02, 1.05))
    pen.label("confidence (larger dots hold more questions)", "right", "xy")


def _ranking(pen: Pen, report: Figures) -> None:
    ranked = sorted(report["methods"].items(), key=lambda item: item[1]["accuracy"])
    for place, (name, each) in enumerate(ranked):
        pen.axes.plot(each["interval"], [place] * 2, color=pen.colour(name), lw=2, alpha=0.5)
        pen.dot(name, each["accuracy"], place)
    pen.axes.set_yticks(range(len(ranked)), [name for name, _ in ranked])
    pen.axes.set(xlim=(-0.015, 1.03), ylim=(-0.6, len(ranked) - 0.4))
    left = 0.04 + 0.017 * max(len(name) for name, _ in ranked)
    pen.axes.set_position((left, 0.1, 0.96 - left, 0.87))
    pen.label("", "", "x")


def _waves(pen: Pen, report: Figures) -> None:
    for name, each in report["methods"].items():
        if name in (report["reference"], "paper") or "memory" in name:
            requests, success = ([wave[key] for wave in each["waves"]] for key in ("requests", "success"))
            pen.line(name, np.cumsum(requests), success, marker="o", ms=4)
    pen.axes.set_ylim(-0.02, 1.05)
    pen.axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    pen.label("requests so far", "success in the wave", "y")


def _sweep(pen: Pen, report: Figures, name: str, key: str, what: str) -> None:
    """A method that asks as often as the report's own is left out of the shares asked."""
    variants = report["sweeps"][name]
    lines = {
        method: [variant["methods"].get(method, {}).get(key, np.nan) for variant in variants.values()]
        for variant in variants.values()
        for method in _in_view(variant)
    }
    lead = np.array(lines.get(report["reference"], np.nan))
    for method, values in lines.items():
        follows = method != report["reference"] and np.all(np.isnan(values) | np.isclose(values, lead))
        if key == "accuracy" or not (follows or method == "expert" or not np.nansum(values)):
            pen.line(method, range(len(values)), values, method in DASHED, marker="o", ms=4)
    room = max(5, 44 // len(variants))
    pen.axes.set_xticks(range(len(variants)), [v if len(v) <= room else f"…{v[-room:]}" for v in variants])
    pen.axes.margins(x=0.12)
    pen.label(name.replace("_", "-"), what.lower(), "y")

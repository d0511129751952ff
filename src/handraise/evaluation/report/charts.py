"""The charts of a report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from handraise.evaluation.report import axis
from handraise.evaluation.report.pen import LETTER_WIDTH, WIDTH, Figures, Pen

DASHED = ("oracle", "random", "cache-cold")
CACHES = ("cache", "cache-cold")
CLEARLY_WORSE = 0.25
"""A cache that is this far behind, as on questions that never repeat, would flatten the rest of a chart."""
ALL = (-0.02, 1.03)
"""From 0 to 1, with room for a dot at each end."""


class Chart(NamedTuple):
    pen: Pen
    title: str
    caption: str = ""


def charts(report: Figures) -> Iterator[Chart]:
    """Those for which the report has something to show."""
    methods = report["methods"].values()
    spends = any(each["tokens"] for each in methods)
    if report["study"] == "advice":
        yield Chart(_ranking(report), "Success", "Bars are 95% intervals.")
        if spends:
            yield Chart(_tokens(report), "Success against tokens", "Higher and further left is better.")
        if any(len(each["waves"]) > 1 for each in methods):
            yield Chart(_waves(report), "Learning curve", "Each wave of requests remembers those before it.")
        return
    if any(each["asked"] or "curve" in each for each in methods):
        caption = (
            "Lines sweep the share asked. Dots are the rows of the table. Higher and further left is better."
        )
        yield Chart(_asking(report), "Accuracy against share asked", caption)
    else:
        yield Chart(_ranking(report), "Accuracy", "Bars are 95% intervals.")
    if spends:
        caption = "The team's tokens for one question, with 95% intervals. Hollow dots had the expert's help."
        yield Chart(_tokens(report), "Accuracy against tokens", caption)
    if report["learning_curve"]:
        caption = f"The share of unseen questions to ask for {100 * report['goal']:g}%, as answers add up."
        yield Chart(_learning(report), "Learning curve", caption)
    if any("reliability" in each for each in methods):
        caption = "Of the team's own answers. On the diagonal, a confidence of 80% is right 80% of the time."
        yield Chart(_reliability(report), "Reliability", caption)


def sweep_charts(report: Figures, name: str) -> Iterator[Chart]:
    variants, flag = report["sweeps"][name], name.replace("_", "-")
    for key, what in (("accuracy", "Accuracy"), ("asked", "Share asked")):
        if any(each.get(key) for variant in variants.values() for each in variant["methods"].values()):
            yield Chart(_sweep(report, name, key, what), f"{what} by {flag}")


def _in_view(report: Figures) -> Figures:
    lead = report["methods"][report["reference"]]["accuracy"]
    far_behind = [
        name for name in CACHES if report["methods"].get(name, {}).get("accuracy", 1) < lead - CLEARLY_WORSE
    ]
    return {name: each for name, each in report["methods"].items() if name not in far_behind}


def _asking(report: Figures) -> Pen:
    shown = _in_view(report)
    starts = [each["curve"][0] for name, each in shown.items() if "curve" in each and name not in CACHES]
    floor = min([*starts, *(each["accuracy"] for each in shown.values())])
    top = max(max(each.get("best_accuracy", 0), each["accuracy"]) for each in shown.values())
    asked = axis.shares("questions sent to the expert", ALL)
    pen = Pen(report, asked, axis.shares("accuracy", axis.around([floor, top])))
    if floor <= report["goal"] <= top:
        pen.guide((asked.low, report["goal"]), (asked.high, report["goal"]))
    for name, each in report["methods"].items():
        if curve := each.get("curve"):
            pen.line(name, np.linspace(0, 1, len(curve)), curve, name in DASHED)
        if name in shown:
            pen.dot(name, each["asked"], each["accuracy"], listed=not curve)
    return pen


def _tokens(report: Figures) -> Pen:
    shown = _in_view(report)
    most = max(1, *(each["tokens"] for each in shown.values()))
    ends = axis.around(y for each in shown.values() for y in (each["accuracy"], *each["interval"]))
    measure = "success" if report["study"] == "advice" else "accuracy"
    pen = Pen(report, axis.counts("tokens", (-0.04 * most, 1.3 * most)), axis.shares(measure, ends))
    for name, each in shown.items():
        pen.interval(name, [each["tokens"]] * 2, each["interval"], width=1)
        pen.dot(name, each["tokens"], each["accuracy"], hollow=bool(each.get("asked")))
    pen.name({name: (each["tokens"], each["accuracy"]) for name, each in shown.items()})
    return pen


def _learning(report: Figures) -> Pen:
    points = report["learning_curve"]
    shares = np.array([point["asked_for_goal"] for point in points], float)
    levels = {
        name: share
        for name in ("margin", "oracle")
        if (share := report["methods"].get(name, {}).get("asked_for_goal")) is not None
    }
    answers = axis.names("expert's answers learned from", [f"{p['answers']:,}" for p in points], margin=0.3)
    top = 1.1 * np.nanmax([0.02, *shares, *levels.values()])
    pen = Pen(report, answers, axis.shares(f"asked for {100 * report['goal']:g}%", (-0.02 * top, top)))
    pen.line("handraise", range(len(points)), shares, marked=True)
    for name, share in levels.items():
        pen.line(name, [answers.low, answers.high], [share] * 2, name in DASHED)
    for place in np.flatnonzero(np.isnan(shares)).tolist():
        pen.upright(place, "never")
    return pen


def _reliability(report: Figures) -> Pen:
    stated = axis.shares("confidence (larger dots hold more questions)", ALL)
    pen = Pen(report, stated, axis.shares("right", ALL))
    pen.guide((0, 0), (1, 1))
    forecasting = [name for name, each in report["methods"].items() if "reliability" in each]
    wanted = ("handraise", "margin", "confidence", "policy", report["reference"])
    for name in [name for name in forecasting if name in wanted] or forecasting:
        bins = report["methods"][name]["reliability"]
        sure, right, count = ([b[key] for b in bins] for key in ("confidence", "accuracy", "questions"))
        pen.line(name, sure, right)
        for x, y, questions in zip(sure, right, count, strict=True):
            pen.bubble(name, x, y, questions / sum(count))
    return pen


def _ranking(report: Figures) -> Pen:
    ranked = sorted(report["methods"], key=lambda name: report["methods"][name]["accuracy"])
    left = min(12 + LETTER_WIDTH * max(map(len, ranked)), WIDTH / 2)
    pen = Pen(report, axis.shares("", ALL), axis.names("", ranked, margin=0.6), left)
    for place, name in enumerate(ranked):
        pen.interval(name, report["methods"][name]["interval"], [place] * 2, width=2)
        pen.dot(name, report["methods"][name]["accuracy"], place)
    return pen


def _waves(report: Figures) -> Pen:
    shown = {
        name: (np.cumsum([wave["requests"] for wave in each["waves"]]), [w["success"] for w in each["waves"]])
        for name, each in report["methods"].items()
        if name in (report["reference"], "paper") or "memory" in name
    }
    ends = axis.around((count for requests, _ in shown.values() for count in requests), least=1)
    pen = Pen(report, axis.counts("requests so far", ends), axis.shares("success in the wave", ALL))
    for name, (requests, success) in shown.items():
        pen.line(name, requests, success, marked=True)
    return pen


def _sweep(report: Figures, name: str, key: str, what: str) -> Pen:
    """A method that asks as often as the report's own is left out of the shares asked."""
    variants = report["sweeps"][name]
    lines = {
        method: [variant["methods"].get(method, {}).get(key, np.nan) for variant in variants.values()]
        for variant in variants.values()
        for method in _in_view(variant)
    }
    lead, shown = np.array(lines.get(report["reference"], np.nan)), {}
    for method, values in lines.items():
        follows = method != report["reference"] and np.all(np.isnan(values) | np.isclose(values, lead))
        if key == "accuracy" or not (follows or method == "expert" or not np.nansum(values)):
            shown[method] = values
    room = max(5, 44 // len(variants))
    texts = [text if len(text) <= room else f"…{text[-room:]}" for text in variants]
    swept = axis.names(name.replace("_", "-"), texts, margin=0.12 * max(1, len(texts) - 1))
    ends = axis.around(value for values in shown.values() for value in values)
    pen = Pen(report, swept, axis.shares(what.lower(), ends))
    for method, values in shown.items():
        pen.line(method, range(len(values)), values, method in DASHED, marked=True)
    return pen

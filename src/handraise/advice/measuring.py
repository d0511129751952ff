"""Figures of a method, from its advice on a set of requests. Each function gives one row of a table."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from handraise.advice.types import Advice

Figures = dict[str, float | None]


def graded(advice: Sequence[Advice], possible: Sequence[bool], passes: Sequence[bool]) -> Figures:
    """By outside truth: whether each request can be met, and whether what was recommended meets it."""
    rows = list(zip(advice, possible, passes, strict=True))
    given = [(each, good) for each, _, good in rows if each.status == "recommended"]
    impossible = [each for each, can, _ in rows if not can]
    return {
        "success": _mean(each.status == "recommended" and good for each, can, good in rows if can),
        "violations": sum(not good for _, good in given),
        "refused": _mean(each.status == "none" for each in impossible),
        "refused or doubted": _mean(each.status == "none" or _is_doubted(each) for each in impossible),
        "unsure": _mean(each.status == "unsure" for each in advice),
        "confidence": _mean(each.confidence or 0.0 for each, _ in given),
        "right": _mean(good for _, good in given),
        "brier": _mean(((each.confidence or 0.0) - good) ** 2 for each, good in given),
    } | _costs(advice)


def self_judged(advice: Sequence[Advice]) -> Figures:
    """The paper's success, where no outside truth exists: judged right, agreeing, and p above one half."""

    def succeeds(each: Advice) -> bool:
        agrees = all(check.met for check in each.constraints)
        return (
            each.status == "recommended" and agrees and not _is_doubted(each) and (each.acceptance or 0) > 0.5
        )

    return {
        "success": _mean(map(succeeds, advice)),
        "recommended": _mean(each.status == "recommended" for each in advice),
    } | _costs(advice)


def _is_doubted(advice: Advice) -> bool:
    """It was handed over although the evaluator had failed it, as the paper's loop may."""
    last = [trial for trial in advice.trials if trial.recommendation == advice.recommendation][-1:]
    return any(not trial.sound for trial in last) and not advice.verified


def _costs(advice: Sequence[Advice]) -> Figures:
    return {
        "acceptance": _mean(each.acceptance for each in advice if each.acceptance is not None),
        "iterations": _mean(each.iterations for each in advice),
        "calls": _mean(each.model_calls for each in advice),
        "tokens": _mean(each.tokens for each in advice),
        "failed": sum(each.status == "failed" for each in advice),
    }


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None

"""The sentence that a report opens with, and the commands that achieve what it says."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from handraise.evaluation.context import USUAL_TARGET, EvalContext
from handraise.evaluation.expert import GOLD
from handraise.evaluation.figures import Figures
from handraise.evaluation.options import label_of
from handraise.questions.types import Columns

YARDSTICKS = ("oracle", "expert")
RIVALS = {
    "margin": "asking where the vote is split",
    "confidence": "asking where one agent is unsure",
    "cache": "a similarity cache",
    "random": "asking at random",
}


def percent(share: float, digits: int = 1) -> str:
    return f"{100 * share:.{digits}f}%"


def reference_among(accuracies: Mapping[str, float]) -> str:
    """The method that the report speaks of: Handraise, or else the most accurate that could be used."""
    usable = {name: value for name, value in accuracies.items() if name not in YARDSTICKS} or accuracies
    return next(
        (name for name in ("handraise", "handraise-cold") if name in usable),
        max(usable, key=usable.__getitem__),
    )


def headline(context: EvalContext, report: Figures) -> str:
    name = report["reference"]
    ours, target = report["methods"][name], context.aim.target_accuracy
    meaning = "accuracy" if report["standard"] == "gold" else "agreement with the expert"
    result, asked = f"{percent(ours['accuracy'])} {meaning}", _rounded(ours["asked"])
    if not name.startswith("handraise"):
        return f"The most accurate of these methods is {name}: {result}, with {asked} sent to the expert."
    missed = f"{100 * target:g}% is out of reach here. " if target and _best(ours) < target else ""
    if not ours["asked"]:
        return f"{missed}The team alone reaches {result}, with nothing sent to an expert."
    hours = ours["expert_hours_per_1000"]
    time = f" ({hours:,.1f} hours of their time for every 1,000)" if hours else ""
    alone = (
        f"; the team alone reaches {percent(ours['unaided_accuracy'])}" if "unaided_accuracy" in ours else ""
    )
    return f"{missed}Send {asked} of the questions to the expert{time} to reach {result}{alone}."


def remarks(context: EvalContext, report: Figures) -> Iterator[str]:
    """What a reader of the headline asks next."""
    methods, name, target = report["methods"], report["reference"], context.aim.target_accuracy
    ours, goal, aim = methods[name], f"{100 * report['goal']:g}%", " ".join(_aim(context))
    low, high = map(percent, ours["interval"])
    short = f" That is short of {goal}." if target and ours["accuracy"] < target <= _best(ours) else ""
    yield f"Measured on {report['questions']:,} questions; the 95% interval is {low} to {high}.{short}"
    if "handraise" in methods and (cold := methods.get("handraise-cold")):
        yield (
            f"That is after training on past questions. From an empty home, {aim} "
            f"sent {_rounded(cold['asked'])} and reached {percent(cold['accuracy'])}."
        )
    if needs := _needs(methods):
        yield f"In hindsight, {goal} takes sending {', '.join(needs)}."
    if context.expert and report["strong"] < (target or USUAL_TARGET):
        instead = "" if context.setup.settings.names_aim else f", so the aim here is {aim}"
        yield f"Sending everything reaches only {percent(report['strong'])}, as the expert errs too{instead}."
    if ours["asked"] and report["standard"] == "expert" and not ours["expert_hours_per_1000"]:
        yield "For the expert's hours, give the seconds of one answer with --expert-delay."
    if ours.get("capped") and (target or context.aim.defer_cost is not None):
        yield "Without the budget, Handraise would ask more."
    elif target and name == "handraise" and context.expert and _best(ours) >= target:
        yield (
            f"The --defer-cost below may land on either side of {goal}. "
            f"To hold {goal}, give --target-accuracy {target:g} in its place, which audits and asks more."
        )


def _needs(methods: Figures) -> list[str]:
    """The shares at which Handraise and the two best baselines reach the goal."""
    shares = {name: each.get("asked_for_goal") for name, each in methods.items()}
    rivals = sorted((name for name in RIVALS if shares.get(name) is not None), key=shares.__getitem__)[:2]
    said = [f"{_rounded(shares[name])} by {RIVALS[name]}" for name in rivals]
    ours = shares.get("handraise")
    return [f"{_rounded(ours)} with Handraise", *said] if said and ours is not None else said


def _best(figures: Figures) -> float:
    """Of the accuracies that more or less asking would give."""
    best: float = figures.get("best_accuracy") or (1 if figures["asked"] else figures["accuracy"])
    return best


def _rounded(share: float) -> str:
    return percent(share, int(0 < share < 0.1))


def setting(
    context: EvalContext, report: Figures, source: Sequence[str], columns: Columns, labels: Path | None
) -> list[str]:
    """Commands that run the report's method on new questions. `source` names the rows to train on."""
    settings, roster, name = context.exam.settings, context.models.roster, report["reference"]
    if context.setup.options.adapter:  # `run` takes its adapter from the home
        return []
    models = context.setup.part("model") or roster.names or "none"
    kind = context.setup.part("kind") or (len(context.exam.tasks) == 1 and context.rows[0].question.kind)
    remembered = flags(
        model=[*map(label_of, models)] if isinstance(models, list | tuple) else label_of(models),
        kind=not context.exam.own_kind and kind,
        labels=labels,
        instructions=settings.instructions,
        encoder=settings.encoder,
    )
    shared = flags(id_column=columns.id, question_column=[*columns.question])
    shared += flags(**settings.model_dump(include={"agents", "rounds", "max_tokens"}, exclude_defaults=True))
    shared += ["--no-memory"] * (not settings.remembers)
    shared += flags(kind=label_of(kind)) if context.exam.own_kind else []  # a home loads no code by itself
    run, asking = (
        ["run", "NEW_FILE"],
        flags(expert=None if context.expert in ("stored", GOLD) else context.expert or "none"),
    )
    if name == "handraise":
        shared += ["--memory-tokens", "0"] * bool(roster.members)
        answers = flags(gold_column=columns.gold, expert_column=columns.expert)
        price = report["methods"][name].get("defer_cost")
        asking += flags(
            defer_cost=None if price is None else math.floor(1000 * price) / 1000, budget=context.aim.budget
        )
        commands = [["train", *source, *remembered, *shared, *answers], [*run, *shared, *asking]]
    else:
        how = {
            "handraise-cold": [*asking, *_aim(context)],
            "policy": ["--policy", label_of(context.setup.part("policy")), *asking, *_aim(context)],
            "single": ["--agents", "1", "--policy", "margin", "--expert", "none"],
            "self-consistency": ["--policy", "margin", "--expert", "none"],
            "margin": ["--policy", "margin", *asking, "--budget", f"{report['methods'][name]['asked']:.3f}"],
            "hila": [*flags(policy="backbone", protocol="paper", defer_cost=context.aim.cost), *asking],
        }
        commands = [[*run, *remembered, *shared, *how[name]]] if name in how else []
    return [command(*words) for words in commands]


def command(*words: str) -> str:
    return shlex.join(["handraise", *words])


def _aim(context: EvalContext) -> list[str]:
    aim = context.aim
    return flags(defer_cost=aim.defer_cost, target_accuracy=aim.target_accuracy, budget=aim.budget)


def flags(**values: Any) -> list[str]:
    return [
        word
        for name, value in values.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None and each is not False
        for word in (f"--{name.replace('_', '-')}", str(each))
    ]

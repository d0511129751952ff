"""The sentence that a report opens with, and the commands that achieve what it says."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from handraise.evaluation.bench import USUAL_TARGET, Bench
from handraise.evaluation.figures import Figures
from handraise.evaluation.options import label_of
from handraise.questions.types import Columns

YARDSTICKS = ("oracle", "expert")
RIVALS = {
    "margin": "asking where the vote is split",
    "random": "asking at random",
    "cache": "a similarity cache",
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


def headline(bench: Bench, report: Figures) -> str:
    name = report["reference"]
    ours, target = report["methods"][name], bench.aim.target_accuracy
    meaning = "accuracy" if report["standard"] == "gold" else "agreement with the expert"
    result, asked = f"{percent(ours['accuracy'])} {meaning}", _rounded(ours["asked"])
    if not name.startswith("handraise"):
        return f"The best of these methods is {name}: {result}, with {asked} sent to the expert."
    missed = f"{100 * target:g}% is out of reach here. " if target and _best(ours) < target else ""
    if not ours["asked"]:
        return f"{missed}The team alone reaches {result}, with nothing sent to an expert."
    hours = ours["expert_hours_per_1000"]
    time = f" ({hours:,.1f} hours of their time for every 1,000)" if hours else ""
    alone = (
        f"; the team alone reaches {percent(ours['unaided_accuracy'])}" if "unaided_accuracy" in ours else ""
    )
    return f"{missed}Send {asked} of the questions to the expert{time} to reach {result}{alone}."


def remarks(bench: Bench, report: Figures) -> Iterator[str]:
    """What a reader of the headline asks next."""
    methods, aim, goal = report["methods"], bench.aim, f"{100 * report['goal']:g}%"
    ours, count = methods[report["reference"]], report["questions"]
    low, high = map(percent, ours["interval"])
    yield f"Measured on {count:,} questions; the 95% interval is {low} to {high}."
    if "handraise" in methods and (cold := methods.get("handraise-cold")):
        yield (
            f"That is after training on past questions. From an empty home, {' '.join(_aim(bench))} "
            f"sent {_rounded(cold['asked'])} and reached {percent(cold['accuracy'])}."
        )
    needs = [(how, methods.get(name, {}).get("asked_for_goal")) for name, how in RIVALS.items()]
    if said := [f"{how} needs {_rounded(share)}" for how, share in needs if share][:2]:
        yield f"To reach {goal} in hindsight, {', and '.join(said)}."
    if bench.expert and report["strong"] < (aim.target_accuracy or USUAL_TARGET):
        yield f"Sending everything reaches only {percent(report['strong'])}, as the expert errs too."
    if ours.get("capped") and (aim.target_accuracy or aim.defer_cost is not None):
        yield "Without the budget, Handraise would ask more."


def _best(figures: Figures) -> float:
    """Of the accuracies that more or less asking would give."""
    best: float = figures.get("best_accuracy") or (1 if figures["asked"] else figures["accuracy"])
    return best


def _rounded(share: float) -> str:
    return percent(share, int(0 < share < 0.1))


def setting(
    bench: Bench, report: Figures, source: Sequence[str], columns: Columns, labels: Path | None
) -> list[str]:
    """Commands that run the report's method on new questions. `source` names the rows to train on."""
    settings, roster, name = bench.exam.settings, bench.cast.roster, report["reference"]
    if bench.setup.options.adapter:  # `run` takes its adapter from the home
        return []
    models = bench.setup.part("model") or roster.names
    kind = bench.setup.part("kind") or (len(bench.exam.tasks) == 1 and bench.rows[0].question.kind)
    remembered = flags(
        model=[*map(label_of, models)] if isinstance(models, list | tuple) else label_of(models),
        kind=kind and label_of(kind),
        labels=labels,
        instructions=settings.instructions,
        encoder=settings.encoder,
    )
    shared = flags(id_column=columns.id, question_column=[*columns.question])
    shared += flags(**settings.model_dump(include={"agents", "rounds", "max_tokens"}, exclude_defaults=True))
    shared += ["--no-memory"] * (not settings.remembers)
    run, asking = ["run", "NEW_FILE"], [] if bench.expert else ["--expert", "none"]
    if name == "handraise":
        shared += ["--memory-tokens", "0"] * bool(roster.members)
        answers = flags(gold_column=columns.gold, expert_column=columns.expert)
        price = report["methods"][name].get("defer_cost")
        asking += flags(
            defer_cost=None if price is None else math.floor(1000 * price) / 1000, budget=bench.aim.budget
        )
        commands = [["train", *source, *remembered, *shared, *answers], [*run, *shared, *asking]]
    else:
        how = {
            "handraise-cold": _aim(bench),
            "single": ["--agents", "1", "--policy", "margin", "--expert", "none"],
            "self-consistency": ["--policy", "margin", "--expert", "none"],
            "margin": ["--policy", "margin", "--budget", f"{report['methods'][name]['asked']:.3f}"],
            "hila": ["--policy", "backbone", "--protocol", "paper", "--defer-cost", f"{bench.aim.cost:g}"],
        }
        commands = [[*run, *remembered, *shared, *how[name]]] if name in how else []
    return [command(*words) for words in commands]


def command(*words: str) -> str:
    return shlex.join(["handraise", *words])


def _aim(bench: Bench) -> list[str]:
    aim = bench.aim
    return flags(defer_cost=aim.defer_cost, target_accuracy=aim.target_accuracy, budget=aim.budget)


def flags(**values: Any) -> list[str]:
    return [
        word
        for name, value in values.items()
        for each in (value if isinstance(value, list) else [value])
        if each is not None and each is not False
        for word in (f"--{name.replace('_', '-')}", str(each))
    ]

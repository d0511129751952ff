"""The sentence that a report opens with, and the commands that achieve what it says."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from handraise.evaluation.bench import USUAL_TARGET, Bench
from handraise.evaluation.figures import Figures
from handraise.evaluation.options import label_of
from handraise.questions.types import Columns

YARDSTICKS = ("oracle", "expert")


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
    accuracy = percent(ours["accuracy"]) + (
        " accuracy" if report["standard"] == "gold" else " agreement with the expert"
    )
    if not name.startswith("handraise"):
        return f"The best of these methods is {name}: {accuracy}, with {percent(ours['asked'])} asked."
    if not bench.expert:
        return f"With no expert, the team reaches {accuracy}."
    if not ours["asked"]:
        return f"The team alone reaches {accuracy}, and sends nothing to the expert."
    hours = (
        f" ({ours['expert_hours_per_1000']:,.1f} hours of their time per 1,000)"
        if ours["expert_hours_per_1000"]
        else ""
    )
    alone = (
        f", against {percent(ours['unaided_accuracy'])} without them" if "unaided_accuracy" in ours else ""
    )
    missed = target and ours.get("best_accuracy", 1) < target
    return (
        f"{100 * (target or 0):g}% is out of reach here. " * bool(missed)
        + f"Send {percent(ours['asked'], int(ours['asked'] < 0.1))} of the questions to the expert{hours} "
        + f"for {accuracy}{alone}."
    )


def remarks(bench: Bench, report: Figures) -> Iterator[str]:
    """What a reader of the headline asks next."""
    methods, aim = report["methods"], bench.aim
    ours = methods[report["reference"]]
    low, high = map(percent, ours["interval"])
    yield f"Measured on {report['questions']:,} questions; the 95% interval is {low} to {high}."
    if bench.expert and report["strong"] < (aim.target_accuracy or USUAL_TARGET):
        yield f"Sending everything gives only {percent(report['strong'])}, as the expert errs too."
    if ours.get("capped") and (aim.target_accuracy or aim.defer_cost is not None):
        yield "The budget stopped more asking than this."
    rivals = {
        "margin": "asking where the vote is split",
        "random": "asking at random",
        "cache": "a similarity cache",
    }
    needs = [
        f"{how} needs {percent(share, 0)}"
        for name, how in rivals.items()
        if (share := methods.get(name, {}).get("asked_for_goal"))
    ]
    if needs:
        yield f"For {100 * report['goal']:g}%, {', '.join(needs[:2])}."
    if "handraise" in methods and (cold := methods.get("handraise-cold")):
        yield (
            f"That is after training on past questions. From an empty home, with {' '.join(_aim(bench))}, "
            f"it sent {percent(cold['asked'], 0)} and reached {percent(cold['accuracy'])}."
        )


def setting(bench: Bench, report: Figures, file: str, columns: Columns, labels: Path | None) -> list[str]:
    """Commands that run the report's method on new questions."""
    settings, roster, name = bench.exam.settings, bench.cast.roster, report["reference"]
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
        asking += flags(defer_cost=None if price is None else f"{price:.3g}", budget=bench.aim.budget)
        commands = [["train", file, *remembered, *shared, *answers], [*run, *shared, *asking]]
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

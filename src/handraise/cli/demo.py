"""`demo`: a shop's support messages arrive day by day, and the team asks less and less."""

import tempfile
from collections import Counter
from importlib.resources import as_file, files
from typing import Annotated

from typer import Option

import handraise
from handraise.cli.options import Limit

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
A_DAY = 40
INSTRUCTIONS = "Route a customer's message to the right queue of an online shop."
MARKS = {"expert": ("█", "red"), "model": ("▓", "yellow"), "student": ("░", "green"), "memory": ("·", "blue")}


def demo(
    model: Annotated[str, Option(help="The team's model.", metavar="MODEL")] = MODEL, limit: Limit = None
) -> None:
    """See the whole idea on a bundled example."""
    from rich.text import Text

    from handraise.cli.display import console, progress_bar, say
    from handraise.questions.reading import read_rows

    with as_file(files("handraise.cli") / "demo.csv") as path:
        rows = read_rows(path, handraise.Columns(gold="queue", expert="queue"))
    labels, rows = sorted({row.gold for row in rows if row.gold}), rows[:limit]
    say(f"{len(rows)} support messages arrive, {A_DAY} a day, each for one of {len(labels)} queues.")
    say(f"The team is {model} and a student that learns from the expert.")
    say("The messages and their queues are model-written; the stored queues stand in for the expert.\n")
    console.print(Text("  ").join(Text(f"{mark} {who}", colour) for who, (mark, colour) in MARKS.items()))
    asked, right = [], 0
    with (
        tempfile.TemporaryDirectory() as home,
        handraise.Team(
            model,
            expert="stored",
            home=home,
            database="",
            kind="label",
            labels=labels,
            instructions=INSTRUCTIONS,
            defer_cost=0.2,
        ) as team,
    ):
        for day, start in enumerate(range(0, len(rows), A_DAY), 1):
            with progress_bar() as progress:
                results = team.run(rows[start : start + A_DAY], progress=progress)
            who, summary = Counter(map(_answered_by, results)), results.summary
            bar = Text().join(Text(mark * who[name], colour) for name, (mark, colour) in MARKS.items())
            correct = sum(bool(result.correct) for result in results)
            console.print(
                f"Day {day:>2}", bar, f"asked {summary.asked:>2}, {correct / len(results):.0%} right"
            )
            asked.append(summary.asked)
            right += correct
    say(f"\nThe team asked {asked[0]} times on the first day and {asked[-1]} on the last.")
    say(f"In all it asked {sum(asked)} of {len(rows)} questions, and {right / len(rows):.0%} ended right.")
    say("Try your own: handraise run tickets.csv --labels queues.txt --model openai:MODEL")


def _answered_by(result: "handraise.Result") -> str | None:
    if result.source != "team":
        return result.source
    return "model" if result.tokens else "student"

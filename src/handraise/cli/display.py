"""What the commands print."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rich import progress as bars
from rich.console import Console

from handraise.inbox.answer_text import answer_line, answer_text, value_text
from handraise.inbox.drafts import describe_choice, is_students_choice
from handraise.inbox.experts.terminal import inert
from handraise.inbox.reasons import remark_on
from handraise.policy.gate import Aim
from handraise.questions.json_values import flatten
from handraise.questions.types import Result
from handraise.run.files.forecast import Forecast, Usage
from handraise.run.label_scores import LabelScore
from handraise.run.outlook import Estimate
from handraise.run.progress import Progress
from handraise.run.results import Summary
from handraise.run.shadow import LEAST_GRADED
from handraise.settings.words import describe_aim, describe_money

console = Console(highlight=False, soft_wrap=True)
LABELS_SHOWN = 8
LOG_PAUSE = 30
"""Seconds between lines of progress, where there is no terminal to show a bar."""


def say(text: str = "", style: str = "") -> None:
    console.print(inert(text, style))


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2))


@contextmanager
def progress_bar(shown: bool = True) -> Iterator[Callable[[Progress], None]]:
    errors = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[asked]}"),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=errors, transient=True, disable=not (shown and errors.is_terminal)
    ) as bar:
        task = bar.add_task("starting", total=None, asked="")
        next_line = time.monotonic() + LOG_PAUSE if shown and not errors.is_terminal else math.inf

        def update(now: Progress) -> None:
            nonlocal next_line
            asked = f"{now.asked} asked" if now.asked else ""
            bar.update(task, description=now.activity, completed=now.done, total=now.total, asked=asked)
            if time.monotonic() >= next_line:
                next_line = time.monotonic() + LOG_PAUSE
                print(f"{now.activity} {now.done}/{now.total} {asked}".rstrip(), file=sys.stderr, flush=True)

        yield update


def describe_estimate(estimate: Estimate) -> str:
    return (
        f"{estimate.accuracy:.1%} {estimate.meaning} (95% interval {estimate.low:.1%} to {estimate.high:.1%})"
    )


def _describe_usage(usage: Usage, currency: str) -> str:
    text = f"{usage.calls:,} calls, {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
    return text if usage.money is None else f"{text}, costing {describe_money(usage.money, currency)}"


def show_forecast(forecast: Forecast, currency: str) -> None:
    f = forecast
    parts = {"new": f.new, "repeated": f.repeats, "waiting": f.waiting, "done": f.done}
    likely = "" if f.likely_asks is None else f"likely {f.likely_asks:,}, "
    lines = {
        "Questions": f"{f.questions:,}: " + ", ".join(f"{n:,} {name}" for name, n in parts.items() if n),
        "Aim": describe_aim(f.aim),
        "Likely": _describe_usage(f.likely, currency),
        "At most": _describe_usage(f.most, currency),
        "To experts": f"{likely}at most {f.most_asks:,}",
    }
    unpriced = f.most.calls and f.most.money is None
    _show(lines, [*f.notes, *["Add --input-price and --output-price to see the money."] * bool(unpriced)])
    say("No model was called, and nothing was changed.")


def _show(lines: Mapping[str, str], notes: Iterable[str]) -> None:
    for name, value in lines.items():
        say(f"{name:<12}{value}")
    for note in notes:
        say(note, "yellow")


def show_summary(summary: Summary, aim: Aim | None = None) -> None:
    s = summary
    lines = {"Aim": describe_aim(aim)} if aim else {}
    lines |= {
        "Answered": f"{s.answered:,} of {s.questions:,}"
        + f", {s.from_memory:,} from memory" * bool(s.from_memory),
        "Asked": f"{s.asked:,} ({s.asked / s.questions:.1%})"
        + f", of which audits: {s.audits:,}" * bool(s.audits),
    }
    if s.waiting or s.open_tickets:
        lines["Waiting"] = f"{s.waiting:,}; open tickets: {s.open_tickets:,}"
    if s.failed:
        lines["Failed"] = f"{s.failed:,}"
    if s.accuracy is not None:
        lines["Accuracy"] = f"{s.accuracy:.1%} of the answered, by gold"
    own = {"of what it answered": s.team_accuracy, "without asking at all": s.unaided_accuracy}
    if shares := [f"{share:.1%} {what}" for what, share in own.items() if share is not None]:
        lines["Team's own"] = ", ".join(shares)
    if s.estimate and s.answered:
        lines["Estimate"] = describe_estimate(s.estimate)
    lines |= {"Tokens": f"{s.tokens:,}", "Time": f"{s.seconds:.1f} s"}
    _show(lines, s.notes)
    if s.labels:
        _show_labels(s.labels, aim.labels if aim else ())


def _show_labels(scores: Mapping[str, LabelScore], aimed: Iterable[str]) -> None:
    """Those with an aim, and then those of the lowest recall."""
    first = set(map(str.casefold, aimed))
    order = sorted(
        scores, key=lambda x: (x.casefold() not in first, scores[x].recall is None, scores[x].recall)
    )
    meaning = (
        "by gold" if scores[order[0]].by_gold else "estimated, with the least recall that the audits allow"
    )
    say(f"\n{'Answers':>7}{'Recall':>16}{'Precision':>11}  Label ({meaning})")
    for label in order[: max(LABELS_SHOWN, len(first))]:
        score = scores[label]
        recall, precision = ("-" if x is None else f"{x:.1%}" for x in (score.recall, score.precision))
        recall += "" if score.least_recall is None else f" ({math.floor(score.least_recall * 100)}%)"
        say(f"{score.given:>7,}{recall:>16}{precision:>11}  {label}")
    if (more := len(order) - max(LABELS_SHOWN, len(first))) > 0:
        say(f"--json gives the other {more:,}.", "dim")


def show_shadow(report: Mapping[str, Any]) -> None:
    say(f"\nShadow mode: {report['name']} ({report['kind']})", "bold")
    say(
        f"  {report['replies']:,} replies were passed on. People graded {report['graded']:,}, "
        f"and found {report['wrong']:,} wrong."
    )
    if not report["targets"]:
        say(f"  Once {LEAST_GRADED} are graded, this shows what each target would have cost and caught.")
        return
    say(f"  By those grades, about {report['accuracy']:.1%} were right as they went out.")
    for each in report["targets"]:
        say(
            f"  A target of {each['target']:.0%} would have cost {each['asks']:,} asks. "
            f"Of the wrong replies it would have caught about {each['caught']:,.0f} "
            f"and missed {each['missed']:,.0f}, leaving {each['accuracy']:.1%} right."
        )


def _show_answer(title: str, result: Result, answer: Any, style: str = "") -> None:
    """A record has a line for each field, with the team's confidence in it."""
    if not (isinstance(answer, dict) and (values := flatten(answer))):
        say(f"{title}: {answer_text(answer)}", style)
        return
    say(f"{title}:", style)
    for name, value in values.items():
        chance = (result.fields or {}).get(name) if result.source in (None, "team") else None
        say(f"  {name}: {value_text(value)}" + ("" if chance is None else f"  ({chance:.0%})"), style)


def show_decision(result: Result) -> None:
    is_json = not isinstance(result.provisional if result.answer is None else result.answer, str | None)
    for event in result.trace():
        if event["event"] == "move":
            who = f"Step {event['step']}, agent {event['agent'] + 1}"
            if event["action"] == "eval":
                say(f"{who} endorses draft {event['draft'] + 1}", "cyan")
                continue
            if is_students_choice(event):
                say(f"{who}: {describe_choice(event)}", "cyan")
                if event["text"]:
                    say(event["text"], "dim")
                continue
            read = answer_line(event["answer"], "json") if is_json else event["answer"]
            answer = " ".join((read or "no answer found").split())[: 200 if is_json else 70]
            say(
                f"{who} {'defers' if event['action'] == 'defer' else 'drafts'} ({event['member']}): {answer}",
                "cyan",
            )
            if event["text"].strip() != answer and not (is_json and event["answer"]):
                say(event["text"].strip(), "dim")
            if remark := remark_on(event):
                say(remark, "yellow")
        elif event["event"] == "verdict" and (correction := event.get("correction")):
            say(f"Experts' answers correct it to {correction}.")
        elif event["event"] == "verdict" and event["take"] is not None:
            say(f"Draft {event['take'] + 1} is the best.")
        elif event["event"] == "gate" and result.source != "memory":
            say(event["why"])
            if cheapest := event.get("cheapest"):
                say(f"It prefers {cheapest}, which is less likely but costs more to miss.")
    if result.status == "failed":
        say(f"Failed: {result.error}", "red")
    elif result.status == "waiting":
        say(f"Waiting on ticket {result.ticket}; answer it with `handraise inbox`.", "yellow")
        if result.provisional is not None:
            _show_answer("Provisional answer", result, result.provisional)
    else:
        _show_answer("\nAnswer", result, result.solution if result.answer is None else result.answer, "bold")
        confidence = "" if result.confidence is None else f" Confidence: {result.confidence:.0%}."
        say(f"Source: {result.source}.{confidence} Tokens: {result.tokens:,}.")
    for passage in result.sources:
        say(f"\nFrom {passage}", "cyan")
        say(passage.text, "dim")

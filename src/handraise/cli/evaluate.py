"""`eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

import handraise
from handraise.cli.options import (
    ASKING,
    COLUMNS,
    MODELS,
    TEAM,
    Json,
    Limit,
    option,
    pop_columns,
    with_options,
)

if TYPE_CHECKING:
    from handraise.evaluation.report.tables import Table

COMPARING = {
    "methods": option(list[str], "Names with commas between. Default: all that can run.", "NAMES"),
    "expert": option(
        str, "stored, gold, none or a model. Default: the file's answers, or else its gold.", "EXPERT"
    ),
    "target_accuracy": option(
        float, "The accuracy whose cost is wanted. Default: 0.95, if the expert has it.", "SHARE"
    ),
    "defer_cost": option(float, "The price of one ask in wrong answers, in place of a target.", "COST"),
    "budget": ASKING["budget"],
    "expert_error": option(float, "The share of questions on which the expert is made to err.", "SHARE"),
    "expert_delay": option(float, "The expert's time for one answer.", "SECONDS"),
    "expert_price": option(float, "Of one answer by the expert.", "MONEY"),
    "hints": option(str, "file (default), none, or expert for the first step of their solution.", "FROM"),
    "adapter": option(Path, "Run every method on this LoRA adapter of the local model.", "DIR"),
    "work": option(Path, "Where replies are kept, which evaluations can share. Default: OUT/work", "DIR"),
}
HILA = {
    "cues": option(str, "all (default), none, or any of consensus+monitoring+control.", "GROUPS"),
    "train": option(Path, "Other questions, to train hila-grpo and hila-dlpo on.", "FILE"),
    "train_limit": option(int, "Only the first N of those. Default: 1000.", "N"),
    "create_cost": option(float, "The price of one CREATE in training. Default: 0.03.", "COST"),
    "sft_weight": option(float, "λ in the joint loss.", "X"),
    "epochs": option(int, "Passes over the training examples.", "N"),
    "groups": option(int, "The most GRPO groups to train on.", "N"),
    "learning_rate": option(float, "Default: by the model's width.", "X"),
    "batch_size": option(int, "Examples in one step.", "N"),
    "processes": option(int, "Processes to train in, one for each GPU.", "N"),
    "grpo": option(str, "Weights for hila-grpo that are trained already: a folder or a model.", "WEIGHTS"),
    "dlpo": option(str, "The same for hila-dlpo.", "WEIGHTS"),
}
ADVICE = {
    "catalog": option(Path, "Compare ways to advise from this catalogue, or folder of them.", "PATH"),
    "advice": option(bool, "FILE holds requests for advice, with no catalogue.", None, "--advice"),
}


@with_options(COLUMNS, MODELS, TEAM | COMPARING, HILA, ADVICE)
def evaluate(
    file: Annotated[Path, Argument(metavar="FILE")],
    out: Annotated[Path, Option(help="The folder for report.html and report.json.", metavar="DIR")] = Path(
        "report"
    ),
    sweep: Annotated[
        list[str] | None,
        Option(help="Also compare at these values: agents=1,3,5. Repeat it.", metavar="NAME=VALUES"),
    ] = None,
    limit: Limit = None,
    sample: Annotated[int | None, Option(help="Only N rows, drawn by --seed.", metavar="N")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Compare methods on a file, and draw the answer.

    Run again, it resumes. Exits 1 when a model failed on some question.
    """
    from handraise.cli.display import print_json, progress_bar

    columns = pop_columns(options)
    evaluation = handraise.Evaluation(
        **{name: value for name, value in options.items() if value not in ([], ())}
    )
    with progress_bar() as progress:
        report = evaluation.run(
            file, out, columns=columns, limit=limit, sample=sample, sweeps=sweep or (), progress=progress
        )
    if as_json:
        print_json(report)
    else:
        _show(report, out)
    parts = [report, *(variant for sweep in report["sweeps"].values() for variant in sweep.values())]
    failed = (
        each["failed"] or part.get("expert_failed") for part in parts for each in part["methods"].values()
    )
    raise Exit(int(any(failed)))


def _show(report: dict[str, Any], out: Path) -> None:
    from handraise.cli.display import say
    from handraise.evaluation.report import tables

    say(report["headline"], "bold")
    for remark in report["remarks"]:
        say(remark)
    for line in report["setting"]:
        say(f"  {line}", "cyan")
    for columns in (tables.MAIN, tables.MORE):
        _show_table("method", tables.table(report, columns[report["study"]]), report["reference"])
    for name, variants in report["sweeps"].items():
        _show_table(f"method, {name.replace('_', '-')}", tables.sweep_table(variants), report["reference"])
    say()
    for why, names in tables.by_reason(report["skipped"]).items():
        say(f"Skipped {names}: {why}.", "dim")
    for note in report["notes"]:
        say(note, "yellow")
    say(f"The report is in {out / 'report.html'}. It took {report['seconds']:,.0f} s.")


def _show_table(corner: str, table: "Table", lead: str) -> None:
    """Never narrowed to the terminal, which would cut figures short. Titles take two lines."""
    from handraise.cli.display import say

    halves = [column.title.rpartition(" ")[::2] for column in table.columns]
    lines = [["", *(top for top, _ in halves)], [corner, *(bottom for _, bottom in halves)]]
    lines += [[name, *cells] for name, cells in table.rows.items()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    say()
    for number, (name, *cells) in enumerate(lines):
        text = "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        if text:
            say(text, "dim" if number < 2 else "bold" if name == lead else "")

"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import io
import sys
from typing import Annotated

import typer

from handraise.cli import (
    advise,
    answering,
    answers,
    backup,
    demo,
    evaluate,
    inbox,
    learning,
    mcp,
    people,
    serve,
    token,
)
from handraise.cli.span_export import export_spans
from handraise.errors import HandraiseError

app = typer.Typer(
    help="LLM agents that know when to ask a person, and need to ask less every week.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    answering.ask,
    answering.run,
    advise.advise,
    advise.clarify,
    advise.decide,
    learning.train,
    learning.status,
    learning.rollback,
    learning.export,
    learning.forget,
    backup.backup,
    backup.restore,
    backup.move,
    serve.serve,
    mcp.mcp,
    people.fit_people,
):
    app.command()(command)
app.command("eval")(evaluate.evaluate)
app.add_typer(inbox.app, name="inbox")
app.add_typer(answers.app, name="answers")
app.add_typer(token.app, name="token")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"handraise {version('handraise')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(10_000)  # at the usual 700, a tenth of a long run goes on looking for cycles
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal may lack a question's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    export_spans()
    try:
        app(prog_name="handraise")
    except (HandraiseError, OSError) as error:
        print(f"handraise: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(2)

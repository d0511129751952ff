"""`fit-people`: refit the model of the person."""

from contextlib import closing
from dataclasses import asdict, astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from handraise.cli.options import HOME, Json, with_options
from handraise.errors import InputError

if TYPE_CHECKING:
    from handraise.advice.person.model import PersonModel


@with_options(HOME)
def fit_people(
    path: Annotated[Path, Argument(metavar="PATH")],
    out: Annotated[Path | None, Option(help="Write this file instead of the home's.", metavar="FILE")] = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Refit how people take advice, for `advise`.

    PATH is a table, or a folder of tables, in the layout of the Human-Alignment Study or of HAIID.
    """
    from handraise.advice.person.fitting import fit
    from handraise.advice.person.studies import read_study
    from handraise.cli.display import print_json, say

    if out and (named := [name for name in HOME if options[name]]):
        raise InputError(f"give --{named[0]} or --out, not both")
    if out and out.suffix.lower() != ".json":
        raise InputError(f"{out}: the name must end in .json")
    if out and out.resolve() == path.resolve():
        raise InputError(f"{out}: is the study itself; choose another --out")
    study = read_study(path)
    found = fit(study)
    place = _keep(found.model, out, options)

    decisions, people = len(study.decisions), len({decision.person for decision in study.decisions})
    if as_json:
        print_json(asdict(found) | {"decisions": decisions, "people": people, "skipped": study.skipped})
        return
    say(f"{decisions:,} decisions of {people:,} people. {found.model.credit}")
    if study.skipped:
        say(f"Skipped, as they hold neither rounds nor traits: {', '.join(study.skipped)}")
    say(_table(["on held-out people", "AUC", "disagreeing", "Brier", "log loss"], found.held_out))
    say(
        _table(["shown confidence", "alpha", "beta", "lowest", "highest", "loss", "mistakes"], found.showings)
    )
    say(f"\nWrote {place}: {found.chosen}, with the bounded shown confidence.")


def _keep(model: "PersonModel", out: Path | None, options: dict[str, Any]) -> str:
    """Returns where it went."""
    from handraise.advice.person.model import HOME_FILE
    from handraise.settings.team import load_settings
    from handraise.store import home_state
    from handraise.store.database import Database

    if out is None:
        if (settings := load_settings(**options)).database:
            with (
                closing(Database(settings.home, settings.database)) as database,
                database.write() as connection,
            ):
                home_state.change(connection, person_model=model.to_json())
            return f"to {database.place}"
        out = settings.home / HOME_FILE
        out.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    model.save(out)
    return str(out)


def _table(header: list[str], rows: dict[str, Any]) -> str:
    lines = [header] + [
        [name, *("-" if figure is None else f"{figure:.3f}" for figure in astuple(row))]
        for name, row in rows.items()
    ]
    return "".join(f"\n{name:<24}" + "".join(f"{cell:>12}" for cell in cells) for name, *cells in lines)

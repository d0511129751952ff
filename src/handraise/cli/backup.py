"""`backup`, `restore` and `move`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from handraise.cli.options import HOME, with_options
from handraise.errors import InputError

if TYPE_CHECKING:
    from handraise.store.copying import Census


@with_options(HOME)
def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="The zip file to write.")],
    replace: Annotated[bool, Option("--replace", help="Overwrite an earlier backup of that name.")] = False,
    **options: Any,
) -> None:
    """Write all that a home holds to one file, even while `serve` runs.

    It has the questions, answers, tokens, learned policies, adapters and uploaded catalogues.
    """
    from handraise.backup import back_up
    from handraise.settings.team import load_settings

    settings = load_settings(**options)
    print(
        f"Backed up {_describe(back_up(settings.home, settings.database, file, replace=replace))} to {file}."
    )


@with_options(HOME)
def restore(
    file: Annotated[Path, Argument(metavar="FILE", help="What `backup` wrote.")], **options: Any
) -> None:
    """Fill a new home, or an empty PostgreSQL database, from a backup of either."""
    from handraise.backup import restore
    from handraise.settings.team import load_settings

    settings = load_settings(**options)
    print(f"Restored {_describe(restore(file, settings.home, settings.database))}.")
    print("Repeat each `forget` and `token revoke` that came after the backup.")


@with_options(HOME)
def move(**options: Any) -> None:
    """Move a SQLite home into the empty PostgreSQL database that --database names. Stop `serve` first."""
    from handraise.backup import move
    from handraise.settings.team import load_settings
    from handraise.store.backends.sqlite import MOVED

    if not (settings := load_settings(**options)).database:
        raise InputError("name the PostgreSQL database to move to, with --database or HANDRAISE_DATABASE")
    print(f"Moved {_describe(move(settings.home, settings.database))}, and verified every row.")
    print("From now on, give every command that --database, or set HANDRAISE_DATABASE.")
    print(
        f"The old file is {settings.home / MOVED}. Delete it when all is well: `forget` no longer reaches it."
    )


def _describe(census: "Census") -> str:
    named = (f"{count:,} {name[:-1] if count == 1 else name}" for name, count in census._asdict().items())
    return "{}, {} and {}".format(*named)

"""A task is a kind, with its labels or its schema. Nothing that one task teaches is shown to another."""

from dataclasses import asdict, dataclass, field

from sqlalchemy import Connection, delete, insert, select

from handraise.store.database import backend_of
from handraise.store.tables import tasks

_ALL = select(tasks).order_by(tasks.c.position)


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    kind: str
    labels: tuple[str, ...] = ()
    instructions: str = ""
    retired: tuple[str, ...] = ()
    """Labels that an earlier list had and this one lacks. Answers with them teach nothing."""
    schema: str = field(default="", repr=False)
    """As JSON. Stored episodes' keys hold a task's `repr`, which therefore takes no new field."""


def known(connection: Connection) -> dict[str, Task]:
    """By name. The last is the home's default."""
    return {
        row.name: Task(
            row.name, row.kind, tuple(row.labels), row.instructions, tuple(row.retired), row.schema
        )
        for row in connection.execute(_ALL)
    }


def register(connection: Connection, task: Task, *, as_default: bool = False) -> None:
    """Add or update a task. Only the home's owner changes the default."""
    backend_of(connection).lock_common(connection)
    positions = {row.name: row.position for row in connection.execute(_ALL)}
    if as_default:
        position = max(positions.values(), default=0) + 1
    else:
        position = positions.get(task.name, min(positions.values(), default=0) - 1)
    connection.execute(delete(tasks).where(tasks.c.name == task.name))
    connection.execute(insert(tasks), asdict(task) | {"position": position})

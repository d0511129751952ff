"""What a home remembers of its settings, and how far it has come."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from handraise.store.tables import answers, generals, home, lessons, versions


@dataclass(frozen=True, slots=True)
class HomeState:
    encoder: str | None
    models: list[str]
    defer_cost: float | None
    target_accuracy: float | None
    target_recall: dict[str, float] | None
    error_cost: dict[str, float] | None
    budget: float | None
    """With the four before it, the aim of the last `run` or `serve`."""
    priced_models: list[str] | None
    """The models that the prices are for."""
    input_price: float
    output_price: float
    currency: str
    id_column: str | None
    question_columns: list[str]
    address: str | None
    """Where `serve` last listened, for links."""
    epoch: int
    """It rises when what processes have cached of the learned state is void."""
    learned_through: int
    """The last answer that a frozen team may use."""
    forgot: float | None
    """When `forget` last ran. Other machines then clear their caches."""
    scrub_due: bool
    webhook_cursor: float | None
    followed_answer: int
    followed_general: int
    """The last answer and the last mark that the approved answers have taken up."""
    always_ask: list[str]
    never_ask: list[str]
    draft_column: str | None
    confidence_column: str | None


class Moment(NamedTuple):
    """The epoch and the latest ids. While they stay the same, there is nothing new to learn."""

    epoch: int = -1
    answer: int = 0
    general: int = 0
    lesson: int = 0
    version: int = 0
    approved: int = 0
    """It rises with every change to an approved answer."""

    @property
    def answers(self) -> tuple[int, int, int]:
        """The part that changes when some question's answer may have."""
        return self.epoch, self.answer, self.general


_STATE = select(*(home.c[name] for name in HomeState.__slots__))
_EPOCH = select(home.c.epoch)
_MOMENT = _EPOCH.add_columns(
    *(
        select(func.coalesce(func.max(table.c.id), 0)).scalar_subquery()
        for table in (answers, generals, lessons, versions)
    ),
    home.c.approved_revision,
)


def load(connection: Connection) -> HomeState:
    return HomeState(*connection.execute(_STATE).one())


def change(connection: Connection, **values: Any) -> None:
    connection.execute(update(home).values(values))


def moment(connection: Connection) -> Moment:
    return Moment(*connection.execute(_MOMENT).one())


def epoch(connection: Connection) -> int:
    return int(connection.execute(_EPOCH).scalar_one())


def new_epoch(connection: Connection) -> None:
    change(connection, epoch=home.c.epoch + 1)


def person_model(connection: Connection) -> Any:
    """What `fit-people` has stored in a shared database, or None."""
    return connection.scalar(select(home.c.person_model))

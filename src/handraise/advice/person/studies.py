"""Reads a study of how people take advice, in the Human-Alignment Study's layout or HAIID's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from handraise.advice.person.curve import Traits
from handraise.advice.person.model import Decision
from handraise.errors import InputError
from handraise.questions.cells import text_of
from handraise.questions.files import format_of
from handraise.questions.records import Record
from handraise.questions.tables import FORMATS, MAX_ROWS, read_table

PERSON = "participant_id"


@dataclass(frozen=True, slots=True)
class BehaviourStudy:
    credit: str
    decisions: list[Decision]
    right: list[bool]
    """Whether each decision's advice was right."""
    skipped: tuple[str, ...] = ()
    """A folder's tables that hold neither rounds nor traits."""


class StudyRow:
    """A record's cells, by names in any case and spacing. A cell that cannot be used is a `ValueError`."""

    def __init__(self, record: Record) -> None:
        self.cells = {"_".join(name.casefold().split()): cell for name, cell in record.cells.items()}
        self.decimal_commas = record.decimal_commas

    def optional(self, name: str) -> str:
        try:
            text = (text_of(self.cells.get(name.casefold())) or "").strip()
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None
        return text.replace(",", ".") if self.decimal_commas else text

    def text(self, name: str) -> str:
        if not (text := self.optional(name)):
            raise ValueError(f"{name} is empty")
        return text

    def number(self, name: str, low: float, high: float) -> float:
        text = self.text(name)
        try:
            if low <= (number := float(text)) <= high:
                return number
        except ValueError:
            pass
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, not {text[:40]!r}")

    def is_red(self, name: str) -> bool:
        if (colour := self.text(name).casefold()) not in ("red", "black"):
            raise ValueError(f"{name} must be Red or Black, not {self.text(name)[:40]!r}")
        return colour == "red"

    def lacks(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name.casefold() not in self.cells]


Round = tuple[float, bool, bool, bool]
"""The shown confidence, and whether the first guess, the last guess and the truth match the advice."""


def _card_round(row: StudyRow) -> Round | None:
    if row.number("game_id", -float("inf"), float("inf")) < 0:  # an attention check
        return None
    percent_red = row.number("AI_conf", 0, 100)
    if 0 < percent_red < 1:
        raise ValueError(f"AI_conf must be in percent, not a share such as {percent_red:g}")
    if percent_red == 50:  # no advice
        return None
    first, last, truth = (row.is_red(name) for name in ("initial_decision", "final_decision", "outcome"))
    red = percent_red > 50
    return max(percent_red, 100 - percent_red) / 100, first == red, last == red, truth == red


def _haiid_round(row: StudyRow) -> Round | None:
    """Each value is a slider from −1 to 1, whose positive side is the right label."""
    if row.optional("advice_source").casefold() == "human":
        return None
    advice, first, last = (row.number(name, -1, 1) for name in ("advice", "response_1", "response_2"))
    return ((1 + abs(advice)) / 2, first * advice > 0, last * advice > 0, advice > 0) if advice else None


@dataclass(frozen=True, slots=True)
class StudyFormat:
    columns: tuple[str, ...]
    traits: tuple[str, ...]
    read: Callable[[StudyRow], Round | None]
    credit: str


LAYOUTS = (
    StudyFormat(
        (PERSON, "game_id", "AI_conf", "initial_decision", "final_decision", "outcome"),
        ("age", "gender", "degree", "subjects"),
        _card_round,
        "Fitted on a card-guessing study. Contains information from the Human-Alignment Study Data (Nina "
        "Corvelo Benz, Max Planck Institute for Software Systems, 2025; "
        "Networks-Learning/human-alignment-study), under the Open Data Commons Attribution License.",
    ),
    StudyFormat(
        (PERSON, "advice", "response_1", "response_2"),
        (
            "age",
            "gender",
            "education",
            "programming_experience",
            "socioeconomic_status",
            "survey_q4_prefers_human_or_AI",
            "survey_q5_AI_in_life",
        ),
        _haiid_round,
        "Fitted on rows in HAIID's layout (Vodrahalli et al. 2022; kailas-v/human-ai-interactions, MIT).",
    ),
)


def read_study(path: Path) -> BehaviourStudy:
    """One table of rounds, or a folder of them. Traits stand in the rounds, or in a table of their own."""
    files = sorted(filter(_is_table, path.iterdir())) if path.is_dir() else [path]
    rounds: dict[StudyFormat, list[tuple[str, Round]]] = {}
    traits: dict[str, dict[str, str]] = {}
    skipped = []
    for file in files:
        records = read_table(file)
        if (first := next(records, None)) is None:
            skipped.append(file.name)
            continue
        with _placed(file, first):
            layout = _layout_of(StudyRow(first), alone=file == path)
        names = [
            name for each in LAYOUTS for name in each.traits if not StudyRow(first).lacks((PERSON, name))
        ]
        if layout is None and not names:
            skipped.append(file.name)
            continue
        for record in chain([first], records):
            with _placed(file, record):
                row = StudyRow(record)
                person = row.text(PERSON)
                known = traits.setdefault(person, {})
                known |= {name: text for name in names if name not in known and (text := row.optional(name))}
                if layout and (found := layout.read(row)):
                    rounds.setdefault(layout, []).append((person, found))
        if sum(map(len, rounds.values())) > MAX_ROWS:
            raise InputError(f"{path}: has more than {MAX_ROWS:,} decisions; fit on a sample of the people")
    if len(rounds) != 1:
        cause = "mixes both layouts; fit one at a time" if rounds else f"holds no decisions; {_NEEDED}"
        raise InputError(f"{path}: {cause}")
    [(layout, rows)] = rounds.items()
    people: dict[str, Traits] = {
        person: {name: known[name] for name in layout.traits if name in known}
        for person, known in traits.items()
    }
    decisions = [Decision(who, shown, agrees, took, people[who]) for who, (shown, agrees, took, _) in rows]
    return BehaviourStudy(layout.credit, decisions, [right for _, (*_, right) in rows], tuple(skipped))


_NEEDED = "a table needs the columns " + ", or else ".join(", ".join(each.columns) for each in LAYOUTS)


def _is_table(file: Path) -> bool:
    return format_of(file) in FORMATS and not file.name.startswith((".", "~$"))


def _layout_of(row: StudyRow, alone: bool) -> StudyFormat | None:
    """None for a folder's other tables. One with half of a layout's columns is a mistake, not another."""
    layout = min(LAYOUTS, key=lambda each: len(row.lacks(each.columns)) / len(each.columns))
    if not (missing := row.lacks(layout.columns)):
        return layout
    if 2 * len(missing) <= len(layout.columns):
        raise ValueError(f"there is no column {', '.join(missing)}")
    if alone:
        raise ValueError(_NEEDED)
    return None


@contextmanager
def _placed(file: Path, record: Record) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{file}, {record.place}: {error}") from None

"""The rows of a CSV file or a sheet, as records under their header's names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice
from pathlib import Path

from handraise.errors import InputError
from handraise.questions.cells import is_blank, text_of
from handraise.questions.header import Cells, plain_name
from handraise.questions.notes import FileNotes
from handraise.questions.records import Record, check_cell_count, check_width
from handraise.questions.totals import is_totals_label


class Grid:
    """It can be gone through once."""

    def __init__(
        self, path: Path, rows: Iterable[Cells], header: int, notes: FileNotes, delimiter: str = ""
    ) -> None:
        """`header` is an index among the `rows`. With a `delimiter`, every row must be as long as that."""
        self._path, self._notes, self._delimiter = path, notes, delimiter
        self._rows = enumerate(rows, 1)
        *above, (number, top) = [*islice(self._rows, header + 1)] or [(1, ())]
        check_width(path, len(top))
        self._width = len(top)
        try:
            self._names = _Names.of(top)
        except ValueError as error:
            raise InputError(f"{path}, row {number}: a column's name {error}") from None
        self._again = {_likeness(top): "a repeated header"}
        for number, row in above:
            if likeness := _likeness(row):
                notes.skip(f"row {number}", "what stands above the header")
                self._again.setdefault(likeness, "a repeated title")
        self._openings = {likeness[0][1] for likeness in self._again if likeness}

    @property
    def names(self) -> list[str]:
        return list(self._names.columns)

    def __iter__(self) -> Iterator[Record]:
        cells_read, last_filled, footer = 0, 0, list[tuple[int, Cells]]()
        for number, row in self._rows:
            check_width(self._path, len(row))
            check_cell_count(self._path, cells_read := cells_read + max(len(row), 1))
            first = next((cell for cell in row if not is_blank(cell)), None)
            if first is None:
                continue
            if what := self._repeated(row, first):
                self._notes.skip(f"row {number}", what)
            elif self._fits(row, first):
                if footer:
                    raise self._ragged(*footer[0])
                last_filled = number
                yield self._record(number, row)
            elif len(row) < self._width and 0 < last_filled < number - 1 - len(footer):  # after an empty row
                footer.append((number, row))
            else:
                raise self._ragged(number, row)
        for number, _ in footer:
            self._notes.skip(f"row {number}", "what stands below the table")

    def _repeated(self, row: Cells, first: object) -> str | None:
        """Exports of several pages, and files that were joined, begin again in the middle."""
        may_be = isinstance(first, str) and first.strip().casefold() in self._openings
        return self._again.get(_likeness(row)) if may_be else None

    def _fits(self, row: Cells, first: object) -> bool:
        if not self._delimiter or len(row) == self._width:
            return True
        return len(row) < self._width and is_totals_label(str(first))

    def _ragged(self, number: int, row: Cells) -> InputError:
        return InputError(
            f"{self._path}, row {number}: has {len(row)} cells but the header has {self._width}; "
            f"put quotes around text that holds {self._delimiter!r} or a line break, or save it as .xlsx"
        )

    def _record(self, number: int, row: Cells) -> Record:
        names = self._names
        if len(row) > self._width or names.gaps:
            for index in (*names.gaps, *range(self._width, len(row))):
                if index < len(row) and not is_blank(row[index]):
                    names = self._names = names.with_column(index)
        cells = {name: row[index] if index < len(row) else None for name, index in names.columns.items()}
        saved = {"": row[0]} if names.has_index else {}
        return Record(f"row {number}", cells, self._delimiter, saved, names.repeats)


@dataclass(frozen=True, slots=True)
class _Names:
    columns: Mapping[str, int]
    repeats: Mapping[str, str]
    gaps: tuple[int, ...]
    has_index: bool
    """The first column has no name, as a data frame's index has none."""

    @classmethod
    def of(cls, header: Cells) -> "_Names":
        names = [(text_of(cell) or "").strip() for cell in header]
        columns, repeats, taken = dict[str, int](), {}, set(names)
        numbers = {name: count(2) for name in taken}
        for index, name in enumerate(names):
            if name in columns:
                title = next(each for n in numbers[name] if (each := f"{name} ({n})") not in taken)
                columns[title], repeats[title] = index, name
            elif name:
                columns[name] = index
        gaps = tuple(index for index, name in enumerate(names) if index and not name)
        return cls(columns, repeats, gaps, has_index=not next(iter(names), ""))

    def with_column(self, index: int) -> "_Names":
        """One that has no name in the header, and yet holds something."""
        if index in self.columns.values():
            return self
        name = f"column {index + 1}"
        while plain_name(name) in map(plain_name, self.columns):
            name += "_"
        columns = dict(sorted([*self.columns.items(), (name, index)], key=lambda column: column[1]))
        return replace(self, columns=columns, gaps=tuple(gap for gap in self.gaps if gap != index))


def _likeness(row: Cells) -> tuple[tuple[int, str], ...]:
    return tuple((i, str(cell).strip().casefold()) for i, cell in enumerate(row) if not is_blank(cell))

"""Finds a spreadsheet's rows of totals, which are nothing to recommend."""

import math
from collections import Counter
from collections.abc import Mapping

from handraise.advice.catalogue.quantities import quantity
from handraise.questions.totals import is_totals_label

Cells = Mapping[int, tuple[str, ...]]
MOST_CANDIDATES = 200


def totals(columns: Mapping[str, Cells]) -> set[int]:
    """Rows labelled "Total", and in any language those with only a label and a sum of the rows above."""
    numeric = [cells for cells in columns.values() if _holds_numbers(cells)]
    textual = [cells for cells in columns.values() if not _holds_numbers(cells)]
    labels = Counter(row for cells in textual for row in cells)
    rows = sorted({row for cells in numeric for row in cells})
    found = {
        row
        for cells in textual
        for row, cell in cells.items()
        if labels[row] == 1 and is_totals_label(cell[0])
    }
    bare = [row for row in rows if labels[row] <= 1]
    if len(bare) > min(len(rows) // 2, MOST_CANDIDATES):  # then a bare row is nothing special
        return found
    amounts = [
        {r: q.number for r, cell in cells.items() if (q := quantity(cell[0]))} for cells in numeric if bare
    ]
    for row in bare:
        last = max((each for each in found if each < row), default=-1)
        if any(_sums(column, row, start, found) for column in amounts for start in {-1, last}):
            found.add(row)
    return found


def _holds_numbers(cells: Cells) -> bool:
    sample = [cell[0] for cell, _ in zip(cells.values(), range(20), strict=False)]
    return 2 * sum(quantity(text) is not None for text in sample) > len(sample)


def _sums(column: Mapping[int, float], row: int, start: int, skipped: set[int]) -> bool:
    above = [number for each, number in column.items() if start < each < row and each not in skipped]
    return len(above) > 1 and bool(column.get(row)) and math.isclose(sum(above), column[row], rel_tol=1e-3)

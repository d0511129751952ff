"""A matrix that is mostly zeros, stored as compressed rows."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from handraise.numerics import Array

CACHED_CELLS, DENSE_CELLS = 2**16, 2**21
"""The most in one temporary array of a product, and of a look-up."""


@dataclass(frozen=True, eq=False)
class Sparse:
    """Row i has the entries from `starts[i]` up to `starts[i + 1]`. Entries in the same place add up."""

    values: Array
    columns: Array
    starts: Array
    width: int

    @staticmethod
    def of_rows(rows: Iterable[Iterable[int]], width: int) -> "Sparse":
        """With a 1 in each of each row's columns."""
        columns, starts = array("i"), [0]
        for row in rows:
            columns.extend(row)
            starts.append(len(columns))
        return Sparse(np.ones(len(columns), np.float32), np.asarray(columns), np.array(starts), width)

    @staticmethod
    def of_entries(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> "Sparse":
        order, lengths = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=shape[0])
        return Sparse(values[order], columns[order], _starts(lengths), shape[1])

    @staticmethod
    def stack(parts: Sequence["Sparse"]) -> "Sparse":
        """Their rows, one below another."""
        values, columns, lengths = map(
            np.concatenate, zip(*((part.values, part.columns, part.lengths) for part in parts), strict=True)
        )
        return Sparse(values, columns, _starts(lengths), parts[0].width)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Array:
        """The number of entries in each row."""
        return np.diff(self.starts)

    @property
    def rows(self) -> Array:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def T(self) -> "Sparse":
        return Sparse.of_entries(self.values, self.columns, self.rows, (self.width, len(self)))

    def __iter__(self) -> Iterator[tuple[Array, Array]]:
        """Each row's columns and values."""
        for entries in map(slice, self.starts[:-1].tolist(), self.starts[1:].tolist()):
            yield self.columns[entries], self.values[entries]

    def __getitem__(self, rows: Array) -> "Sparse":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = _starts(lengths)
        entries = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Sparse(self.values[entries], self.columns[entries], starts, self.width)

    def __add__(self, other: "Sparse") -> "Sparse":
        both = Sparse.stack([self, other])
        return Sparse.of_entries(both.values, both.rows % len(self), both.columns, (len(self), self.width))

    def scaled(self, factors: Array) -> "Sparse":
        """Each row times its factor."""
        return replace(self, values=self.values * np.repeat(factors.astype(self.values.dtype), self.lengths))

    def row_sums(self) -> Array:
        return self._sums_by_row(self.values)

    def column_sums(self) -> Array:
        return np.bincount(self.columns, self.values, self.width).astype(self.values.dtype)

    def to_dense(self) -> Array:
        cells = np.zeros(len(self) * self.width, self.values.dtype)
        np.add.at(cells, self.rows * self.width + self.columns, self.values)
        return cells.reshape(len(self), self.width)

    def at(self, rows: Array, columns: Array) -> Array:
        """As `dense[rows[:, None], columns]`: each of the `rows` has its own list of columns."""
        found, size = np.empty(columns.shape, self.values.dtype), max(1, DENSE_CELLS // self.width)
        distinct, place = np.unique(rows, return_inverse=True)
        for start in range(0, len(distinct), size):
            wanted = np.flatnonzero(place // size == start // size)
            dense = self[distinct[start : start + size]].to_dense()
            found[wanted] = dense.take((place[wanted, None] - start) * self.width + columns[wanted])
        return found

    def __matmul__(self, dense: Array) -> Array:
        if dense.ndim == 1:
            return self._sums_by_row(self.values * dense.take(self.columns))
        product = np.zeros((len(self), dense.shape[1]), np.result_type(self.values, dense))
        for rows, columns, values in self._rectangles:
            size = max(1, CACHED_CELLS // (columns.shape[1] * dense.shape[1]))
            for start in range(0, len(rows), size):
                block = slice(start, start + size)
                product[rows[block]] = (values[block, None] @ dense.take(columns[block], axis=0))[:, 0]
        return product

    def times(self, other: "Sparse") -> "Sparse":
        """The product with another sparse matrix. It loops over this one's rows, so they should be few."""
        parts = []
        for rows, factors in self:
            terms = other[rows].scaled(factors)
            columns, place = np.unique(terms.columns, return_inverse=True)
            sums = np.bincount(place, terms.values).astype(terms.values.dtype)
            parts.append(Sparse(sums, columns, np.array([0, len(sums)]), other.width))
        return Sparse.stack(parts)

    def _sums_by_row(self, terms: Array) -> Array:
        sums, filled = np.zeros(len(self), terms.dtype), self._filled_rows
        sums[filled] = np.add.reduceat(terms, self.starts[filled])
        return sums

    @cached_property
    def _filled_rows(self) -> Array:
        return np.flatnonzero(self.lengths)

    @cached_property
    def _rectangles(self) -> list[tuple[Array, Array, Array]]:
        """Rows of about one length, with their columns and values padded to it, to be multiplied together."""
        filled, rectangles = self._filled_rows, []
        lengths = self.lengths[filled]
        size_class = np.ceil(2 * np.log2(lengths))
        for members in (size_class == each for each in np.unique(size_class)):
            offsets, last = np.arange(lengths[members].max()), lengths[members, None] - 1
            entries = self.starts[filled[members], None] + np.minimum(offsets, last)
            values = np.where(offsets <= last, self.values[entries], 0)
            rectangles.append((filled[members], self.columns[entries].astype(np.intp), values))
        return rectangles


def _starts(lengths: Array) -> Array:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.intp)])

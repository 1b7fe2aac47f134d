"""From the graph of what depends on what, to a sparse pattern and the few sweeps that fill it."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import sparse

from s2sad.driver import cache
from s2sad.emit import support

# A second sweep must save this many lanes, to pay for itself and for its compilation.
_SECOND_SWEEP = 16
_VECTOR = 8
_STRUCTURE = ("shape", "indptr", "indices")


@functools.cache
def _searches() -> Any:
    searches = support.required("numba", ["reached_inputs", "colour_columns", "gather_entries"])
    return cache.load_compiled("\n\n\n".join(support.paragraphs(searches)[1]))


def _lists(matrix: Any) -> tuple[Any, Any]:
    return matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)


def pattern_of(outputs: Any, nodes: int, parents: Any, children: Any, *, columns: int) -> Any:
    """A row for each of `outputs`, with the inputs that it reaches. Input `k` is node `k + 1`."""
    graph = sparse.csr_array((np.ones(len(parents), bool), (parents, children)), (nodes, nodes))
    starts, found = _searches().reached_inputs(*_lists(graph), np.array(outputs, np.int64), columns)
    index = np.int32 if max(len(found), len(outputs), columns) < 2**31 else np.int64
    parts = np.ones(len(found), bool), found.astype(index), starts.astype(index)
    pattern = sparse.csr_array(parts, (len(outputs), columns))
    pattern.sort_indices()
    return pattern


def _colours(pattern: Any) -> Any:
    """One for each column, such that no row has two entries of one colour."""
    return _searches().colour_columns(*_lists(pattern), *_lists(pattern.tocsc()))


def _rows_to_reverse(pattern: Any, mode: str) -> Any:
    """A full row would need a colour for every column, but takes one lane of a reverse sweep."""
    lengths = np.diff(pattern.indptr)
    if mode != "auto" or not pattern.nnz:
        return np.full(len(lengths), mode == "reverse")
    falling = np.append(np.sort(lengths)[::-1], 0)
    reversed_rows = np.arange(len(falling))
    lanes = falling + np.where(reversed_rows, _SECOND_SWEEP + 2 * reversed_rows, 0)
    if _SECOND_SWEEP + 2 * np.bincount(pattern.indices).max() < lanes.min():
        return np.ones(len(lengths), bool)
    return lengths > falling[np.argmin(lanes)]


def _seeds(colours: Any, chosen: Any) -> Any:
    lanes = colours.max(initial=0) + 1
    spare = -lanes % _VECTOR  # whole vectors are quicker than a few lanes fewer
    seeds = np.zeros((len(colours), lanes + spare * (4 * spare <= lanes)))
    seeds[chosen, colours[chosen]] = 1.0
    return seeds


class Plan:
    """Which rows a reverse sweep fills and which a forward one, and the colours for each."""

    def __init__(self, pattern: Any, mode: str) -> None:
        self.pattern, self.mode = pattern, mode
        self.is_reversed = _rows_to_reverse(pattern, mode)
        self.column_colours = _colours(pattern[np.flatnonzero(~self.is_reversed)])
        self.row_colours = np.zeros(pattern.shape[0], np.int64)
        reversed_rows = pattern[np.flatnonzero(self.is_reversed)]
        self.row_colours[self.is_reversed] = _colours(reversed_rows.T.tocsr())

    def is_for(self, pattern: Any, mode: str) -> bool:
        pairs = ((getattr(self.pattern, k), getattr(pattern, k)) for k in _STRUCTURE)
        return mode == self.mode and all(np.array_equal(*pair) for pair in pairs)

    def column_seeds(self) -> Any:
        columns = np.arange(self.pattern.shape[1])
        return None if self.mode == "reverse" else _seeds(self.column_colours, columns)

    def row_seeds(self) -> Any:
        is_needed = self.mode == "reverse" or self.is_reversed.any()
        return _seeds(self.row_colours, np.flatnonzero(self.is_reversed)) if is_needed else None

    def matrix(self, by_columns: Any, by_rows: Any) -> Any:
        """The Jacobian, from its products with the seeds. Those by columns may be in pieces."""
        pattern, first = self.pattern, 0
        pieces = (by_columns,) if isinstance(by_columns, np.ndarray) else by_columns or ()
        products = [*pieces, *([] if by_rows is None else [by_rows])]
        entries = np.empty(pattern.nnz)
        for piece in (np.ascontiguousarray(x, float) for x in pieces):
            starts = pattern.indptr[first : first + len(piece) + 1].astype(np.int64)
            _searches().gather_entries(starts, self._entry_colours, piece, entries)
            first += len(piece)
        if by_rows is not None:
            late, columns, colours = self._late_entries
            entries[late] = by_rows[columns, colours]
        entries = entries.astype(np.result_type(*products or [float]), copy=False)
        return sparse.csr_array(
            (entries, pattern.indices.copy(), pattern.indptr.copy()), pattern.shape
        )

    @functools.cached_property
    def _entry_colours(self) -> Any:
        return self.column_colours.astype(np.int32)[self.pattern.indices]

    @functools.cached_property
    def _late_entries(self) -> tuple[Any, Any, Any]:
        """Those that the reverse sweep fills: their positions, columns and colours."""
        rows = np.repeat(np.arange(self.pattern.shape[0]), np.diff(self.pattern.indptr))
        late = np.flatnonzero(self.is_reversed[rows])
        return late, self.pattern.indices[late], self.row_colours[rows[late]]

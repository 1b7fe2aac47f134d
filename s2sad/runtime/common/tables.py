"""Many arrays as one vector, which compiled code takes in a loop."""

from typing import Any

import numpy as np


def places_of(*arrays: Any) -> Any:
    """A row for each: where it starts once they are end to end, and its lengths."""
    rows = np.array([(0, *np.shape(array)) for array in arrays], np.int64)
    np.cumsum(rows[:-1, 1:].prod(axis=1), out=rows[1:, 0])
    return rows


def pieces_of(vector: Any, *models: Any) -> list[Any]:
    pieces, start = [], 0
    for model in map(np.asarray, models):
        pieces.append(vector[start : start + model.size].reshape(model.shape))
        start += model.size
    return pieces

"""Sequences of arrays as one array, for `np.array`."""

from __future__ import annotations

from typing import Any

import numpy as np


def stacked(rows: Any, dtype: Any) -> Any:
    shape = np.shape(rows[0])
    made = np.empty((len(rows), *shape), dtype)
    for position, row in enumerate(rows):
        if np.shape(row) != shape:
            raise ValueError("all the arrays must have the same shape")
        made[position] = row
    return made


def gathered(entries: Any, model: Any) -> Any:
    """Of a list that has grown. `model` is an empty array with the type of the result."""
    if len(entries) == 0:
        return model
    return stacked(entries, model.dtype)

"""Arrays made from scratch."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.frontend.prelude.core_arrays import counting
from s2sad.frontend.registry import implements


@implements(np.arange)
def arange(start: Any, stop: Any = None, step: Any = None, dtype: Any = None) -> Any:
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    if np.result_type(start, stop, step).kind in "biu":
        if step == 0:
            raise ZeroDivisionError("division by zero")
        made = int(start) + int(step) * counting(len(range(start, stop, step)))
    else:
        count = max(math.ceil(float(stop - start) / float(step)), 0)
        made = np.float64(start) + np.float64((start + step) - start) * counting(count)
    return made if dtype is None else made.astype(dtype)


@implements(np.copy)
def copy(a: Any, order: Any = "K", subok: Any = False) -> Any:
    return np.array(a, order=order)

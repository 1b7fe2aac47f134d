"""Points where the textbook rule gives NaN. Every gradient is spelled out."""

import numpy as np

from tests.support.case import Case


def vec(*values):
    return np.array(values, dtype=np.float64)


def where_guards_root(x):
    return np.where(x > 0, np.sqrt(x), 0.0)


CASES = [
    Case(where_guards_root, (vec(-1, 0, 4),), expect=(vec(0, 0, 0.25),)),
]

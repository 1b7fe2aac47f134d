"""`reduce`, `accumulate`, `reduceat`, `outer` and `at`."""

import numpy as np

from s2sad.library.numpy.ufunc_methods import BINARY
from tests.library.example import draw, example

X, M = draw(3), draw(3, 4)
PICKS = np.array([2, 0, 2])


def scatters(m, x):
    m = m.copy()
    np.maximum.at(m, (PICKS, 1), x)
    np.multiply.at(m[0], PICKS, x)
    np.subtract.at(m, PICKS, x[:, None])
    return m


def every_method(ufunc):
    """Values only, of the first kind of operand that the ufunc turns into the same kind."""
    code = next((code for code in "dl?" if f"{code * 2}->{code}" in ufunc.types), None)

    def methods(k):
        a = k.astype(code or "d")
        updated = a.copy()
        ufunc.at(updated, PICKS, k if code is None else a)
        table = ufunc.outer(a, k)
        if code is None:  # ldexp, whose operands differ in kind
            return updated, table
        # With AVX-512, NumPy itself is wrong in `power.reduce` and `arctan2.reduce` of three or
        # more entries along the last axis.
        reduced = ufunc.reduce(np.stack([a, a], 1)), ufunc.reduceat(a, [1, 0, 2])
        return updated, table, *reduced, ufunc.accumulate(a)

    return example(methods, np.array([3, 2, 1]), tag=ufunc.__name__)


EXAMPLES = [
    example(
        lambda m: (
            np.add.reduce(m),
            np.maximum.reduce(m, None),
            np.subtract.reduce(m, 1, keepdims=True),
        ),
        M,
    ),
    example(
        lambda m, s: (np.logaddexp.reduce(m, (0, 1)), np.minimum.reduce(m, initial=s, where=m > 0)),
        M,
        0.5,
    ),
    example(
        lambda m: (
            np.add.accumulate(m),
            np.maximum.accumulate(m, 1),
            np.logaddexp.accumulate(m[0]),
        ),
        M,
    ),
    example(lambda m: (np.add.reduceat(m, [0, 3, 1], 1), np.multiply.reduceat(m[0], [0, 2])), M),
    example(lambda x, m: (np.subtract.outer(x, m), np.hypot.outer(x[0], x)), X, M),
    example(scatters, M, X),
    *map(every_method, BINARY),
]

"""Statistics, scans and sorts."""

import numpy as np

from tests.functions.example import draw, example

X, M, T = draw(5), draw(3, 4), draw(2, 3, 2)
WEIGHTS = draw(4, low=0.5, high=2)
SINGLE = M.astype(np.float32)
SMALL = np.int8([[100, 100, 3], [7, -2, 7]])
KNOTS = np.array([-0.7, -0.1, 0.4, 0.8])
GAPS = np.array([[0, np.nan, 0, 0], [0, 0, 0, 0], [np.nan, 0, np.nan, 0]])


def sorts_in_place(m):
    first, second = m * m, 2 * m[0]
    first.sort(axis=0)
    second.partition(2)
    return first, second[2]


EXAMPLES = [
    example(lambda m: (np.mean(m, 1, where=m > -0.9), m.mean(keepdims=True)), SINGLE),
    example(lambda m, s: (np.prod(m, 0, initial=s, where=m > 0), m.prod(keepdims=True)), M, 0.7),
    example(
        lambda t: (np.var(t), t.var((0, 2), ddof=1, keepdims=True), np.var(t, 1, correction=1)), T
    ),
    example(
        lambda m: (np.std(m), m.std(0, ddof=1), np.std(m, where=m > -0.5), np.std(SMALL)), SINGLE
    ),
    example(lambda m: (np.ptp(m), np.ptp(m, 0, keepdims=True)), M),
    example(
        lambda m, w: (
            np.average(m, 1, w, True),
            np.average(w, weights=w),
            np.average(m, 0, returned=True),
        ),
        M,
        WEIGHTS,
    ),
    example(lambda m: (np.cov(m), np.cov(m[0]), np.cov(m[0], m[1], bias=True)), M),
    example(lambda m, w: np.cov(m.T, rowvar=False, fweights=[1, 2, 1, 3], aweights=w), M, WEIGHTS),
    example(lambda m: (np.corrcoef(m), np.corrcoef(m[0], m[1])), M),
    example(lambda t: (np.cumsum(t), t.cumsum(1), np.cumsum(t.T, -1), np.cumsum(t[0, 0, 0])), T),
    example(lambda x: (x * np.cumsum(x > 0), np.cumsum(SMALL, 1, np.int8), SMALL.cumprod()), X),
    example(lambda m: (np.cumprod(m[0]), m.cumprod(0), np.cumprod(m[:0], 0)), M),
    example(
        lambda m: (np.cumulative_sum(m, axis=1, include_initial=True), np.cumulative_prod(m[0])), M
    ),
    example(
        lambda t: (t * np.argmax(t), t.argmax(1, keepdims=True), np.argmin(t, -1), t.argmin()), T
    ),
    example(lambda m: (m * np.argmax(m + GAPS), np.argmin(m + GAPS, 1), np.argsort(m + GAPS)), M),
    example(lambda t: (np.sort(t), np.sort(t, 0), np.sort(t, axis=None)), T),
    example(lambda m: (m * np.argsort(m, 0), m.argsort(None), np.argsort(SMALL, kind="stable")), M),
    example(sorts_in_place, M),
    example(
        lambda x: (np.partition(x, 2)[2], x[np.argpartition(x, -1)[-1]], x.argpartition(0)[0]), X
    ),
    example(lambda x: x[np.lexsort((x, x > 0, [1, 0, 1, 0, 0]))], X),
    example(lambda m: (m * np.searchsorted(KNOTS, m), KNOTS.searchsorted(0.4, "right")), M),
    example(lambda x: (x * np.digitize(x, KNOTS), np.digitize(x[0], KNOTS[::-1], right=True)), X),
]

"""Statistics, scans and sorts."""

import numpy as np

from tests.library.example import draw, example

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
        lambda m: (np.std(m), m.std(0, ddof=1), np.std(m, where=GAPS == 0), np.std(SMALL)), SINGLE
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
        lambda m: (np.cumulative_sum(m, axis=1, include_initial=True), np.cumulative_prod(m[0])),
        M,
        needs="numpy 2.1.0",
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
    example(
        lambda m: (np.median(m), np.median(m, 0, keepdims=True), np.median(SMALL, 1)),
        np.float32([[3, 1, 4], [1.5, 5, 9]]),
    ),
    example(lambda m: (np.nanmedian(m + GAPS, 1), np.isnan(np.median(m + GAPS, 1))), M),
    example(
        lambda m, q: (np.quantile(m, q), np.percentile(m, [0, 35, 100], 1, keepdims=True)), M, 0.3
    ),
    example(lambda m: (np.quantile(m, 0.3, 0), np.percentile(m, 90, method="nearest")), SINGLE),
    example(
        lambda m: (np.nanquantile(m + GAPS, 0.4, 1), np.nanpercentile(m, 60, method="hazen")), M
    ),
    example(
        lambda m: (np.nansum(m + GAPS), np.nanprod(m + GAPS, 1), np.nanmean(m + GAPS, 0)), SINGLE
    ),
    example(lambda m: (np.nancumsum(m + GAPS, 1), np.nancumprod(m + GAPS, 0)), M),
    example(lambda m: (np.nanvar(m + GAPS, 1, ddof=1), np.nanstd(m + GAPS)), M),
    example(
        lambda m: (
            np.nanmax(m + GAPS, 0),
            np.nanmin(m + GAPS),
            np.nanargmax(m + GAPS),
            np.nanargmin(m + GAPS, 1),
        ),
        M,
    ),
    example(lambda x: (np.unique(x[[0, 3, 0, 1]], True, True, True), np.unique_values(x[:1])), X),
    example(
        lambda k: (np.unique(k.T % 2, return_inverse=True, axis=0), np.unique(k + GAPS[1:, :3])),
        SMALL,
    ),
    example(lambda k: (np.unique_all(k), np.unique_counts(k).counts, np.unique_inverse(k)), SMALL),
    example(lambda x: (x * np.isin(x, x[:2]), np.union1d(x, KNOTS), np.setdiff1d(x, x[3])), X),
    example(
        lambda k: (np.intersect1d(k, [7, 1, 3], return_indices=True), np.setxor1d(k, [3, 4])), SMALL
    ),
]

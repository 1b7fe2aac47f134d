"""Differences, interpolation, filters, polynomials and histograms."""

import numpy as np

from tests.functions.example import draw, example

X, Y, W, M = draw(5), draw(4), draw(2), draw(3, 4)
KNOTS = np.array([-0.7, -0.1, 0.4, 0.8])
SINGLE = M.astype(np.float32)

EXAMPLES = [
    example(
        lambda m, n: (np.diff(m, n), np.diff(m, axis=0, prepend=0, append=m[:1]), np.diff(m > 0)),
        M,
        2,
    ),
    example(lambda x, s: (np.ediff1d(x), np.ediff1d(x, s, [1, 2])), X, 0.3),
    example(lambda m, h: (np.gradient(m, h), np.gradient(m[0], edge_order=2)), SINGLE, 0.3),
    example(lambda m, x: (np.gradient(m, x, axis=1, edge_order=2), np.gradient(m[0], x)), M, KNOTS),
    example(
        lambda m, x: (np.trapezoid(m, x), np.trapezoid(m, dx=x[0], axis=0), np.trapezoid(x)),
        M,
        KNOTS,
    ),
    example(lambda m: (np.unwrap(9 * m), np.unwrap(m, axis=0, period=0.5)), M),
    example(lambda x, xp, fp: (np.interp(x, xp, fp), np.interp(x[0], xp, fp)), X, KNOTS, Y),
    example(lambda x, s: (np.interp(2 * x, KNOTS, Y, s, 2), np.interp(x, [0], [s])), X, 0.3),
    example(lambda x, fp: np.interp(3 * x, KNOTS, fp, period=1.7), X, Y),
    example(
        lambda x, y: (np.convolve(x, y), np.convolve(y, x, "same"), np.convolve(x, y, "valid")),
        X,
        Y,
    ),
    example(
        lambda x, w: (np.correlate(x, w), np.correlate(w, x, "same"), np.correlate(x, w, "same")),
        X,
        W,
    ),
    example(lambda m: (np.correlate(m[0], m[0], "full"), np.convolve(m[0], [1, 2])), SINGLE),
]

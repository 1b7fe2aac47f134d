"""Differences, interpolation, filters, polynomials and histograms."""

import numpy as np
from numpy import polynomial as series

from tests.library.example import draw, example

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
    example(
        lambda m: (np.unwrap(9 * m), np.unwrap(m, axis=0, period=0.5)),
        np.array([[0.1, 0.9, -0.7], [0.5, -0.5, 0.2]]),
    ),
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
    example(lambda p, x: (np.polyval(p, x), np.polyval(p, x[0]), np.polyval([2, 1], x)), Y, X),
    example(lambda p, q: (np.polyadd(p, q), np.polysub(q, p), np.polymul(p, [0, q[0], 2])), Y, W),
    example(lambda p, k: (np.polyder(p, 2), np.polyint(p), np.polyint(p, 2, k), np.poly(p)), Y, W),
    example(
        lambda x, c: (series.polynomial.polyval(x, c), series.chebyshev.chebval(x[0], c)), W, M
    ),
    example(lambda x, c: (series.legendre.legval(x, c), series.laguerre.lagval(x, c)), W, Y),
    example(lambda x, c: (series.hermite.hermval(x, c), series.hermite_e.hermeval(x, c)), 0.3, Y),
    example(
        lambda k, w: (np.bincount(k, w), np.bincount(k, minlength=5)), np.array([2, 0, 2, 1]), Y
    ),
    example(
        lambda w, e: (np.histogram(Y, e, density=True, weights=w * w), np.histogram(w, 3)), Y, KNOTS
    ),
    example(lambda m: (np.histogram(m, 2, (-1, 0.5)), np.histogram_bin_edges(m, 3)), SINGLE),
    example(lambda m: np.histogram2d(m[0], m[1], (2, KNOTS.copy()), weights=m[2]), M),
    example(lambda m: np.histogramdd(m[:, :2], 2, [(-1, 1), (-2, 2)], True, m[:, 2] ** 2), M),
]

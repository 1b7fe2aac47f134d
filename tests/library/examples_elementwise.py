"""Ufuncs beyond the operators, element-wise functions and predicates."""

import numpy as np

from tests.library.example import draw, example

X, Y, M = draw(4), draw(4), draw(2, 3)
POSITIVE = draw(4, low=0.5, high=2)
SINGLE = X.astype(np.float32)
WHOLE = np.array([2, 0, -1, 1])
SPECIAL = np.array([np.nan, np.inf, -np.inf, -0.0])


def clip_in_place(x):
    y = 2 * x
    np.clip(y, -0.5, 0.5, y)
    return y


def clean_in_place(x):
    y = x + SPECIAL
    np.nan_to_num(y, copy=False, posinf=2.0, neginf=-2.0)
    return y


def modf_into(x):
    fraction, whole = np.empty_like(x), np.empty_like(x)
    np.modf(3 * x, out=(fraction, whole))
    return fraction * whole


EXAMPLES = [
    example(lambda x: (np.square(x), np.reciprocal(x), np.positive(x), np.fabs(x)), X),
    example(
        lambda x, k: (np.square(k), np.fabs(k), np.square(x), np.float_power(k, 2)), 0.3, WHOLE
    ),
    example(lambda x: (np.deg2rad(x), np.radians(x), np.rad2deg(x), np.degrees(x)), SINGLE),
    example(
        lambda x, y: (np.fmax(x, y), np.fmin(x, y), np.fmax(x, SPECIAL[0]), np.fmin(np.nan, y)),
        X,
        Y,
    ),
    example(lambda x, y: (np.float_power(x, y), np.ldexp(x, WHOLE), np.ldexp(y, 3)), POSITIVE, Y),
    example(lambda x, h: (np.heaviside(WHOLE, h), np.heaviside(x, 0.5)), X, 0.3),
    example(lambda x: (np.nextafter(x, 2), np.spacing(x)), X),
    example(lambda x, y: (np.divmod(5 * x, y), np.modf(3 * x), np.modf(y[0])), X, POSITIVE),
    example(lambda m: (np.frexp(9 * m), np.frexp(m[0, 0])), M),
    example(modf_into, X),
    example(lambda x: (np.sinc(x), np.sinc(x[1])), np.array([0.0, 0.02, 0.04, -1.3])),
    example(lambda x: (x * np.round(9 * x), np.around(x, 2), (99 * x).round(-1), np.fix(3 * x)), X),
    example(
        lambda x, n: (x * np.round(x, n), np.round(17 * WHOLE, -n), np.round(WHOLE)),
        np.float32([0.11, -0.39, 0.7, 1.2]),
        1,
    ),
    example(lambda x, y: (np.clip(x, y, 0.5), x.clip(max=0.1), np.clip(x[0], -2, None)), X, Y),
    example(
        lambda x, k: (np.clip(x, 0, 0.5), k.clip(-1, 300)),
        SINGLE,
        np.uint8([0, 7]),
        needs="numpy 2.1.0",
    ),
    example(clip_in_place, X),
    example(
        lambda x: (np.nan_to_num(x + SPECIAL, nan=2, posinf=1, neginf=0), np.nan_to_num(x[0])), X
    ),
    example(clean_in_place, X),
    example(lambda x: (x * np.angle(x, deg=True), x.conj(), np.real_if_close(x)), X),
    example(lambda x, y: (np.angle(x + 1j * y), (x + 1j * y).conjugate().imag), X, Y),
    example(lambda x, s: np.select([x < -0.3, x > 0.3], [x * x, 2], s), X, 0.4),
    example(lambda x: np.select([x < 0, x > 0.3], [1, x]), SINGLE),
    example(
        lambda x, y: (np.choose([0, 2, 1, 0], [x, y, 3]), WHOLE.choose((x, y), mode="wrap")), X, Y
    ),
    example(lambda m: np.choose(WHOLE[:3], m, mode="clip"), M),
    example(
        lambda x, s: np.piecewise(x, [x < -0.3, x > 0.3], [np.sin, lambda t: t * s, s]), X, 0.4
    ),
    example(
        lambda x: (np.piecewise(x, x < 0, [np.exp]), np.piecewise(x[0], [x[0] < 9], [np.exp])), X
    ),
    example(lambda m: (m * np.any(m > 0, 1, keepdims=True), m.any(), np.any(m, where=m > 9)), M),
    example(lambda m: (m * np.all(m > 0, axis=0), (m < 9).all(), np.all(m[0, 0])), M),
    example(lambda m: (m / np.count_nonzero(m), np.count_nonzero(m > 0, axis=1)), M),
    example(
        lambda x, y: (x * np.isclose(x, y, atol=0.5), np.allclose(x, y), np.isclose(0.1, 0.1)), X, Y
    ),
    example(lambda x: np.isclose(x + SPECIAL, SPECIAL, equal_nan=True) * x, X),
    example(
        lambda x, m: (x * np.array_equal(x, x), np.array_equal(x, m), np.array_equal(x, x[1:])),
        X,
        M,
    ),
    example(lambda x, m: (x * np.array_equiv(x, x[None]), np.array_equiv(x, m)), X, M),
    example(lambda x: (x * np.isposinf(x + SPECIAL), np.isneginf(x + SPECIAL)), X),
    example(lambda x: (x * np.isreal(x), np.iscomplex(x), np.isrealobj(x), np.iscomplexobj(x)), X),
]

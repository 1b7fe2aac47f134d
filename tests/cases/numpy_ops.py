"""The NumPy surface, one operation per case. A tuple holds several spellings of one operation."""

import numpy as np

from tests.support.case import Case

rng = np.random.default_rng(2101)


def signed(*shape):
    """Distinct values with 0.15 <= |v| <= 0.9, well clear of ties and of zero."""
    size = int(np.prod(shape))
    sizes = (rng.permutation(size) + rng.uniform(0.2, 0.8, size)) / size
    return ((0.15 + 0.75 * sizes) * rng.permutation(np.resize([1, -1], size))).reshape(shape)


U, V, W3, Z3 = signed(5), signed(5), signed(3), signed(3)
A, B, C, SQUARE = signed(3, 4), signed(3, 4), signed(4, 2), signed(3, 3)
ROW, COLUMN = signed(4), signed(3, 1)
CUBE, STACK = signed(2, 3, 4), signed(2, 4, 2)
POS, POS2 = 0.5 + 2 * np.abs(signed(5)), 0.5 + 2 * np.abs(signed(5))
IMAGE, KERNEL = signed(1, 2, 4, 4), signed(2, 2, 2, 2)
KNOTS = np.array([-1.0, -0.6, 0.05, 0.55, 1.2])
PICKS = np.array([3, 0, 3, 1])
LABELS = np.array([2, 0, 3])
MASK = np.array([True, False, False, True, True])
GAPS = np.array([1.5, np.nan, -0.5, 2.0])
SPECIAL = np.array([np.nan, 2.0, -np.inf, 0.5, np.inf])


def op(tag, fn, *args, **options):
    """A case differentiated with respect to every float argument."""
    floats = tuple(i for i, a in enumerate(args) if np.asarray(a).dtype.kind == "f")
    return Case(fn, args, options.pop("argnums", floats), tag=tag, **options)


def unary(ufunc, x):
    def apply(x):
        return ufunc(x)

    return op(ufunc.__name__, apply, x)


def binary(ufunc, x, y):
    def apply(x, y):
        return ufunc(x, y)

    return op(ufunc.__name__, apply, x, y)


UFUNCS = [
    *(unary(f, U) for f in (np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan)),
    *(unary(f, U) for f in (np.sinh, np.cosh, np.tanh, np.arcsinh, np.arctanh)),
    *(unary(f, U) for f in (np.exp, np.exp2, np.expm1, np.log1p, np.square, np.cbrt)),
    *(unary(f, U) for f in (np.reciprocal, np.sinc)),
    *(unary(f, POS) for f in (np.log, np.log2, np.log10, np.sqrt)),
    unary(np.arccosh, POS + 1),
    *(binary(f, A, ROW) for f in (np.arctan2, np.hypot, np.logaddexp, np.logaddexp2)),
    *(binary(f, U, V) for f in (np.maximum, np.minimum, np.fmax, np.fmin, np.copysign)),
    binary(np.float_power, POS, U),
    binary(np.fmod, 5 * U, POS),
    op("angles", lambda x: (np.deg2rad(x), np.radians(x), np.rad2deg(x), np.degrees(x)), U),
    op("abs", lambda x: (np.abs(x), np.absolute(x), np.fabs(x), abs(x)), U),
    op("real parts", lambda x: (np.real(x), x.real, np.conj(x)), U),
    op("ldexp", lambda x, k: np.ldexp(x, k), ROW, PICKS),
    op("ufunc of a scalar", lambda s: np.exp(s) * np.sqrt(s) + np.maximum(s, 0.2), 0.7),
]

ARITHMETIC = [
    op("add", lambda a, b: (a + b, np.add(a, b)), A, B),
    op("subtract", lambda a, b: (a - b, np.subtract(a, b)), A, B),
    op(
        "subtract scalar", lambda a, s: (a - s, s - a, np.subtract(a, s), np.subtract(s, a)), A, 0.3
    ),
    op("multiply", lambda a, b: (a * b, np.multiply(a, b), a * a), A, B),
    op("divide", lambda a, b: (a / b, np.divide(a, b), np.true_divide(2, b)), A, B),
    op("negative", lambda a: (-a, np.negative(a), +a, np.positive(a)), A),
    op("power", lambda x, y: (x**y, np.power(x, y), 2.0**y, x**0.5), POS, U),
    op("integer power of a negative base", lambda x: (x**2, x**3, x**-1, x**0), U),
    op(
        "power at zero",
        lambda x: x**2 + x**1 + x**0,
        np.array([0.0, 2.0]),
        expect=(np.array([1.0, 5.0]),),
    ),
    op("remainder", lambda x, y: (x % y, np.mod(x, y), np.remainder(x, 0.7)), 5 * U, POS),
    op("divmod", lambda x, y: (np.divmod(x, y), np.modf(x)), 5 * U, POS),
    op(
        "neutral elements",
        lambda a, b: (a + 0, a * 1, 1 * b * 1 + 0 * 3 + a * 1, (a + 2) * 3 * 4),
        A,
        B,
    ),
    op("times zeros and ones", lambda a, b: (np.zeros_like(a) * b, np.ones_like(a) * b), A, ROW),
    op("broadcast row and column", lambda r, c: r * c + r / c, ROW, COLUMN),
    op("broadcast three ranks", lambda t, c, r, s: t * c - r * s, CUBE, COLUMN, ROW, 1.7),
    op("three factors, two chosen", lambda x, y, z: x * y * z, U, V, POS, argnums=(1, 2)),
    op("unused result", lambda x, y: (x * y, np.exp(y) / np.exp(y).sum())[1], U, V),
    op("ufunc.outer", lambda x, y: (np.subtract.outer(x, y), np.multiply.outer(x, y)), U, W3),
    op(
        "ufunc.reduce",
        lambda a: (np.add.reduce(a), np.maximum.reduce(a, 1), np.add.accumulate(a)),
        A,
    ),
]


def in_place_arrays(a, b):
    r = a.copy()
    r += b
    r *= a
    r -= b * b
    r /= b
    return r


def in_place_scalars(a, s):
    r = a * a
    r += s
    r /= s
    r -= 2
    r *= s
    r **= 2
    return r


def in_place_on_argument(a, row):
    a += a
    a -= row
    a /= np.arange(1, 13).reshape(3, 4)
    return a


def asarray_shares_memory(a):
    mine = a * a
    alias, copied = np.asarray(mine), np.array(mine)
    alias += alias
    return mine, copied


def copyto_broadcasts(a, row):
    r = a * a
    np.copyto(r[1:], row)
    return r


def copyto_where(x, y, mask):
    r = np.sin(x)
    np.copyto(r, y, where=mask)
    return r


def out_argument(x, y):
    r = np.empty_like(x)
    np.multiply(x, y, out=r)
    np.exp(r, out=r)
    return r


def assign_to_state(state, x):
    before = state * x
    state[...] = x
    state -= 0.25 * before
    return state


def assign_by_index(a, row, s):
    r = a.copy()
    r[0] = row
    r[1:, ::2] = s
    r[[2, 1], [1, 3]] = row[:2] ** 2
    r[r < -0.5] = 0.0
    return r


def one_hot(labels, on, off):
    r = np.full((len(labels), 4), off)
    r[np.arange(len(labels)), labels] = on
    return r


def scatter_add(x, where, updates):
    r = x.copy()
    np.add.at(r, where, updates)
    return r


def scatter_max(a, where, updates):
    r = a.copy()
    np.maximum.at(r, where, updates)
    return r


WRITES = [
    op("", in_place_arrays, A, B),
    op("", in_place_scalars, A, 0.8),
    op("", in_place_on_argument, A, ROW),
    op("", asarray_shares_memory, A),
    op("", copyto_broadcasts, A, ROW),
    op("", copyto_where, U, V, MASK),
    op("", out_argument, U, V),
    op("", assign_to_state, U, V),
    op("", assign_by_index, A, ROW, 0.3),
    op("", one_hot, LABELS, 0.9, 0.05),
    op("", scatter_add, U, PICKS, ROW),
    op("", scatter_max, SQUARE, np.array([[2, 0], [2, 2]]), signed(2, 2, 3)),
]

TIED = np.array([2.0, -1.0, 2.0, 0.0])

PIECEWISE = [
    op("relu", lambda x: (np.maximum(0, x), np.maximum(x, 0.3), np.minimum(x, -0.2)), U),
    op("relu with its mask", lambda a: (a * (a > 0), a > 0), A),
    op(
        "maximum ties",
        lambda x, y: np.maximum(x, y),
        TIED,
        np.array([2.0, 3.0, 1.0, 0.0]),
        expect=(np.array([0.5, 0.0, 1.0, 0.5]), np.array([0.5, 1.0, 0.0, 0.5])),
    ),
    op(
        "minimum ties",
        lambda x, s: np.minimum(x, s),
        TIED,
        2.0,
        expect=(np.array([0.5, 1.0, 0.5, 1.0]), 1.0),
    ),
    op("max ties", lambda x: np.max(x), TIED, expect=(np.array([0.5, 0.0, 0.5, 0.0]),)),
    op(
        "min ties along an axis",
        lambda a: a.min(axis=1),
        np.array([[1.0, 1.0, 1.0], [4.0, 3.0, 5.0]]),
        expect=(np.array([[1 / 3, 1 / 3, 1 / 3], [0.0, 1.0, 0.0]]),),
    ),
    op("where", lambda m, x, y: np.where(m, x, y), MASK, U, V),
    op(
        "where broadcasts",
        lambda a, r, s: (np.where(a > 0, r, s), np.where(r < 0, a, 0)),
        A,
        ROW,
        0.4,
    ),
    op("where on a float condition", lambda c, x: np.where(c, x, x * x), TIED, ROW, argnums=(1,)),
    op(
        "clip",
        lambda x, lo, hi: (np.clip(x, lo, hi), x.clip(-1, 0.1), np.clip(x, None, hi)),
        KNOTS * 1.1,
        -0.8,
        0.9,
    ),
    op("select", lambda x: np.select([x < -0.4, x > 0.4], [x * x, np.exp(x)], 1.0), A),
    op("ordering masks", lambda x, y: (x * (x > y), x * (x >= y), y * (x < y), y * (x <= y)), U, V),
    op(
        "ordering ufuncs",
        lambda x, y: (
            x * np.greater(x, y)
            + y * np.less(x, 0)
            - x * y * np.greater_equal(y, 0)
            + 2 * x * np.less_equal(x, y)
        ),
        U,
        V,
    ),
    op(
        "equality",
        lambda x, k: (x * (k == 3), x * (k != 0), x * np.equal(k, 1), x * np.not_equal(k, 1)),
        ROW,
        PICKS,
    ),
    op(
        "logical ufuncs",
        lambda x, m: (
            x * np.logical_and(m, x > 0),
            x * np.logical_or(m, x > 0),
            x * np.logical_not(m),
            x * np.logical_xor(m, x > 0),
        ),
        U,
        MASK,
    ),
    op(
        "logical operators",
        lambda x, m: (x * (m & (x > 0)), x * (m | (x > 0)), x * ~m, x * (m ^ (x > 0))),
        U,
        MASK,
    ),
    op("any", lambda a: (a * np.any(a > 0.6, axis=1, keepdims=True), a * (a > 0).any()), A),
    op("all", lambda a: (a * np.all(a > -0.6, axis=0, keepdims=True), a * (a < 1).all()), A),
    op("argmax", lambda a: (a.ravel()[np.argmax(a)], a[np.arange(3), a.argmax(axis=-1)]), A),
    op("argmin", lambda a: (a.ravel()[a.argmin()], a[np.argmin(a, axis=0), np.arange(4)]), A),
    op(
        "integer results",
        lambda a: (np.argmax(a), np.argmin(a, axis=1)),
        A,
        expect=(np.zeros((3, 4)),),
    ),
    op("boolean result", lambda x, y: x == y, U, U.copy(), expect=(np.zeros(5), np.zeros(5))),
    op(
        "sign",
        lambda x: np.sign(x) * x + np.sign(x),
        TIED,
        expect=(np.array([1.0, -1.0, 1.0, 0.0]),),
    ),
    op(
        "round",
        lambda x: (x * np.round(x), x * np.round(x, 1), x * x.round(), x * np.rint(x)),
        4 * U,
    ),
    op(
        "round half to even",
        lambda x: x * np.round(x),
        np.array([0.5, 3.5, -6.5]),
        expect=(np.array([0.0, 4.0, -6.0]),),
    ),
    op("floor, ceil, trunc", lambda x: (x * np.floor(x), x * np.ceil(x), x * np.trunc(x)), 4 * U),
    op(
        "floor_divide",
        lambda x, y: (x * (x // y), np.floor_divide(x, y), np.trunc(x / y)),
        5 * U,
        POS,
    ),
    op("heaviside", lambda x: x * np.heaviside(x, 0.5), U),
    op(
        "isnan",
        lambda x: np.where(np.isnan(x), 0.0, x),
        GAPS,
        expect=(np.array([1.0, 0.0, 1.0, 1.0]),),
    ),
    op("isinf", lambda x, data: x * np.isinf(data), U, SPECIAL, argnums=(0,)),
    op(
        "isfinite",
        lambda x: 3 * x[np.isfinite(x)],
        SPECIAL,
        expect=(np.array([0.0, 3.0, 0.0, 3.0, 0.0]),),
    ),
    op("nan_to_num", lambda x: np.nan_to_num(x), GAPS, expect=(np.array([1.0, 0.0, 1.0, 1.0]),)),
    op(
        "isclose",
        lambda x, y: (x * np.isclose(x, y, atol=0.5), y * np.allclose(x, y, atol=9.0)),
        U,
        V,
    ),
    op("count_nonzero", lambda x: x.sum() / np.count_nonzero(x > 0), U),
    op("through integers", lambda x: x * x.astype(np.int64) + int(x[0]), 4 * U),
]

REDUCTIONS = [
    op("sum", lambda t: (np.sum(t), t.sum(), np.sum(t, axis=None, keepdims=True)), CUBE),
    op(
        "sum over an axis",
        lambda t: (np.sum(t, 0), t.sum(axis=1), t.sum(-1), t.sum(-2, keepdims=True)),
        CUBE,
    ),
    op(
        "sum over axes",
        lambda t: (t.sum(axis=(0, 2)), np.sum(t, (-1, 1), keepdims=True), t.sum(axis=())),
        CUBE,
    ),
    op("sum over an axis argument", lambda t, axis: np.sum(t * t, axis=axis), CUBE, 1),
    op("sum where", lambda x, m: np.sum(x * x, where=m), U, MASK),
    op("mean", lambda t: (np.mean(t), t.mean(1), np.mean(t, axis=(0, -1), keepdims=True)), CUBE),
    op(
        "var", lambda t: (np.var(t), t.var(axis=-1, ddof=1), np.var(t, (0, 1), keepdims=True)), CUBE
    ),
    op(
        "std", lambda t: (np.std(t), t.std(axis=1), np.std(t, axis=-1, ddof=1, keepdims=True)), CUBE
    ),
    op("max", lambda t: (np.max(t), t.max(axis=1), np.amax(t, axis=(0, -1), keepdims=True)), CUBE),
    op("min", lambda t: (t.min(), np.min(t, -1), np.amin(t, axis=0, keepdims=True)), CUBE),
    op("ptp", lambda a: (np.ptp(a), np.ptp(a, axis=0)), A),
    op("prod", lambda a: (np.prod(a), a.prod(axis=0), np.prod(a, -1, keepdims=True)), A),
    op(
        "prod with zeros",
        lambda a: np.prod(a, axis=1),
        np.array([[2.0, 0.0, 3.0], [0.0, 5.0, 0.0]]),
    ),
    op("cumsum", lambda a: (np.cumsum(a), a.cumsum(axis=0), np.cumsum(a, -1)), A),
    op("cumprod", lambda a: (np.cumprod(a), a.cumprod(axis=1)), A),
    op("cumprod with a zero", lambda x: np.cumprod(x), np.array([1.5, -2.0, 0.0, 3.0])),
    op("nansum", lambda x: np.nansum(x), GAPS, expect=(np.array([1.0, 0.0, 1.0, 1.0]),)),
    op(
        "nanmean",
        lambda x: 3 * np.nanmean(x) + np.nanmax(x),
        GAPS,
        expect=(np.array([1.0, 0.0, 1.0, 2.0]),),
    ),
    op(
        "average", lambda a, w: (np.average(a), np.average(a, axis=1, weights=w)), A, POS[:4].copy()
    ),
    op("median", lambda x, a: (np.median(x), np.median(a, axis=1)), U, A),
    op("quantile", lambda x: (np.quantile(x, 0.3), np.percentile(x, 85)), U),
    op("cov", lambda a: (np.cov(a), np.corrcoef(a)), A),
    op("builtin reductions", lambda x: sum(x) * max(x) - min(x), U),
]

SHAPES = [
    op("reshape", lambda t: (t.reshape(4, 6), t.reshape((3, 8)), np.reshape(t, (2, 2, 6))), CUBE),
    op(
        "reshape with -1",
        lambda t: (t.reshape(-1), t.reshape(len(t), -1), np.reshape(t, (-1, 2, 3))),
        CUBE,
    ),
    op("reshape in Fortran order", lambda a: (a.reshape(2, 6, order="F"), a.ravel("F")), A),
    op("ravel", lambda a: (np.ravel(a), a.ravel(), a.flatten(), a.T.ravel()), A),
    op("transpose", lambda t: (t.T, np.transpose(t), t.transpose(), t.mT), CUBE),
    op(
        "transpose axes",
        lambda t: (t.transpose(1, 2, 0), t.transpose((2, 0, 1)), np.transpose(t, (0, -1, 1))),
        CUBE,
    ),
    op("swapaxes", lambda t: (np.swapaxes(t, 0, 2), t.swapaxes(-1, 1)), CUBE),
    op("moveaxis", lambda t: (np.moveaxis(t, 0, -1), np.moveaxis(t, (0, 1), (2, 0))), CUBE),
    op(
        "rollaxis", lambda t: (np.rollaxis(t, 2), np.rollaxis(t, 0, 3), np.rollaxis(t, -1, 1)), CUBE
    ),
    op(
        "expand_dims",
        lambda a: (np.expand_dims(a, 0), np.expand_dims(a, -1), np.expand_dims(a, (0, 2))),
        A,
    ),
    op("squeeze", lambda c: (np.squeeze(c, axis=1), c[None].squeeze(0)), COLUMN),
    op("squeeze every axis", lambda c: (np.squeeze(c), c.squeeze()), COLUMN),
    op("atleast", lambda x, s: (np.atleast_1d(s), np.atleast_2d(x), np.atleast_3d(x)), U, 0.4),
    op(
        "broadcast_to",
        lambda c, s: (np.broadcast_to(c, (2, 3, 4)), np.broadcast_to(s, (2,))),
        COLUMN,
        0.4,
    ),
    op("broadcast_arrays", lambda r, c: np.broadcast_arrays(r, c), ROW, COLUMN),
    op(
        "flip", lambda t: (np.flip(t), np.flip(t, 1), np.flip(t, axis=-1), np.flip(t, (0, 2))), CUBE
    ),
    op("flipud, fliplr", lambda a, x: (np.flipud(a), np.fliplr(a), np.flipud(x)), A, U),
    op("rot90", lambda a: (np.rot90(a), np.rot90(a, 2)), A),
    op(
        "roll",
        lambda a: (np.roll(a, 5), np.roll(a, -1, axis=0), np.roll(a, (1, 2), axis=(0, 1))),
        A,
    ),
    op("repeat", lambda a: (np.repeat(a, 2), a.repeat(3, axis=0), np.repeat(a, 2, -1)), A),
    op(
        "repeat by counts",
        lambda a, k: (np.repeat(a, k, axis=1), np.repeat(a, [1, 0, 2], 0)),
        A,
        PICKS,
    ),
    op("tile", lambda a, x: (np.tile(x, 2), np.tile(a, (2, 1)), np.tile(x, (2, 2))), A, W3),
    op(
        "concatenate",
        lambda a, b: (np.concatenate((a, b)), np.concatenate([a, b[:, :1], a], axis=-1)),
        A,
        B,
    ),
    op(
        "concatenate flat",
        lambda a, x: (np.concatenate((a, x), axis=None), np.concatenate(([0.0], x))),
        A,
        U,
    ),
    op(
        "stack",
        lambda a, b: (np.stack((a, b)), np.stack([a, b, a], axis=1), np.stack((a, b), -1)),
        A,
        B,
    ),
    op(
        "hstack, vstack",
        lambda a, r, c: (np.hstack((a, c)), np.vstack([a, r]), np.hstack([r, r])),
        A,
        ROW,
        COLUMN,
    ),
    op("column_stack, dstack", lambda x, y: (np.column_stack((x, y)), np.dstack((x, y))), U, V),
    op("block", lambda a, c: np.block([[a, c], [c, a]]), A, COLUMN),
    op("r_ and c_", lambda x, y: (np.r_[x, 1.0, y], np.c_[x, y]), U, V),
    op("append", lambda x, y, s: (np.append(x, y), np.append(x, s)), U, W3, 0.4),
    op("insert, delete", lambda x, s: (np.insert(x, 2, s), np.delete(x, 1)), U, 0.4),
    op("split", lambda a: (np.split(a, 3), np.split(a, [1, 3], axis=1)), A),
    op("hsplit", lambda a, x: (np.hsplit(a, 2), np.hsplit(a, [3]), np.hsplit(x, [1, 2])), A, U),
    op("vsplit, array_split", lambda a, x: (np.vsplit(a, [2]), np.array_split(x, 3)), A, U),
    op(
        "pad constant",
        lambda a: (np.pad(a, 1), np.pad(a, ((0, 2), (1, 0)), constant_values=3.0)),
        A,
    ),
    op(
        "pad modes",
        lambda x: (np.pad(x, 2, "edge"), np.pad(x, (1, 3), mode="reflect"), np.pad(x, 2, "wrap")),
        U,
    ),
    op("sliding windows", lambda x: np.lib.stride_tricks.sliding_window_view(x, 3) ** 2, U),
]

CONSTRUCTION = [
    op("identity", lambda a: a, A),
    op("copy", lambda a: (np.copy(a), a.copy(), a.view()), A),
    op("array", lambda a: (np.array(a), np.array(a, dtype=np.float64), np.array(a, copy=False)), A),
    op(
        "asarray",
        lambda a: (np.asarray(a), np.asarray(a, dtype=float), np.asanyarray(a, dtype="float64")),
        A,
    ),
    op("ascontiguousarray", lambda a: (np.ascontiguousarray(a.T), np.asfortranarray(a)), A),
    op(
        "astype", lambda a: (a.astype(float), a.astype("float64", copy=False), a.astype(a.dtype)), A
    ),
    op("array of scalars", lambda p, q: np.array([[p, 0], [p * q, np.sin(q)]]), 0.4, 1.3),
    op("array of rows", lambda x, y: np.array([x, y * x]), U, V),
    op("to Python scalars", lambda x: float(x[1]) * x[2:3].item() + x.sum().item(), U),
    op("full", lambda a, s: (np.full((2, 3), s), np.full_like(a, s) * a), A, 0.4),
    op(
        "constants",
        lambda a: a * np.eye(3) + np.ones((3, 1)) * a + np.zeros(3) + np.identity(3) * np.pi,
        SQUARE,
    ),
    op("shape queries", lambda a: a * a.shape[-1] / a.size + a.ndim * np.shape(a)[0] * a * a, A),
    op(
        "arange",
        lambda x: (x * np.arange(5), x * np.arange(2.0, 4.5, 0.5), x[np.arange(4, 0, -2)]),
        U,
    ),
    op("arange of active values", lambda start, step: np.arange(start, 3.0, step), 0.3, 0.8),
    op(
        "linspace",
        lambda p, q, n: (np.linspace(p, q, n), np.linspace(p, q, 3, endpoint=False)),
        0.4,
        2.2,
        6,
    ),
    op("logspace", lambda p, q: (np.logspace(p, q, 3), np.geomspace(p, q, 4)), 0.4, 1.2),
    op("meshgrid", lambda x, y: (np.meshgrid(x, y), np.meshgrid(x, y, indexing="ij")), ROW, W3),
    op("one-hot from eye", lambda a, k: np.sum(np.eye(4)[k] * a), A, LABELS),
    op("diag", lambda a, x: (np.diag(a), np.diag(a, 1), np.diag(x), np.diag(x, k=-1)), A, W3),
    op("diagonal", lambda a, t: (a.diagonal(), np.diagonal(t, 1, 1, 2)), A, CUBE),
    op("tril, triu", lambda a: (np.tril(a), np.triu(a, 1), np.tril(a, k=-1)), A),
    op("vander", lambda x: np.vander(x, 3), U),
]

INDEXING = [
    op("integers", lambda t: (t[1], t[0, -1], t[1, 2, 3], t[-1][0][2]), CUBE),
    op("slices", lambda a: (a[1:], a[:, :-1], a[::2, 1::2], a[1, 1:99]), A),
    op("reversed slices", lambda a: (a[::-1], a[:, 3:0:-2], a[-1:-3:-1, ::-1]), A),
    op("slice bounds as arguments", lambda x, i, j: x[i:j] * x[i - 1 : j - 1], U, 1, 4),
    op(
        "newaxis and ellipsis",
        lambda t: (t[..., 0], t[None, 1, ..., np.newaxis], t[:, None, 1:]),
        CUBE,
    ),
    op("repeated indices", lambda x, k: (x[k], x[[-1, -1, 2]], x[k.reshape(2, 2)]), U, PICKS),
    op("paired indices", lambda a, k: (a[np.arange(3), k], a[np.arange(3)[:, None], k]), A, LABELS),
    op(
        "index beside a slice",
        lambda t, k: (t[:, 1:, k], t[1, :, k], t[[0, 1, 1], :, k]),
        CUBE,
        LABELS,
    ),
    op("ix_", lambda a, k: a[np.ix_(k[:2], k)], A, LABELS),
    op("boolean mask", lambda x, m, a: (x[m], a[a > 0]), U, MASK, A),
    op("boolean mask on an axis", lambda a: (a[a[:, 0] > -0.5], a[:, a.sum(0) > 0]), A),
    op(
        "nonzero",
        lambda a, x: (a[np.nonzero(a > 0)], x[np.where(x < 0)[0]], x[np.flatnonzero(x > 0)]),
        A,
        U,
    ),
    op("triangle indices", lambda a: (a[np.triu_indices(3, 1)], a[np.diag_indices(3)]), SQUARE),
    op("take", lambda a, k: (np.take(a, k), a.take(k, axis=1), np.take(a, 1, -1)), A, PICKS),
    op("take a list", lambda t: (np.take(t, [2, -1, 0], 1), t.take([[0, 3], [3, 1]], -1)), CUBE),
    op("take_along_axis", lambda a, k: np.take_along_axis(a, k[:, None], axis=1), A, LABELS),
    op(
        "sort",
        lambda a, x: (np.sort(x), np.sort(a), np.sort(a, axis=0), np.sort(a, axis=None)),
        A,
        U,
    ),
    op("argsort", lambda x, y: y[np.argsort(x)] * x[x.argsort()[::-1]], U, V),
    op("searchsorted", lambda x, y: y[np.searchsorted(KNOTS, x)] * x, U, V),
]

PRODUCTS = [
    op(
        "dot of vectors",
        lambda x, y: (np.dot(x, y), x.dot(y), x @ y, np.vdot(x, y), np.inner(x, y)),
        U,
        V,
    ),
    op("dot of matrices", lambda a, c: (np.dot(a, c), a.dot(c), a @ c, np.matmul(a, c)), A, C),
    op("matrix and vector", lambda a, r, w: (a @ r, w @ a, np.dot(a, r), np.dot(w, a)), A, ROW, W3),
    op("dot with a scalar", lambda a, s: np.dot(a, s), A, 0.7),
    op("dot of higher ranks", lambda t, c, s: (np.dot(t, c), np.dot(t, s)), CUBE, C, STACK),
    op("gram matrix", lambda a: (a.T @ a, np.inner(a, a)), A),
    op("batched matmul", lambda t, s: t @ s, CUBE, STACK),
    op("broadcast matmul", lambda t, c, r: (t @ c, t @ r, t[:, None] @ t.mT[None]), CUBE, C, ROW),
    op("vecdot", lambda a, r: np.vecdot(a, r), A, ROW),
    op("tensordot", lambda t, a, c: (np.tensordot(t, a), np.tensordot(t, c, 1)), CUBE, A, C),
    op("tensordot axes", lambda t, s: np.tensordot(t, s, axes=([2, 0], [1, 2])), CUBE, STACK),
    op(
        "einsum product",
        lambda a, c: (np.einsum("ij,jk->ki", a, c), np.einsum("ij,jk", a, c)),
        A,
        C,
    ),
    op(
        "einsum batched",
        lambda t, s: (np.einsum("bij,bjk->bik", t, s), np.einsum("...j,...j", t, t)),
        CUBE,
        STACK,
    ),
    op(
        "einsum diagonal",
        lambda a: (np.einsum("ii", a), np.einsum("ii->i", a), np.einsum("ij->j", a)),
        SQUARE,
    ),
    op(
        "einsum of three", lambda w, a, r: np.einsum("i,ij,j->", w, a, r, optimize=True), W3, A, ROW
    ),
    op("outer", lambda x, w, a: (np.outer(x, w), np.outer(a, w)), U, W3, SQUARE),
    op("cross", lambda w, z, a: (np.cross(w, z), np.cross(a, w)), W3, Z3, SQUARE),
    op("kron", lambda c, a, w: (np.kron(c, a), np.kron(w, w)), C, SQUARE, W3),
    op("trace", lambda a, t: (np.trace(a), a.trace(1), np.trace(t, axis1=1, axis2=2)), A, CUBE),
]

NUMERICS = [
    op(
        "diff",
        lambda a: (np.diff(a), np.diff(a, 2), np.diff(a, axis=0), np.diff(a, prepend=0.0)),
        A,
    ),
    op(
        "gradient",
        lambda x, a, h: (np.gradient(x), np.gradient(x, h), np.gradient(a, axis=1)),
        U,
        A,
        0.3,
    ),
    op(
        "trapezoid",
        lambda y, x, a: (np.trapezoid(y, x), np.trapezoid(a, dx=0.2, axis=0)),
        U,
        KNOTS,
        A,
    ),
    op(
        "interp",
        lambda x, xp, fp: np.interp(x, xp, fp),
        np.array([-1.5, -0.3, 0.2, 0.4, 1.7]),
        KNOTS,
        V,
    ),
    op(
        "convolve",
        lambda x, w: (np.convolve(x, w), np.convolve(x, w, "same"), np.convolve(w, x, "valid")),
        U,
        W3,
    ),
    op("correlate", lambda x, w: (np.correlate(x, w), np.correlate(x, w, mode="full")), U, W3),
    op("polyval", lambda p, x, s: (np.polyval(p, x), np.polyval(p, s)), ROW, U, 0.6),
    op(
        "bincount",
        lambda k, w: (np.bincount(k, w), np.bincount(k, weights=w * w, minlength=6)),
        PICKS,
        ROW,
    ),
    op("sigmoid", lambda a: np.reciprocal(1 + np.exp(-a)), A),
    op("log of summed exponentials", lambda t: np.log(np.exp(t).sum(axis=(0, 2))), CUBE),
    op("normalised logits", lambda t: t - np.log(np.exp(t).sum(1, keepdims=True)), CUBE),
    op("dropout mask", lambda x, m, keep: x * m / keep, U, MASK.astype(np.uint8), 0.6),
    op(
        "dropout drawn inside",
        lambda x, keep: x * (np.random.default_rng(5).random(x.shape) < keep) / keep,
        U,
        0.6,
        outcome="right",
    ),
]


def dense(x, weight, bias=None, batch_axes=1):
    lead = x.shape[:batch_axes]
    y = (x.reshape(-1, weight.shape[1]) @ weight.T).reshape(lead + (len(weight),))
    if bias is not None:
        y += bias
    return y


def conv2d(image, kernel, bias, stride, pad, dilation):
    padded = np.pad(image, ((0, 0), (0, 0), (pad, pad), (pad, pad)))
    span = dilation * (kernel.shape[2] - 1) + 1
    rows, cols = (padded.shape[2] - span) // stride + 1, (padded.shape[3] - span) // stride + 1
    y = np.zeros((len(image), len(kernel), rows, cols))
    for i in range(rows):
        for j in range(cols):
            top, left = i * stride, j * stride
            patch = padded[:, :, top : top + span : dilation, left : left + span : dilation]
            y[:, :, i, j] = np.tensordot(patch, kernel, ([1, 2, 3], [1, 2, 3])) + bias
    return y


def conv_in_loop(image, kernel, limit):
    total = np.zeros((1, 2, 2, 2))
    level = 0.0
    while level < limit:
        total = total + np.maximum(conv2d(image + level, kernel, 0.0, 1, 0, 2), 0)
        level += 0.25
    return total + total


def conv_transpose1d(x, kernel, stride, pad):
    width = kernel.shape[2]
    y = np.zeros((kernel.shape[1], stride * (x.shape[1] - 1) + width))
    for i in range(x.shape[1]):
        y[:, i * stride : i * stride + width] += np.einsum("c,cok->ok", x[:, i], kernel)
    return y[:, pad : y.shape[1] - pad]


def average_pool(x, count_padding):
    padded, inside = np.pad(x, 1), np.pad(np.ones_like(x), 1)
    sums = padded[:-2:2] + padded[1:-1:2] + padded[2::2]
    if count_padding:
        return sums / 3
    return sums / (inside[:-2:2] + inside[1:-1:2] + inside[2::2])


def max_pool_with_positions(a):
    windows = np.stack((a[:-1, :-1], a[:-1, 1:], a[1:, :-1], a[1:, 1:]))
    return windows.max(axis=0), windows.argmax(axis=0)


def batch_norm(x, gain, shift, running_mean):
    count = x.size // x.shape[1]
    mean = x.sum(axis=(0, 2)) / count
    variance = np.square(x).sum(axis=(0, 2)) / count - mean**2
    running_mean *= 0.8
    running_mean += 0.2 * mean
    scaled = (x - mean[:, None]) / np.sqrt(variance[:, None] + 1e-3)
    return gain[:, None] * scaled + shift[:, None], running_mean


def box_overlap(p, q):
    low = np.maximum(p[:, None, :2], q[None, :, :2])
    high = np.minimum(p[:, None, 2:], q[None, :, 2:])
    shared = np.maximum(high - low, 0).prod(axis=-1)
    area_p, area_q = np.prod(p[:, 2:] - p[:, :2], axis=1), np.prod(q[:, 2:] - q[:, :2], axis=1)
    return shared / (area_p[:, None] + area_q - shared)


LAYERS = [
    op("no bias", dense, CUBE, signed(2, 12)),
    op("two batch axes", dense, CUBE, A, W3, 2),
    op("", conv2d, IMAGE, KERNEL, signed(2), 2, 1, 1),
    op("", conv_in_loop, IMAGE, KERNEL, 0.6),
    op("", conv_transpose1d, signed(2, 3), CUBE, 2, 1),
    op("padding counted", average_pool, U, True),
    op("padding ignored", average_pool, U, False),
    op("", max_pool_with_positions, A),
    op("", batch_norm, CUBE, W3, Z3, signed(3)),
    op(
        "",
        box_overlap,
        np.array([[0.1, 0.2, 2.0, 1.5], [3.1, 0.4, 4.2, 2.6]]),
        np.array([[0.7, 0.9, 3.6, 2.2], [0.3, -0.5, 1.2, 1.1]]),
    ),
]

CASES = [
    *UFUNCS,
    *ARITHMETIC,
    *WRITES,
    *PIECEWISE,
    *REDUCTIONS,
    *SHAPES,
    *CONSTRUCTION,
    *INDEXING,
    *PRODUCTS,
    *NUMERICS,
    *LAYERS,
]

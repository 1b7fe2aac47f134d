"""What packages do around their arithmetic: other spellings, questions, iterators, placeholders."""

import bisect
import collections
import contextlib
import copy
import importlib
import inspect
import itertools
import operator
import warnings

import numpy as np
import pandas as pd
import scipy.sparse

from tests.library.example import draw, example

LINE = np.poly1d([2.0, -1.0, 0.5])
SERIES = np.polynomial.Chebyshev([0.5, 1.0, -2.0], domain=[-2, 3])


@np.vectorize(otypes=[float], excluded={"scale"})
def ramp(x, scale):
    return x * scale[0] if x > 0 else 0


def linalg_spellings(a, b):
    linalg = np.linalg
    return (
        linalg.matmul(linalg.matrix_transpose(a), b),
        linalg.tensordot(a, b, axes=([0], [0])),
        linalg.vecdot(a, b, axis=0),
        linalg.outer(a[0], b[1]),
        linalg.cross(a, b),
        linalg.trace(a[None] * b[:, None], offset=1),
        linalg.diagonal(a[None] * b[:, None]),
    )


def tensor_equations(a, b):
    a = a + 3 * np.eye(4).reshape(2, 2, 4)
    solved = np.linalg.tensorsolve(np.moveaxis(a, 2, 0), b, axes=(0,))
    return solved, np.linalg.tensorinv(a)


def array_api(x):
    xp = x.__array_namespace__()
    made = xp.zeros(3, device=x.device) + xp.ones_like(x, device="cpu") + np.arange(3, like=x)
    return xp.asarray(x.to_device("cpu"), device=x.device) * made, np.longlong(2), np.ulonglong(3)


def questions_about_types(x):
    return (
        x * np.finfo(x[0]).eps * np.iinfo(np.int8).max,
        (np.can_cast(x.dtype, np.float32), np.common_type(x) is np.float64),
        (scipy.sparse.issparse(x), scipy.sparse.isspmatrix([x]), np.isscalar(f"{x}")),
        (pd.isna(x), pd.notna(x[0]), pd.isna(None), float(x[0]).is_integer()),
        (np.ndim(None), np.shape(["a", "b"]), np.size("text"), np.iscomplexobj(None)),
        (np.array_equal(x, None), x.__array__().astype(float, subok=False), {"x": x}.popitem()),
    )


def questions_about_masks(x):
    answers = np.ma.isMaskedArray(x), np.ma.is_masked(x), np.ma.getmask(x) is np.ma.nomask
    return answers, np.ma.getmaskarray(x), np.ma.getdata(x) * np.ma.filled(x, 0.0)


def questions_about_memory(x, y):
    z = x * y
    flags = x.flags.f_contiguous, x.T.flags["F"], y.flags.writeable, z.flags.writeable
    own = np.require(z.T, requirements=["C", "W"]) + np.require(x, np.float64, "OW").T
    z.setflags(write=False)
    own.flags.writeable = False
    return own, flags, np.shares_memory(x, y), np.may_share_memory(z, x), np.shares_memory(z, z)


def silenced(x):
    first, before = np.geterr(), np.seterr(all="ignore", divide="warn")
    y = np.log(x)
    np.seterr(**before)
    np.seterr(**first)
    return y


def asserted(x):
    testing = np.testing
    testing.assert_(x[0] < 2)
    testing.assert_allclose(x, x + 1e-9, atol=1e-8)
    testing.assert_almost_equal(x, x)
    testing.assert_approx_equal(x[0], x[0])
    testing.assert_equal([x.shape, x], [(3,), x])
    testing.assert_array_almost_equal(x, x)
    testing.assert_array_equal(x, x)
    testing.assert_array_less(x, x + 1)
    return x * x


def real_emath(x):
    emath = np.emath
    logarithms = emath.log(x) + emath.log2(x) + emath.log10(x) + emath.logn(3, x)
    angles = emath.arcsin(x) * emath.arccos(x) * emath.arctanh(x)
    return logarithms * angles, emath.sqrt(x[0]), emath.power(x, -2)


def placeholders(x, n):
    kept = {"none": np.array([[None]]), "some": np.array([None] * n), "names": np.array(["a"])}
    kept["rows"] = [np.empty(n, dtype=object), np.full(2, None), np.char.upper("a")]
    return x * len(kept) if kept["none"] is not None and isinstance(kept["some"], np.ndarray) else x


def broadcast_entries(x, y):
    both = np.broadcast(x, y, 2.0)
    return np.array([a * b + c for a, b, c in both]).reshape(both.shape), both.size, both.ndim


def iterated_entries(x, y):
    entries = np.nditer([x, y, None])
    for a, b, out in entries:
        out[...] = a * b
    z = entries.operands[2]
    cursor = np.nditer(z, flags=["multi_index"], op_flags=["readwrite"])
    while not cursor.finished:
        cursor[0] = cursor[0] ** 2 * cursor.multi_index[1]
        cursor.iternext()
    return z


def polynomials_made_here(c, x):
    kinds = np.polynomial
    total = np.poly1d(c)(x) + np.polyval(LINE, x) + kinds.Polynomial(c, domain=[0, c[0] + 2])(x)
    for kind in (kinds.Chebyshev, kinds.Legendre, kinds.Hermite, kinds.HermiteE, kinds.Laguerre):
        series = kind([c[0], 2])
        total = total + series(x) * series.coef[0]
    return total


def vectorised(x):
    @np.vectorize(otypes="d")
    def cube(t):
        return t**3

    return ramp(x, scale=x) + cube(x)


def operators_by_name(x, n):
    y = x.copy()
    for update in (operator.iadd, operator.imul, operator.isub, operator.itruediv, operator.ipow):
        update(y, 1.5)
    operator.setitem(y, 0, operator.pos(operator.getitem(x, operator.index(n) - 1)))
    k = n
    for combine in (operator.lshift, operator.or_, operator.xor, operator.and_, operator.rshift):
        k = k + combine(k, 3)
    for combine in (operator.ilshift, operator.ior, operator.ixor, operator.iand, operator.irshift):
        k = k + combine(k, 2)
    k = operator.imod(operator.ifloordiv(operator.invert(k), 2), 7)
    tests = operator.is_(x, None), operator.is_not(x, None), operator.not_(k)
    y = operator.imatmul(y, np.outer(x, x))
    return operator.methodcaller("sum", axis=0)(y), k, tests, operator.contains((1, 2), n)


def filtered_items(x):
    first, second = itertools.tee(x)
    next(second, None)
    signs = np.array([1, 2, -3, 4]) * len(x)
    return (
        sum(a * b for a, b in zip(first, second, strict=False)),
        sum(itertools.compress(x, signs > 0)),
        sum(itertools.filterfalse(lambda k: k > 0, signs)),
        sum(itertools.takewhile(lambda k: k > 0, signs)),
        sum(itertools.dropwhile(lambda k: k > 0, signs)),
        sum(k * sign for k, sign in zip(signs, itertools.cycle((1, -1)), strict=False)),
    )


def resumed_iterators(x):
    items = iter(x)
    total = next(items) * next(items)
    for item in items:
        total = np.sin(total) + item
    weights, rest = iter(x), iter((1.0, x, 2))
    for k in range(len(x) + 1):
        total = total * next(weights, 0.5) + k
    return total, next(rest), list(rest)


def bisected(x, t, n):
    counts = [n]
    bisect.insort(counts, 1)
    bisect.insort_left(counts, 2)
    place = bisect.bisect_left(x, t)
    return x[place - 1] * (t - x[place]), bisect.bisect(counts, 4, key=lambda k: 2 * k), counts[1]


def rotated_deque(x):
    queue = collections.deque([x[0], x[1]], 4)
    queue.extendleft([x[2]])
    queue.rotate(2)
    other = copy.copy(queue)
    queue.clear()
    other.reverse()
    return other[0] * other[1] ** 2 + len(queue), slice(0, 2, len(x)).step, format(2.5, ".0f")


def in_contexts(x):
    @contextlib.contextmanager
    def doubled():
        yield 2 * x

    with np.errstate(divide="raise", invalid="ignore"), warnings.catch_warnings(record=True):
        warnings.simplefilter("error")
        with doubled() as y, contextlib.nullcontext(3) as n, contextlib.suppress(KeyError):
            return importlib.import_module("numpy").sum(n / y)


def by_one_boolean(x, a):
    is_large, y, b = x[0] > 0, np.array(x[1]), a.copy()
    y[is_large] *= y[is_large]
    y[~is_large] = 3 * x[2]
    b[True, 1] = x
    b[:, np.array(False)] = 0.0
    try:
        x[0][is_large] = 0.0
    except TypeError:
        b += 1
    return (
        y,
        b,
        x[1][is_large],
        a[~is_large],
        a[:, True, [0, 2]],
        a[0, ..., is_large],
        a[True, True],
    )


def other_names_for_an_array(x):
    y = x * 2
    y.view()[0] = x[1] ** 2
    y.astype(float, copy=False)[1] *= x[0]
    y.astype(np.float32, copy=False)[2] = 0
    return y, y[::-1].flags.contiguous, y[:1][::2].flags.contiguous, y[1:].flags.contiguous


class Holder:
    pass


def moved_attributes(x):
    holder = object.__new__(Holder)
    holder.first, holder.second = x, x * x
    held = holder.__dict__
    return held.pop("second") * held.get("first") + held.pop("second", 2), hasattr(holder, "second")


def made_tables(x, y):
    s = pd.Series(x)
    frame = pd.DataFrame({"a": s * s, "b": y})
    return (frame.a * pd.Series([y[0], 1.0, x[1]])).to_numpy(), frame.std().to_numpy()


def scaled(x, scale=2.0, **more):
    return x * scale * more.get("extra", 1)


def by_signature(x):
    signature = inspect.signature(scaled)
    bound, partly = signature.bind(x, extra=x), signature.bind_partial(scale=x)
    bound.apply_defaults()
    factor = len(signature.parameters) * inspect.getattr_static(x, "weight", 3)
    return scaled(*bound.args, **bound.kwargs) * partly.arguments["scale"] * factor


LEGACY = np.random.RandomState()


def legacy_draws(x):
    LEGACY.seed(3)
    np.random.seed(4)
    return (
        LEGACY.normal(x, x, 2) * LEGACY.lognormal(0.1, x)
        + LEGACY.uniform(x, 2.0) * LEGACY.exponential(x),
        np.random.normal(x, x, 2) * np.random.lognormal(0.1, x),
        np.random.uniform(x, 2.0) * np.random.exponential(x),
    )


EXAMPLES = [
    example(legacy_draws, 0.7),
    example(by_signature, 0.7),
    example(in_contexts, np.array([1.5, 0.3])),
    example(by_one_boolean, np.array([0.5, -0.7, 0.2]), np.arange(6.0).reshape(2, 3)),
    example(other_names_for_an_array, np.array([0.5, -0.7, 0.2])),
    example(moved_attributes, 0.7),
    example(made_tables, np.array([0.5, -0.7, 0.2]), np.array([1.5, 0.3, 2.0])),
    example(linalg_spellings, draw(2, 3), draw(2, 3)),
    example(tensor_equations, draw(2, 2, 4), draw(2, 2)),
    example(lambda a: np.linalg.matrix_rank(a, hermitian=True), np.array([[1, 9], [1, 1]])),
    example(array_api, draw(3)),
    example(questions_about_types, draw(3)),
    example(questions_about_masks, draw(3)),
    example(questions_about_memory, draw(2, 3), draw(2, 3)),
    example(silenced, draw(3, low=1, high=2)),
    example(asserted, draw(3)),
    example(real_emath, draw(3, low=0.2, high=0.8)),
    example(placeholders, draw(3), 2),
    example(broadcast_entries, draw(2, 1), draw(3)),
    example(iterated_entries, draw(2, 1), draw(3)),
    example(polynomials_made_here, draw(2), draw()),
    example(vectorised, draw(4)),
    example(lambda x: (LINE(x), SERIES(x), SERIES(x[0])), draw(3)),
    example(lambda x, y: np.polyfit(x, y, 2, w=1 + x * x), np.arange(4), draw(4, 2)),
    example(lambda a: np.nanmax(a, 1, where=a < 0.5, initial=-0.9), draw(2, 3)),
    example(operators_by_name, draw(3, low=1, high=2), 2),
    example(filtered_items, draw(4)),
    example(resumed_iterators, draw(4)),
    example(bisected, np.array([-2.0, -1.5, 1.5, 3.0]), draw(), 3),
    example(rotated_deque, draw(3)),
]

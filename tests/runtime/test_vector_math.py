"""The vectorisable elementary functions, as copied into a module, against extended precision."""

import functools
import re

import numba
import numpy as np
import pytest
from llvmlite import binding

from s2sad.emit import support

NAMES = ("exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "sinh", "cosh")
ULPS = dict(zip(NAMES, (1.5, 3, 3, 2.5, 2.5, 4, 4, 3, 2.5), strict=True))
COUNT = 40_000

each_type = pytest.mark.parametrize("dtype", [np.float64, np.float32])
each_function = pytest.mark.parametrize("name", NAMES)


def copied(*names):
    namespace = {}
    exec("\n".join(helper.source for helper in support.required("numba", names)), namespace)
    return namespace


LIMIT = copied("VECTOR_TRIG_LIMIT")["VECTOR_TRIG_LIMIT"]


@functools.cache
def kernel():
    """One loop that calls every function, each copied alone with only what it needs."""
    exp, expm1, tanh, log, log1p, sin, cos, sinh, cosh = (
        copied(f"vector_{name}")[f"vector_{name}"] for name in NAMES
    )

    @numba.njit
    def apply(x, a, b, c, d, e, f, g, h, k):
        for i in range(x.size):
            v = x[i]
            a[i], b[i], c[i], d[i], e[i] = exp(v), expm1(v), tanh(v), log(v), log1p(v)
            f[i], g[i], h[i], k[i] = sin(v), cos(v), sinh(v), cosh(v)

    return apply


def evaluate(name, x):
    results = {key: np.empty_like(x) for key in NAMES}
    kernel()(x, *results.values())
    return results[name]


def with_neighbours(points, dtype):
    x = np.asarray(points).astype(dtype)
    bits = x.view(f"i{x.itemsize}")
    return np.concatenate([(bits + step).view(dtype) for step in range(-2, 3)])


def samples(name, dtype, count=COUNT):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    any_bits = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    edges = np.array([info.max, info.tiny, info.smallest_subnormal], np.longdouble)
    parts = [
        any_bits[np.isfinite(any_bits)],
        *(rng.uniform(0, top, count) for top in (1, 3, 40, 2.2 * np.log(info.max), LIMIT)),
        2.0 ** rng.uniform(-60, 70, count),
        1 + rng.normal(size=count) * 2.0 ** rng.uniform(-53, 0, count),
        rng.uniform(0, 2, count // 10) * float(info.tiny),
        with_neighbours([1, *np.log(edges), np.log(2 * edges[0]), np.log(edges[2] / 2)], dtype),
    ]
    if name in ("sin", "cos"):
        quarter_turn = 2 * np.arctan(np.longdouble(1))
        parts.append(with_neighbours(np.arange(1, LIMIT / quarter_turn) * quarter_turn, dtype))
    x = np.concatenate(parts).astype(dtype)
    return x if name == "log" else np.concatenate([x, -x])


def worst_ulps(name, x):
    found = evaluate(name, x)
    with np.errstate(all="ignore"):
        exact = getattr(np, name)(x.astype(np.longdouble if x.itemsize == 8 else np.float64))
        rounded = exact.astype(x.dtype)
        finite = np.isfinite(rounded)
        np.testing.assert_array_equal(found[~finite], rounded[~finite])
        return np.max((np.abs(found - exact) / np.spacing(np.abs(rounded)))[finite])


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="needs extended precision")
@each_type
@each_function
def test_error_in_ulps(name, dtype):
    assert worst_ulps(name, samples(name, dtype)) <= ULPS[name]


@each_type
@each_function
def test_special_values_are_those_of_numpy(name, dtype):
    info = np.finfo(dtype)
    points = [0.0, np.inf, np.nan]
    points += [1.0] if name == "log" else [info.smallest_subnormal, info.tiny / 2, info.tiny]
    points += [1e4, 1e30, info.max] if name in ("exp", "expm1", "tanh", "sinh", "cosh") else []
    negatives = [-1.0, -2.0, -info.max] if name in ("log", "log1p") else []
    x = np.array([*points, *np.negative(points), *negatives], dtype)
    x = np.tile(x, 9)  # Long enough for both the vector loop and its scalar remainder.
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(x.astype(np.float64)).astype(dtype)
    found, numbers = evaluate(name, x), ~np.isnan(expected)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found[numbers]), np.signbit(expected[numbers]))


@each_type
@pytest.mark.parametrize("name", ["tanh", "sin", "cos"])
def test_bounded_functions_stay_within_one(name, dtype):
    assert np.abs(evaluate(name, samples(name, dtype))).max() == 1


@each_type
@pytest.mark.skipif(binding.llvm_version_info[0] < 15, reason="LLVM 14 leaves float32 scalar")
def test_a_loop_with_every_function_vectorises(dtype):
    evaluate("exp", np.ones(1, dtype))
    (signature,) = (s for s in kernel().signatures if s[0].dtype == numba.from_dtype(dtype))
    assert re.search(r"fdiv contract <\d+ x (float|double)>", kernel().inspect_llvm(signature))

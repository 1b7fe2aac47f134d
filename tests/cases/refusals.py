"""Code that must be refused at the right line, and exotic code that must never be wrong."""

import contextlib
import ctypes
import functools
import math
import pickle
import struct

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tests.support.case import Case

X = np.array([0.7, -1.3, 0.4, 1.9, -0.6])
M = np.array([[1.0, 2.0], [3.0, 4.0]])
BUFFER = np.array([1.0, 2.0])
SCRATCH = np.zeros(5)
LATEST = 0.0


# The derivative is lost on the marked line. Treating the result as a constant would be wrong.


def packed_by_a_c_function(x):
    y = struct.unpack("d", struct.pack("d", x))[0]  # <- refused
    return x * y


def passed_through_ctypes(x):
    y = ctypes.c_double(x).value  # <- refused
    return x * y


def pickled(x):
    y = pickle.loads(pickle.dumps(x))  # <- refused
    return np.sum(x * y)


def turned_into_bytes(x):
    y = np.frombuffer(x.tobytes())  # <- refused
    return np.sum(x * y)


def turned_into_text(x):
    total = 0.0
    for k in range(3):
        if k > 0:
            total += float(repr(x * k))  # <- refused
    return total * x


def doubled_by_editing_exponent_bits(x):
    y = (x.view(np.int64) + (1 << 52)).view(np.float64)  # <- refused
    return np.sum(x * y)


def evaluated(x):
    y = eval("x * x")  # <- refused
    return x + y


def executed(x):
    y = np.zeros(1)
    exec("y[0] = x * x")  # <- refused
    return x + y[0]


def _latest():
    return LATEST


def stored_in_a_global(x):
    global LATEST
    LATEST = x * x  # <- refused
    return x * _latest()


def stored_through_globals(x):
    globals()["LATEST"] = x * x  # <- refused
    return x * _latest()


# Either right or refused.


def exception_caught_midway(x):
    total = 0.0
    for v in x:
        try:
            total += v * v  # stays in effect when the next line raises
            total += math.log(v)
        except ValueError:
            total *= v
    return total


def finally_runs_after_return(x):
    y = x * x
    try:
        return y
    finally:
        y *= x


@contextlib.contextmanager
def _scaled(v, factor):
    v *= factor
    yield
    v /= factor


def context_manager_with_effects(x):
    y = x.copy()
    with _scaled(y, x[0]):
        inside = np.sum(y * y)
    return inside * y


def _entries(v):
    for i in range(len(v)):
        yield v[i]


def generator_reads_lazily(x):
    y = x.copy()
    total = 0.0
    for value in _entries(y):
        total += value
        y *= x[0]
    return total


def complex_intermediate(x):
    z = np.exp(1j * x) / (x + 2j)
    return np.abs(z) + (z * z).imag


def masked_intermediate(x):
    return np.ma.masked_less(x * x * x, 0.0).mean()


def masked_argument(x, data):
    return (x * data).sum()


def matrix_argument(x, m):
    return (m * x).sum()  # a matrix product when m is an np.matrix


def overlapping_strided_windows(x):
    y = x * x
    windows = as_strided(y, (3, 3), (y.itemsize, y.itemsize))
    y[2] *= x[0]
    return np.prod(windows, axis=1)


def written_argument_overlaps_another(s, target, source):
    target *= s
    return np.sum(source * source)


def global_scratch_array(x):
    SCRATCH[:] = x * x
    return np.sum(SCRATCH * x)


class _Interval:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __mul__(self, other):
        return _Interval(self.low * other.low, self.high + other.high)


def overloaded_operator(x):
    result = _Interval(x, 2.0 * x) * _Interval(x, x * x)
    return result.low * result.high


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _remembered_square(v):
    return v * v


def memoised_helper(a, b):
    # With a == b the second call is a cache hit, but it belongs to b.
    return _remembered_square(a) + 3.0 * _remembered_square(b)


_sourceless = eval("lambda v: v * v * v")


def helper_without_source(x):
    return x + _sourceless(x)


CASES = [
    Case(
        packed_by_a_c_function, (0.7,), outcome="refused", reason="`struct.pack` has no derivative"
    ),
    Case(
        passed_through_ctypes,
        (0.7,),
        outcome="refused",
        reason="`ctypes.c_double` has no derivative",
    ),
    Case(pickled, (X,), outcome="refused", reason="`pickle.dumps` has no derivative"),
    Case(
        turned_into_bytes,
        (X,),
        outcome="refused",
        reason="`numpy.ndarray.tobytes` has no derivative",
    ),
    Case(turned_into_text, (0.7,), outcome="refused", reason="`float` has no derivative"),
    Case(doubled_by_editing_exponent_bits, (X,), outcome="refused", reason="as another type"),
    Case(evaluated, (0.7,), outcome="refused", reason="hides which values"),
    Case(executed, (0.7,), outcome="refused", reason="hides which values"),
    Case(stored_in_a_global, (0.7,), outcome="refused", reason="the global `LATEST`"),
    Case(stored_through_globals, (0.7,), outcome="refused", reason="hides which values"),
    Case(exception_caught_midway, (X,), outcome="either", reason="cannot be caught"),
    Case(finally_runs_after_return, (X,), outcome="either", reason="`finally`"),
    Case(context_manager_with_effects, (X,), outcome="either", reason="`with` is supported only"),
    Case(generator_reads_lazily, (X,)),
    Case(complex_intermediate, (X,), outcome="right"),
    Case(masked_intermediate, (X,), outcome="either", reason="as another type"),
    Case(
        masked_argument,
        (X[:3], np.ma.array([2.0, 5.0, 7.0], mask=[False, True, False])),
        expect=(np.array([2.0, 0.0, 7.0]),),
        outcome="either",
        reason="`operator.mul` has no derivative",
    ),
    Case(
        matrix_argument,
        (M, np.matrix(M)),
        expect=(np.array([[4.0, 4.0], [6.0, 6.0]]),),
        outcome="either",
        reason="`operator.mul` has no derivative",
    ),
    Case(overlapping_strided_windows, (X,), outcome="either", reason="has no derivative"),
    Case(
        written_argument_overlaps_another,
        (1.5, BUFFER, BUFFER),
        expect=(15.0,),
        outcome="either",
        reason="shares memory",
    ),
    Case(global_scratch_array, (X,)),
    Case(overloaded_operator, (0.7,)),
    Case(
        memoised_helper,
        (2.0, 2.0),
        (0, 1),
        expect=(4.0, 12.0),
        outcome="either",
        reason="`_remembered_square` has no derivative",
    ),
    Case(helper_without_source, (0.7,), outcome="either", reason="no source"),
]

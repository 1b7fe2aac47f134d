"""On the device too, a slope that one exact point hides is found or refused."""

import math

import numpy as np
import pytest
from numba import cuda
from numpy.testing import assert_allclose

import s2sad
import s2sad.cuda

pytestmark = pytest.mark.filterwarnings("ignore:.*(Grid size|Host array)", "ignore::RuntimeWarning")
LOST = "its slope is lost on this line"


@cuda.jit
def guarded(x, out):
    i = cuda.grid(1)
    if x[i] == 0:
        out[i] = 1.0
    else:
        out[i] = math.sin(x[i]) / x[i]
    if x[i] != 1:
        out[i] += 3 * (x[i] - 1)
    out[i] += 2.0 if x[i] == 2 else (x[i] - 2) / math.log(x[i] / 2) if x[i] > 1.5 else 0.0


def test_a_kernel():
    adjoint = s2sad.cuda.adjoint(guarded, (0, 1))
    slopes = np.zeros(2)
    adjoint[1, 2](np.array([0.0, 1.0]), np.zeros(2), slopes, np.ones(2))
    assert_allclose(slopes, [3, 3 + math.cos(1) - math.sin(1)])
    with pytest.raises(s2sad.UnsupportedError, match=LOST):
        adjoint[1, 2](np.array([0.0, 2.0]), np.zeros(2), slopes, np.ones(2))


def test_a_device_function_gives_nan_for_the_refusal():
    def mean(a, others):
        return a if a == others[0] else (a - others[0]) / math.log(a / others[0])

    slope = s2sad.grad(mean).compile(1.0, np.ones(1), backend="cuda")

    @cuda.jit
    def slopes(x, out):
        out[cuda.grid(1)] = slope(x[cuda.grid(1)], x)

    out = np.zeros(2)
    slopes[1, 2](np.array([1.0, math.e]), out)
    assert_allclose(out, [np.nan, 1 / math.e])


def test_an_array_program():
    x = np.array([0.0, 0.5])
    sinc = s2sad.grad(lambda x: np.where(x == 0, 1, np.sin(x) / x), backend="cuda")
    assert_allclose(sinc(x), [0, 2 * math.cos(0.5) - 4 * math.sin(0.5)])
    with pytest.raises(s2sad.UnsupportedError, match=LOST):
        s2sad.grad(lambda x: np.where(x == 0, 1, np.expm1(x) / x), backend="cuda")(x)

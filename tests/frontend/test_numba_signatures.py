"""Helpers that Numba compiled for given signatures, against what Numba returns."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose

import s2sad


@njit("uint32(uint32)")
def next_state(state):
    return state * 1664525 + 1013904223


@njit("Tuple((int64, float64))(float64, int8)")
def split(x, shift):
    return x + shift, x * x


@njit(["float64(float64, int8)", "float64(float64, int64)"])
def scaled(x, n):
    return x * n


def draws(x, state):
    total = 0.0
    for _ in range(4):
        state = next_state(state)
        total += x * state / 2**32
    whole, square = split(x, shift=state)
    return total + whole * x + square + scaled(x, 300)


def test_arguments_and_results_are_converted(backend):
    value, slope = s2sad.value_and_grad(draws, backend=backend)(1.5, 2**32 + 7)
    assert_allclose(value, draws(1.5, 2**32 + 7))
    assert_allclose(slope, (draws(1.51, 2**32 + 7) - draws(1.49, 2**32 + 7)) / 0.02)


def test_one_may_be_differentiated_itself():
    assert s2sad.grad(scaled, "x", backend="numpy")(1.5, n=300) == 300.0
    with pytest.raises(s2sad.UnsupportedError, match="which of this Numba function's signatures"):
        s2sad.grad(scaled, backend="numpy")(1.5, np.int16(300))

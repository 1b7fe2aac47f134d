"""What would go wrong on a GPU, though the simulator by itself would not show it."""

import importlib
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numba import config, cuda, njit, prange
from numpy.testing import assert_allclose

import s2sad
import s2sad.cuda
from s2sad.runtime.cuda import kernel_helpers
from tests.cuda import races
from tests.cuda.kernels import KERNELS
from tests.cuda.programs import PROGRAMS
from tests.cuda.test_kernels import copies

simulated_only = pytest.mark.skipif(not config.ENABLE_CUDASIM, reason="it watches the simulator")


@simulated_only
def test_no_thread_writes_an_entry_that_another_touches(monkeypatch):
    raced = races.watch(monkeypatch)

    @cuda.jit
    def racing(total):
        total[0] += 1

    racing[1, 2](cuda.to_device(np.zeros(1)))
    for name in ("histogram", "stencil"):
        kernel, grid, argnums, args = KERNELS[name]
        shadows = [np.ones(np.shape(args[k]) or 1) for k in argnums]
        s2sad.cuda.adjoint(kernel, argnums)[grid](*copies(args), *shadows)
    for name in ("pairs_within_reach", "swapped_buffers"):
        f, argnums, arguments = PROGRAMS[name]
        s2sad.grad(f, argnums, backend="cuda")(*arguments())
    assert raced == ["racing"]


@simulated_only
def test_a_block_in_which_a_thread_has_failed_adds_nothing():
    """Shared memory starts as rubbish, and the position may be the very index that was bad."""

    @cuda.jit
    def failing(out, shares):
        if cuda.threadIdx.x != 1:
            kernel_helpers.block_join(0, out, 0.0, 1, 0.0, shares)

    out = np.zeros(2)
    failing[1, kernel_helpers.BLOCK](out, np.full(kernel_helpers.BLOCK, 7.0))
    assert_allclose(out, 0)


def branching(x, scale):
    return x * x if x * scale - 0.3 > 0 else x


def rounding_down(x, scale):
    return x * x * int(x * scale + 0.5)


@pytest.mark.parametrize("f", [branching, rounding_down])
def test_a_sum_that_decides_something_is_not_fused(f):
    """Else the two sweeps could round it differently, and so decide differently."""

    def total(x, scale):
        result = 0.0
        for i in prange(len(x)):
            result += f(x[i], scale)
        return result

    assert "unfused_add64(" in s2sad.grad(total).source(np.ones(2), 0.1, backend="cuda")


def with_a_literal(state, small, i):
    return (state[i] * 2685821657736338717) >> 40


def with_a_narrower_array(state, small, i):
    return state[i] + small[i]


def with_a_modulus(state, small, i):
    return state[i] % 100


def stored_first(state, small, i):
    state[i] = state[i] * 6364136223846793005 + 1442695040888963407
    return (state[i] >> 33) % 100 + np.uint64((state[i] * 3 + i) & 0xFF)


def slopes_of_draws(draw, state, small):
    def scaled(x, state, small, out):
        i = cuda.grid(1)
        out[i] = x[i] * draw(state, small, i)

    d_x, adjoint = np.zeros(2), s2sad.cuda.adjoint(cuda.jit(scaled), (0, 3))
    adjoint[1, 2](np.ones(2), state.copy(), small, np.ones(2), d_x, np.ones(2))
    return d_x


SEEDS = np.array([2**63 + 12345, 77777777777], np.uint64), np.ones(2, np.uint32)


@pytest.mark.parametrize("draw", [with_a_literal, with_a_narrower_array, with_a_modulus])
def test_integers_that_numba_and_numpy_disagree_on_are_refused(draw):
    place = f"test_hazards.py:{draw.__code__.co_firstlineno + 1}: a uint64 meets"
    with pytest.raises(s2sad.UnsupportedError, match=re.escape(place)):
        slopes_of_draws(draw, *SEEDS)


@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_a_generator_draws_what_compiled_code_does():
    state, compiled = SEEDS[0].copy(), njit(stored_first)
    want = [compiled(state, SEEDS[1], i) for i in range(2)]
    assert_allclose(slopes_of_draws(stored_first, *SEEDS), want)


@simulated_only
def test_threads_that_ask_at_once_share_one_array(monkeypatch):
    """The simulator looks for a shared array and then makes it, without a lock."""
    together = threading.Barrier(kernel_helpers.BLOCK, timeout=60)

    def empty_at_once(shape, dtype):
        together.wait()
        return np.full(shape, np.nan, dtype)

    kernelapi = importlib.import_module("numba.cuda.simulator.kernelapi")
    monkeypatch.setattr(kernelapi, "np", SimpleNamespace(**vars(np) | {"empty": empty_at_once}))
    x = np.arange(4.0)
    assert s2sad.jit(lambda x: np.sum(x * x), backend="cuda")(x) == 14


def _two_fields(u, speed):
    u, v = u.copy(), np.zeros_like(u)
    for _ in range(2):
        v[1:-1, 1:] += speed * (u[2:, 1:] + u[:-2, 1:] - 3.0 * u[1:-1, :-1])
        u += np.sin(v)
    return np.sum(u**3)


def _scaled_by_its_largest(x, w):
    z = np.tanh(x) * np.exp(w)
    return np.sum(np.sin(z / np.max(z)) * x)


@pytest.mark.parametrize(
    ("f", "shapes"),
    [
        (_two_fields, [(4, 3), (2, 2)]),
        (_two_fields, [(4, 3), (1, 1)]),
        (_two_fields, [(2, 3), (1, 2)]),
        (_scaled_by_its_largest, [(5,), (5,)]),
        (_scaled_by_its_largest, [(1,), (5,)]),
    ],
)
def test_kernels_that_merge_or_compute_again(f, shapes, monkeypatch):
    raced = races.watch(monkeypatch) if config.ENABLE_CUDASIM else []
    args = [np.random.default_rng(2).uniform(0.2, 1, shape) for shape in shapes]
    found, wanted = (s2sad.grad(f, (0, 1), backend=on)(*args) for on in ("cuda", "numpy"))
    for one, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-12)
    assert not raced

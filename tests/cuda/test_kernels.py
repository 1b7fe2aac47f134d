"""Derivatives of users' kernels, against finite differences of the kernels themselves."""

import math
import re

import numpy as np
import pytest
from numba import cuda
from numpy.testing import assert_allclose

import s2sad
import s2sad.cuda
from tests.cuda import kernels
from tests.cuda.kernels import KERNELS

pytestmark = pytest.mark.filterwarnings("ignore:.*(Grid size|Host array)")


def copies(args):
    return [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]


def slopes_along(kernel, grid, argnums, args, directions):
    """How the chosen arguments, as the kernel leaves them, change along `directions`."""

    def after(step):
        moved = copies(args)
        for position, direction in zip(argnums, directions, strict=True):
            moved[position] = moved[position] + step * direction
        kernel[grid](*moved)
        return [moved[position] for position in argnums]

    return [(p - q) / 2e-6 for p, q in zip(after(1e-6), after(-1e-6), strict=True)]


@pytest.mark.parametrize("name", KERNELS)
def test_both_modes(name):
    kernel, grid, argnums, args = KERNELS[name]
    rng = np.random.default_rng(0)
    directions = [rng.uniform(-1, 1, np.shape(args[k]) or None) for k in argnums]
    slopes = slopes_along(kernel, grid, argnums, args, directions)

    tangents, moved, plain = copies(directions), copies(args), copies(args)
    s2sad.cuda.tangent(kernel, argnums)[grid](*moved, *tangents)
    kernel[grid](*plain)
    for got, want in zip([*tangents, *moved], [*slopes, *plain], strict=True):
        assert_allclose(got, want, 1e-6, 1e-8)

    seeds = [rng.uniform(-1, 1, np.shape(args[k]) or 1) for k in argnums]
    shadows = copies(seeds)
    s2sad.cuda.adjoint(kernel, argnums)[grid](*copies(args), *shadows)
    pulled, pushed = (
        sum(np.sum(p * q) for p, q in zip(*pair, strict=True))
        for pair in ((shadows, directions), (seeds, slopes))
    )
    assert_allclose(pulled, pushed, 1e-6)


def test_shadows_on_the_device_are_updated_there():
    x = kernels.draw(3)
    d_x, d_out = cuda.to_device(np.ones(3)), cuda.to_device(np.ones((1, 2)))
    adjoint = s2sad.cuda.adjoint(kernels.running_product, ("x", "out"))
    adjoint.forall(1, 1)(cuda.to_device(x), np.ones(1), d_x, d_out[:, 1])
    assert_allclose(d_x.copy_to_host(), 1 + np.prod(x) / x)
    assert_allclose(d_out.copy_to_host(), [[1, np.prod(x)]])


def test_a_tape_with_a_bound_is_local_and_any_other_is_counted():
    def source(name):
        kernel, _, argnums, args = KERNELS[name]
        return s2sad.cuda.adjoint(kernel, argnums).source(*args)

    assert "launch_with_scratch" not in source("local_arrays_and_scratch")
    assert "def count_" in source("loop_on_what_it_writes")


def test_arithmetic_is_that_of_compiled_kernels():
    """Small integers widen, and nothing raises. The simulator would do neither."""

    def scaled(x, seeds, out):
        i = cuda.grid(1)
        out[i] = x[i] * (seeds[i] * seeds[i]) + math.exp(-1.0 / i)

    d_x, seeds = np.zeros(2), np.array([3, 2**20], np.int32)
    s2sad.cuda.adjoint(cuda.jit(scaled), (0, 2))[1, 2](
        np.ones(2), seeds, np.ones(2), d_x, np.ones(2)
    )
    assert_allclose(d_x, [9, 2**40])


def test_tapes_past_the_limit_raise(monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1000")
    kernel, grid, argnums, args = KERNELS["loop_on_what_it_writes"]
    with pytest.raises(MemoryError, match="launch fewer threads"):
        s2sad.cuda.adjoint(kernel, argnums)[grid](*copies(args), np.ones(3), np.ones(3))


def test_mistakes_in_a_launch():
    adjoint, x = s2sad.cuda.adjoint(kernels.loop_on_what_it_writes, (0, 1)), np.full(3, 9.0)
    with pytest.raises(IndexError, match="index 3"):
        adjoint[1, 4](*copies([x] * 4))
    with pytest.raises(ValueError, match="shadow of out must have shape"):
        adjoint[1, 3](*copies([x, x, x, x[:2]]))
    with pytest.raises(TypeError, match="shadows for x, out"):
        adjoint[1, 3](x, x)
    with pytest.raises(s2sad.UnsupportedError, match="none reads threadIdx.y"):
        adjoint[1, (3, 2)](*copies([x] * 4))
    with pytest.raises(s2sad.UnsupportedError, match="shares memory"):
        adjoint[1, 3](x.copy(), x.copy(), x, x)


def with_a_barrier_for_some(x, out):
    for _ in range(cuda.threadIdx.x): cuda.syncthreads()  # fmt: skip  # noqa: E701
    out[0] = x[0]


def with_a_shuffle(x, out):
    out[0] = cuda.shfl_down_sync(-1, x[0], 1)


def with_a_ticket(x, out):
    out[int(cuda.atomic.add(out, 0, 1.0))] = x[cuda.grid(1)]


def with_a_maximum(x, out):
    cuda.atomic.max(out, 0, x[cuda.grid(1)])


@pytest.mark.parametrize(
    "f", [with_a_barrier_for_some, with_a_shuffle, with_a_ticket, with_a_maximum]
)
def test_what_depends_on_other_threads_is_refused_by_line(f):
    place = f"test_kernels.py:{f.__code__.co_firstlineno + 1}:"
    with pytest.raises(s2sad.UnsupportedError, match=re.escape(place)):
        s2sad.cuda.adjoint(cuda.jit(f), (0, 1))[1, 1](*np.ones((4, 2)))


def test_threads_that_work_together_refuse_an_exact_point_only_there():
    def ratio(x, out):
        tile = cuda.shared.array(1, np.float64)
        tile[0] = x[0]
        cuda.syncthreads()
        out[0] = 1.0 if tile[0] == 0 else math.expm1(tile[0]) / tile[0]

    adjoint, d_x = s2sad.cuda.adjoint(cuda.jit(ratio), (0, 1))[1, 1], np.zeros(1)
    adjoint(np.ones(1), np.ones(1), d_x, np.ones(1))
    assert_allclose(d_x, 1.0)
    with pytest.raises(s2sad.UnsupportedError, match="exact point"):
        adjoint(np.zeros(1), np.ones(1), d_x, np.ones(1))

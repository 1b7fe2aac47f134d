"""The workloads of the GPU benchmark, with ports that suit a GPU."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
from numba import prange
from workloads import elementwise, lennard_jones, mlp, wave
from workloads._support import load_jax

BARRIER, STEP = 1.3, 0.01


@dataclasses.dataclass(frozen=True)
class GpuCase:
    """`traffic` is the fewest bytes that the gradient must move, if memory is what bounds it.

    `launches` is the fewest kernels: one more wherever all threads must have finished.
    """

    objective: Callable
    argnums: tuple[int, ...]
    inputs: Callable[[], tuple]
    toy_inputs: Callable[[], tuple]
    ports: dict[str, Callable]
    traffic: Callable[..., int] | None = None
    launches: Callable[..., int] = lambda *_: 1


def first_passage(drift, volatility, shocks):
    """The discounted value of a price at the time when it first passes a barrier."""
    total = 0.0
    for path in prange(shocks.shape[1]):
        price, step = 1.0, 0
        while price < BARRIER and step < shocks.shape[0]:
            price *= np.exp(drift[path] * STEP + volatility[path] * shocks[step, path])
            step += 1
        total += price / (1 + STEP * np.float32(step))
    return total / shocks.shape[1]


def _passage_port(xp, drift, volatility, shocks):
    """Every path is run to the end, and the first crossing is picked out."""
    moves = drift * STEP + volatility * shocks
    has_passed = xp.cumsum(xp.cumsum(moves, 0) >= math.log(BARRIER), 0) > 0
    is_taken = xp.cumsum(has_passed, 0) <= 1
    return xp.mean(xp.exp(xp.sum(moves * is_taken, 0)) / (1 + STEP * xp.sum(is_taken, 0)))


def _passage_inputs(paths, steps):
    rng = np.random.default_rng(12)
    shocks = math.sqrt(STEP) * rng.standard_normal((steps, paths), np.float32)
    return *rng.uniform(0.3, 0.9, (2, paths)).astype(np.float32), shocks


def _pairs_port(xp, positions, box):
    """All pairs at once, masked."""
    r2 = 0.0
    for k in range(3):
        d = positions[:, None, k] - positions[None, :, k]
        r2 = r2 + (d - box * xp.round(d / box)) ** 2
    is_near = xp.triu(r2 < lennard_jones.CUTOFF**2, 1)
    inv6 = 1.0 / xp.where(is_near, r2, 1.0) ** 3
    return xp.sum(xp.where(is_near, 4.0 * (inv6 * inv6 - inv6) - lennard_jones.SHIFT, 0.0))


def _misfit_port(xp, x, w):
    return xp.sum((w * xp.tanh(x) - xp.exp(-x * x)) ** 2)


def misfit(x, w):
    return _misfit_port(np, x, w)


def _for_both(port):
    return {
        "jax": lambda *args: port(load_jax()[1], *args),
        "torch": lambda *args: port(__import__("torch"), *args),
    }


def _of(workload, inputs, toy_inputs, traffic=None, ports=None, **more):
    ports = ports or {"jax": workload.jax_objective, "torch": workload.torch_objective}
    return GpuCase(workload.objective, workload.ARGNUMS, inputs, toy_inputs, ports, traffic, **more)


def _toy_network():
    rng = np.random.default_rng(0)
    shapes = (3, 2), (2,), (2, 3), (3,), (3, 2), (2,), (2, 3)
    return *(rng.uniform(0.1, 1, shape).astype(np.float32) for shape in shapes), np.eye(
        2, dtype=np.float32
    )


CASES = {
    # Both arrays are read, and both gradients written.
    "misfit": GpuCase(
        misfit,
        (0, 1),
        lambda: elementwise.inputs(64),
        lambda: elementwise.inputs(1e-5),
        _for_both(_misfit_port),
        lambda x, w: 4 * x.nbytes,
    ),
    # A log-sum-exp: both arrays are read once for the value, and again for the gradients.
    "elementwise": _of(
        elementwise,
        lambda: elementwise.inputs(64),
        lambda: elementwise.inputs(1e-5),
        lambda x, w: 6 * x.nbytes,
        launches=lambda *_: 2,
    ),
    # A step each way reads and writes two fields and reads the speed; one field is saved and
    # fetched, and the speed's gradient is read and written. Three arguments and two results
    # move once.
    "wave": _of(
        wave,
        lambda: wave.inputs(100),
        lambda: (*wave.inputs(5e-4)[:3], 2),
        lambda speed, u0, observed, steps: (14 * steps + 5) * u0.nbytes,
        launches=lambda speed, u0, observed, steps: 2 * steps,
    ),
    "lennard_jones": _of(
        lennard_jones,
        lambda: lennard_jones.inputs(100),
        lambda: lennard_jones.inputs(2e-5),
        ports=_for_both(_pairs_port),
    ),
    # Three products forwards, and five backwards.
    "mlp": _of(mlp, lambda: mlp.inputs(64), _toy_network, launches=lambda *_: 8),
    "first_passage": GpuCase(
        first_passage,
        (0, 1),
        lambda: _passage_inputs(2**19, 500),
        lambda: _passage_inputs(6, 40),
        _for_both(_passage_port),
    ),
}

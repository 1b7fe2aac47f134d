"""Every element-wise rule against mpmath: whole domains, both dtypes, both modes, second order."""

import functools
import itertools
import zlib

import numpy as np
import pytest

import s2sad
from s2sad.ir.primitive import PRIMITIVES
from s2sad.primitives.elementwise import Elementwise, Formula
from tests.library import accuracy
from tests.library.accuracy_table import ENTRIES, EXHAUSTIVE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TOLERANCES = {np.float64: 2e-11, np.float32: 2e-5}
# The mode of the second derivative, and that of the first.
WAYS = [("forward", "reverse"), ("reverse", "forward"), ("reverse",) * 2, ("forward",) * 2]


@functools.cache
def truth(name):
    return accuracy.truth(ENTRIES[name])


def two_orders(function, fixed, count, way):
    """Takes the arguments and two directions, and gives the first and second derivatives."""
    argnums = tuple(range(fixed, fixed + count))

    def primal(*args):
        return function(*args)

    def forward(args, direction):
        return s2sad.jvp(primal, args, (None,) * fixed + direction)[1]

    def along(slopes, direction):
        pairs = zip(slopes, direction, strict=True)
        return sum([np.where(step == 0, 0, slope) for slope, step in pairs])

    def reverse(args, direction):
        return along(s2sad.grad(primal, argnums)(*args), direction)

    inner = forward if way[1] == "forward" else reverse

    def both(args, first, second):
        def slope(*args):
            return inner(args, first)

        if way[0] == "forward":
            return s2sad.jvp(slope, args, (None,) * fixed + second)
        value, pullback = s2sad.vjp(slope, *args, argnums=argnums)
        return value, along(pullback(np.ones_like(value)), second)

    return both


def usable(name, dtype):
    """The points that `dtype` holds, and at which the function itself is in range."""
    entry, exact = ENTRIES[name], truth(name)
    points, limits = np.array(entry.points).T, np.finfo(dtype)
    kept = np.all(points.astype(dtype) == points, 0)
    values = entry.function(*points.astype(dtype))
    kept &= np.isfinite(values)
    if len(exact.gradient) > 1:  # one partial derivative is a step on the way to another
        sizes = np.abs([*exact.gradient, *np.concatenate(exact.hessian)])
        kept &= np.all(sizes < limits.max, 0) & (np.abs(values) >= limits.tiny)
    return kept


def faults(got, wanted, scale, dtype):
    """An entry may underflow, or be infinite where it is too large."""
    limits = np.finfo(dtype)
    is_close = np.abs(got - wanted) <= TOLERANCES[dtype] * scale + 16 * float(limits.tiny)
    return ~np.where(np.abs(wanted) > limits.max, got == np.sign(wanted) * np.inf, is_close)


def check(name, dtype, way, backend):
    entry, kept = ENTRIES[name], usable(name, dtype)
    gradient, hessian = truth(name).gradient[:, kept], truth(name).hessian[:, :, kept]
    points, count = np.array(entry.points)[kept], len(gradient)
    assert len(points) >= 3
    args = tuple(np.ascontiguousarray(points.T, dtype))
    units = [tuple(np.full(len(points), i == j, dtype) for j in range(count)) for i in range(count)]
    run = s2sad.jit(two_orders(entry.function, entry.fixed, count, way), backend=backend)
    complaints = []
    for i, j in np.ndindex(count, count):
        first, second = run(args, units[i], units[j])
        # A mixed derivative that is far below the two pure ones has no digits of its own.
        typical = np.sqrt(np.abs(hessian[i, i])) * np.sqrt(np.abs(hessian[j, j]))
        for which, got, wanted, scale in (
            ((i,), first, gradient[i], np.abs(gradient[i])),
            ((i, j), second, hessian[i, j], np.maximum(np.abs(hessian[i, j]), typical)),
        ):
            for k in np.flatnonzero(faults(got, wanted, scale, dtype)):
                complaints.append(f"{name} by {which} at {points[k]}: {got[k]}, not {wanted[k]}")
    assert not complaints, "\n".join([f"{dtype.__name__}, {way}", *dict.fromkeys(complaints)])


def test_every_rule_has_an_entry():
    ruled = {
        name
        for name, prim in PRIMITIVES.items()
        if isinstance(prim, Elementwise) and any(prim.rules) and not isinstance(prim, Formula)
    }
    # The compiler's own, and the parts of complex numbers: no real function is just one of these.
    internal = {"cast", "chain", "lowered_power", "with_slope_of", "imaginary", "from_parts"}
    internal |= {"wofz", "hankel1", "hankel2"}  # their results are complex
    assert not ruled - ENTRIES.keys() - internal


@pytest.mark.parametrize(
    "name", [pytest.param(x, marks=[pytest.mark.exhaustive] * (x in EXHAUSTIVE)) for x in ENTRIES]
)
@pytest.mark.one_in(4)
def test_derivatives_keep_their_digits(name, pytestconfig, monkeypatch):
    """Each dtype meets both modes, one at each order; with `--compile-all`, in every pairing."""
    if pytestconfig.getoption("compile_all"):
        runs = itertools.product(TOLERANCES, WAYS)
        for dtype in TOLERANCES:
            check(name, dtype, WAYS[0], "numba")
    else:
        monkeypatch.delenv("S2SAD_VERIFY")
        runs = zip(
            TOLERANCES, WAYS[:2] if zlib.crc32(name.encode()) % 2 else WAYS[1::-1], strict=True
        )
    for dtype, way in runs:
        check(name, dtype, way, "numpy")


@pytest.mark.parametrize(("name", "dtype"), [("tanh", np.float32), ("erfcx", np.float64)])
def test_compiled_derivatives_keep_their_digits(name, dtype):
    check(name, dtype, WAYS[0], "numba")

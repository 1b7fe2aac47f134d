"""What may change between two calls of one derivative, and what its arguments may share."""

import dataclasses
import types

import numpy as np
import pytest

import s2sad
from tests.cases.refusals import written_argument_overlaps_another
from tests.support.checks import unless_refused
from tests.support.processes import run_python
from tests.support.trees import assert_close

RATE = 2.0
WEIGHTS = np.array([1.0, 2.0, 3.0])


def _reads_globals(x):
    return RATE * np.sum(WEIGHTS * x)


def test_globals_are_not_frozen(backend):
    global RATE
    x = np.ones(3)
    derivative = s2sad.grad(_reads_globals, argnums=(0,), backend=backend)
    derivative(x)
    RATE += 1.0
    assert_close(derivative(x), RATE * WEIGHTS, 1e-12, "global rebound")
    WEIGHTS[1] += 5.0
    assert_close(derivative(x), RATE * WEIGHTS, 1e-12, "global array written")


def test_closure_cells_are_not_frozen(backend):
    def scaled_square(x):
        return scale * x * x

    scale = 1.0
    derivative = s2sad.grad(scaled_square, argnums=(0,), backend=backend)
    for scale in (2.0, -5.0):
        assert_close(derivative(1.5), 3.0 * scale, 1e-12, f"scale {scale}")


@pytest.mark.parametrize("backend", ["numpy", "numba", "auto"])
def test_partly_overlapping_arguments_are_right_or_refused(backend):
    base = np.array([1.0, 2.0, 3.0])
    with unless_refused("shares memory"):
        derivative = s2sad.value_and_grad(
            written_argument_overlaps_another, argnums=(0,), backend=backend
        )
        got = derivative(1.5, base[:2], base[1:])
        assert_close(got, (18.0, 12.0), 1e-9, "(2 s)**2 + 9 and its slope")
    assert base.tolist() == [1.0, 2.0, 3.0]


COUNT_COMPILER_PASSES = """
import numpy as np
import s2sad
from numba.core import event

def f(m, v):
    s = np.sum(np.sin(m) * v)
    for i in range(m.shape[0]):
        s += np.sum(m[i] ** 2)
    return s

derivative = s2sad.grad(f, backend="numba")
for rows, columns, length in [
    (3, 4, 4), (4, 3, 3), (40, 30, 30), (1, 5, 5), (5, 1, 1), (2, 6, 1), (0, 3, 3)
]:
    m, v = np.full((rows, columns), 0.3), np.linspace(1.0, 2.0, length)
    with event.install_recorder("numba:run_pass") as passes:
        got = derivative(m, v)
    np.testing.assert_allclose(got, np.cos(m) * v + 2 * m, rtol=1e-6)
    print(len(passes.buffer))
"""


def test_new_shape_never_recompiles(tmp_path):
    script = tmp_path / "shapes.py"
    script.write_text(COUNT_COMPILER_PASSES)
    first, *later = map(int, run_python(script, S2SAD_CACHE_DIR=tmp_path / "cache").split())
    assert first, "no compilation seen on an empty cache, so this test is blind"
    assert later == [0] * 6


def test_arrays_swapped_in_state_stay_themselves(backend):
    first, second = np.ones(2), np.zeros(2)
    state = types.SimpleNamespace(u=first, v=second)

    def step(x):
        state.u, state.v = state.v, state.u
        return x @ state.u

    s2sad.grad(step, backend=backend)(np.ones(2))
    assert state.u is second and state.v is first


def test_a_stored_view_of_written_state_stays_one():
    state = types.SimpleNamespace(cells=np.ones(3), inner=None)

    def step(x):
        state.inner = state.cells[1:]
        state.cells += 1
        return x @ state.inner

    assert s2sad.grad(step, backend="numpy")(np.ones(2)).tolist() == [2.0, 2.0]
    assert state.inner.base is state.cells


def test_a_long_list_with_two_names_is_one_list():
    state = types.SimpleNamespace(a=[1.0] * 40)
    state.b = state.a

    def step(x):
        state.b[0] = state.a[0] + 1
        return x * state.a[0]

    assert s2sad.grad(step, backend="numpy")(1.0) == 2.0


def test_members_added_after_the_first_call_are_seen():
    class Base:
        rate = 2.0

        def scale(self):
            return 3.0

    class Model(Base):
        pass

    @dataclasses.dataclass
    class Options:
        size: int = 1

    def f(x, options):
        optional = getattr(model, "gain", 1.0) * getattr(options, "boost", 1.0)
        return x * Model.rate * model.scale() * optional

    model, options = Model(), Options()
    slope = s2sad.grad(f, backend="numpy")
    changes = (Model, "rate", 5.0), (Model, "scale", lambda _: 7.0), (Base, "gain", 11.0)
    assert slope(1.0, options) == 6.0
    for owner, name, value in (*changes, (options, "boost", 13.0)):
        setattr(owner, name, value)
        assert slope(1.0, options) == f(1.0, options)

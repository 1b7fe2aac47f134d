"""What may change between two calls of one derivative, and what its arguments may share."""

import contextlib

import numpy as np
import pytest

import s2sad
from tests.cases.refusals import written_argument_overlaps_another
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
    with contextlib.suppress(s2sad.S2sadError):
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

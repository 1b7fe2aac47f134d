"""Array programs on the CUDA backend: in the simulator, or with `--gpu` on a real one."""

import ast
import math
import re

import numpy as np
import pytest
import scipy.linalg
from numba import prange
from numpy.testing import assert_allclose

import s2sad
from tests.cuda import programs
from tests.cuda.programs import PROGRAMS
from tests.support.case import Case
from tests.support.checks import assert_case_is_right
from tests.support.processes import run_python

pytestmark = pytest.mark.filterwarnings("error::s2sad.errors.FallbackWarning")
X = np.array([0.5, 1.5, 2.5])


def host_program(name):
    f, argnums, arguments = PROGRAMS[name]
    tree = ast.parse(s2sad.value_and_grad(f, argnums).source(*arguments(), backend="cuda"))
    return next(node for node in tree.body if getattr(node, "name", "") == "run")


@pytest.mark.parametrize("name", PROGRAMS)
def test_gradient_is_right(name):
    f, argnums, arguments = PROGRAMS[name]
    assert_case_is_right(Case(f, arguments(), argnums, rtol=1e-5), "cuda")


def test_forward_mode_and_second_order():
    f, direction = programs.newton_roots, np.array([1.0, -2.0, 0.5])
    slope = np.cos(np.sum(np.sqrt(X))) * 0.5 / np.sqrt(X)
    assert_allclose(s2sad.jvp(f, (X,), (direction,), backend="cuda")[1], slope @ direction, 1e-4)
    hessian = s2sad.hessian(f, backend="numpy")(X)
    assert_allclose(s2sad.hvp(f, backend="cuda")(X, direction), hessian @ direction)
    with pytest.warns(s2sad.FallbackWarning):  # its sum has become an array of directions
        assert_allclose(s2sad.hessian(f, backend="cuda")(X), hessian)


def test_a_time_loop_never_waits_for_the_device():
    loops = [node for node in ast.walk(host_program("wave")) if isinstance(node, ast.For)]
    inside = "".join(map(ast.unparse, loops))
    assert "launch" in inside and "fetch" not in inside and "settle" not in inside


@pytest.mark.parametrize("name", ["newton_roots", "pairs_within_reach", "arrays_in_each_trip"])
def test_both_sweeps_of_a_parallel_loop_are_kernels(name):
    assert not any(isinstance(n, ast.For | ast.While) for n in ast.walk(host_program(name)))


def test_a_total_whose_type_depends_on_the_path_is_still_summed_by_a_kernel():
    f, _, arguments = PROGRAMS["pairs_within_reach"]
    derivative, args = s2sad.value_and_grad(f, backend="cuda"), arguments(np.float32)
    assert "in_order" not in derivative.source(*args, backend="cuda")
    for positions in (args[0], args[0][:, :0], args[0][:1]):
        value, wanted = derivative(positions, args[1])[0], f(positions, args[1])
        assert np.asarray(value).dtype == np.asarray(wanted).dtype
        assert_allclose(value, wanted, rtol=1e-5)


def test_a_stencils_adjoint_has_no_atomics():
    def smoothed(u):
        return np.sin(u[2:] + 2.0 * u[1:-1] + u[:-2])

    assert "cuda.atomic" not in s2sad.grad(smoothed).source(X, backend="cuda")


def test_a_prange_that_would_race_runs_in_order_and_says_so():
    def chained(x):
        for i in prange(1, len(x)):
            x[i] *= x[i - 1]
        return x[-1]

    line = chained.__code__.co_firstlineno + 1
    with pytest.warns(s2sad.FallbackWarning, match=f"test_programs.py:{line} runs in order"):
        assert_allclose(s2sad.grad(chained, backend="cuda")(X), np.prod(X) / X)


def test_buffers_that_turn_out_to_be_one_are_refused():
    def shifted(x, in_place):
        y = x if in_place > 0 else x.copy()
        for i in prange(1, len(x)):
            y[i] = x[i - 1] ** 2
        return y

    derivative = s2sad.grad(shifted, backend="cuda")
    assert_allclose(derivative(X, 0), [2.0, 3.0, 0.0])
    with pytest.raises(s2sad.UnsupportedError, match="would race"):
        derivative(X, 1)


def test_a_bad_index_is_reported_and_not_read():
    def gathered(x, index):
        total = np.sum(x[index])
        for i in prange(len(index)):
            if x[index[i]] > 2.0:
                raise ValueError(f"{x[index[i]]} is too large")
        return total

    derivative = s2sad.grad(gathered, backend="cuda")
    with pytest.raises(IndexError, match="index 1000000000 is out of bounds") as caught:
        derivative(X, np.array([0, 10**9]))
    assert "np.sum(x[index])" in str(caught.traceback[-1].statement)
    with pytest.raises(ValueError, match="2.5 is too large"):
        derivative(X, np.array([0, 2]))
    assert_allclose(derivative(X, np.array([0, 1, 1])), [1, 2, 0])


def test_zero_wins_in_a_product_and_nan_in_a_maximum():
    def masked(w, x):
        return np.sum((x @ w)[1:])

    x = np.array([[np.inf, 1.0], [2.0, 3.0], [4.0, 5.0]])
    with np.errstate(all="ignore"):
        assert_allclose(s2sad.grad(masked, backend="cuda")(np.eye(2), x), [[6, 6], [8, 8]])
    largest = s2sad.jit(lambda x: np.max(x), backend="cuda")
    assert np.isnan(largest(np.array([*range(9), np.nan, 20.0])))


def decomposing(a):
    return scipy.linalg.solve_sylvester(a, a, a)


def printing(a):
    print(a)
    return a


@pytest.mark.parametrize("f", [decomposing, printing])
def test_what_the_gpu_cannot_run_is_refused_by_line(f):
    place = f"test_programs.py:{f.__code__.co_firstlineno + 1}: CUDA cannot"
    with pytest.raises(s2sad.UnsupportedError, match=re.escape(place)):
        s2sad.grad(f, backend="cuda")(np.eye(2))


def test_exported_source_stands_alone(tmp_path):
    source = s2sad.grad(programs.newton_roots).source(X, backend="cuda")
    script = (
        f"{source}\nimport sys\nprint(grad_newton_roots(np.ones(1))[0], 's2sad' in sys.modules)"
    )
    (tmp_path / "exported.py").write_text(script)
    slope, has_imported = run_python(tmp_path / "exported.py", NUMBA_ENABLE_CUDASIM="1").split()
    assert_allclose(float(slope), np.cos(1.0))  # the root is found at once, so it is `a` itself
    assert has_imported == "False"


@pytest.mark.exhaustive
def test_the_benchmark_runs_at_toy_size():
    printed = run_python("benchmarks/gpu.py", "first_passage", "--toy", "--tools", "s2sad")
    assert re.search(r"^first_passage +\d", printed, re.MULTILINE)


def test_a_missing_gpu_is_named():
    call = "s2sad.grad(math.sin, backend='cuda')(1.0)"
    script = f"import s2sad, math\ntry: {call}\nexcept s2sad.S2sadError as error: print(error)"
    printed = run_python("-c", script, NUMBA_ENABLE_CUDASIM=0, CUDA_VISIBLE_DEVICES="")
    assert re.search("finds no GPU|numba-cuda", printed)


def test_math_widens_a_float32_as_python_does():
    def growth(x):
        total = 0.0
        for i in range(len(x)):
            total += math.exp(x[i])
        return total

    x = np.array([100.0, 1.0], np.float32)
    assert s2sad.jit(growth, backend="cuda")(x) == pytest.approx(growth(x), rel=1e-14)

"""The verifier rejects broken programs, and the optimiser removes what it claims to."""

import ast
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import s2sad
import s2sad.primitives.functions as f
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Axis, Block, Const, Function, Sliced, Var
from s2sad.ir.types import FLOAT, INT, array
from s2sad.ir.verifier import InvalidIRError, verify
from s2sad.lowering.strided import slice_length
from tests.cases import corners
from tests.support.case import Case
from tests.support.checks import assert_case_is_right


def sine_if_positive():
    x = Var(FLOAT, "x")
    function = Function("f", Block([x]), [FLOAT])
    with b.function_body(function):
        function.body.results = b.branch(x > 0, lambda: [f.sin(x)], lambda: [x])
    return function, function.body.ops[-1]


def leaks_from_a_branch(function, branch):
    function.body.results = branch.blocks[0].results


def defines_twice(function, branch):
    branch.blocks[1].ops += branch.blocks[0].ops


def yields_an_integer(function, branch):
    branch.blocks[1].results = [Const(1)]


def branches_on_a_float(function, branch):
    branch.args = list(function.params)


def mistypes_a_result(function, branch):
    function.result_types = [INT]


@pytest.mark.parametrize(
    "damage",
    [leaks_from_a_branch, defines_twice, yields_an_integer, branches_on_a_float, mistypes_a_result],
)
def test_verifier_rejects(damage):
    function, branch = sine_if_positive()
    verify(function)
    damage(function, branch)
    with pytest.raises(InvalidIRError):
        verify(function)


BOUNDS = st.none() | st.integers(-7, 7)


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.integers(0, 6), BOUNDS, BOUNDS, BOUNDS.filter(lambda step: step != 0))
def test_slice_lengths_are_pythons(length, start, stop, step):
    wanted = len(range(length)[start:stop:step])
    with b.function_body(Function("f")):
        assert slice_length(*map(Const, (length, start, stop, step))).value == wanted
    extent = shapes.sliced(Axis(Var(array(float, 1)), 0), start, stop, step)
    kept = (
        slice(extent.start, extent.stop, extent.step) if isinstance(extent, Sliced) else slice(None)
    )
    assert len(range(length)[kept]) == wanted


def calls_in(source, name):
    """The calls of `name`, each with the number of loops around it."""

    def visit(node, depth):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == name:
            yield depth
        for child in ast.iter_child_nodes(node):
            yield from visit(child, depth + isinstance(node, ast.For | ast.While))

    return list(visit(ast.parse(source), 0))


def test_shared_work_is_done_once_and_outside_the_loop():
    def f(x, rate, n):
        for _ in range(n):
            x = x * np.cosh(rate) + np.cosh(rate)
        return x

    assert calls_in(s2sad.grad(f).source(1.0, 0.5, 3), "np.cosh") == [0]


def test_a_linear_loop_saves_nothing():
    def f(u, n):
        u = u.copy()
        for _ in range(n):
            u[1:] += 0.1 * u[:-1]
        return np.sum(u)

    for backend in ("numpy", "numba"):
        assert not re.search(r"\bsaved", s2sad.grad(f).source(np.ones(4), 3, backend=backend))


def test_compiled_source_fuses_and_preallocates():
    def f(x, n):
        for _ in range(n):
            x = np.sin(x) * x + 1.0
        return np.sum(x * x)

    source = s2sad.grad(f).source(np.ones(4), 3, backend="numba")
    source = source[source.index("def kernel") :]
    assert "push(" not in source
    assert len(re.findall(r"^ {8}for ", source, re.MULTILINE)) <= 3


def test_a_loop_that_only_sums_runs_once():
    derivative = s2sad.value_and_grad(corners.sum_over_pairs, backend="numba")
    source = derivative.source(corners.X, backend="numba")
    assert len(re.findall(r"^ +for ", source[source.index("def kernel") :], re.MULTILINE)) == 2
    assert_case_is_right(Case(corners.sum_over_pairs, (corners.X,)), "numba")


def test_a_parameter_may_be_called_tangents():
    def f(tangents, scale):
        return scale * tangents**2

    assert s2sad.jvp(f, (3.0, 2.0), (1.0, None), backend="numpy") == (18.0, 12.0)

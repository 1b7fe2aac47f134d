"""NumPy source keeps to the rules of style, whatever the program."""

import ast
import collections
import importlib
import pkgutil
import re
import warnings

import numpy as np
import pytest

import s2sad
from tests import cases

MODULES = [found.name for found in pkgutil.iter_modules(cases.__path__) if "test" not in found.name]
CASES = [
    case
    for name in MODULES
    for case in getattr(importlib.import_module(f"tests.cases.{name}"), "CASES", ())
]


def own_functions(source):
    """Those above the support code."""
    tree = ast.parse(source.partition("# The rest is support code")[0])
    return [node for node in tree.body if isinstance(node, ast.FunctionDef)]


def flaws(source):
    lines = source.splitlines()
    yield from (f"too long: {line}" for line in lines if len(line) > 100)
    for first, second in zip(lines, lines[1:], strict=False):
        if first.strip() == f"# {second.strip()}" or (first == second and first.strip()[:1] == "#"):
            yield f"a needless quote: {first}"
    quoted = set(re.findall(r"\w+", " ".join(line for line in lines if line.strip()[:1] == "#")))
    for function in own_functions(source):
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)} - {"_"}
        numbered = {name for name in stored if re.fullmatch(r"(d_|saved_)?[tv]\d+", name)}
        yield from (f"numbered: {name}" for name in numbered if name.split("_")[-1] not in quoted)
        for node in ast.walk(function):
            match node:
                case ast.Assign([ast.Name(id=target)], ast.Name(id=value)) if target == value:
                    yield f"does nothing: {ast.unparse(node)}"
                case ast.BinOp(_, ast.Add(), ast.UnaryOp(ast.USub())) | ast.AugAssign(
                    _, ast.Add(), ast.UnaryOp(ast.USub())
                ):
                    yield f"adds a negation: {ast.unparse(node)}"


@pytest.mark.parametrize("case", CASES[::19], ids=lambda case: case.name)
def test_style(case):
    with warnings.catch_warnings(action="ignore"):
        try:
            source = s2sad.grad(case.fn, case.argnums).source(*case.fresh_args())
        except s2sad.UnsupportedError:
            pytest.skip("refused")
    assert not list(flaws(source))


def test_the_scan_finds_flaws():
    source = "def f(x):\n    # t1 = x\n    t1 = x\n    t2 = x + -x\n    x = x\n" + "#" * 101
    assert len(list(flaws(source))) == 5


def softmax_loss(w, x):
    scores = x @ w
    p = np.exp(scores) / np.sum(np.exp(scores))
    return np.sum(np.sin(p - x[0]) * np.cos(p * x[1]))


def test_a_temporary_is_named_for_its_value_and_holds_no_other():
    (function,) = own_functions(s2sad.grad(softmax_loss).source(np.ones(3), np.ones((3, 3))))
    values = collections.defaultdict(list)
    for node in ast.walk(function):
        if isinstance(node, ast.Assign):
            values[ast.unparse(node.targets[0])].append(ast.unparse(node.value))
    assert values["exp_scores"] == ["np.exp(scores)"]
    assert all(len(found) == 1 for name, found in values.items() if name not in ("d_p", "d_w"))


def takes_the_obvious_names(x, exp_x, sin_x):
    new_x = np.exp(x) * np.exp(x) + np.sin(x) ** 3
    for x_entry in x:
        x = np.cos(x) * x_entry + new_x * x
    return np.sum(x * exp_x) * sin_x


def test_derived_names_keep_clear_of_the_users():
    args = np.array([0.3, 0.5]), np.array([2.0, 3.0]), 1.5
    s2sad.check_grad(takes_the_obvious_names, *args, argnums=(0, 1, 2), backend="numpy")


def overwrite(a, i, value):
    a[i] = value
    return value


def writes_what_it_has_read(x):
    a = x * 2.0
    total = 0.0
    for i in range(len(x) - 1):
        total += a[i] * a[i + 1] * overwrite(a, i + 1, a[i] ** 2) * a[i + 1]
    return total + np.sum(a * overwrite(a, 0, 3.0)) + np.sum(a) * overwrite(a, 1, total)


def test_a_read_is_not_folded_past_a_write():
    x = np.array([0.3, 0.5, 0.7])
    value = s2sad.jit(writes_what_it_has_read, backend="numpy")(x)
    assert value == pytest.approx(writes_what_it_has_read(x))
    s2sad.check_grad(writes_what_it_has_read, x, backend="numpy")


def pair(first, second):
    made = np.empty(2)
    made[0] = first
    made[1] = second
    return made


def test_calls_that_store_in_other_places_do_not_share_a_function():
    def f(x, y):
        return np.sum(pair(np.exp(x), 1.0) ** 3 * pair(2.0, np.sin(y)))

    assert s2sad.value_and_grad(f, backend="numpy")(0.3, 0.5)[0] == pytest.approx(f(0.3, 0.5))

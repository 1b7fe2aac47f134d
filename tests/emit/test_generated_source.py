"""Generated source stands alone, and is fit to read."""

import ast
import math
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.support.models import logistic_gradient, logistic_inputs, logistic_loss, square_until
from tests.support.processes import run_python


def run_standalone(folder, source, expression):
    """Evaluate `expression` beside the generated module, in a Python that cannot import s2sad."""
    (folder / "generated.py").write_text(source, encoding="utf-8")
    script = (
        "import sys; sys.modules['s2sad'] = None\n"
        "import numpy as np; from generated import *\n"
        f"print(np.asarray({expression}).tolist())"
    )
    return ast.literal_eval(run_python("-c", script, cwd=folder))


def test_source_stands_alone(backend, tmp_path):
    source = s2sad.grad(square_until).source(2.0, backend=backend)
    assert run_standalone(tmp_path, source, "grad_square_until(2.0, 100.0)") == 1024.0
    args = logistic_inputs()
    source = s2sad.grad(logistic_loss).source(*args, backend=backend)
    call = "grad_logistic_loss(" + ", ".join(f"np.array({a.tolist()})" for a in args) + ")"
    assert_allclose(run_standalone(tmp_path, source, call), logistic_gradient(*args))


def test_source_is_for_reading():
    source = s2sad.grad(logistic_loss).source(*logistic_inputs())
    names = {n.id for n in ast.walk(ast.parse(source)) if isinstance(n, ast.Name)}
    assert {"margin", "features", "labels"} <= names, "the user's names are gone"
    assert re.search(r"#.*margin = labels \* \(features @ w\)", source), (
        "no comment quotes the user's line"
    )
    (entry,) = (n for n in ast.parse(source).body if getattr(n, "name", "") == "grad_logistic_loss")
    assert not any(isinstance(n, (ast.For, ast.While)) for n in ast.walk(entry)), (
        "array code became loops"
    )
    assert entry.end_lineno - entry.lineno <= 30, "long, for two lines"
    assert len(source.splitlines()) <= 70, "long, for two lines"


def test_source_keeps_loops_rolled():
    def many_steps(x):
        for _ in range(5000):
            x = math.sin(x)
        return x

    assert len(s2sad.grad(many_steps).source(1.0).splitlines()) <= 50


def test_source_is_simplified():
    def padded(x):
        unused = np.exp(x)  # noqa: F841
        return (1 * x * 1 + 0) * 2 * 5

    tree = ast.parse(s2sad.grad(padded).source(1.0))
    assert not any(isinstance(n, ast.BinOp) for n in ast.walk(tree)), ast.unparse(tree)
    assert not any(isinstance(n, ast.Attribute) and n.attr == "exp" for n in ast.walk(tree))
    assert s2sad.grad(padded)(1.0) == 10.0


def test_user_text_stays_text(tmp_path):
    # fmt: off
    def f(x):
        '''Ends a docstring: """ and a line: \\
        raise SystemExit'''
        label = 'quote """ \n raise SystemExit'
        assert x > 0, label
        return x * x
    # fmt: on

    assert run_standalone(tmp_path, s2sad.grad(f).source(1.0), "grad_f(3.0)") == 6.0


def test_ir_shows_the_loop():
    text = s2sad.grad(square_until).ir(2.0)
    assert "while" in text.lower() and "float" in text, text


def test_source_is_deterministic(tmp_path):
    script = (
        "import s2sad; from tests.support.models import *\n"
        "print(s2sad.grad(logistic_loss).source(*logistic_inputs()))"
    )
    first, second = (
        run_python("-c", script, PYTHONHASHSEED=seed, S2SAD_CACHE_DIR=tmp_path / seed)
        for seed in "12"
    )
    assert first == second


def _mixed(x, terms, options, activation, *rest, gain=None):
    total = sum(terms) + sum(options.values()) + sum(rest)
    return np.sum(activation(x)) * total * (1.0 if gain is None else gain)


def test_exported_source_refuses_arguments_that_it_was_not_written_for(backend):
    args = [np.zeros(2), (1.0, 2.0), {"a": 3.0}, np.sin, 4.0]
    source = s2sad.grad(_mixed).source(*args, gain=2.0, backend=backend)
    exec(source.replace("cache=True", "cache=False"), namespace := {})
    adjoint = namespace["grad__mixed"]
    assert adjoint(np.zeros(3), *args[1:], gain=0.5).tolist() == [5.0] * 3
    others = np.zeros((2, 2)), (1.0, 2.0, 3.0), {"a": 3.0, "b": 4.0}, np.cos, np.ones(2)
    calls = [[*args[:k], other, *args[k + 1 :]] for k, other in enumerate(others)]
    for given, gain in (*((call, 2.0) for call in calls), ([*args, 5.0], 2.0), (args, None)):
        with pytest.raises(ValueError, match="other kinds of arguments"):
            adjoint(*given, gain=gain)

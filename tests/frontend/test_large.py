"""Long chains and deep nests stay right; past the stated limits comes a LimitError."""

import numpy as np
import pytest

import s2sad
from s2sad.driver import specialize
from s2sad.frontend.core import limits
from tests.support.checks import assert_gradient_is_right
from tests.support.modules import imported

LINKS = range(110)  # more than Python lets blocks nest
FEW = range(27)


def each(text, numbers=LINKS):
    return "".join(text.format(i=i) for i in numbers)


CHAINS = {
    "elif": "    if k < 0: a = 0.0\n" + each("    elif k == {i}: a = a * {i}.5\n"),
    "return": each("    if k == {i}: return a * {i}.5\n"),
    "continue": "    for j in range(k):\n"
    + each("        a = a + np.sin(a) / 99\n        if j == {i}: continue\n", FEW),
    "break": f"    for j in {tuple(FEW)}:\n        a += np.sin(a) / 9\n        if j == k: break\n",
    "match": "    match k:\n" + each("        case {i}: a = a * {i}.5\n", FEW),
    "and": "    a = " + each("k != {i} and ", FEW) + "a * a\n",
    "expression": "    a = " + each("a * {i}.5 if k == {i} else ", FEW) + "a * a\n",
    "settled": "    if k < 0: b = 0\n"
    + each("    elif k == {i}: b = {i} % 2\n", FEW)
    + "    elif True: b = 1\n    else: b = eval('1')\n    a = (a, a * a)[b]\n",
}


@pytest.fixture
def define(tmp_path):
    def function(text):
        with imported("import numpy as np\n" + text, tmp_path / "large.py") as module:
            return module.f

    return function


@pytest.mark.parametrize("kind", CHAINS)
def test_long_chain(kind, define):
    f = define("def f(a, k):\n" + CHAINS[kind] + "    return np.sin(a)\n")
    df = s2sad.grad(f, backend="numpy")
    for k in (0, 12, 13, 26, 109, 200):
        assert_gradient_is_right(df, f, (0.3, k))


def nest(depth, opening):
    step = "def f{i}(a, k):\n    " + opening + "\n        a = f{j}(np.sin(a), k)\n    return a\n"
    inner = "".join(step.format(i=i, j=i + 1) for i in range(depth))
    return f"{inner}def f{depth}(a, k):\n    return a * (k * k)\nf = f0\n"


def test_loops_nested_deeper_than_python_allows(define):
    f = define(nest(22, "for _ in range(k):"))
    assert_gradient_is_right(s2sad.grad(f, backend="numpy"), f, (0.3, 1))


@pytest.mark.parametrize(
    ("depth", "opening", "kind"), [(60, "for _ in range(k):", "loops"), (130, "if k:", "calls")]
)
def test_too_deep(depth, opening, kind, define):
    with pytest.raises(s2sad.LimitError, match=rf"large.py:\d+: {kind} are nested more than"):
        s2sad.grad(define(nest(depth, opening)))(0.3, 1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (each("    a = np.sin(a) + {i}\n"), "`f` has more"),
        (f"    for i in {tuple(LINKS)}:\n        a = np.sin(a) + i\n", "unrolled"),
    ],
    ids=["written", "unrolled"],
)
def test_too_long(body, words, define, monkeypatch):
    monkeypatch.setattr(limits, "_MOST_STEPS", 300)
    with pytest.raises(s2sad.LimitError, match=words):
        s2sad.grad(define(f"def f(a):\n{body}    return a\n"))(0.3)


def test_auto_does_not_wait_for_numba_over_a_huge_function(monkeypatch):
    monkeypatch.setattr(specialize, "_MOST_OPS_UNASKED", 2)
    with pytest.warns(s2sad.FallbackWarning, match='backend="numba"'):
        assert s2sad.grad(lambda a: np.sin(a) * a)(0.0) == 0.0

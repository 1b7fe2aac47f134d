"""A later process takes up compiled programs without the passes, and still sees every change.

A module that is run afresh has new functions and classes, as it would in a new process.
"""

import math
import sys
import textwrap
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import markers
from tests.generated.interpreted import interpret_kernels
from tests.support.processes import run_python

MODEL = """
import abc, collections, dataclasses, enum, functools, math
import numpy as np
import s2sad

GAIN, MODE, TABLE = 2.0, "sin", {"a": np.arange(3.0)}
Pair = collections.namedtuple("Pair", "first second")

class Kind(enum.Enum):
    SOFT = 0.5

class Shape(abc.ABC):
    pass

@dataclasses.dataclass
class Spring:
    rate: float = 1.5
    power = 2

    def energy(self, x):
        return self.rate * x**self.power

def part(a, shift=0.25):
    return 3.0 * (np.sin(a) if MODE == "sin" else np.cos(a)) + shift * a

def scaled(by):
    return lambda a: by * a * a

inner, spring, bound = scaled(4.0), Spring(), functools.partial(part, shift=0.5)

def f(x, weight=1.0):
    pair = Pair(part(x[0]), inner(x[1]) + bound(x[1]))
    total = GAIN * pair.first + pair.second * Kind.SOFT.value + spring.energy(x[2])
    total += Spring().energy(x[0]) + np.sum(np.linspace(0.0, 1.0, 30) * x[1])
    return weight * total + math.pi * abs(x[0]) + x @ TABLE["a"]

def by_class(x):
    return x[0] * x[1] if isinstance(spring, Shape) else x[2]
"""
X = np.array([0.3, 0.7, -0.4])
EDITS = {
    "a number": ("GAIN, MODE, TABLE = 2.0", "GAIN, MODE, TABLE = 5.0"),
    "an array": ("np.arange(3.0)", "np.arange(3.0) ** 2"),
    "a string": ('2.0, "sin"', '2.0, "cos"'),
    "a helper": ("3.0 * (np", "7.0 * (np"),
    "a helper's default": ("shift=0.25", "shift=0.75"),
    "its own default": ("weight=1.0", "weight=3.0"),
    "a cell": ("scaled(4.0)", "scaled(6.0)"),
    "a closure's code": ("by * a * a", "by * a + a"),
    "a partial": ("shift=0.5)", "shift=0.9)"),
    "an enum's value": ("SOFT = 0.5", "SOFT = 0.8"),
    "a class attribute": ("power = 2", "power = 3"),
    "a field's default": ("rate: float = 1.5", "rate: float = 2.5"),
    "a method": ("self.rate * x**", "self.rate - x**"),
    "the order of fields": ("first second", "second first"),
    "a builtin's name": ("def by_class", "abs = np.square\ndef by_class"),
    "an import": ("import s2sad\n", "import types; math = types.SimpleNamespace(pi=3.0)\n"),
}
KEEP_THE_RECORD = ("a number", "an array", "a cell", "a partial")


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.delenv("S2SAD_VERIFY")
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path / "cache"))
    interpret_kernels(monkeypatch.setattr)

    def run(text=MODEL):
        (file := tmp_path / "model.py").write_text(text)
        monkeypatch.setitem(sys.modules, "model", module := types.ModuleType("model"))
        exec(compile(text, str(file), "exec"), vars(module))
        return module

    return run


def is_recalled(f, x=X):
    """Its gradient must be right either way."""
    derivative = s2sad.grad(f, backend="numba")
    slopes = [(f(X + step) - f(X - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(derivative(x), slopes, rtol=1e-5, atol=1e-6)
    return bool(derivative._recalled)


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_seen(load, edit):
    old, new = EDITS[edit]
    assert MODEL.count(old) == 1
    assert not is_recalled(load().f)
    assert is_recalled(load(MODEL.replace(old, new)).f) == (edit in KEEP_THE_RECORD)
    assert is_recalled(load().f)


def test_each_kind_of_call_has_a_record(load):
    kinds = X, X.astype(np.float32), np.repeat(X, 2)[::2]
    assert [is_recalled(load().f, x) for x in kinds * 2] == [False] * 3 + [True] * 3


def test_a_patched_library_is_seen(load, monkeypatch):
    is_recalled(load().f)
    monkeypatch.setattr(math, "pi", 3.0)
    assert not is_recalled(load().f)


def test_a_virtual_subclass_is_seen(load):
    is_recalled(load().by_class)
    assert not is_recalled(load(MODEL + "Shape.register(Spring)\n").by_class)


def test_a_registered_rule_is_seen(load):
    def slope(text):
        derivative = s2sad.grad(load(text).g, backend="numba")
        try:
            return derivative(2.0), bool(derivative._recalled)
        finally:
            markers.REPLACEMENTS.clear()

    plain = "import s2sad\ndef part(a): return a\ndef g(x): return part(x)\n"
    ruled = plain + "s2sad.register(part, lambda a: {} * a)\n"
    texts = plain, ruled.format(3), ruled.format(5), ruled.format(3), plain
    assert list(map(slope, texts)) == [(1, False), (3, False), (5, False), (3, True), (1, True)]


def test_a_recalled_program_is_like_any_other(load):
    is_recalled(load().f)
    model = load()
    derivative = s2sad.grad(model.f, backend="numba")
    before = derivative(X)
    with pytest.raises(IndexError) as caught:
        derivative(X[:2])
    assert any(entry.name == "f" for entry in caught.traceback)
    assert derivative._recalled
    assert "def grad_f(" in derivative.source()
    model.part = lambda a: 0.0 * a
    assert_allclose(before[0] - derivative(X)[0], 2.0 * (3.0 * np.cos(X[0]) + 0.25))


def test_a_new_process_loads_no_compiler(tmp_path):
    script = """
        import sys, numpy as np, s2sad
        def f(x):
            return np.sum(np.sin(x) * x)
        x = np.arange(3.0)
        assert np.allclose(s2sad.grad(f)(x), np.sin(x) + x * np.cos(x))
        print([name in sys.modules for name in ("s2sad.frontend.program", "numba.np.arraymath")])
    """
    (file := tmp_path / "script.py").write_text(textwrap.dedent(script))
    runs = [run_python(file, S2SAD_VERIFY="", S2SAD_CACHE_DIR=tmp_path / "cache") for _ in "12"]
    assert runs == ["[True, True]", "[False, False]"]

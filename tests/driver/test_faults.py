"""A fault in the compiler says that it is one, at the user's line. Others keep their types."""

import dataclasses
import pickle

import numpy as np
import pytest

import s2sad
from s2sad.emit import numba_dialect, numpy_dialect
from s2sad.frontend.arrays import numeric
from s2sad.primitives import functions


def wave(x):
    y = x + 1.0
    z = np.arctan(y) ** 3
    return z + y


def assert_is_fault(call, cause):
    with pytest.raises(s2sad.InternalError, match="a fault in s2sad") as caught:
        call()
    assert not isinstance(caught.value, s2sad.UnsupportedError)
    assert isinstance(caught.value.__cause__, cause)
    assert caught.value.location.text.strip() == "z = np.arctan(y) ** 3"
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def spell_arctan_wrongly(monkeypatch, dialect, spelling):
    usual = dialect.expression

    def expression(self, op, operands):
        if op.name == "arctan":
            return numpy_dialect.syntax.expression(spelling, *operands)
        return usual(self, op, operands)

    monkeypatch.setattr(dialect, "expression", expression)


@pytest.mark.parametrize("method", ["__call__", "source", "ir", "saved"])
def test_in_the_front_end(monkeypatch, method):
    monkeypatch.delitem(numeric._PRIMITIVES, "pow")
    assert_is_fault(lambda: getattr(s2sad.grad(wave), method)(1.0), KeyError)


def test_in_a_rule(monkeypatch):
    monkeypatch.setattr(functions.arctan, "tangent", None)
    assert_is_fault(lambda: s2sad.jvp(wave, (1.0,), (1.0,), backend="numpy"), TypeError)


@pytest.mark.parametrize(("spelling", "cause"), [("(", SyntaxError), ("absent(_0)", NameError)])
def test_in_numpy_source(monkeypatch, spelling, cause):
    spell_arctan_wrongly(monkeypatch, numpy_dialect.NumPyDialect, spelling)
    assert_is_fault(lambda: s2sad.grad(wave, backend="numpy")(1.0), cause)


def test_where_numba_rejects_the_source(monkeypatch):
    from numba.core.errors import TypingError

    spell_arctan_wrongly(monkeypatch, numba_dialect.NumbaDialect, "len(_0)")
    assert_is_fault(lambda: s2sad.jit(wave, backend="numba")(1.0), TypingError)
    assert_is_fault(lambda: s2sad.jit(wave)(1.0), TypingError)
    monkeypatch.delenv("S2SAD_VERIFY")
    with pytest.warns(s2sad.FallbackWarning, match="a fault in s2sad"):
        assert s2sad.jit(wave)(1.0) == wave(1.0)


@dataclasses.dataclass
class Unready:
    scale: float

    def __getattribute__(self, name):
        if name == "scale":
            raise RuntimeError("not loaded")
        return object.__getattribute__(self, name)


def test_the_users_errors_keep_their_types():
    with pytest.raises(TypeError, match="missing"):
        s2sad.grad(wave)()
    with pytest.raises(TypeError, match="argnums names 2"):
        s2sad.grad(lambda *xs: xs[0], 2)(1.0)
    with pytest.raises(NameError, match="absent"):
        s2sad.grad(lambda x: x * absent, backend="numpy")(1.0)  # noqa: F821
    with pytest.raises(RuntimeError, match="not loaded"):
        s2sad.grad(lambda x, options: x * options.scale)(1.0, Unready(1.0))

"""A library's array that changes behind its copy: at any size, and in exported adjoints too."""

import collections
import functools
import operator

import numpy as np
import pytest

import s2sad
from tests.cases import borrowed_from_libraries
from tests.support.trees import assert_close

CASES = {case.name: case for case in borrowed_from_libraries.CASES}
del CASES["function_has_no_module"]  # so it cannot be imported


class Store(collections.UserDict):
    """Its `__array_ufunc__` makes it an object that is not looked into."""

    __array_ufunc__ = None

    @property
    def doubled(self):
        self.data["a"] *= 2
        return 1.0

    def __missing__(self, key):
        return self.doubled


def hidden(change):
    with np.errstate(over="call", call=max):
        return change()


def by_attribute(x, store, change):
    a = store["a"]
    return store.doubled * a[0] * x


def by_item(x, store, change):
    a = store["a"]
    return store["absent"] * a[-1] * x


def by_another_object(x, store, change):
    a = store["a"]
    change()
    return a[0] * x


def by_a_helper(x, store, change):
    a = store["a"]
    hidden(change)
    return a[0] * x


def exported(derivative, *args):
    namespace = {}
    exec(derivative.source(*args), namespace)
    return namespace[derivative.__name__], namespace


@pytest.mark.parametrize(("size", "transform"), [(2, s2sad.jit), (100_000, s2sad.grad)])
@pytest.mark.parametrize("f", [by_attribute, by_item, by_another_object, by_a_helper])
def test_a_change_is_seen_at_any_size(f, size, transform):
    store = Store(a=np.ones(size))
    args = 1.0, store, functools.partial(operator.methodcaller("__missing__", 0), store)
    slope = transform(f, backend="numpy")
    for _ in range(2):
        with pytest.raises(s2sad.UnsupportedError, match="an earlier call gave out"):
            slope(*args)


@pytest.mark.parametrize("name", CASES)
def test_an_exported_adjoint_does_as_the_derivative_does(name):
    case = CASES[name]
    derivative = s2sad.grad(case.fn, case.argnums, backend="numpy")
    try:
        want = derivative(*case.fresh_args())
    except s2sad.UnsupportedError:
        want = None
    adjoint, namespace = exported(derivative, *case.args)
    if want is None:
        with pytest.raises(namespace["UnsupportedError"]):
            adjoint(*case.fresh_args())
    else:
        assert_close(adjoint(*case.fresh_args()), want, 1e-12, name)

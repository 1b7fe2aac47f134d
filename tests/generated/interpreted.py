"""Runs the Numba backend's source as plain Python.

That checks all that s2sad does to reach that source, at a fraction of the cost of compiling it,
and more strictly: every index is checked, and memory that was never written holds NaN.
"""

import ast
import types

import numpy as np

from s2sad.driver import cache


class _PoisoningNumPy:
    def __getattr__(self, name):
        return getattr(np, name)

    @staticmethod
    def empty(shape, dtype=np.float64):
        return np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 99, dtype)


def _njit(function=None, **_):
    if not callable(function):
        return _njit

    def run(*args):
        return function(*(np.float64(arg) if type(arg) is float else arg for arg in args))

    function.signatures, function.get_overload = [None], lambda _: run
    return function


def _unsigned(index):
    assert index >= 0, "a negative index reached a buffer"
    return int(index)


def _overflows(operation, first, second):
    exact = getattr(int(first), f"__{operation}__")(int(second))
    return not -(2**63) <= exact < 2**63


_STAND_INS = {
    "np": _PoisoningNumPy(),
    "njit": _njit,
    "uint64": _unsigned,
    "select": lambda condition, first, second: first if condition else second,
    "chain": lambda first, second: first * second if first and second else type(first)(0),
    "accumulate": lambda total, term: total + term,
    "overflows": _overflows,
    "clear": lambda buffer: buffer.fill(0),
    "fortran_routine": lambda library, name: None,  # generated matrices are too small for BLAS
    "use_huge_pages": lambda buffer: None,
}


def _load(source):
    tree = ast.parse(source)
    tree.body = [
        node
        for node in tree.body
        if getattr(node, "name", None) not in _STAND_INS
        and not (isinstance(node, ast.ImportFrom) and node.module.startswith(("numba", "llvm")))
        and not (isinstance(node, ast.Import) and node.names[0].name == "numpy")
    ]
    module = types.ModuleType("interpreted")
    vars(module).update(_STAND_INS)
    exec(compile(tree, "<interpreted kernels>", "exec"), vars(module))
    return module


def interpret_kernels(set_attribute=setattr):
    set_attribute(cache, "load_compiled", _load)

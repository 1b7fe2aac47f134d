"""Runs the Numba backend's source as plain Python.

That checks all that s2sad does to reach that source, at a fraction of the cost of compiling it,
and more strictly: every index is checked, and memory that was never written holds NaN.
"""

import ast
import ctypes
import functools
import math
import types

import numpy as np

from s2sad.driver import cache
from s2sad.emit import support
from s2sad.runtime.numba.routines import Failure

from .forced_threads import force_threads


def _empty(count, dtype):
    return np.full(count, np.nan if np.dtype(dtype).kind == "f" else 99, dtype)


def _njit(function=None, **_):
    if not callable(function):
        return _njit

    def run(*args):
        return function(*(np.float64(arg) if type(arg) is float else arg for arg in args))

    function.signatures, function.get_overload = [None], lambda _: run
    return function


def _chain(first, second):
    return first * second if first and second else type(first)(0)


def _unsigned(index):
    assert index >= 0, "a negative index reached a buffer"
    return int(index)


def _overflows(operation, first, second):
    exact = getattr(int(first), f"__{operation}__")(int(second))
    return not -(2**63) <= exact < 2**63


def _matrix_product(c, a, b, sizes, add, careful):
    def places(matrix, rows, columns):
        _, first, down, across = matrix
        return first + down * np.arange(rows)[:, None] + across * np.arange(columns)

    rows, inner, columns = sizes
    left, right = a[0][places(a, rows, inner)][:, :, None], b[0][places(b, inner, columns)]
    terms = np.where(careful & ((left == 0) | (right == 0)), 0, left * right)
    target = places(c, rows, columns)
    c[0][target] = terms.sum(axis=1) + (c[0][target] if add else 0)


def _in_threads(function, threads, summed, shared, watchers, report):
    """The last thread goes first, which shows up iterations that are not independent."""
    for thread in reversed(range(threads)):
        copies = [np.zeros_like(buffer) for buffer in summed]
        function(thread, threads, *copies, *shared, *watchers, report)
        for buffer, copy in zip(summed, copies, strict=True):
            buffer += copy


def _call_host(address, position, args, gives):
    held = ctypes.cast(address, ctypes.py_object).value
    kinds = gives.strip("(,)").split(", ") if gives != "()" else []
    plain = [arg.item() if isinstance(arg, np.generic) else arg for arg in args]
    try:
        results = held[position](held, *plain) or ()
    except BaseException as error:
        held.append(error)
        return True, *[0] * len(kinds)
    pairs = zip(kinds, results, strict=True)
    return False, *(np.float64(x) if kind == "float64" else x for kind, x in pairs)


_STAND_INS = {
    "np": np,
    "Failure": Failure,
    "math": types.SimpleNamespace(**{**vars(math), "pow": np.power}),
    "njit": _njit,
    "uint64": _unsigned,
    "select": lambda condition, first, second: first if condition else second,
    "chain": _chain,
    "serial_chain": _chain,
    "accumulate": lambda total, term: total + term,
    "running_max": np.maximum,
    "running_min": np.minimum,
    "lowered_power": lambda x, p, higher: (
        higher / x if 0 < abs(higher) < np.inf else np.power(x, p)
    ),
    "complex": lambda real, imag: np.result_type(real, imag, 1j).type(complex(real, imag)),
    "numpy_ufunc": lambda name, form, args: getattr(np, name)(*args),
    "sorts_before": lambda p, q: (p < q) | ((q != q) & (p == p)),
    "larger": max,
    "smaller": min,
    "note_failure": lambda failure, report: failure.put(range(len(report)), report),
    "entries": lambda buffer, count: tuple(buffer),
    "overflows": _overflows,
    "wrapping": lambda name, first, second: getattr(np.int64(first), f"__{name}__")(second),
    "empty": _empty,
    "try_empty": _empty,
    "on_stack": _empty,
    "clear": lambda buffer: buffer.fill(0),
    "buffers_are_apart": lambda: None,
    "new_tape": lambda example: [],
    "sealed_tape": lambda tape: tape,
    "opened_tape": lambda sealed, example: sealed,
    "borrowed_tape": list.copy,
    "push": list.append,
    "pop": list.pop,
    "rewind": list.clear,
    "record_at": list.__getitem__,
    "replace_record": list.__setitem__,
    "tape_length": len,
    "over_memory_limit": lambda more: False,
    "interrupted": lambda watcher, work: False,
    "call_host": _call_host,
    "matrix_product": _matrix_product,
    "in_threads": _in_threads,
    **{
        f"vector_{f}": getattr(np, f)
        for f in ("exp", "log", "tanh", "expm1", "log1p", "sin", "cos", "sinh", "cosh", "hypot")
    },
}


_ONLY_COMPILED = (
    "fortran_routine(",
    "special_function(",
    "scipy_ufunc(",
    "hurwitz_zeta(",
    "sort_key(",
    "fourier_into(",
)


@functools.lru_cache(maxsize=1)
def _load(source, compile_instead=cache.load_compiled):
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    imports, helpers = support.paragraphs(support.required("numba", names))
    whole = "\n".join([*imports, *helpers, source])
    must_compile = any(name in whole for name in _ONLY_COMPILED)
    if "sealed_tape(" in source:  # a backward sweep must run as the forward one has
        _load.has_real_tapes = must_compile
    if must_compile or ("opened_tape(" in source and _load.has_real_tapes):
        return compile_instead(source)
    tree = ast.parse(whole)
    tree.body = [node for node in tree.body if not _is_replaced(node)]
    module = types.ModuleType("interpreted")
    vars(module).update(_STAND_INS)
    exec(compile(tree, "<interpreted kernels>", "exec"), vars(module))
    vars(module).update(_STAND_INS)
    return module


def _is_replaced(node):
    if isinstance(node, ast.ImportFrom):
        node.names = [alias for alias in node.names if alias.name not in _STAND_INS]
        return not node.names
    return getattr(node, "name", None) in _STAND_INS


def interpret_kernels(set_attribute=setattr, every_loop=True):
    set_attribute(cache, "load_compiled", _load)
    force_threads(set_attribute, every_loop)

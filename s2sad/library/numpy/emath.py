"""`np.emath`, whose results turn complex outside the real domain. Types cannot depend on data."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import is_known
from s2sad.library.numpy._arguments import numeric, refuse_unless

_REASON = "this function of np.emath would give complex numbers for real ones"
_HINT = "convert its argument to complex first"


def _in_domain(x: Any, is_outside: Any) -> Any:
    if is_known(x):
        return numeric(x + 0j if not np.iscomplexobj(x) and is_outside(x) else x)
    x = numeric(x)
    if x.dtype.kind != "c":
        refuse_unless(not np.any(is_outside(x)), _REASON, _HINT)
    return x


def _is_negative(x: Any) -> Any:
    return x < 0


def _is_beyond_one(x: Any) -> Any:
    return (x < -1) | (x > 1)


def _define(plain: Any, is_outside: Any) -> None:
    @implements(getattr(np.emath, plain.__name__))
    def apply(x: Any) -> Any:
        return plain(_in_domain(x, is_outside))


for _name in ("sqrt", "log", "log2", "log10"):
    _define(getattr(np, _name), _is_negative)
for _name in ("arcsin", "arccos", "arctanh"):
    _define(getattr(np, _name), _is_beyond_one)


@implements(np.emath.logn)
def logn(n: Any, x: Any) -> Any:
    return np.log(_in_domain(x, _is_negative)) / np.log(_in_domain(n, _is_negative))


@implements(np.emath.power)
def power(x: Any, p: Any) -> Any:
    x, p = _in_domain(x, _is_negative), np.asarray(p)
    return np.power(x, p * 1.0 if x.dtype.kind in "iu" and np.any(p < 0) else p)

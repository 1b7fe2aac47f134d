"""What a solver may be given besides a matrix: a `LinearOperator`, or a preconditioner."""

import functools
import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Pairs, Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.registry import implements, imports, native, takes_objects
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.guards.inputs import Origin
from s2sad.library.intrinsics import refuse
from s2sad.library.scipy._solving import (
    derivative,
    refuse_unless,
    scipys,
    varies,
)
from s2sad.library.scipy.sparse import limits
from s2sad.library.scipy.sparse import matrix as m
from s2sad.library.scipy.sparse import triplets as t
from s2sad.library.scipy.sparse.triplets import Triplets

_LARGEST_OPERATOR = 4096
_PARTS = {
    "MatrixLinearOperator": "A",
    "_CustomLinearOperator": "_CustomLinearOperator__matvec_impl",
}


@native
def operand(cx: Context, value: Any) -> Any:
    """Triplets, an array, or an operator."""
    return m.plainly(cx, m.as_operand(cx, value))


@dataclass(frozen=True, eq=False)
class _Recipe(Foreign, v.Compound):
    """A `LinearOperator` or an incomplete factorisation, which is made as a solver is given it."""

    function: Any
    args: tuple[Any, ...]
    keywords: Pairs
    source: v.External | None = None  # if it was made outside

    def python_type(self) -> Any:
        if self.source:
            return type(self.source.target)
        module = m.module("sparse.linalg")
        return module.SuperLU if self.function is module.spilu else module.LinearOperator

    def _given(self, position: int, name: str) -> Any:
        if self.function is not m.module("sparse.linalg").LinearOperator:
            return None
        return self.args[position] if position < len(self.args) else dict(self.keywords).get(name)

    def attribute(self, cx: Context, name: str) -> Any:
        if name == "solve":
            return _Recipe(getattr, (self, name), ())
        if name in ("shape", "matvec") and (own := self._given(int(name == "matvec"), name)):
            return own if name == "shape" else Partial(_apply, (self, own))
        return super().attribute(cx, name)

    def override_binary(self, cx: Context, name: str, left: Any, right: Any) -> Any:
        is_vector = left is self and v.is_array(right) and right.type.rank == 1
        if name in ("matmul", "mul") and is_vector and self._given(1, "matvec"):
            return operations.call(cx, self.attribute(cx, "matvec"), [right])
        return super().override_binary(cx, name, left, right)

    def export(self, exporter: Exporter) -> Any:
        if own := self.source:
            return exporter(exporter.cx.inputs.as_object(own.origin, own.target))
        if not exporter.lends_functions and not exporter.is_result:
            limits.leave_constants(exporter.cx, self)
        return exporter.call(self.function, self.args, self.keywords)


def _is_operator(thing: Any) -> bool:
    is_scipys = type(thing).__module__ == "scipy.sparse.linalg._interface"
    return is_scipys and type(thing).__name__ in _PARTS


@imports(_is_operator)
def _take(cx: Context, thing: Any, origin: Origin) -> _Recipe:
    shape, part = (
        cx.take_attribute(thing, origin, x) for x in ("shape", _PARTS[type(thing).__name__])
    )
    matvec = Partial(operator.matmul, (part,)) if hasattr(thing, "A") else part
    cls = m.module("sparse.linalg").LinearOperator
    return _Recipe(cls, (shape, matvec), (), v.External(thing, origin))


@takes_objects
@native
def _apply(cx: Context, own: _Recipe, matvec: Any, x: Any) -> Any:
    if own.source and not varies.run(cx, x):
        return host.call(cx, own, [x], method="matvec")
    return operations.call(cx, _times, [matvec, own.attribute(cx, "shape"), x])


def _times(matvec: Any, shape: Any, x: Any) -> Any:
    if len(x) != shape[1]:
        raise ValueError("dimension mismatch")
    return np.reshape(matvec(x), (shape[0], *x.shape[1:]))


def _recipe(name: str, cx: Context, /, *args: Any, **keywords: Any) -> Any:
    real, given = scipys.run(cx, f"sparse.linalg.{name}"), (*args, *keywords.values())
    if (
        varies.run(cx, *given)
        or not limits.is_on_host(cx)
        and not any(map(v.is_host_object, given))
    ):
        return _Recipe(real, args, tuple(keywords.items()))
    return host.call(cx, real, args, keywords)


for _name in ("LinearOperator", "spilu"):
    implements(f"scipy.sparse.linalg.{_name}")(
        takes_objects(native(functools.partial(_recipe, _name)))
    )


def as_matrix(given: Any, like: Any) -> Triplets:
    a = operand(given)
    if isinstance(a, (Triplets, np.ndarray)):
        return t.from_dense(a)
    reason = f"a LinearOperator of more than {_LARGEST_OPERATOR} columns has no derivative here"
    refuse_unless(len(like) <= _LARGEST_OPERATOR, reason, "assemble it as a sparse matrix")
    if np.iscomplexobj(like):
        refuse("a complex LinearOperator has no derivative here", "assemble it as a sparse matrix")
    return t.from_dense(derivative(lambda x: a @ x, "jacobian")(np.zeros(len(like))))

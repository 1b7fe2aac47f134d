"""Where compiled matrices end, and the few uses of an `np.matrix` that lie inside.

Where a copy of a constant will not do for SciPy, lowering starts again with all constant matrices
as the host's. Each is then read wherever it meets a differentiated value.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.frontend.core import operations, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.registry import native
from s2sad.frontend.core.unknowns import Foreign
from s2sad.frontend.core.values import PyValue
from s2sad.ir.templates import Template

ON_HOST = v.Site(("constant sparse matrices",), None)
_OPERATORS = ("add", "sub", "mul", "truediv", "matmul")
_GIVE_ARRAYS: Any = (
    *(np.asarray, np.array, np.ascontiguousarray, np.ravel, np.diag),
    *(np.linalg.solve, np.linalg.det, np.linalg.slogdet, np.linalg.norm, np.linalg.eigvalsh),
)


def is_on_host(cx: Context) -> bool:
    return ON_HOST in cx.facts.left_to_host


def leave_constants(cx: Context, *values: PyValue) -> None:
    """Start again with constant matrices as the host's, if these are such and that is untried."""
    if cx.has_host and not variation.may_vary(cx, *values):
        ensure(cx.facts.left_to_host, ON_HOST)


@dataclass(frozen=True, eq=False)
class Dense(Foreign, v.Compound):
    """An `np.matrix`, which the classes named `_matrix` give for sums and dense results."""

    array: PyValue

    def python_type(self) -> type:
        return np.matrix

    def as_array(self, cx: Context, by_choice: bool = False) -> PyValue:
        return self.array

    as_result = as_array

    def attribute(self, cx: Context, name: str) -> PyValue:
        if name in ("A", "A1"):
            return self.array if name == "A" else operations.call(cx, np.ravel, [self.array])
        if name in ("shape", "ndim", "size", "dtype"):
            return operations.call(cx, getattr, [self.array, name])
        if name == "T":
            return Dense(operations.call(cx, np.transpose, [self.array]))
        return Partial(_of_dense, (self, name))

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        self._refuse(cx)

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        self._refuse(cx)

    def override_binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        sides = [x.array if isinstance(x, Dense) else x for x in (left, right)]
        if name == "mul" and not any(map(v.is_number, sides)):
            name = "matmul"
        if name not in _OPERATORS or not all(map(v.is_numeric, sides)):
            self._refuse(cx)
        return Dense(operations.call(cx, np.atleast_2d, [operations.binary(cx, name, *sides)]))

    def override_call(
        self, cx: Context, original: Any, overlay: Any, args: Args, keywords: Keywords
    ) -> PyValue:
        name, others = getattr(original, "__name__", ""), (*args[1:], *keywords.values())
        if original is isinstance or original is type or original is print:
            return NotImplemented
        if not args or args[0] is not self or any(isinstance(x, Dense) for x in others):
            self._refuse(cx)
        if original in _GIVE_ARRAYS:
            return operations.call(cx, original, [self.array, *args[1:]], keywords)
        if original is not getattr(np, name, None):
            self._refuse(cx)
        return _of_dense.run(cx, self, name, *args[1:], **keywords)

    def item(self, cx: Context, index: PyValue) -> PyValue:
        if not (type(index) is tuple and len(index) == 2 and all(map(v.is_integer, index))):
            self._refuse(cx)
        return operations.item(cx, self.array, index)

    def _refuse(self, cx: Context) -> NoReturn:
        leave_constants(cx, self)
        refuse("this use of an np.matrix is not supported", "convert it with np.asarray first")

    def export(self, exporter: Exporter) -> Template:
        if not exporter.is_result and exporter.callee() != "code outside":
            self._refuse(exporter.cx)
        return exporter.call(np.asmatrix, [self.array])


@native
def _of_dense(cx: Context, own: Dense, name: str, /, *args: Any, **keywords: Any) -> PyValue:
    if args or keywords or name not in ("sum", "mean", "max", "min", "ravel", "flatten"):
        own._refuse(cx)
    found = operations.call(cx, operations.call(cx, getattr, [own.array, name]))
    return Dense(operations.item(cx, found, None)) if v.is_array(found) else found

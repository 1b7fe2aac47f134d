"""The kinds that the IR holds: numbers, mixed numbers and arrays."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.frontend.arrays import identity, indexing, mixed_arithmetic, python_numbers
from s2sad.frontend.arrays.elementwise import added_term, elementwise, write_result
from s2sad.frontend.arrays.operands import only_entry, operand
from s2sad.frontend.core import (
    attributes,
    control,
    demands,
    host,
    mixed_numbers,
    operations,
    provenance,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Partial
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Indexable, Lazy, Wrapper, is_foreign
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Var
from s2sad.ir.templates import Template
from s2sad.ir.types import BOOL, INT
from s2sad.primitives import arrays, effects, writes
from s2sad.primitives import functions as f
from s2sad.primitives.complex_numbers import from_parts, imaginary, part_type
from s2sad.primitives.elementwise import Elementwise

_PRIMITIVES = {
    "add": f.add,
    "sub": f.subtract,
    "mul": f.multiply,
    "truediv": f.divide,
    "floordiv": f.floor_divide,
    "mod": f.remainder,
    "pow": f.power,
    "and": f.bitwise_and,
    "or": f.bitwise_or,
    "xor": f.bitwise_xor,
    "lshift": f.left_shift,
    "rshift": f.right_shift,
    "lt": f.less,
    "le": f.less_equal,
    "eq": f.equal,
    "ne": f.not_equal,
    "gt": f.greater,
    "ge": f.greater_equal,
    "neg": f.negative,
    "invert": f.invert,
    "abs": f.absolute,
}
_PYTHON_TYPES = {"b": bool, "i": int, "f": float, "c": complex}


def takes_as_array(cx: Context, name: str, number: PyValue, other: PyValue) -> bool:
    """Whether, in this operator beside `number`, NumPy makes an array of `other`."""
    repeats = name == "mul" and v.is_integer(number)
    return v.is_numpys(number) and not repeats and cx.kind_of(other).is_array_like()


def _on_operands(cx: Context, prim: Elementwise, left: PyValue, right: PyValue) -> PyValue:
    first, second = operand(cx, left), operand(cx, right)
    if first.type.weak and second.type.weak:
        with b.one_step():
            return python_numbers.binary(cx, prim, first, second)
    return v.known(elementwise(cx, prim, first, second))


def _on_operand(cx: Context, prim: Elementwise | None, value: PyValue) -> PyValue:
    number = operand(cx, value)
    number = b.convert(number, INT) if number.type == BOOL else number
    if prim is None:
        return f.cast(number, to=number.type.element) if number.type.is_array else v.known(number)
    return v.known(elementwise(cx, prim, number))


def _taken_back(part: PyValue, z: PyValue, name: str) -> PyValue:
    """After `z.real += x`, moves that write from the copy that stands for a view to another."""
    ops = b.cursor.scope.block.ops
    if not (ops and ops[-1].prim is writes.assign and ops[-1].args[0] is part):
        return part
    marks = (op for op in ops if op.prim is effects.copied_view and op.attrs["part"] == name)
    if not any(mark.args == [part, z] for mark in marks):
        return part
    write, own = ops.pop(), arrays.copy(part)
    write.args[0] = own
    b.append(write)
    return own


class Numeric(Wrapper):
    def overlaid_types(self, name: str) -> Sequence[type] | None:
        return (np.ndarray,)

    def attribute(self, cx: Context, name: str) -> PyValue:
        """A subclass may add to an input, as `requires_grad` is added."""
        found = super().attribute(cx, name)
        example = cx.inputs.example(self.value) if found is v.UNDEFINED else None
        if name not in getattr(example, "__dict__", ()):
            return found
        return cx.take_attribute(example, cx.inputs.origins[self.value], name)

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        cls, given = self.python_type(), cx.inputs.example(provenance.given_for(cx, self.value))
        if not hasattr(cls, name) and not hasattr(given, "__dict__"):
            fail(AttributeError(f"'{cls.__name__}' object has no attribute '{name}'"))
        super().set_attribute(cx, name, value, plainly)

    def binary(self, cx: Context, name: str, left: PyValue, right: PyValue) -> PyValue:
        other = right if left is self.value else left
        if not (v.is_numeric(other) or takes_as_array(cx, name, self.value, other)):
            return NotImplemented
        if name == "matmul":
            return operations.call(cx, np.matmul, [left, right])
        prim, python = _PRIMITIVES[name], operations.python_operator(name)
        lower = functools.partial(_on_operands, cx, prim)
        return mixed_arithmetic.apply(cx, prim, python, lower, left, right)

    def unary(self, cx: Context, name: str) -> PyValue:
        if name == "pos":
            return control.by_types(cx, functools.partial(_on_operand, cx, None), self.value)
        lower = functools.partial(_on_operand, cx, prim := _PRIMITIVES[name])
        return mixed_arithmetic.apply(cx, prim, getattr(operator, name), lower, self.value)

    def as_key(self, cx: Context, role: str) -> Any:
        return demands.static(cx, self.value, role)


class Number(Numeric):
    def python_type(self) -> type:
        if not isinstance(self.value, Var):
            return type(self.value)
        of = self.value.type
        return _PYTHON_TYPES[of.kind] if of.weak else of.dtype.type

    def item(self, cx: Context, index: PyValue) -> PyValue:
        if not v.is_numpys(self.value):
            return super().item(cx, index)
        return Array(arrays.copy(self.value)).item(cx, index)

    def truth(self, cx: Context) -> PyValue:
        if not isinstance(number := mixed_numbers.carrier_of(self.value), Var):
            return bool(number)
        return v.known(b.known(number if number.type.kind == "b" else number.ne(0)))

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        if isinstance(self.value, Var) and other is not self.value:
            if isinstance(other, bool) and self.python_type() is bool:
                return self.value.eq(other)
            if isinstance(other, Var) and v.is_number(other):
                refuse("`is` between numbers is not supported", "compare with None, or use ==")
        return NotImplemented


class MixedNumber(Number):
    def overlaid_types(self, name: str) -> None:
        return None

    def attribute(self, cx: Context, name: str) -> PyValue:
        return control.by_types(cx, lambda x: attributes.find(cx, cx.kind_of(x), name), self.value)

    def method(self, cx: Context, name: str) -> PyValue:
        return Partial(attributes.method_by_cases, (mixed_numbers.exact(cx, self.value), name))

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        if not isinstance(other, bool):
            return super().is_identical(cx, other)
        compare = functools.partial(operations.identical, cx)
        return control.by_types(cx, compare, self.value, other, needs_digits=False)

    def export(self, exporter: Exporter) -> Template:
        """The caller is given the carrier, unless it would hide a narrower type of NumPy's."""
        value, cx = self.value, exporter.cx
        kinds = (option.type for option in value.alternatives)
        is_hidden = any(x.is_inexact and not x.weak and x.dtype != value.type.dtype for x in kinds)
        if exporter.is_result and not (is_hidden or mixed_numbers.may_lose_digits(value)):
            return exporter.variable(value)
        return exporter(mixed_numbers.exact(cx, value, needs_digits=not exporter.is_result))


class Array(Numeric):
    def python_type(self) -> type:
        return np.ndarray

    def set_attribute(self, cx: Context, name: str, value: PyValue, plainly: bool) -> None:
        if name == "shape":
            identity.set_shape(cx, self.value, value)
        elif self.has_setter(name):
            self._set_part(cx, name, _taken_back(value, self.value, name))
        elif name == "real":
            self.set_item(cx, ..., value)
        elif name == "imag":
            fail(TypeError("array does not have imaginary part to set"))
        else:
            super().set_attribute(cx, name, value, plainly)

    def has_setter(self, name: str) -> bool:
        return name in ("real", "imag") and self.value.type.kind == "c"

    def _set_part(self, cx: Context, name: str, value: PyValue) -> None:
        z, part = self.value, part_type(self.value.type)
        new = arrays.allocate(*b.dims(z), dtype=part.dtype, zeroed=False)
        Array(new).set_item(cx, ..., value)
        if not z.type.rank:
            z, new = arrays.load(z), arrays.load(new)
        parts = (new, imaginary(z)) if name == "real" else (b.convert(z, part), new)
        self.set_item(cx, ..., from_parts(*parts))

    def item(self, cx: Context, index: PyValue) -> PyValue:
        return identity.new_view(cx, indexing.read(cx, self.value, index))

    def set_item(self, cx: Context, index: PyValue, value: PyValue) -> None:
        def write(own: PyValue) -> None:
            if v.is_host_object(own):
                host.call(cx, operator.setitem, [self.value, index, own])
            else:
                indexing.write(cx, self.value, index, own)

        control.by_cases(cx, write, value)

    def update_item(self, cx: Context, index: PyValue, name: str, operand: Lazy) -> None:
        indexing.update(cx, self.value, index, name, operand)

    def length(self, cx: Context) -> PyValue:
        return v.known(b.dims(self.value)[0]) if self.value.type.rank else super().length(cx)

    def contains(self, cx: Context, item: PyValue) -> PyValue:
        return operations.call(cx, np.any, [operations.binary(cx, "eq", self.value, item)])

    def in_place(self, cx: Context, name: str, target: PyValue, operand: PyValue) -> PyValue:
        if is_foreign(operand):
            return cx.kind_of(operand).in_place(cx, name, target, operand)
        if (term := added_term(cx, name, target.type, operand)) is not None:
            return write_result(cx, target, term, add=True)
        return write_result(cx, target, operations.binary(cx, name, target, operand))

    def truth(self, cx: Context) -> PyValue:
        message = "The truth value of an array with more or less than one element is ambiguous"
        return Number(only_entry(self.value, message)).truth(cx)

    def is_identical(self, cx: Context, other: PyValue) -> PyValue:
        return identity.are_one(cx, self.value, other) if v.is_array(other) else NotImplemented

    def indexable(self, cx: Context) -> Indexable:
        array = self.value
        if array.type.rank == 0:
            self._fail("iteration over a 0-d array")
        if array.type.rank == 1:
            return Indexable(self.length(cx), lambda k: arrays.load(array, k))
        return Indexable(self.length(cx), lambda k: arrays.view(array, [b.as_value(k)]))

    def snapshot(self, cx: Context) -> PyValue:
        return arrays.copy(self.value)

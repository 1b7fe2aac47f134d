"""The types of IR values, and how two of them join where control flow meets."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

DType = np.dtype[Any]

# What NumPy would make of the array: "C" is C-contiguous, "R" is row-major with gaps,
# "F" and "G" are the same for Fortran order, and "A" is anything.
# Only "C" promises something about the memory that generated code really has.
Layout = Literal["C", "R", "F", "G", "A"]

_PYTHON_NAMES = {"b": "bool", "i": "int", "f": "float", "c": "complex", "O": "generator"}


@dataclass(frozen=True)
class Type:
    """A number (`ndim` is None) or an array. A weak number is Python's own."""

    dtype: DType
    ndim: int | None = None
    weak: bool = False
    layout: Layout = "C"
    fields: tuple[Type, ...] | None = None  # set for a list of records, such as a tape

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.dtype, self.ndim, self.weak, self.layout, self.fields))

    @cached_property
    def is_array(self) -> bool:
        return self.ndim is not None

    @cached_property
    def is_list(self) -> bool:
        return self.fields is not None

    @cached_property
    def is_object(self) -> bool:
        return self.dtype.kind == "O" and self.fields is None

    @cached_property
    def is_scalar(self) -> bool:
        return self.ndim is None and self.dtype.kind != "O"

    @cached_property
    def in_memory(self) -> bool:
        return self.is_array or self.is_list

    @cached_property
    def kind(self) -> str:
        return self.dtype.kind

    @cached_property
    def is_inexact(self) -> bool:
        return self.dtype.kind in "fc"

    @cached_property
    def rank(self) -> int:
        return self.ndim or 0

    @cached_property
    def element(self) -> Type:
        return scalar(self.dtype) if self.is_array else self

    def with_layout(self, layout: Layout) -> Type:
        return array(self.dtype, self.rank, layout) if self.is_array else self

    def __str__(self) -> str:
        if self.fields is not None:
            return f"list[{', '.join(map(str, self.fields))}]"
        if self.ndim is not None:
            order = "" if self.layout == "C" else f" {self.layout}"
            return f"{self.dtype.name}[{', '.join(':' * self.ndim)}]{order}"
        return _PYTHON_NAMES[self.kind] if self.weak else self.dtype.name


BOOL = Type(np.dtype(np.bool_), weak=True)
INT = Type(np.dtype(np.int64), weak=True)
FLOAT = Type(np.dtype(np.float64), weak=True)
COMPLEX = Type(np.dtype(np.complex128), weak=True)
OBJECT = Type(np.dtype(object))
GENERATOR = Type(np.dtype(object), weak=True)  # NumPy's, the one object that compiled code can hold
WEAK = {"b": BOOL, "i": INT, "u": INT, "f": FLOAT, "c": COMPLEX}


@cache
def scalar(dtype: Any) -> Type:
    return Type(np.dtype(dtype))


@cache
def array(dtype: Any, ndim: int, layout: Layout = "C") -> Type:
    if ndim == 0:
        layout = "C"
    elif ndim == 1 and layout != "C":
        layout = "R"
    return Type(np.dtype(dtype), ndim, layout=layout)


def array_or_scalar(dtype: Any, ndim: int, layout: Layout = "C") -> Type:
    """NumPy's computations give a scalar where an array would have no axes."""
    return array(dtype, ndim, layout) if ndim else scalar(dtype)


def list_of(fields: Any) -> Type:
    return Type(OBJECT.dtype, fields=tuple(fields))


def type_of(value: Any) -> Type:
    """The type of a Python number, NumPy scalar or array; anything else is an object."""
    if isinstance(value, np.ndarray):
        return array(value.dtype, value.ndim, layout_of(value))
    if isinstance(value, np.generic):
        return scalar(value.dtype)
    for python_type, weak in ((bool, BOOL), (int, INT), (float, FLOAT), (complex, COMPLEX)):
        if isinstance(value, python_type):
            return weak
    return OBJECT


def layout_of(value: np.ndarray[Any, Any]) -> Layout:
    if value.flags.c_contiguous:
        return "C"
    if value.flags.f_contiguous:
        return "F"
    steps = [abs(step) for step in value.strides]
    return "R" if all(steps) and steps == sorted(steps, reverse=True) else "A"


def refines(layout: Layout, other: Layout) -> bool:
    """Whether all that is inferred from `other` still holds with `layout` in its place."""
    return other in ("A", layout) or (layout, other) in (("C", "R"), ("F", "G"))


def promote(*types: Type) -> DType:
    """NumPy 2's common dtype, in which Python's numbers give way to NumPy's."""
    return np.result_type(*(t.dtype.type(0).item() if t.weak else t.dtype for t in types))


def join(first: Type, second: Type) -> Type | None:
    """The type that can stand for both without changing a result, if there is one."""
    if first == second:
        return first
    if first.is_scalar and second.is_scalar:
        if first.weak and second.weak:
            return WEAK[promote(first, second).kind]
        if first.weak or second.weak:
            strong = second if first.weak else first
            common = promote(first, second)
            return Type(common) if common == strong.dtype or strong.kind in "biu" else None
        narrow = any(t.kind == "f" and t.dtype.itemsize < 8 for t in (first, second))
        return None if narrow else Type(promote(first, second))
    if first.is_array and first.ndim == second.ndim and first.dtype == second.dtype:
        layouts = {first.layout, second.layout}
        return first.with_layout(
            "R" if layouts == {"C", "R"} else "G" if layouts == {"F", "G"} else "A"
        )
    return None

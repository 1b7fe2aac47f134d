"""Keeps the types and structure of a call, but not its data, so that it can be lowered again."""

from __future__ import annotations

import collections
import dataclasses
import functools
import types
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad.frontend.source.packages import is_library
from s2sad.ir.types import layout_of
from s2sad.runtime.cuda.foreign_arrays import is_on_device, outline

if TYPE_CHECKING:  # a recalled program does without the front end
    from s2sad.frontend.program import Call, Program

_LONGEST_LIST_KEPT = 1000

# Gives the original if it still lives, or else its like. Takes the objects made so far, by id.
_Maker = Callable[[dict[int, Any]], Any]


def attributes_read(program: Program) -> set[str]:
    steps = filter(None, (origin.step for origin in program.inputs.tests))
    return {name for kind, name in steps if kind == "attr"}


def abstract_values(values: Any, read: set[str]) -> Callable[[], Any]:
    """A function that gives the like of `values`, of whose attributes only those `read` count."""
    make = _Abstractor(read)(values)
    return lambda: make({})


def abstract(call: Call, program: Program) -> Callable[[], Call]:
    """A function that gives a call like `call`, which was lowered to `program`."""
    arguments = abstract_values(call.arguments, attributes_read(program))
    bare = dataclasses.replace(call, arguments={})
    return lambda: dataclasses.replace(bare, arguments=arguments())


def _zeros(cls: type, shape: tuple[int, ...], dtype: Any, layout: str, _: Any) -> Any:
    if layout == "A":
        return np.broadcast_to(np.zeros((), dtype), shape).view(cls)
    if layout == "R":
        return np.zeros((*shape, 2), dtype)[..., 0].view(cls)
    return np.zeros(shape, dtype, "F" if layout == "F" else "C").view(cls)


def _while_alive(thing: Any, otherwise: _Maker) -> _Maker:
    if not type(thing).__weakrefoffset__:
        return otherwise
    reference = weakref.ref(thing)
    return lambda made: otherwise(made) if (alive := reference()) is None else alive


class _Abstractor:
    def __init__(self, read: set[str]) -> None:
        self.read = read  # the attributes that lowering has looked at
        self.known: dict[int, _Maker] = {}

    def __call__(self, thing: Any) -> _Maker:
        key, known = id(thing), self.known
        if key not in known:
            known[key] = lambda made: made.get(key)  # for those that refer back to it
            known[key] = self._maker(thing)
        return known[key]

    def _maker(self, thing: Any) -> _Maker:
        cls: Any = type(thing)
        if isinstance(thing, np.ndarray) or is_on_device(thing):
            array = thing if isinstance(thing, np.ndarray) else outline(thing)
            looks = type(array), array.shape, array.dtype, layout_of(array)
            return _while_alive(thing, functools.partial(_zeros, *looks))
        count = len(thing) if cls in (tuple, list) else 0
        if count > _LONGEST_LIST_KEPT and set(map(type, thing)) <= {float, np.float64}:
            return lambda made: cls([0.0] * count)
        if cls in (tuple, list) or (isinstance(thing, tuple) and hasattr(cls, "_make")):
            items, make = list(map(self, thing)), getattr(cls, "_make", cls)
            return lambda made: make(item(made) for item in items)
        if cls in (dict, collections.OrderedDict, collections.defaultdict):
            values, empty = {key: self(value) for key, value in thing.items()}, thing.copy()
            empty.clear()
            return lambda made: empty | {key: value(made) for key, value in values.items()}
        is_plain = cls.__new__ is object.__new__ and not is_library(cls)
        is_plain = is_plain and not hasattr(cls, "__array_ufunc__")  # NumPy reads its attributes
        if is_plain or cls is types.SimpleNamespace:
            return _while_alive(thing, self._instance(thing))
        return lambda made: thing

    def _instance(self, thing: Any) -> _Maker:
        cls: Any = type(thing)
        key = id(thing)
        slots = [name for base in cls.__mro__ for name in vars(base).get("__slots__", ())]
        held = {name: getattr(thing, name) for name in slots if hasattr(thing, name)}
        held = {**held, **getattr(thing, "__dict__", {})}
        parts = {
            name: self(value if name in self.read else None)
            for name, value in held.items()
            if name not in ("__dict__", "__weakref__")
        }

        def rebuild(made: dict[int, Any]) -> Any:
            if key not in made:
                made[key] = cls.__new__(cls)
                for name, part in parts.items():
                    object.__setattr__(made[key], name, part(made))
            return made[key]

        return rebuild

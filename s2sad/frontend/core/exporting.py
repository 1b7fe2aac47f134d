"""Turns values into templates, from which generated code makes the real objects."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse, usable
from s2sad.frontend.core.values import PyValue
from s2sad.ir import builder as b
from s2sad.ir.nodes import Value, Var
from s2sad.ir.templates import Display, Hole, Invoke, Literal, Template


class Exporter:
    """`operands` gathers the IR values for the holes of its templates."""

    def __init__(
        self,
        cx: Context,
        hole: Callable[[Var], Hole | None] | None = None,
        is_itself: Callable[[v.Ref], bool] = lambda ref: False,
    ) -> None:
        """Where `is_itself`, a container from outside is handed over rather than rebuilt."""
        self.cx, self._hole, self._is_itself = cx, hole, is_itself
        self.is_result = hole is not None
        self.operands: list[Value] = []
        self.refs: list[v.Ref] = []  # the containers that are rebuilt
        # If it is a list: each list that is made from an array, with that array.
        self.list_copies: list[tuple[Var, Var]] | None = None
        self.callee: Callable[[], str] = lambda: "code outside"  # for a refusal
        self.lends_functions = False  # local ones may be given, since the callee keeps none
        self.keeps_order = False  # generated code may hold a Fortran array in C order
        self.made_once: dict[v.Ref, Hole | None] = {}  # those to make only once, if they are met
        self.replacements: list[tuple[tuple[int, ...], Template]] = []  # which make them
        self._open: set[Hashable] = set()

    def __call__(self, value: PyValue) -> Template:
        return self.cx.kind_of(usable(value)).export(self)

    def display(self, cls: type, items: Iterable[PyValue], keys: Iterable[Any] = ()) -> Display:
        return Display(cls, tuple(map(self, items)), tuple(keys))

    def call(self, function: PyValue, args: Sequence[PyValue], keywords: Any = ()) -> Invoke:
        pairs = tuple((key, self(value)) for key, value in dict(keywords).items())
        return Invoke(self(function), tuple(map(self, args)), pairs)

    def variable(self, var: Var) -> Template:
        if special := self._hole and self._hole(var):
            return special
        self.operands.append(var)
        hole = Hole(len(self.operands) - 1)
        is_fortran = self.keeps_order and var.type.layout == "F"
        return Invoke(Literal(np.asfortranarray), (hole,)) if is_fortran else hole

    def container(self, ref: v.Ref, rebuild: Callable[[Exporter], Template]) -> Template:
        if ref.origin is not None and self._is_itself(ref):
            return self(self.cx.inputs.as_object(ref.origin))
        if ref not in self.made_once:
            return self.contents(ref, rebuild)
        if (hole := self.made_once[ref]) is None:
            made = Display(tuple, (self.contents(ref, rebuild),))
            hole = self.made_once[ref] = Hole(len(self.operands))
            self.operands.append(b.as_value(0))  # which only keeps its place
            self.replacements.append(((hole.position,), made))
        return hole

    def contents(self, ref: v.Ref, rebuild: Callable[[Exporter], Template]) -> Template:
        self.refs.append(ref)
        return self.without_cycle(ref, rebuild)

    def without_cycle(self, key: Hashable, rebuild: Callable[[Exporter], Template]) -> Template:
        if key in self._open:
            refuse("an object that holds itself cannot be handed to code outside")
        self._open.add(key)
        made = rebuild(self)
        self._open.remove(key)
        return made

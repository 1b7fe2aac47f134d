"""Handing values to Python: in messages, in results, and in calls to code we cannot see into."""

from __future__ import annotations

import builtins
import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend import (
    blends,
    containers,
    control,
    forms,
    handlers,
    histories,
    iteration,
    objects,
    tables,
)
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.reach import Reached
from s2sad.frontend.state import PathEnded, here, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Value, Var, producer
from s2sad.ir.templates import Display, Field, Hole, Invoke, Literal, Template, Text, literals
from s2sad.primitives import effects

_LEAVE_ARGUMENTS_ALONE = (
    "numpy",
    "scipy",
    "math",
    "statistics",
    "logging",
    "itertools",
    "json",
    "time",
)
_CHANGE_THEIR_FIRST = ("setitem", "delitem", "delattr", "iadd", "iconcat", "imul", "ior")


def is_local_function(value: Any) -> bool:
    return isinstance(value, v.Closure) or (
        isinstance(value, v.Partial | v.Derived | v.WithRule) and is_local_function(value.function)
    )


class Exporter:
    """Builds templates. `operands` gathers the IR values for their holes."""

    def __init__(
        self,
        first: int = 0,
        hole: Callable[[Var], Hole | None] | None = None,
        is_itself: Callable[[v.Ref], bool] = lambda ref: False,
    ) -> None:
        """Where `is_itself`, a container from outside is handed over rather than rebuilt."""
        self.operands: list[Value] = []
        self.refs: list[v.Ref] = []
        # If it is a list: each list that is made from an array, with that array.
        self.lent: list[tuple[Var, Var]] | None = None
        self._first, self._hole, self._is_itself = first, hole, is_itself
        self._open: set[v.Ref] = set()
        self.keeps_order = False  # generated code may hold a Fortran array in C order
        self.made_once: dict[v.Ref, Hole | None] = {}  # those to make only once, if they are met
        self.replacements: list[tuple[tuple[int, ...], Template]] = []  # which make them

    def __call__(self, value: Any) -> Template:
        value = control.usable(value)
        value = blends.as_result(value) if self._hole else blends.exact(value, needs_digits=True)
        if isinstance(value, Var):
            if special := self._hole and self._hole(value):
                return special
            self.operands.append(value)
            hole = Hole(self._first + len(self.operands) - 1)
            is_fortran = self.keeps_order and value.type.layout == "F"
            return Invoke(Literal(np.asfortranarray), (hole,)) if is_fortran else hole
        if isinstance(value, tuple | slice):
            items = value if isinstance(value, tuple) else (value.start, value.stop, value.step)
            return Display(type(value), tuple(map(self, items)))
        if isinstance(value, v.External):
            return self(trace().inputs.as_object(value.origin, value.target))
        if isinstance(value, v.Ref) and value.origin is not None and self._is_itself(value):
            return self(trace().inputs.as_object(value.origin, None))
        if isinstance(value, v.Ref):
            return self._once(value) if value in self.made_once else self.contents(value)
        if isinstance(value, v.Choice):
            options = Display(dict, tuple(map(self, value.options.values())), tuple(value.options))
            return Invoke(Literal(operator.getitem), (options, self(v.known(value.selector))))
        return self._compound(value) if isinstance(value, v.Compound) else Literal(value)

    def _once(self, ref: v.Ref) -> Hole:
        if (hole := self.made_once[ref]) is None:
            made = Display(tuple, (self.contents(ref),))
            hole = self.made_once[ref] = Hole(len(self.operands))
            self.operands.append(b.as_value(0))  # which only keeps its place
            self.replacements.append(((hole.position,), made))
        return hole

    def contents(self, ref: v.Ref) -> Template:
        self.refs.append(ref)
        if is_library(ref.cls) and objects.is_ours(ref.cls):
            refuse("this cannot be handed to code outside", "convert it to a list or an array")
        if ref in self._open:
            refuse("an object that holds itself cannot be handed to code outside")
        self._open.add(ref)
        held = containers.held(ref)
        keys, items = (tuple(held), held.values()) if isinstance(held, dict) else ((), held)
        parts = tuple(map(self, items))
        self._open.remove(ref)
        if isinstance(ref.site, v.Factory):
            factory = None if is_local_function(ref.site.function) else ref.site.function
            return Invoke(Literal(ref.cls), (self(factory), Display(dict, parts, keys)))
        if ref.cls is SimpleNamespace:
            return Invoke(Literal(ref.cls), (), tuple(zip(keys, parts, strict=True)))
        return Display(ref.cls, parts, keys)

    def call(self, function: Any, args: Sequence[Any], keywords: Any = ()) -> Invoke:
        pairs = tuple((key, self(value)) for key, value in dict(keywords).items())
        return Invoke(self(function), tuple(map(self, args)), pairs)

    def _field(self, value: Any, conversion: int, spec: str) -> Field:
        shows_float = conversion == -1 and spec.endswith(tuple("eEfFgG%"))
        shown = blends.carrier_of(value) if shows_float else blends.exact(value, needs_digits=True)
        return Field(self(shown), conversion, spec)

    def _compound(self, value: v.Compound) -> Template:
        match value:
            case v.Deferred(function, args, keywords):
                return self.call(function, args, keywords)
            case v.Partial(function, args, keywords):
                return self.call(functools.partial, (function, *args), keywords)
            case v.Formatted(parts):
                return Text(tuple(p if isinstance(p, str) else self._field(*p) for p in parts))
            case v.Range(start, stop, step):
                return self.call(range, (start, stop, step))
            case v.GrowingList() | v.Listed(cls=builtins.list, row=None) if self.lent is not None:
                entries = value.array if isinstance(value, v.Listed) else containers.stacked(value)
                self.lent.append((call(list, [entries]), entries))
                return self(self.lent[-1][0])
            case v.Listed(array, cls, row):
                return self.call(cls, [v.Deferred(map, (row, array)) if row else array])
            case (v.Table() as table) | tables.ByPosition(table):
                tables.leave_alone(table)
            case v.Iterator():
                return self.call(iter, [iteration.to_list(value)])
            case v.View():
                return Display(list, tuple(map(self, iteration.items(value))))
            case v.GrowingList():
                return self.call(list, [containers.stacked(value)])
        refuse(
            "a function made here cannot be handed to code outside",
            "for a solver, write the iteration in Python, which is then differentiated",
        )


def call(
    function: Any,
    args: Sequence[Any],
    keywords: Mapping[str, Any] | None = None,
    method: str | None = None,
    refusal: S2sadError | None = None,
) -> Any:
    """Run `function`, or its `method`, as it is. It is refused later if given an active value."""
    current = trace()
    title = method or getattr(getattr(function, "target", function), "__name__", "this call")
    may_change = may_change_containers(function, method)
    exporter = Exporter(is_itself=lambda ref: may_change and ref not in current.store)
    exporter.lent = [] if may_change else None
    template = exporter.call(function, args, keywords or {})
    refusal = refusal or UnsupportedError(
        f"`{title}` has no derivative that s2sad knows, and is given a differentiated value",
        b.cursor.loc,
        _way_round(exporter.operands),
    )
    _keep_from_parameters(title, template, exporter.operands)
    if _may_run_users_code(template, exporter.operands) and _has_pending_state():
        refuse(
            "this call might read a global or an attribute that was set earlier",
            "set it afterwards",
        )
    attrs: dict[str, Any] = {"call": template, "method": method, "refusal": refusal}
    is_fetch = function is getattr or function is operator.getitem
    attrs["is_access"] = is_fetch or method is not None
    attrs["part"] = args[1] if is_fetch and isinstance(args[1], str) else None
    attrs["site"] = len(current.outside_calls)
    operands = [*exporter.operands, *_arrays_behind(exporter.operands)]
    _note_reach(template, operands)
    result = effects.opaque(*operands, **attrs, is_repeatable=current.behind_rules > 0)
    if may_change:
        for ref in exporter.refs:
            current.store[ref] = v.Poison(
                f"`{title}` was given this container, and may have changed it",
                "give it a copy instead",
            )
    found = _typed(result, [operand for operand in operands if operand.type.is_array])
    for stand_in, entries in exporter.lent or ():
        is_intact = call(np.array_equal, [stand_in, entries], {"equal_nan": True})
        reason = f"`{title}` has changed a list whose length only the run knows"
        handlers.refuse_unless(is_intact, reason, "give it an array, or use what it returns")
    return found


def _note_reach(call: Template, operands: Sequence[Value]) -> None:
    current, inputs = trace(), trace().inputs
    given = [p for p in inputs.parameters if p.var.type.is_object and p.var in operands]
    things = [*map(inputs.known_as, given), *literals(call)]
    if any(x.type.is_object and x not in inputs.origins for x in operands):  # an earlier result
        things += {id(x): x for earlier in inputs.reached for x in earlier.things}.values()
    before = None if current.is_repeating else len(inputs.parameters)
    handed = set(map(root, operands))
    inputs.reached.append(Reached(things, handed, before, _may_run_users_code(call, operands)))


def _arrays_behind(operands: Sequence[Value]) -> list[Value]:
    """The arrays that the objects among `operands` were made from, and may have kept."""
    makers = (producer(x, "expect") for x in operands if x.type.is_object)
    calls = (producer(maker.args[0], "opaque") for maker in makers if maker)
    arrays = (x for made in calls if made for x in made.args if x.type.is_array)
    return [x for x in dict.fromkeys(arrays) if x not in operands]


def may_change_containers(function: Any, method: str | None = None) -> bool:
    name = method or getattr(function, "__name__", "")
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    if "shuffle" in name or method is not None:
        return "shuffle" in name
    if home in ("_operator", "operator", "builtins"):
        return name in _CHANGE_THEIR_FIRST or isinstance(function, operator.methodcaller)
    return "insort" in name if home == "_bisect" else home not in _LEAVE_ARGUMENTS_ALONE


def _way_round(operands: Sequence[Value]) -> str:
    places = trace().inputs.uses.left_alone.values()
    if places and any(map(v.is_object, operands)):
        place = min(places, key=str)
        return f"convert the data with np.asarray(...) first: {place} uses it as more than an array"
    return "write it with NumPy operations, or pass stop_gradient(...) to count it as a constant"


def _keep_from_parameters(title: str, call: Template, operands: Sequence[Value]) -> None:
    """Outside code must have no way to the arrays in `params`, on this call or a later one."""
    inputs = trace().inputs
    if not inputs.uses.watched:
        return
    given = [p for p in inputs.parameters if p.var.type.is_object and p.var in operands]
    things = [(inputs.known_as(p), p.origin) for p in given]
    things += [(x, inputs.root(x, "{}", title)) for x in literals(call) if not np.isscalar(x)]
    for thing, origin in things:
        if inputs.trainable.is_reached_from(thing):
            refuse(
                f"`{title}` has no derivative that s2sad knows, and can reach one of `params`",
                "write it with NumPy operations, or call it before the derivative",
            )
        inputs.test(origin, f"not {inputs.refer(inputs.trainable.is_reached_from)}({{}})")


def _has_pending_state() -> bool:
    """Whether something outside has been changed, which it will not see until the call ends."""
    current = trace()
    return any(
        slot in current.holders
        or isinstance(slot, histories.Tail)
        or (isinstance(slot, v.Ref) and slot.origin is not None)
        for slot in current.store
    )


def _may_run_users_code(call: Template, operands: Sequence[Value]) -> bool:
    inputs = trace().inputs
    given = [p.example for p in inputs.parameters if p.var.type.is_object and p.var in operands]
    kinds = (x if inspect.isfunction(x) or inspect.isclass(x) else type(x) for x in given)
    classes = (x for x in literals(call) if inspect.isclass(x) or inspect.isfunction(x))
    return any(x is None for x in given) or not all(map(is_library, (*kinds, *classes)))


def _typed(result: Value, given: list[Value]) -> Any:
    """What an outside call returns is found by running the program this far, and checked after."""
    current = trace()
    site = here("outside", _ordinal())
    form = current.facts.observed.get(site, current.guess)
    current.outside_calls.append(site)
    attrs = {"form": form, "site": len(current.outside_calls) - 1, "watched": ()}
    attrs["is_repeatable"] = current.behind_rules > 0
    shape = _as_form(form)
    leaves = b.emit(
        effects.expect, [result, *given], {**attrs, "types": tuple(forms.leaf_types(shape))}
    )
    if form is None:
        raise PathEnded
    return forms.unflatten(shape, iter(leaves))


def _ordinal() -> int:
    """Tells apart outside calls that one expression makes in a row."""
    loc = b.cursor.loc
    place = loc and (loc.line, loc.column, loc.end_column)
    ops = b.cursor.scope.block.ops[-40:]
    return sum(
        op.name == "opaque"
        and (op.loc and (op.loc.line, op.loc.column, op.loc.end_column)) == place
        for op in ops
    )


def _as_form(observed: Any) -> forms.Form:
    match observed:
        case None | "None":
            return forms.Fixed(None)
        case ("tuple", *items):
            return forms.Branching((tuple, len(items)), tuple(map(_as_form, items)))
        case ("array", dtype, ndim):
            return forms.Leaf(types.array(dtype, ndim, "C" if ndim < 2 else "A"))
        case ("scalar", dtype):
            return forms.Leaf(types.scalar(np.dtype(dtype)))
    weak = {str(of): of for of in types.WEAK.values()}
    return forms.Leaf(weak.get(observed, types.OBJECT))

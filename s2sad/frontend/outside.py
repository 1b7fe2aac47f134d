"""Handing values to Python: in messages, in results, and in calls to code we cannot see into."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend import containers, control, forms, histories, iteration, objects, tables
from s2sad.frontend import values as v
from s2sad.frontend.libraries import is_library
from s2sad.frontend.state import PathEnded, here, refuse, trace
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Value, Var
from s2sad.ir.templates import Display, Field, Hole, Invoke, Literal, Template, Text, literals
from s2sad.primitives import effects

_LEAVE_ARGUMENTS_ALONE = (
    "numpy",
    "scipy",
    "math",
    "builtins",
    "_operator",
    "statistics",
    "logging",
    "itertools",
    "json",
    "time",
)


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
        self._first, self._hole, self._is_itself = first, hole, is_itself
        self._open: set[v.Ref] = set()

    def __call__(self, value: Any) -> Template:
        value = control.usable(value)
        if isinstance(value, Var):
            if special := self._hole and self._hole(value):
                return special
            self.operands.append(value)
            return Hole(self._first + len(self.operands) - 1)
        if isinstance(value, tuple | slice):
            items = value if isinstance(value, tuple) else (value.start, value.stop, value.step)
            return Display(type(value), tuple(map(self, items)))
        if isinstance(value, v.External):
            return self(trace().inputs.as_object(value.origin, value.target))
        if isinstance(value, v.Ref) and value.origin is not None and self._is_itself(value):
            return self(trace().inputs.as_object(value.origin, None))
        if isinstance(value, v.Ref):
            return self.contents(value)
        if isinstance(value, v.Choice):
            options = Display(dict, tuple(map(self, value.options.values())), tuple(value.options))
            return Invoke(Literal(operator.getitem), (options, self(v.known(value.selector))))
        return self._compound(value) if isinstance(value, v.Compound) else Literal(value)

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

    def _compound(self, value: v.Compound) -> Template:
        match value:
            case v.Deferred(function, args, keywords):
                return self.call(function, args, keywords)
            case v.Partial(function, args, keywords):
                return self.call(functools.partial, (function, *args), keywords)
            case v.Formatted(parts):
                return Text(
                    tuple(p if isinstance(p, str) else Field(self(p[0]), *p[1:]) for p in parts)
                )
            case v.Range(start, stop, step):
                return self.call(range, (start, stop, step))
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
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    may_change = home not in _LEAVE_ARGUMENTS_ALONE and (method is None or "shuffle" in method)
    may_change = may_change and not (home == "_bisect" and "insort" not in function.__name__)
    exporter = Exporter(is_itself=lambda ref: may_change and ref not in current.store)
    title = method or getattr(getattr(function, "target", function), "__name__", "this call")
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
    attrs = {"call": template, "method": method, "refusal": refusal}
    result = effects.opaque(*exporter.operands, **attrs, is_repeatable=current.behind_rules > 0)
    if may_change:
        for ref in exporter.refs:
            current.store[ref] = v.Poison(
                f"`{title}` was given this container, and may have changed it",
                "give it a copy instead",
            )
    return _typed(result, [operand for operand in exporter.operands if operand.type.is_array])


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
    form = current.facts.observed.get(site, "float" if current.guess_results else None)
    current.outside_calls.append(site)
    attrs = {"form": form, "site": len(current.outside_calls) - 1}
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

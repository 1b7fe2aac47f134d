"""Iteration. Tuples and other fixed containers unroll; ranges, arrays and growing lists stay loops."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gast

from s2sad.errors import UnsupportedError
from s2sad.frontend import arithmetic, calls, containers, control, demands, expressions, functions
from s2sad.frontend import objects, statements, subscripts
from s2sad.frontend import values as v
from s2sad.frontend.state import Frame, fail, here, refuse, require, trace, within
from s2sad.ir import builder as b
from s2sad.primitives import arrays
from s2sad.primitives.functions import maximum, minimum, where

_LONGEST_SMALL_RANGE = 16


@dataclass
class Indexable:
    length: Any
    item: Callable[[Any], Any]
    # If the items differ in kind, so that the loop must unroll: at most how many there are.
    fixed: int | None = None


def range_length(span: v.Range) -> Any:
    start, stop, step = map(b.as_value, (span.start, span.stop, span.step))
    distance, stride = where(step > 0, stop - start, start - stop), where(step > 0, step, -step)
    return v.known(maximum((distance + (stride - 1)) // stride, 0))


def indexable(value: Any) -> Indexable:
    value = control.usable(value)
    if isinstance(value, v.Ref) and issubclass(value.cls, list | dict):
        ref, count = value, len(containers.held(value))

        def current_item(k: int) -> Any:
            if len(now := containers.held(ref)) != count:
                refuse(
                    "this container changes its length while it is being looped over",
                    "loop over a copy",
                )
            return tuple(now)[k] if isinstance(now, dict) else now[k]

        return Indexable(count, current_item, count)
    if isinstance(value, tuple | str | frozenset):
        return Indexable(len(value), tuple(value).__getitem__, len(value))
    if isinstance(value, v.Range):
        return Indexable(
            range_length(value), lambda k: v.known(value.start + value.step * b.as_value(k))
        )
    if v.is_array(value) and value.type.rank:
        pick = (
            arrays.load
            if value.type.rank == 1
            else lambda array, k: arrays.view(array, [b.as_value(k)])
        )
        return Indexable(v.known(b.dims(value)[0]), lambda k: pick(value, k))
    if isinstance(value, v.GrowingList | v.Listed):
        return Indexable(containers.length(value), lambda k: containers.entry(value, k))
    if isinstance(value, v.Iterator):
        return _of_iterator(value)
    if isinstance(value, v.Ref | v.External) and (start := objects.special(value, "__iter__")):
        return indexable(calls.call(start))
    if isinstance(value, v.Ref | v.External) and objects.special(value, "__getitem__"):
        count = demands.static(containers.length(value), "this length")
        return Indexable(count, lambda k: subscripts.read(value, k), count)
    if v.is_object(value) or isinstance(value, v.Choice):
        refuse(
            "this can only be looped over by the Python interpreter",
            "convert it with np.asarray first",
        )
    fail(TypeError(f"'{objects.type_of_value(value).__name__}' object is not iterable"))


def iterator(kind: Any, *parts: Any) -> v.Iterator:
    used = v.Ref(object)
    trace().store[used] = False
    return v.Iterator(kind, parts, used)


def _spend(value: v.Iterator) -> None:
    if trace().read(value.used) is not False:
        refuse("this iterator is used a second time", "make it a list first")
    trace().store[value.used] = True


def _of_iterator(value: v.Iterator) -> Indexable:
    if value.kind == "generator":
        return indexable(to_list(value))
    _spend(value)
    if value.kind is iter:
        return indexable(value.parts[0])
    if value.kind is enumerate:
        inner, start = indexable(value.parts[0]), value.parts[1]
        return dataclasses.replace(
            inner, item=lambda k: (arithmetic.binary("add", k, start), inner.item(k))
        )
    if value.kind is reversed:
        inner = indexable(value.parts[0])
        count = demands.static(inner.length) if inner.fixed is not None else inner.length
        return Indexable(
            count, lambda k: inner.item(v.known(maximum(b.as_value(count) - 1 - k, 0))), inner.fixed
        )
    first, *rest = value.parts
    sources = [indexable(part) for part in rest]
    length = b.as_value(sources[0].length if sources else 0)
    for source in sources[1:]:
        if value.kind is zip and first:
            require(length.eq(source.length), ValueError, "zip() arguments have different lengths")
        length = minimum(length, source.length)
    combine = tuple if value.kind is zip else lambda items: calls.call(first, items)
    fixed = min((source.fixed for source in sources if source.fixed is not None), default=None)
    return Indexable(
        v.known(length), lambda k: combine([source.item(k) for source in sources]), fixed
    )


def repeat(iterable: Any, trip: Callable[[Any], None], small_unrolls: bool = False) -> None:
    """Lower `trip` for each item."""
    if isinstance(iterable, v.Choice):
        control.dispatch(lambda option: repeat(option, trip, small_unrolls), iterable)
        return
    if isinstance(iterable, v.Iterator) and iterable.kind == "generator" and not small_unrolls:
        if not trace().frame.is_prelude:
            refuse(
                "a `for` over a generator expression is not supported",
                "make it a list comprehension",
            )
    source, current = indexable(iterable), trace()
    count = source.fixed
    if count is None and isinstance(source.length, int):
        is_small = (
            small_unrolls or current.frame.is_prelude
        ) and source.length <= _LONGEST_SMALL_RANGE
        count = (
            source.length
            if is_small or source.length == 0 or here("loop") in current.facts.unrolled
            else None
        )
    if count is not None:
        _unroll(source, trip, 0, count)
    elif isinstance(iterable, v.Range) and isinstance(iterable.step, int):
        limits = b.as_value(iterable.start), b.as_value(iterable.stop), iterable.step
        control.Loop(trip, limits, length=source.length).lower()
    else:
        limits = b.as_value(0), b.as_value(source.length), 1
        control.Loop(lambda k: trip(source.item(k)), limits, length=source.length).lower()
        if isinstance(iterable, v.GrowingList) and not current.frame.is_prelude:
            unchanged = b.as_value(containers.length(iterable)).eq(source.length)
            require(
                unchanged, UnsupportedError, "this list changed its length while being looped over"
            )


def _unroll(source: Indexable, trip: Callable[[Any], None], first: int, count: int) -> None:
    current = trace()
    scope = current.frame.scope
    for k in range(first, count):
        with within((current.frame.position, k)):
            control.branch(
                b.as_value(source.length) > k, lambda k=k: trip(source.item(k)), lambda: None
            )  # type: ignore[misc]
        current.store[scope, "$skip"] = False
        if current.store[scope, "$stop"] is not False:
            control.unless("$stop", lambda k=k: _unroll(source, trip, k + 1, count))  # type: ignore[misc]
            return


def items(value: Any) -> list[Any]:
    """The items of something whose length must be known now."""
    source = indexable(value)
    return [source.item(k) for k in range(demands.static(source.length, "this length"))]


def unpack(value: Any, count: int, starred: int | None) -> list[Any]:
    if isinstance(value, v.Choice):
        return list(control.dispatch(lambda option: tuple(unpack(option, count, starred)), value))
    if starred is None:
        source = indexable(value)
        message = f"expected {count} values to unpack, got {{}}"
        require(b.as_value(source.length).eq(count), ValueError, message, source.length)
        return [source.item(k) for k in range(count)]
    found = items(value)
    end = len(found) - (count - starred - 1)
    require(end >= starred, ValueError, "not enough values to unpack")
    return [*found[:starred], containers.new_list(found[starred:end]), *found[end:]]


def generator(node: Any) -> v.Iterator:
    frame = trace().frame
    first = expressions.evaluate(node.generators[0].iter)
    return iterator("generator", node, expressions.capture(), first, frame.is_prelude)


def _run_clauses(
    node: Any, outer: v.Scope, first: Any, is_prelude: bool, emit: Callable[[], None]
) -> None:
    targets = (
        n.id
        for clause in node.generators
        for n in gast.walk(clause.target)
        if isinstance(n, gast.Name)
    )
    scope = v.Scope(frozenset(targets), outer, outer.owner, outer.source)
    around = trace().frame

    def clause(position: int) -> None:
        if position == len(node.generators):
            emit()
            return
        spec = node.generators[position]

        def filtered(test: int) -> None:
            if test == len(spec.ifs):
                clause(position + 1)
            else:
                control.branch(
                    expressions.condition(spec.ifs[test]), lambda: filtered(test + 1), lambda: None
                )

        def trip(item: Any) -> None:
            statements.assign(spec.target, item)
            filtered(0)

        with expressions.at(spec.iter), within(position):
            repeat(expressions.evaluate(spec.iter) if position else first, trip, small_unrolls=True)

    with functions.entered(Frame(scope, around.name, around.call, is_prelude)):
        clause(0)


def comprehension(node: Any) -> Any:
    frame, is_list = trace().frame, isinstance(node, gast.ListComp)
    result = containers.new_list([]) if is_list else containers.new_dict({})

    def add() -> None:
        if is_list:
            containers.append(result, expressions.evaluate(node.elt))
        else:
            key = expressions.evaluate(node.key)
            subscripts.write(result, key, expressions.evaluate(node.value))

    first = expressions.evaluate(node.generators[0].iter)
    _run_clauses(node, frame.scope, first, frame.is_prelude, add)
    return result


def for_each(iterable: Any, visit: Callable[[Callable[[], Any]], None]) -> None:
    """`visit` is given a function that evaluates the item, so that it can decline to."""
    if isinstance(iterable, v.Iterator) and iterable.kind == "generator":
        _spend(iterable)
        node, scope, first, is_prelude = iterable.parts
        _run_clauses(
            node, scope, first, is_prelude, lambda: visit(lambda: expressions.evaluate(node.elt))
        )
        return
    frame = trace().frame
    scope = v.Scope(frozenset(), frame.scope, frame.scope.owner, frame.scope.source)
    with functions.entered(Frame(scope, frame.name, frame.call, frame.is_prelude)):
        repeat(iterable, lambda item: visit(lambda: item), small_unrolls=True)


def fold(iterable: Any, start: Any, step: Callable[[Any, Callable[[], Any]], Any]) -> Any:
    """Carry a value through the items: `step(so_far, item)` gives the next."""
    current = trace()
    slot = (current.frame.scope, f"$total{'_' * len(current.frames)}")
    current.store[slot] = start

    def visit(item: Callable[[], Any]) -> None:
        result = step(current.store[slot], item)
        current.store[slot] = result

    for_each(iterable, visit)
    return current.store.pop(slot)


def to_list(iterable: Any) -> Any:
    result = containers.new_list([])
    for_each(iterable, lambda item: containers.append(result, item()))
    return result

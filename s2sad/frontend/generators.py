"""Generator functions. The body is inlined, and each `yield` is one trip of the consumer's loop."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gast

from s2sad.frontend import (
    containers,
    control,
    expressions,
    functions,
    iterables,
    statements,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import Frame, trace, within

KIND = "generator function"
ENDLESS = 2**48  # more trips than any loop is given time for


@functools.lru_cache(maxsize=1024)
def yields(node: Any) -> bool:
    waiting = list(node.body) if isinstance(node.body, list) else [node.body]
    while waiting:
        item = waiting.pop()
        if isinstance(item, gast.Yield | gast.YieldFrom):
            return True
        if not isinstance(item, gast.FunctionDef | gast.Lambda):
            waiting += gast.iter_child_nodes(item)
    return False


def is_generator(function: Any) -> bool:
    if isinstance(function, v.Closure):
        return yields(function.node)
    return isinstance(function, v.External) and inspect.isgeneratorfunction(function.target)


def _as_closure(function: v.External) -> v.Closure:
    target, inputs = function.target, trace().inputs

    def part(name: str) -> Any:
        return inputs.take(getattr(target, name), inputs.child(function.origin, "attr", name))

    inputs.pin(inputs.child(function.origin, "attr", "__code__"), target.__code__)
    source = functions.source_of(target)
    named = part("__kwdefaults__")
    return v.Closure(
        source.node,
        v.Scope(frozenset(), None, function, source),
        part("__defaults__") or (),
        tuple(containers.held(named).items()) if named else (),
    )


def start(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> v.Iterator:
    closure = function if isinstance(function, v.Closure) else _as_closure(function)
    return iterables.iterator(KIND, closure, tuple(args), tuple(keywords.items()))


def may_be_endless(source: Any) -> bool:
    """Whether it may rely on its consumer to stop it, so far as its parts and their text show."""
    if isinstance(source, v.Range):
        return v.same(source.stop, ENDLESS)
    if not isinstance(source, v.Iterator):
        return isinstance(source, tuple) and any(map(may_be_endless, source))
    if source.kind in (zip, map):
        return all(map(may_be_endless, source.parts[1:]))
    return may_be_endless(source.parts) or any(
        isinstance(node, gast.While)
        or getattr(node, "attr", getattr(node, "id", None)) in ("count", "cycle", "repeat")
        for node in (gast.walk(source.parts[0].node) if source.kind == KIND else ())
    )


def run(generator: v.Iterator, trip: Callable[[Any], None]) -> None:
    current, (closure, args, keywords) = trace(), generator.parts
    outer = closure.scope
    link = v.Scope(frozenset(), outer, outer.owner, outer.source)
    current.inputs.consumers[link] = current.frame, trip
    current.facts.inlined.add(id(closure.node))
    linked = v.Closure(closure.node, link, closure.defaults, closure.keyword_defaults)
    functions.call(linked, args, dict(keywords))


def hand_over(consumer: Frame, trip: Callable[[Any], None], item: Any) -> None:
    """Lower a trip of the consumer's loop here. If it leaves that loop, this function returns."""
    current = trace()
    own = current.frame
    # A loop of the generator's carries these flags, but no trip starts with one set.
    current.store.update(control.flags(consumer.scope))
    current.frames.append(consumer)
    try:
        with within(own.position):
            trip(item)
    finally:
        current.frames.pop()
    current.store[consumer.scope, "$skip"] = False
    control.branch(current.store[consumer.scope, "$stop"], statements.leave, lambda: None)


def lower_yield(node: Any) -> None:
    value = expressions.evaluate(node.value) if node.value else None
    current = trace()
    consumer, trip = current.inputs.consumers[current.frame.scope.parent]
    give = functools.partial(hand_over, consumer, trip)
    if isinstance(node, gast.YieldFrom):
        statements.loop(value, give)
    else:
        give(value)

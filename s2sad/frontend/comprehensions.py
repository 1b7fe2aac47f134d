"""Comprehensions and generator expressions. A generator's clauses run where it is consumed."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import gast

from s2sad.frontend import (
    calls,
    containers,
    control,
    expressions,
    forms,
    functions,
    iterables,
    iteration,
    statements,
    subscripts,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import Frame, refuse, trace, within


def generator(node: Any) -> v.Iterator:
    frame = trace().frame
    first = iterables.opened(expressions.evaluate(node.generators[0].iter))
    return iterables.iterator("generator", node, expressions.capture(), first, frame.is_prelude)


def is_one_to_one(generator: v.Iterator) -> bool:
    """Whether a generator expression gives one item for each of its source's."""
    first, *others = generator.parts[0].generators
    return not (others or first.ifs)


@contextlib.contextmanager
def inside(scope: v.Scope, is_prelude: bool) -> Iterator[None]:
    around = trace().frame
    with functions.entered(Frame(scope, around.name, around.call, is_prelude)):
        yield


def _bound(target: Any, item: Any, outer: v.Scope, is_prelude: bool) -> v.Scope:
    """A scope for one trip of a generator's clause, in which `target` is `item`."""
    names = frozenset(node.id for node in gast.walk(target) if isinstance(node, gast.Name))
    scope = v.Scope(names, outer, outer.owner, outer.source, is_captured=True)
    with inside(scope, is_prelude):
        statements.assign(target, item)
    return scope


def _yielded(node: Any, scope: v.Scope, is_prelude: bool) -> Any:
    with inside(scope, is_prelude):
        value = expressions.evaluate(node)
    parts = () if is_prelude else forms.subforms(forms.erased(value))
    if any(isinstance(form, forms.Fixed) and form.value is scope for form in parts):
        # It would see this trip's variables, where Python shows it the latest trip's.
        refuse("a generator cannot yield a function or a generator here", "make it a list first")
    return value


def element(generator: v.Iterator, item: Any) -> Any:
    """What a generator that is one to one gives for this item of its source."""
    node, outer, _, is_prelude = generator.parts
    scope = _bound(node.generators[0].target, item, outer, is_prelude)
    return _yielded(node.elt, scope, is_prelude)


def interleave(
    node: Any,
    position: int,
    source: Any,
    outer: v.Scope,
    is_prelude: bool,
    trip: Callable[[Any], None],
    small_unrolls: bool,
) -> None:
    """Loop over a generator from this clause on. The loops are the consumer's, which may break."""
    clause, later = node.generators[position], node.generators[position + 1 :]

    def visit(item: Any) -> None:
        scope = _bound(clause.target, item, outer, is_prelude)

        def accepted() -> None:
            value = _yielded(later[0].iter if later else node.elt, scope, is_prelude)
            if later:
                interleave(node, position + 1, value, scope, is_prelude, trip, small_unrolls)
            else:
                trip(value)

        with inside(scope, is_prelude):
            passes = not clause.ifs or expressions.condition(gast.BoolOp(gast.And(), clause.ifs))
        control.branch(passes, accepted, lambda: None)

    with within(("clause", position)):
        iteration.repeat(source, visit, small_unrolls)


def run_clauses(
    node: Any, outer: v.Scope, first: Any, is_prelude: bool, emit: Callable[[], None]
) -> None:
    targets = (
        n.id
        for clause in node.generators
        for n in gast.walk(clause.target)
        if isinstance(n, gast.Name)
    )
    scope = v.Scope(frozenset(targets), outer, outer.owner, outer.source)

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
            iteration.repeat(
                expressions.evaluate(spec.iter) if position else first, trip, small_unrolls=True
            )

    with inside(scope, is_prelude):
        clause(0)


def comprehension(node: Any) -> Any:
    frame, is_list = trace().frame, not isinstance(node, gast.DictComp)
    result = containers.new_list([]) if is_list else containers.new_dict({})

    def add() -> None:
        if is_list:
            containers.append(result, expressions.evaluate(node.elt))
        else:
            key = expressions.evaluate(node.key)
            subscripts.write(result, key, expressions.evaluate(node.value))

    first = expressions.evaluate(node.generators[0].iter)
    run_clauses(node, frame.scope, first, frame.is_prelude, add)
    return calls.call(set, [result]) if isinstance(node, gast.SetComp) else result

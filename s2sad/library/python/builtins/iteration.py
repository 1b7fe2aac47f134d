"""The builtins that make iterators, and those that consume them: `min`, `max`, `sum`, `any`..."""

from typing import Any

from s2sad.frontend import (
    arithmetic,
    blend_uses,
    blends,
    calls,
    containers,
    control,
    demands,
    iterables,
    iteration,
    objects,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, native, takes_choices
from s2sad.frontend.state import fail, require
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.primitives import functions as f

_NOTHING = v.Poison("no value was given")


@implements(range)
@native
def make_range(first: Any, stop: Any = None, step: Any = 1, /) -> v.Range:
    start, stop, step = map(demands.integer, (0, first, 1) if stop is None else (first, stop, step))
    require(b.as_value(step).ne(0), ValueError, "range() arg 3 must not be zero")
    return v.Range(start, stop, step)


@implements(zip)
@takes_choices
@native
def make_zip(*sources: Any, strict: Any = False) -> v.Iterator:
    return iterables.iterator(zip, strict, *map(iterables.opened, sources))


@implements(map)
@native
def make_map(function: Any, /, *sources: Any) -> v.Iterator:
    return iterables.iterator(map, function, *map(iterables.opened, sources))


@implements(enumerate)
@takes_choices
@native
def make_enumerate(iterable: Any, start: Any = 0) -> v.Iterator:
    return iterables.iterator(enumerate, iterables.opened(iterable), demands.integer(start))


@implements(iter)
@native
def make_iter(iterable: Any, /) -> v.Iterator:
    return iterables.iterator(iter, iterables.opened(iterable))


@implements(reversed)
@native
def make_reversed(sequence: Any, /) -> Any:
    if hook := objects.special(sequence, "__reversed__"):
        return calls.call(hook)
    if isinstance(sequence, v.Range) and v.same(sequence.step, 1):
        last, before = (v.known(b.as_value(end) - 1) for end in (sequence.stop, sequence.start))
        return v.Range(last, before, -1)
    is_list = objects.type_of_value(sequence) is list  # its length counts as it is now
    return iterables.iterator(reversed, sequence, containers.length(sequence) if is_list else None)


@implements(filter)
def filtered(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@implements(next)
def first_item(iterator: Any, /, *default: Any) -> Any:
    for item in iterator:
        return item
    if default:
        return default[0]
    raise StopIteration


def _better(name: str, best: Any, candidate: Any) -> Any:
    if v.is_number(best) and v.is_number(candidate):
        first, second = b.as_value(best), b.as_value(candidate)
        if first.type == second.type == types.INT and not blend_uses.has_blend(first, second):
            return v.known((f.maximum if name == "gt" else f.minimum)(first, second))
        wins = arithmetic.truth(arithmetic.binary(name, candidate, best))
        if (chosen := blends.select(wins, second, first)) is not None:
            return chosen
    wins = arithmetic.truth(arithmetic.binary(name, candidate, best))
    return control.branch(wins, lambda: candidate, lambda: best)


def _define_extreme(original: Any, name: str) -> None:
    @implements(original)
    @native
    def extreme(*args: Any, key: Any = None, default: Any = _NOTHING) -> Any:
        def step(best: Any, item: Any) -> Any:
            return better(best, item())

        def better(best: Any, item: Any) -> Any:
            if control.has_choice(best, item):
                return control.dispatch(better, best, item)
            if key is None:
                return (item if best is None else _better(name, best[0], item),)
            scored = item, calls.call(key, [item])
            if best is None:
                return scored
            wins = arithmetic.binary(name, scored[1], best[1])
            return control.branch(arithmetic.truth(wins), lambda: scored, lambda: best)

        def result(best: Any) -> Any:
            if isinstance(best, v.Choice):
                return control.dispatch(result, best)
            if best is None and default is _NOTHING:
                fail(ValueError(f"{original.__name__}() arg is an empty sequence"))
            return default if best is None else best[0]

        return result(iteration.fold(args[0] if len(args) == 1 else args, None, step))


_define_extreme(max, "gt")
_define_extreme(min, "lt")


def folded(operator: str, iterable: Any, start: Any) -> Any:
    return iteration.fold(iterable, start, lambda x, item: arithmetic.binary(operator, x, item()))


@implements(sum)
@native
def total(iterable: Any, /, start: Any = 0) -> Any:
    return folded("add", iterable, start)


@implements(any)
def any_true(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
def all_true(iterable: Any, /) -> Any:
    return not any(not item for item in iterable)

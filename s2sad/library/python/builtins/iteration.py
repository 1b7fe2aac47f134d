"""The builtins that make iterators, and those that consume them: `min`, `max`, `sum`, `any`..."""

from dataclasses import dataclass
from typing import Any

from s2sad.frontend.core import (
    control,
    demands,
    host,
    iteration,
    mixed_numbers,
    operations,
    variation,
)
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.kinds import Body, Indexable, Lazy
from s2sad.frontend.core.registry import implements, native, takes_choices, takes_objects
from s2sad.frontend.iterators.lazy import Enumerate, Plain, Reversed
from s2sad.frontend.iterators.zips import Map, Zip
from s2sad.frontend.objects.ranges import ENDLESS, Range
from s2sad.frontend.objects.sequences import Indexed
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.primitives import functions as f

_NOTHING = v.Poison("no value was given")


@implements(range)
@native
def make_range(cx: Context, first: Any, stop: Any = None, step: Any = 1, /) -> Range:
    limits = (0, first, 1) if stop is None else (first, stop, step)
    start, stop, step = (demands.integer(cx, limit) for limit in limits)
    require(b.as_value(step).ne(0), ValueError, "range() arg 3 must not be zero")
    return Range(start, stop, step)


def is_for_host(cx: Context, *given: Any) -> bool:
    """Whether there are objects of the host's here, and nothing that it may not be given."""
    return any(map(v.is_host_object, given)) and not variation.may_vary(cx, *given)


@implements(zip)
@takes_choices
@takes_objects
@native
def make_zip(cx: Context, *sources: Any, strict: Any = False) -> Any:
    if is_for_host(cx, *sources):
        return host.call(cx, zip, sources, {"strict": strict})
    return Zip.new(cx, tuple(iteration.opened(cx, x) for x in sources), strict)


@implements(map)
@takes_objects
@native
def make_map(cx: Context, function: Any, /, *sources: Any) -> Any:
    if is_for_host(cx, function, *sources):
        return host.call(cx, map, [function, *sources])
    return Map.new(cx, tuple(iteration.opened(cx, x) for x in sources), function)


@implements(enumerate)
@takes_choices
@native
def make_enumerate(cx: Context, iterable: Any, start: Any = 0) -> Any:
    return Enumerate.new(cx, iteration.opened(cx, iterable), demands.integer(cx, start))


@dataclass(frozen=True, eq=False)
class _Resumable(Plain):
    """An iterator over a sequence, which `next` can advance before a loop takes the rest."""

    taken: v.Ref  # whose contents count the items that `next` has had

    def by_position(self, cx: Context) -> Indexable:
        whole, taken = super().by_position(cx), cx.read(self.taken)
        if v.same(taken, 0):
            return whole

        def item(k: Any) -> Any:
            return iteration.item_at(cx, whole, operations.binary(cx, "add", k, taken))

        length = operations.call(cx, max, [operations.binary(cx, "sub", whole.length, taken), 0])
        fixed = length if whole.fixed is not None and isinstance(length, int) else None
        return Indexable(length, item, fixed, finish=whole.finish)

    def drive(self, cx: Context, body: Body, small_unrolls: bool) -> bool:
        return v.same(cx.read(self.taken), 0) and super().drive(cx, body, small_unrolls)

    def advance(self, cx: Context, otherwise: Lazy) -> Any:
        self.spend(cx)  # which refuses one that a loop has had
        taken = cx.read(self.taken)
        cx.store[self.used] = False

        def item() -> Any:
            cx.store[self.taken] = operations.binary(cx, "add", taken, 1)
            return operations.item(cx, self.source, taken)

        def end() -> Any:
            cx.store[self.taken] = ENDLESS  # it stays at its end, even if the list grows
            return otherwise()

        is_left = operations.binary(cx, "lt", taken, operations.length(cx, self.source))
        return control.branch(cx, is_left, item, end)


@implements(iter)
@native
def make_iter(cx: Context, iterable: Any, /) -> Any:
    source = iteration.opened(cx, iterable)
    if isinstance(source, _Resumable):
        return source
    if not (isinstance(source, Indexed) or type(source) is tuple or v.is_array(source)):
        return Plain.new(cx, source)
    taken = v.Ref(object)
    cx.store[taken] = 0
    return _Resumable.new(cx, source, taken)


@implements(reversed)
@native
def make_reversed(cx: Context, sequence: Any, /) -> Any:
    if hook := cx.kind_of(sequence).special(cx, "__reversed__"):
        return operations.call(cx, hook)
    if isinstance(sequence, Range) and v.same(sequence.step, 1):
        last, before = (v.known(b.as_value(end) - 1) for end in (sequence.stop, sequence.start))
        return Range(last, before, -1)
    is_list = cx.type_of(sequence) is list  # its length counts as it is now
    return Reversed.new(cx, sequence, operations.length(cx, sequence) if is_list else None)


@implements(filter)
def filtered(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


@implements(next)
@native
def next_item(cx: Context, iterator: Any, /, *default: Any) -> Any:
    if isinstance(iterator, _Resumable):
        return iterator.advance(cx, lambda: default[0] if default else fail(StopIteration()))
    return operations.call(cx, _first_item, [iterator, *default])


def _first_item(iterator: Any, /, *default: Any) -> Any:
    for item in iterator:
        return item
    if default:
        return default[0]
    raise StopIteration


def _better(cx: Context, name: str, best: Any, candidate: Any) -> Any:
    if v.is_number(best) and v.is_number(candidate):
        first, second = b.as_value(best), b.as_value(candidate)
        if first.type == second.type == types.INT and not mixed_numbers.is_mixed(first, second):
            return v.known((f.maximum if name == "gt" else f.minimum)(first, second))
        wins = operations.truth(cx, operations.binary(cx, name, candidate, best))
        if (chosen := mixed_numbers.select(cx, wins, second, first)) is not None:
            return chosen
    wins = operations.truth(cx, operations.binary(cx, name, candidate, best))
    return control.branch(cx, wins, lambda: candidate, lambda: best)


def _define_extreme(original: Any, name: str) -> None:
    @implements(original)
    @native
    def extreme(cx: Context, *args: Any, key: Any = None, default: Any = _NOTHING) -> Any:
        def step(best: Any, item: Any) -> Any:
            return control.by_cases(cx, better, best, item())

        def better(best: Any, item: Any) -> Any:
            if key is None:
                return (item if best is None else _better(cx, name, best[0], item),)
            scored = item, operations.call(cx, key, [item])
            if best is None:
                return scored
            wins = operations.binary(cx, name, scored[1], best[1])
            return control.branch(cx, operations.truth(cx, wins), lambda: scored, lambda: best)

        def result(best: Any) -> Any:
            if best is None and default is _NOTHING:
                fail(ValueError(f"{original.__name__}() arg is an empty sequence"))
            return default if best is None else best[0]

        best = iteration.fold(cx, args[0] if len(args) == 1 else args, None, step)
        return control.by_cases(cx, result, best)


_define_extreme(max, "gt")
_define_extreme(min, "lt")


def folded(cx: Context, operator: str, iterable: Any, start: Any) -> Any:
    return iteration.fold(
        cx, iterable, start, lambda x, item: operations.binary(cx, operator, x, item())
    )


@implements(sum)
@native
def total(cx: Context, iterable: Any, /, start: Any = 0) -> Any:
    return folded(cx, "add", iterable, start)


@implements(any)
def any_true(iterable: Any, /) -> Any:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
def all_true(iterable: Any, /) -> Any:
    return not any(not item for item in iterable)

"""`itertools`, as generator expressions, which lower to plain loops."""

import itertools
import operator
from typing import Any

import numpy as np

from s2sad.frontend.core import iteration
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native
from s2sad.frontend.iterators.zips import ZipLongest
from s2sad.frontend.objects.ranges import ENDLESS
from s2sad.library.intrinsics import integer, refuse, static


def _pool(iterable: Any) -> Any:
    """The items as they are now, in something that can be indexed and looped over again."""
    return iterable if isinstance(iterable, (range, tuple)) else list(iterable)


def _tuples(pools: Any) -> Any:
    if not pools:
        return ((),)
    return ((*head, item) for head in _tuples(pools[:-1]) for item in pools[-1])


def _rising(count: Any, length: int, gap: int) -> Any:
    """Tuples of positions below `count`, each at least `gap` past the one before."""
    if length == 0:
        return ((),)
    return (
        (*head, position)
        for head in _rising(count, length - 1, gap)
        for position in range(head[-1] + gap if head else 0, count)
    )


def _distinct(count: Any, length: int) -> Any:
    if length == 0:
        return ((),)
    heads = _distinct(count, length - 1)
    return ((*head, k) for head in heads for k in range(count) if k not in head)


def _picked(pool: Any, selections: Any) -> Any:
    return (tuple(pool[k] for k in positions) for positions in selections)


def _length(r: Any) -> Any:
    if r < 0:
        raise ValueError("r must be non-negative")
    return static(r, "the length of the tuples")


@implements(itertools.product)
def product(*sources: Any, repeat: Any = 1) -> Any:
    return _tuples(tuple(_pool(iterable) for iterable in sources) * _length(repeat))


def _define_combinations(original: Any, gap: int) -> None:
    @implements(original)
    def combinations(iterable: Any, r: Any) -> Any:
        pool = _pool(iterable)
        return _picked(pool, _rising(len(pool), _length(r), gap))


_define_combinations(itertools.combinations, 1)
_define_combinations(itertools.combinations_with_replacement, 0)


@implements(itertools.permutations)
def permutations(iterable: Any, r: Any = None) -> Any:
    pool = _pool(iterable)
    return _picked(pool, _distinct(len(pool), _length(len(pool) if r is None else r)))


@implements(itertools.chain.from_iterable)
def flattened(sources: Any, /) -> Any:
    return (item for iterable in sources for item in iterable)


@implements(itertools.chain)
def chain(*sources: Any) -> Any:
    return flattened(sources)


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    return (start + k * step for k in range(ENDLESS))


@implements(itertools.repeat)
def repeat(item: Any, /, times: Any = ENDLESS) -> Any:
    return (item for _ in range(times))


def _bound(given: Any, default: int, least: int) -> Any:
    found = default if given is None else integer(given)
    if found < least:
        raise ValueError("the bounds of islice() cannot be negative, and its step must be positive")
    return found


@implements(itertools.islice)
def sliced(iterable: Any, first: Any, /, *rest: Any) -> Any:
    if not rest:
        return (item for _, item in zip(range(_bound(first, ENDLESS, 0)), iterable, strict=False))
    start, stop = _bound(first, 0, 0), _bound(rest[0], ENDLESS, 0)
    step = _bound(rest[1] if len(rest) > 1 else None, 1, 1)
    numbered = zip(range(max(start, stop)), iterable, strict=False)
    return (item for k, item in numbered if k >= start and (k - start) % step == 0)


@native
def _unread(cx: Context) -> Any:
    return v.NEVER


def _pairs_by_position(sequence: Any) -> Any:
    last = _unread()

    def pair_at(k: Any) -> Any:
        nonlocal last
        first, last = sequence[0] if k == 0 else last, sequence[k + 1]
        return first, last

    return (pair_at(k) for k in range(len(sequence) - 1))


def _pairs_as_they_come(iterable: Any) -> Any:
    def pairs() -> Any:
        last, has_last = _unread(), False
        for (item,) in zip(iterable, strict=False):  # which sees a list change its length
            if has_last:
                yield last, item
            last, has_last = item, True

    return pairs()


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Any:
    """Each item is read once, as late as Python reads it, since the loop may write the source."""
    has_rows = isinstance(iterable, np.ndarray) and iterable.ndim > 1
    if has_rows or isinstance(iterable, (range, tuple)):
        return ((iterable[k], iterable[k + 1]) for k in range(len(iterable) - 1))
    if isinstance(iterable, np.ndarray):
        return _pairs_by_position(iterable)
    return _pairs_as_they_come(iterable)


@implements(itertools.starmap)
def starmap(function: Any, iterable: Any, /) -> Any:
    return (function(*args) for args in iterable)


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    combine = operator.add if func is None else func
    total = None if initial is None else (initial,)

    def step(item: Any) -> Any:
        nonlocal total
        total = (item if total is None else combine(total[0], item),)
        return total[0]

    totals = map(step, iterable)
    return totals if initial is None else chain((initial,), totals)


@implements(itertools.zip_longest)
@native
def zip_longest(cx: Context, *sources: Any, fillvalue: Any = None) -> Any:
    return ZipLongest.new(cx, tuple(iteration.opened(cx, x) for x in sources), fillvalue)


@implements(itertools.compress)
def compress(data: Any, selectors: Any) -> Any:
    return (item for item, is_kept in zip(data, selectors, strict=False) if is_kept)


@implements(itertools.filterfalse)
def filterfalse(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if not (item if function is None else function(item)))


@implements(itertools.takewhile)
def takewhile(predicate: Any, iterable: Any, /) -> Any:
    def items() -> Any:
        for item in iterable:
            if not predicate(item):
                return
            yield item

    return items()


@implements(itertools.dropwhile)
def dropwhile(predicate: Any, iterable: Any, /) -> Any:
    has_begun = False

    def is_kept(item: Any) -> Any:
        nonlocal has_begun
        has_begun = has_begun or not predicate(item)
        return has_begun

    return filter(is_kept, iterable)


def _sequence(iterable: Any) -> Any:
    """The items at once. An iterator's would be made before Python makes them."""
    if not isinstance(iterable, (range, tuple, list, str, np.ndarray)):
        refuse("this is supported for a sequence, but not for an iterator", "make it a list first")
    return _pool(iterable)


@implements(itertools.cycle)
def cycle(iterable: Any, /) -> Any:
    pool = _sequence(iterable)
    return (pool[k % len(pool)] for k in range(ENDLESS if len(pool) else 0))


@implements(itertools.tee)
def tee(iterable: Any, n: Any = 2, /) -> Any:
    pool = _sequence(iterable)
    return tuple([iter(pool) for _ in range(static(n, "the number of iterators"))])

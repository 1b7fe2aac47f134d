"""`itertools` and the lazy builtins, as generator expressions, which lower to plain loops."""

from __future__ import annotations

import itertools
import operator
from typing import Any

from s2sad.frontend.prelude.support import integer, static
from s2sad.frontend.registry import implements

_ENDLESS = 2**48  # more trips than any loop is given time for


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
def product(*iterables: Any, repeat: Any = 1) -> Any:
    return _tuples(tuple(_pool(iterable) for iterable in iterables) * _length(repeat))


@implements(itertools.combinations)
def combinations(iterable: Any, r: Any) -> Any:
    pool = _pool(iterable)
    return _picked(pool, _rising(len(pool), _length(r), 1))


@implements(itertools.combinations_with_replacement)
def combinations_with_replacement(iterable: Any, r: Any) -> Any:
    pool = _pool(iterable)
    return _picked(pool, _rising(len(pool), _length(r), 0))


@implements(itertools.permutations)
def permutations(iterable: Any, r: Any = None) -> Any:
    pool = _pool(iterable)
    return _picked(pool, _distinct(len(pool), _length(len(pool) if r is None else r)))


@implements(itertools.chain.from_iterable)
def flattened(iterables: Any, /) -> Any:
    return (item for iterable in iterables for item in iterable)


@implements(itertools.chain)
def chain(*iterables: Any) -> Any:
    return flattened(iterables)


@implements(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    return (start + k * step for k in range(_ENDLESS))


@implements(itertools.repeat)
def repeat(item: Any, /, times: Any = _ENDLESS) -> Any:
    return (item for _ in range(times))


@implements(itertools.islice)
def first_items(iterable: Any, stop: Any, /) -> Any:
    limit = _ENDLESS if stop is None else integer(stop)
    if limit < 0:
        raise ValueError("the stop of islice() must be None or an integer that is not negative")
    return (item for _, item in zip(range(limit), iterable, strict=False))


@implements(itertools.pairwise)
def pairwise(iterable: Any, /) -> Any:
    pool = _pool(iterable)
    return ((pool[k], pool[k + 1]) for k in range(len(pool) - 1))


@implements(itertools.starmap)
def starmap(function: Any, iterable: Any, /) -> Any:
    return (function(*args) for args in iterable)


@implements(itertools.accumulate)
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    combine = operator.add if func is None else func
    totals = [] if initial is None else [initial]
    for item in iterable:
        totals.append(combine(totals[-1], item) if totals else item)
    return iter(totals)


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


@implements(itertools.zip_longest)
def zip_longest(*iterables: Any, fillvalue: Any = None) -> Any:
    pools = tuple(_pool(iterable) for iterable in iterables)
    return (
        tuple(pool[k] if k < len(pool) else fillvalue for pool in pools)
        for k in range(max((len(pool) for pool in pools), default=0))
    )

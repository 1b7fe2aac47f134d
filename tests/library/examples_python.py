"""Iterators, sorting, records, dicts and reports, from Python's own library."""

import collections
import dataclasses
import heapq
import itertools
import logging
import math
import operator
import types
import warnings

import numba.typed

from tests.library.example import draw, example

QUIET = logging.Logger("quiet", logging.CRITICAL + 1)


@dataclasses.dataclass
class Pair:
    first: float
    rest: tuple


def weigh(items):
    """A sum that depends on the order."""
    return sum(k * item * item for k, item in enumerate(items, 1))


def weigh_rows(rows):
    return weigh(weigh(row) for row in rows)


def list_searching(x, y):
    items = [y, 2.0, x, 2.0]
    found = items.index(x) * items.count(2.0) + (x, y).index(y) + (x, y).count(3.0)
    items.remove(2.0)
    items += [x * y, 3.0, 4.0]
    del items[-1], items[4:]
    items.sort(reverse=True)
    total = weigh(items) * found
    items.clear()
    return total + len(items)


def other_dicts(x, y):
    totals = collections.defaultdict(float, a=y)
    totals["b"] += x
    ordered = collections.OrderedDict(dict.fromkeys("pq", x * y))
    total = weigh(totals.values()) + ordered["-".join(["q"])] * len(set(ordered))
    del totals["a"]
    total *= weigh(totals.values())
    ordered.clear()
    return total + len(ordered)


def records(x, y):
    pair = Pair(x, (y, Pair(x * y, ())))
    box = types.SimpleNamespace(inner=pair)
    box.count = len(dataclasses.fields(pair)) + dataclasses.is_dataclass(box)
    first, count = operator.attrgetter("inner.first", "count")(box)
    flat, named = dataclasses.astuple(pair), dataclasses.asdict(pair)
    return first * count + operator.itemgetter(0)(flat[1]) * named["rest"][1]["first"]


def reports(x):
    if x > 100:
        logger = logging.getLogger("examples")
        logging.debug(x), logging.info(x), logging.warning(x)
        logging.error(x), logging.critical(x), logging.log(10, x)
        logger.debug(x), logger.info(x), logger.warning(x)
        logger.error(x), logger.critical(x), logger.log(10, x)
        warnings.warn(f"{x} is large", stacklevel=1)
    return x * x


def quietened(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.filterwarnings("ignore", category=RuntimeWarning)
        return x * x


def queue(x, y):
    waiting = collections.deque([x, y], 3)
    waiting.appendleft(x * y)
    waiting.extend([2.0])
    waiting[0] *= waiting.pop()
    return waiting.popleft() * weigh(waiting) * isinstance(waiting, collections.deque)


def numba_inside(x):
    if x < 100:  # so that the plain call compiles nothing
        return x * x
    square = numba.njit(fastmath=True)(numba.jit(lambda y: y * y))
    return sum(numba.typed.List([square(x)]))


EXAMPLES = [
    example(quietened, draw()),
    example(queue, draw(), draw()),
    example(numba_inside, draw()),
    example(lambda x: weigh(Pair(x, 2.0).__dict__.values()), draw()),
    example(lambda a: weigh(heapq.nlargest(2, a) + heapq.nsmallest(1, a)), draw(4)),
    example(lambda a: weigh_rows(itertools.zip_longest(a, [0.5], fillvalue=2.0)), draw(3)),
    example(lambda a, b: weigh_rows(itertools.product(a, b)), draw(2), draw(3)),
    example(lambda a: weigh_rows(itertools.combinations(a, 2)), draw(4)),
    example(lambda a: weigh_rows(itertools.combinations_with_replacement(a, 2)), draw(3)),
    example(lambda a: weigh_rows(itertools.permutations(a, 2)), draw(3)),
    example(lambda a: weigh_rows(itertools.pairwise(a)), draw(4)),
    example(lambda a, x: weigh(itertools.chain(a, [x, 1.0])), draw(2), draw()),
    example(lambda a: weigh(itertools.chain.from_iterable(a)), draw(2, 2)),
    example(lambda x: weigh(itertools.islice(itertools.count(x, 0.5), 3)), draw()),
    example(lambda x: weigh(itertools.repeat(x, 3)), draw()),
    example(lambda a: weigh(itertools.starmap(operator.mul, a)), draw(3, 2)),
    example(lambda a: weigh(itertools.accumulate(a, operator.mul, initial=2.0)), draw(3)),
    example(lambda a: weigh(filter(lambda x: x > -0.5, a)), draw(4)),
    example(lambda a: next((x * x for x in a if x > 0), a[0]), draw(4)),
    example(lambda a: weigh(sorted(a, key=abs)), draw(4)),
    example(lambda a: math.fsum(a * a), draw(4)),
    example(lambda a, b: math.dist(a, b), draw(3), draw(3)),
    example(list_searching, draw(), draw()),
    example(other_dicts, draw(), draw()),
    example(records, draw(), draw()),
    example(reports, draw()),
    example(lambda x: QUIET.info(x) or x * x, draw(), tag="unnamed_logger"),
]

"""Python's rules for containers, objects and iterators, where a compiler could bend them."""

import bisect
import copy
import dataclasses
import enum
import functools
import itertools
import math
import operator
from collections import OrderedDict, defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.support.case import Case

X = np.array([0.9, -0.4, 1.3, 0.6])
LONG = np.linspace(0.2, 1.7, 20)
KNOTS = [0.0, 0.5, 1.0, 2.0]


@dataclasses.dataclass
class Body:
    mass: float
    place: float

    def push(self, by):
        self.place += by / self.mass


class Point(NamedTuple):
    x: float
    y: float = 2.0

    def __add__(self, other):
        return Point(self.x + other.x, self.y * other.y)

    def count(self):
        return self.x * self.y


class Doubled(Point):
    def __new__(cls, x, y):
        return super().__new__(cls, math.exp(x), y)


class Shape(enum.Enum):
    SQUARE = 2
    CUBE = 3

    def of(self, x):
        return x**self.value


class Guarded:
    def __init__(self, values):
        self._values = values

    @property
    def values(self):
        return self._values.copy()

    @values.setter
    def values(self, new):
        self._values = new

    def __getitem__(self, key):
        return self._values[key].copy()

    def __setitem__(self, key, new):
        self._values[key] = new

    @functools.cached_property
    def total(self):
        return self._values.sum()

    def __eq__(self, other):
        return len(self._values) == len(other._values)


class Halving:
    def __set_name__(self, owner, name):
        self.name = f"_{name}"

    def __set__(self, instance, value):
        instance.__dict__["level"] = value / 2


class Tank:
    level = Halving()


# Aliasing


def list_changed_after_it_was_appended(x):
    rows = []
    for v in x:
        row = [v]
        rows.append(row)
        row[0] = row[0] * v
    return sum(row[0] for row in rows)


def one_dict_appended_on_every_trip(x):
    state, seen = {"level": 1.0}, []
    for v in x:
        state["level"] = state["level"] * v
        seen.append(state)
    return sum(entry["level"] for entry in seen)


def objects_made_in_a_loop_then_changed(x):
    bodies = [Body(1.0 + v * v, v) for v in x]
    for a in bodies:
        for b in bodies:
            if a is not b:
                a.push(0.1 * b.place)
    return sum(body.place**2 for body in bodies)


def argument_holds_one_list_twice(x, row):
    return _through_both(x, [row, row])


def _through_both(x, rows):
    rows[0][0] = x * x
    return rows[1][0]


def deep_copy_keeps_sharing(x):
    row = [x]
    twin = copy.deepcopy([row, row])
    twin[0][0] = x * x
    return twin[1][0] * row[0]


def identity_of_the_nearest(x):
    bodies = [Body(1.0, x[0]), Body(2.0, x[1]), Body(3.0, x[2])]
    nearest = min(bodies, key=lambda body: abs(body.place))
    return sum(body.mass * body.place**2 for body in bodies if body is not nearest)


def two_argument_lists_of_which_one_grows(x, kept, weights):
    for v in x:
        kept.append(v * weights[1][0])
    return sum(kept)


# Laziness and order


def dict_view_sees_changes(x):
    levels = {"a": x[0], "b": x[1], "c": x[2]}
    view = levels.values()
    for name, level in levels.items():
        if name != "c":
            levels[chr(ord(name) + 1)] *= level
    return sum(view)


def generator_in_a_for_reads_lazily(x):
    y, total = x.copy(), 0.0
    for value in (y[i] * y[j] for i in range(4) for j in range(i) if y[j] > 0):
        total += value
        y *= 0.9 + 0.1 * x[0]
        if total > 1.0:
            break
    return total


def zipped_generator_reads_lazily(x):
    y, total = x.copy(), 0.0
    for k, value in zip(range(4), (y[i] for i in range(4)), strict=True):
        total += k * value
        y *= x[0]
    return total


def enumerated_filter_reads_lazily(x):
    y, total = x.copy(), 0.0
    for k, value in enumerate((v for v in y if v > 0), 1):
        total += k * value
        y *= x[1]
    return total


def zipped_filter(x):
    total = 0.0
    for p, q in zip((v for v in x if v > 0), x, strict=False):
        total += p * q
    return total


def lambdas_bind_late(x):
    late = [lambda v: v * k for k in range(1, 4)]  # noqa: B023
    early = [lambda v, k=k: v * k for k in range(1, 4)]
    return sum(f(x) * g(x) ** 2 for f, g in zip(late, early, strict=True))


def lambdas_from_a_generator_bind_late(x):
    made = []
    for function in (lambda v: v * k for k in (1, 2, 3)):  # noqa: B023
        made.append(function)
    return made[0](x) * x


def key_is_called_once_for_each_item(x):
    calls = [0]

    def key(v):
        calls[0] += 1
        return -v

    return max((x[0], x[1], x[2]), key=key) * calls[0]


def right_side_comes_first(x):
    y, i = x.copy(), 0
    i, y[i] = 2, y[i] * y[3]
    y[0] += _spoil(y)
    return y


def _spoil(y):
    y[0] = 5.0
    return y[2]


# Keys


def keys_are_formatted(params, x):
    for i in range(len(params) // 2):
        x = np.tanh(x * params[f"w{i}"] + params.get("b%d" % i, 0.0))  # noqa: UP031
        x = x * 2 if f"w{i + 1}" in params else x
    return x


def attribute_names_are_formatted(x):
    box = SimpleNamespace(k0=x[0], k1=x[1])
    for i in range(2):
        setattr(box, f"k{i}", getattr(box, "k" + str(1 - i)) * x[2])
    return box.k0 * box.k1


def keyed_by_pairs(x):
    coupling = {(0, 1): x[0], (1, 2): x[1] * x[2]}
    total = 0.0
    for i in range(len(x)):
        for j in range(len(x)):
            if (i, j) in coupling:
                total += coupling[i, j] * x[j]
    return total


def missing_keys_are_made(x, given):
    groups, totals = defaultdict(list), defaultdict(float)
    for name, v in zip("abab", x, strict=True):
        groups[name].append(v)
        totals[name] += v * v
    return math.prod(groups["a"]) * totals["b"] + len(totals) + OrderedDict(given)["k"]


# Objects


def property_hands_out_copies(x):
    box = Guarded(x.copy())
    box.values *= x
    box[1:3] += x[:2]
    return box.values


def cached_property_is_computed_once(x):
    box = Guarded(x.copy())
    first = box.total
    box.values = x * x
    return first * box.total


def inequality_follows_equality(x):
    same = Body(1.0, x[0]) == Body(1.0, x[0]) and Body(1.0, x[0]) != Body(1.0, x[1])
    return x * x if same and not Guarded(x) != Guarded(2 * x) else x  # noqa: SIM202


def descriptor_has_its_say(x):
    tank = Tank()
    tank.level = x * x
    return tank.level


def namedtuple_with_methods(x):
    point = Point._make([x[0], x[1]]) + Point(x[2])
    return point._replace(y=point.y * x[3]).count()


def namedtuple_with_its_own_constructor(x):
    return Doubled(x, 2.0).x


def enum_members(x):
    return sum(shape.of(x) for shape in Shape) + Shape(3).of(x) * Shape["SQUARE"].value


def dataclass_taken_apart(body):
    mass, place = dataclasses.astuple(body)
    named = dataclasses.asdict(body)
    return mass * place * sum(named[field.name] for field in dataclasses.fields(body))


# Sequences


def sorted_numbers(x):
    low, high = sorted([x[0], x[1]])
    return np.array(sorted(x, key=abs, reverse=True)) * low + high


def sorted_pairs_and_objects(x):
    bodies = [Body(2.0, x[0]), Body(1.0, x[1]), Body(2.0, x[2])]
    bodies.sort(key=operator.attrgetter("place"))
    pairs = sorted([(body.mass, -body.place) for body in bodies], reverse=True)
    return bodies[0].place * pairs[0][1] + pairs[1][1] ** 2


def ties_keep_their_order(x):
    ranked = sorted(range(len(x)), key=lambda i: x[i] > 0, reverse=True)
    return sum(x[i] * place for place, i in enumerate(ranked))


def list_of_pairs_is_unzipped(x):
    pairs = [(v * v, math.sin(v)) for v in x]
    squares, sines = zip(*pairs, strict=True)
    return np.array(squares) @ np.array(sines)


def window_slides(x):
    window, total = [0.0, 0.0], 0.0
    for v in x:
        window.append(v)
        window.pop(0)
        total += window[0] * window[1]
    return total


def long_list_is_changed(x, weights):
    weights[3] = x * x
    return sum(weights)


def pairs_by_itertools(x):
    total = 0.0
    for k, (p, q) in enumerate(itertools.combinations(x, 2)):
        total += k * p * q
    for i, j in itertools.product(range(len(x)), repeat=2):
        total += x[i] ** 2 * x[j]
    for k in itertools.count(1):
        total *= 0.5
        if abs(total) < 1 / k:
            return total


def table_lookup(x):
    k = bisect.bisect(KNOTS, 0.7 + 0 * len(x))
    return x * KNOTS[k]


# try


def nothing_is_raised(x):
    try:
        y = math.log(x[0]) * x[1]
    except ValueError:
        return np.inf
    else:
        y *= x[2]
    return y


def missing_key_is_caught(x, options):
    try:
        y = x * x
        y = y * options["scale"]
    except KeyError:
        y = y * 3.0
    return y


def _guarded_log(v):
    try:
        return math.log(v)
    except ValueError:
        return -5.0


def helper_catches_on_constants(x, level):
    return x * _guarded_log(level)


def helper_would_catch(x):
    return x * _guarded_log(x)


PARAMS = {"w0": 0.7, "b0": 0.2, "w1": -1.1, "b1": 0.4}

CASES = [
    Case(list_changed_after_it_was_appended, (X,)),
    Case(one_dict_appended_on_every_trip, (X,)),
    Case(objects_made_in_a_loop_then_changed, (X[:3],)),
    Case(argument_holds_one_list_twice, (0.7, [1.0])),
    Case(deep_copy_keeps_sharing, (0.7,)),
    Case(identity_of_the_nearest, (X,)),
    Case(two_argument_lists_of_which_one_grows, (LONG, [], [[1.0, 2.0], [3.0]]), (0, 2)),
    Case(dict_view_sees_changes, (X,)),
    Case(generator_in_a_for_reads_lazily, (X,)),
    Case(zipped_generator_reads_lazily, (X,)),
    Case(enumerated_filter_reads_lazily, (X,)),
    Case(zipped_filter, (X,)),
    Case(lambdas_bind_late, (0.7,)),
    Case(
        lambdas_from_a_generator_bind_late,
        (0.7,),
        outcome="either",
        reason="cannot yield a function",
    ),
    Case(key_is_called_once_for_each_item, (X,)),
    Case(right_side_comes_first, (X,)),
    Case(keys_are_formatted, (PARAMS, X), (0, 1)),
    Case(attribute_names_are_formatted, (X,)),
    Case(keyed_by_pairs, (X,)),
    Case(missing_keys_are_made, (X, {"k": 1.0}), (0, 1)),
    Case(property_hands_out_copies, (X,)),
    Case(cached_property_is_computed_once, (X,)),
    Case(inequality_follows_equality, (X,)),
    Case(descriptor_has_its_say, (0.7,)),
    Case(namedtuple_with_methods, (X,)),
    Case(
        namedtuple_with_its_own_constructor,
        (0.7,),
        outcome="either",
        reason="Doubled` has no derivative",
    ),
    Case(enum_members, (0.7,)),
    Case(dataclass_taken_apart, (Body(1.5, 0.4),)),
    Case(sorted_numbers, (X,)),
    Case(sorted_pairs_and_objects, (X,)),
    Case(ties_keep_their_order, (X,)),
    Case(list_of_pairs_is_unzipped, (X,)),
    Case(window_slides, (LONG,)),
    Case(long_list_is_changed, (0.7, [0.5] * 40)),
    Case(pairs_by_itertools, (X,)),
    Case(table_lookup, (X,), outcome="right"),
    Case(nothing_is_raised, (X,)),
    Case(missing_key_is_caught, (0.7, {}), tag="missing"),
    Case(missing_key_is_caught, (0.7, {"scale": 2.0}), tag="given"),
    Case(helper_catches_on_constants, (0.7, -1.0), outcome="right"),
    Case(helper_would_catch, (0.7,), tag="in range"),
    Case(helper_would_catch, (-0.7,), outcome="either", reason="cannot be caught", tag="raises"),
]

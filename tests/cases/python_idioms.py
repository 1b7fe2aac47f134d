"""Generators, `match`, deques, nested lists and other ways in which people write Python."""

import collections
import copy
import dataclasses
import itertools
import math
import sys
import warnings

import numpy as np

from tests.support.case import Case

X = np.array([0.9, -0.4, 1.3, 0.6])


@dataclasses.dataclass(order=True)
class Event:
    time: float
    weight: float = dataclasses.field(compare=False)


class Settings:
    def __init__(self, **given):
        self.__dict__.update(given)

    def __iter__(self):
        yield from vars(self).values()


# Generator functions


def _pairs(count, gap=0):
    for i in range(count):
        for j in range(i - gap):
            yield i, j


def generator_of_positions(x):
    return sum(x[i] * x[j] ** 2 for i, j in _pairs(len(x)))


def _relax(y, rate):
    while True:
        y *= rate
        yield y
        y += 1.0


def endless_generator_is_left_midway(x):
    state = x.copy()
    for k, y in enumerate(_relax(state, x[0])):
        if k % 2:
            continue
        y[0] *= y[1]
        if k > 2:
            break
    else:
        return x
    return state


def returns_from_inside_two_generators(x):
    total = 0.0
    for i, j in _pairs(len(x)):
        for k, m in _pairs(len(x), gap=1):
            total += x[i] * x[j] * x[k] + x[m]
            if total > 4:
                return total * x[0]
    return total


def _leaves(tree):
    if isinstance(tree, tuple):
        for branch in tree:
            yield from _leaves(branch)
        return
    yield tree


def recursive_generator(x):
    first, *rest = _leaves((x[0], (x[1], (x[2],)), x[3]))
    return first * math.prod(rest)


def local_generator_is_zipped(x):
    def squares():
        for v in x:
            yield v * v

    return np.array([p * q for p, q in zip(squares(), x, strict=True)])


def unfinished_generator_has_effects(x):
    y = x.copy()

    def doubling():
        for k in range(len(y)):
            y[k] *= 2
            yield y[k]

    return sum(itertools.islice(doubling(), 2)) * y


def endless_generator_is_zipped(x):
    return sum(y[0] for _, y in zip(range(3), _relax(x.copy(), 0.5), strict=False))


def any_stops_at_the_first(x):
    return x * x if any(math.log(v) < 0 for v in x if math.sqrt(v) > 0) else x


# Lists


def table_of_lists(x):
    table = [[0.0] * len(x) for _ in x]
    for i in range(len(x)):
        for j in range(len(x)):
            table[i][j] = x[i] * x[j] + (table[i - 1][j] if i else 0)
    return np.array(table)


def unzipped_after_a_while(s):
    steps = []
    while s < 5:
        s *= 1.7
        steps.append((s, s * s))
    times, levels = zip(*steps)  # noqa: B905
    return sum(times) * np.array(levels)


def growing_list_is_rearranged(s):
    seen = []
    while s < 5:
        s *= 1.7
        seen.insert(1, s * s)
    seen.reverse()
    seen.pop(0)
    return np.array(seen)


def slices_are_assigned(x):
    first = list(x)
    second = first[::-1] + first[:2]
    second[1:3] = [x[0] * x[1]]
    del second[0]
    return np.dot(second[:4], x)


def moving_window(x):
    window, total = collections.deque(maxlen=2), 0
    for v in x:
        window.append(v)
        total += sum(window) ** 2
    return total * window[0]


def _last(count, row):
    return row if count <= 0 else _last(count - 1, row)


def recursion_returns_its_argument(x):
    row = [x[0]]
    same = _last(len(x), row)
    row[0] *= x[1]
    return same[0]


def names_swap_in_a_loop(x):
    a, b = Event(x[0], x[1]), Event(x[2], x[3])
    kept = a
    for v in x:
        a.time += b.time * v
        a, b = b, a
    return kept.time * b.time**2


def array_appended_and_changed(x):
    y, seen = x.copy(), []
    for v in x:
        y *= v
        seen.append(y)
    return sum(seen)


def list_is_chosen_at_run_time(x):
    groups, tables = [[x[0]], [x[1]]], [{"a": x[2]}, {}]
    groups[int(x[0] > 0)].append(tables[int(x[1] > 0)].get("a", 2.0))
    return sum(groups[1]) ** 2


# Special methods


class Base:
    def __init__(self, value):
        self.value = value

    def __mul__(self, other):
        return self.value

    def __copy__(self):
        return Base(self.value * 3)

    def __deepcopy__(self, memo):
        return Base(self.value * 2)

    def __reversed__(self):
        return iter([self.value**2])


class Special(Base):
    def __rmul__(self, other):
        return self.value**2


class Empty(collections.namedtuple("Empty", "value")):
    def __len__(self):
        return 0


def special_methods_are_heeded(x):
    first = copy.copy(Base(x[0])).value * (Base(x[1]) * Special(x[2]))
    return first * sum(reversed(Base(x[3]))) if not Empty(x[0]) else x[0]


def class_copies_itself_deeply(x):
    return copy.deepcopy([Base(x)])[0].value  # <- refused


def deep_copy_shares_arrays(x):
    y = x * 1
    first, second = copy.deepcopy((y, y))
    first *= x
    return second * y


def zip_takes_one_item_too_many(x):
    product = [1.0]

    def note(v):
        product[0] *= v
        return v

    return sum(k * v for v, k in zip(map(note, x), range(2), strict=False)) * product[0]


# The rest


def matched(x, how):
    match how:
        case "plain" | None:
            return x
        case ("power", int(n)) if n > 1:
            return x**n
        case Event(time, weight=0):
            return x * time
        case other:
            return x * x * other.weight


def matched_at_run_time(x):
    total = 1.0
    for k, v in enumerate(x):
        match k % 3:
            case 0:
                total *= v
            case 1:
                continue
        total += v * v
    return total


def attributes_as_a_dict(x):
    settings = Settings(a=x[0], b=x[1])
    return sum(v * v for v in Settings(**vars(settings), c=x[2])) * settings.a


def ordered_dataclasses(x):
    return min(Event(x[0], x[1]), Event(x[3], x[2])).weight ** 2


def key_is_chosen_at_run_time(x):
    totals = {"up": 0.0, "down": 0.0}
    for v in x:
        totals["up" if v > 0 else "down"] += v * v
    return totals[min(totals, key=totals.get)] * totals["up"]


def warnings_are_ignored(x):
    with warnings.catch_warnings(), np.errstate(divide="ignore"):
        warnings.simplefilter("ignore")
        return np.sum(x * x)


def writes_to_a_stream(x):
    if x[0] > 5:
        sys.stderr.write(f"{x[0]:.3f} is large\n")
    return x * x


def shape_is_given_by_position(x):
    return np.sum(np.ones_like(x, None, "K", True, (2,)) * x[0])


def list_extends_itself(x):
    items = list(x)
    items.extend(items)
    return sum(items) * len(items)


def membership_stops_at_the_array_itself(x):
    a = x.copy()
    return x[0] * (2 if a in [a, x] else 3)


def keys_are_replaced_in_a_loop(x):
    d = {"a": x[0], "b": x[1]}
    s = 0.0
    for k in d:  # <- refused
        s += d[k]
        del d[k]
        d[k + "z"] = x[2]
    return s


@dataclasses.dataclass
class _Scaled:
    a: object
    scale: dataclasses.InitVar[float] = 2.0

    def __post_init__(self, scale):
        self.a = self.a * scale


class _Number:
    def __init__(self, v):
        self.v = v

    def __iadd__(self, other):
        return NotImplemented

    def __add__(self, other):
        return _Number(self.v + other)


def init_var_has_a_default(x):
    return _Scaled(x).a @ x


def in_place_operator_declines(x):
    n = _Number(x[0])
    n += x[1]
    return n.v**2


def slices_with_other_bounds_on_each_path(x):
    total = 0.0
    for k in range(len(x)):
        part = slice(1, None) if x[k] > 0 else slice(None, -2) if k % 2 else slice(None, None, -2)
        total += x[part][0] * np.sum(x[part] ** 2)
    return total


def loop_raises_past_the_generators_try(x):

    def g():
        try:
            yield x[0]
        except Exception:
            yield x[1]

    try:
        for k, v in enumerate(g()):
            if k == 0:
                raise ValueError("from the loop")
            return v
    except ValueError:
        return x[3]


CASES = [
    Case(init_var_has_a_default, (X,)),
    Case(in_place_operator_declines, (X,)),
    Case(loop_raises_past_the_generators_try, (X,)),
    Case(slices_with_other_bounds_on_each_path, (X,)),
    Case(shape_is_given_by_position, (X,)),
    Case(list_extends_itself, (X,)),
    Case(membership_stops_at_the_array_itself, (X,)),
    Case(
        keys_are_replaced_in_a_loop, (X,), outcome="refused", reason="while it is being looped over"
    ),
    Case(generator_of_positions, (X,)),
    Case(endless_generator_is_left_midway, (X,)),
    Case(returns_from_inside_two_generators, (X,)),
    Case(recursive_generator, (X,)),
    Case(local_generator_is_zipped, (X,)),
    Case(unfinished_generator_has_effects, (X,)),
    Case(endless_generator_is_zipped, (X,)),
    Case(any_stops_at_the_first, (X,)),
    Case(table_of_lists, (X,)),
    Case(unzipped_after_a_while, (0.8,)),
    Case(growing_list_is_rearranged, (0.8,)),
    Case(slices_are_assigned, (X,)),
    Case(moving_window, (X,)),
    Case(recursion_returns_its_argument, (X,), outcome="either", reason="several names"),
    Case(names_swap_in_a_loop, (X,)),
    Case(array_appended_and_changed, (X,)),
    Case(list_is_chosen_at_run_time, (X,)),
    Case(special_methods_are_heeded, (X,)),
    Case(class_copies_itself_deeply, (0.7,), outcome="refused", reason="__deepcopy__"),
    Case(deep_copy_shares_arrays, (X,)),
    Case(zip_takes_one_item_too_many, (X,)),
    Case(matched, (X, None), tag="none"),
    Case(matched, (X, ("power", 3)), tag="sequence"),
    Case(matched, (X, Event(2.0, 0)), tag="class"),
    Case(matched, (X, Event(2.0, 0.5)), tag="capture"),
    Case(matched_at_run_time, (X,)),
    Case(attributes_as_a_dict, (X,)),
    Case(ordered_dataclasses, (X,)),
    Case(key_is_chosen_at_run_time, (X,)),
    Case(warnings_are_ignored, (X,)),
    Case(writes_to_a_stream, (X,), outcome="right"),
]

"""Iterators are lazy: each item is made as late as Python makes it, and sees what it would."""

import collections
import heapq
import itertools

import numpy as np

import s2sad
from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])


def _steps(u, n):
    for _ in range(n):
        u *= 1.1
        u[0] += u[1] * u[2]
        yield u


def _fresh(u, n):
    for _ in range(n):
        u = np.sin(u)
        yield u


def _endless(u):
    while True:
        u = np.sin(u)
        yield u


def _energies(x, n):
    u = x.copy()
    for _ in range(n):
        u *= np.cos(u)
        yield u @ u


class _Sweep:
    def __init__(self, u):
        self.u = u

    def __iter__(self):
        for k in range(len(self.u)):
            self.u[k] *= self.u[k - 1]
            yield self.u


class _Cursor:
    def __init__(self, u):
        self.u = u
        self.k = 0

    def __iter__(self):
        return self

    def __next__(self):
        self.k += 1
        if self.k > 3:
            raise StopIteration
        return self.u[self.k]


# A generator that works in place gives the same array each time


def zipped_with_a_list(x):
    return sum(
        np.sum((u - d) ** 2) for u, d in zip(_steps(x.copy(), 3), [1.0, 2.0, 3.0], strict=False)
    )


def zipped_with_an_array(x):
    s = 0.0
    for u, d in zip(_steps(x.copy(), len(x)), x, strict=False):
        s += np.sum((u - d) ** 2)
    return s


def mapped(x):
    return sum(map(np.sum, _steps(x.copy(), len(x))))


def unpacked_through_another(x):
    a, b = (np.sum(u) for u in _steps(x.copy(), 2))
    return a * b * b


def zipped_with_keys(x):
    d = dict(zip("ab", (np.sum(u) for u in _steps(x.copy(), 2)), strict=False))
    return d["a"] * d["b"] ** 2


def taken_in_pairs(x):
    return sum(b[0] * a[1] for a, b in itertools.pairwise(_steps(x.copy(), 3)))


def zipped_with_functions(x):
    return sum(
        f(u[0])
        for f, u in zip((np.sin, np.cos, lambda v: v * v), _steps(x.copy(), len(x)), strict=False)
    )


def instance_is_zipped(x):
    s = 0.0
    for u, d in zip(_Sweep(x.copy()), x, strict=False):
        s += np.sum(u) * d
    return s


def yields_one_list_again(x):
    def g():
        st = [x[0]]
        for k in range(3):
            st[0] = st[0] * x[k]
            yield st

    return sum(a[0] * b for a, b in zip(g(), (1.0, 2.0, 3.0), strict=False))


def loop_writes_the_other_source(x):
    m = np.outer(x, x)
    for r, u in zip(m, _steps(x.copy(), 9), strict=False):
        r += u
    return np.sum(m * m)


def key_is_found_at_once(x):
    y = x.copy()
    return heapq.nsmallest(
        2, ((k * x[0], u) for k, u in enumerate(_steps(y, 3))), key=lambda p: -p[1][0]
    )[0][0]


# No source runs further than Python runs it


def generator_before_the_shortest(x):
    y = x.copy()
    for _u, _k in zip(_steps(y, 9), range(2), strict=False):
        pass
    return y[0]


def generator_after_the_shortest(x):
    y = x.copy()
    for _k, _u in zip(range(2), _steps(y, 9), strict=False):
        pass
    return y[0]


def generator_never_starts(x):
    y = x.copy()
    for _k, _u in zip(x[:0], _steps(y, 9), strict=False):
        pass
    return y[0]


def map_before_the_shortest(x):
    y = x.copy()

    def g(v):
        y[0] *= v
        return v

    s = sum(a * b for a, b in zip(map(g, x), x[:2], strict=False))
    return s + y[0]


def sources_are_read_in_order(x):
    y = x.copy()
    s = 0.0
    for a, _u, c in zip(y, _steps(y, 9), y, strict=False):
        s += a * c * c
    return s


def endless_zip_has_an_else(x):
    s = 0.0
    for d, u in zip(x, _endless(x), strict=False):
        s += d * u[0]
        if s > 100:
            break
    else:
        s = s * s
    return s


def endless_zip_is_left(x):
    s = 0.0
    for d, u, e in zip(x, _endless(x), x[::-1], strict=False):
        s += d * u[0] * e
        if s > 1:
            break
    else:
        s = s * s
    return s


def endless_zip_returns(x):
    for k, u in zip(itertools.count(), _endless(x)):
        if k == 1:
            continue
        if u[0] < 0.5:
            return k * u[1]
    return 0.0


def endless_generator_is_sliced(x):
    return sum(u[0] for u in itertools.islice(_endless(x), 2, 9, 3))


def endless_generator_fills_an_array(x):
    return np.sum(np.fromiter((u[0] for u in _endless(x)), float, 4) ** 2)


def membership_stops_at_a_match(x):
    y = x.copy()

    def g():
        for k in range(5):
            y[4] *= x[k]
            yield k

    return y[4] * (2 in g()) + y[4]


def strict_zip(x):
    return sum(a * u[0] * c for a, u, c in zip(x, _steps(x.copy(), len(x)), x, strict=True))


def zip_inside_a_generator(x):
    def g():
        for a, u in zip(x, _steps(x.copy(), 7), strict=False):
            yield a * u[1]

    s = 0.0
    for v in g():
        s += v
        if s > 2:
            break
    return s


def accumulate_is_left_early(x):
    s = 0.0
    for t in itertools.accumulate(x[k] for k in range(100)):
        s += t
        if s > 4:
            break
    return s


# The loop changes what its source reads


def pairwise_sees_a_later_write(x):
    y = x.copy()
    s = 0.0
    for i, (a, b) in enumerate(itertools.pairwise(y)):
        s += a * b
        if i + 2 < len(y):
            y[i + 2] += a
    return s


def pairwise_keeps_its_second(x):
    y = x.copy()
    for i, (a, b) in enumerate(itertools.pairwise(y)):
        y[i + 1] += a * b
    return y @ y


def pairwise_over_a_list(x):
    y = [x[0], x[1], x[2], x[3]]
    s = 0.0
    for i, (a, b) in enumerate(itertools.pairwise(y)):
        s += a * b
        if i + 2 < len(y):
            y[i + 2] = y[i + 2] + a
    return s


def pairwise_over_a_generator(x):
    s = 1.0
    for a, b in itertools.pairwise(v * s for v in x):
        s = s + a * b * 0.1
    return s


def accumulate_sees_a_write(x):
    y = x.copy()
    s = 0.0
    for i, t in enumerate(itertools.accumulate(y)):
        s += t * t
        if i + 1 < len(y):
            y[i + 1] *= t
    return s


def accumulate_yields_its_total(x):
    m = np.outer(x, x)
    s = 0.0
    for r in itertools.accumulate(m):
        r *= 1.5
        s += r[0]
    return s + m[0, 1]


def zip_longest_sees_a_write(x):
    y = x.copy()
    s = 0.0
    for i, (a, b) in enumerate(itertools.zip_longest(y, y[:2], fillvalue=1.0)):
        s += a * b
        if i + 1 < len(y):
            y[i + 1] *= a
    return s


def vectorize_probes_first(x):
    y = x.copy()

    def g(v):
        y[3] += v
        return v * v

    return np.sum(np.vectorize(g)(y))


def generator_and_loop_draw(x):
    r = np.random.default_rng(0)

    def g():
        for _k in range(5):
            yield r.normal()

    return sum(a * b * r.normal() ** 2 for a, b in zip(g(), x, strict=False))


def variable_is_changed_and_restored(x):
    sign = 1.0
    s = 0.0

    def g():
        for v in x:
            yield v * sign

    for a, b in zip(g(), (1.0, 2.0, 3.0, 4.0), strict=False):
        s += a * b
        sign = -sign
    return s


def update_reads_its_dict(x):
    d = {0: x[0], 1: x[1], 2: x[2]}
    d.update((k, d[k - 1] * x[k]) for k in (1, 2))
    return d[2]


def extend_reads_its_deque(x):
    q = collections.deque([x[0]])
    q.extend(q[-1] * v for v in x)
    return q[-1]


# Several generators


def two_that_change_nothing(x):
    out = np.zeros(5)
    for k, (u, w) in enumerate(zip(_fresh(x, len(x)), _fresh(x * 2, len(x)), strict=False)):
        out[k] = u @ w
    return out @ x


def second_works_in_place(x):
    return sum(u @ w for u, w in zip(_fresh(x, len(x)), _steps(x.copy(), len(x)), strict=False))


def both_work_on_their_own_arrays(x):
    return sum(a * b for a, b in zip(_energies(x, len(x)), _energies(x * 2, len(x)), strict=False))


def two_running_totals(x):
    out = np.zeros(6)
    for k, (a, b) in enumerate(
        zip(
            itertools.accumulate(x, initial=1.0),
            itertools.accumulate(x * x, initial=0),
            strict=False,
        )
    ):
        out[k] = a * b
    return out @ out


def longest_is_not_the_generator(x):
    return sum(a * b for a, b in itertools.zip_longest((v for v in x if v > 1), x, fillvalue=2.0))


def pairs_are_checkpointed(x):
    u = x
    for a, b in s2sad.checkpointed(itertools.pairwise(x)):
        u = np.sin(u * (b - a))
    return u @ u


def generator_is_checkpointed(x):
    u = x
    for a in s2sad.checkpointed(v for v in x if v > 0.5):
        u = np.sin(u * a)
    return u @ u


# Refused


def one_writes_what_the_other_reads(x):
    y = x.copy()
    return sum(
        u @ w
        for u, w in zip(_steps(y, len(x)), _fresh(y, len(x)), strict=False)  # <- refused
    )


def both_work_in_place(x):
    return sum(
        u @ w
        for u, w in zip(_steps(x + 1, 3), _steps(x * 2, 3), strict=False)  # <- refused
    )


def checkpoints_over_work_in_place(x):
    s = 0.0
    for u in s2sad.checkpointed(_steps(x.copy(), len(x))):  # <- refused
        s += u[0]
    return s


def queue_grows_on_its_last_trip(x):
    q = [x[0]]
    s = 0.0
    for v in q:  # <- refused
        s += v
        if len(q) < 3:
            q.append(v * x[1])
    return s


def zipped_list_grows(x):
    us = [x[0]]
    for u, dt in zip(us, x, strict=False):  # <- refused
        us.append(u * dt)
    return us[-1]


def enumerated_list_grows(x):
    us = list(x)
    for k, u in enumerate(us):  # <- refused
        if k < 2:
            us.append(u * u)
    return sum(us) + k * x[0]


def list_grows_after_reversed(x):
    items = [x[0], x[1]]
    i = reversed(items)
    items.append(x[2])
    return sum(i)  # <- refused


def iterator_is_a_class(x):
    return sum(v * v for v in _Cursor(x))  # <- refused


CASES = [
    Case(zipped_with_a_list, (X,)),
    Case(zipped_with_an_array, (X,)),
    Case(mapped, (X,)),
    Case(unpacked_through_another, (X,)),
    Case(zipped_with_keys, (X,)),
    Case(taken_in_pairs, (X,)),
    Case(zipped_with_functions, (X,)),
    Case(instance_is_zipped, (X,)),
    Case(yields_one_list_again, (X,)),
    Case(loop_writes_the_other_source, (X,)),
    Case(key_is_found_at_once, (X,)),
    Case(generator_before_the_shortest, (X,)),
    Case(generator_after_the_shortest, (X,)),
    Case(generator_never_starts, (X,)),
    Case(map_before_the_shortest, (X,)),
    Case(sources_are_read_in_order, (X,)),
    Case(endless_zip_has_an_else, (X,)),
    Case(endless_zip_is_left, (X,)),
    Case(endless_zip_returns, (X,)),
    Case(endless_generator_is_sliced, (X,)),
    Case(endless_generator_fills_an_array, (X,)),
    Case(membership_stops_at_a_match, (X,)),
    Case(strict_zip, (X,)),
    Case(zip_inside_a_generator, (X,)),
    Case(accumulate_is_left_early, (X,)),
    Case(pairwise_sees_a_later_write, (X,)),
    Case(pairwise_keeps_its_second, (X,)),
    Case(pairwise_over_a_list, (X,)),
    Case(pairwise_over_a_generator, (X,)),
    Case(accumulate_sees_a_write, (X,)),
    Case(accumulate_yields_its_total, (X,)),
    Case(zip_longest_sees_a_write, (X,)),
    Case(vectorize_probes_first, (X,)),
    Case(generator_and_loop_draw, (X,)),
    Case(variable_is_changed_and_restored, (X,)),
    Case(update_reads_its_dict, (X,)),
    Case(extend_reads_its_deque, (X,)),
    Case(two_that_change_nothing, (X,)),
    Case(second_works_in_place, (X,)),
    Case(both_work_on_their_own_arrays, (X,)),
    Case(two_running_totals, (X,)),
    Case(longest_is_not_the_generator, (X,)),
    Case(pairs_are_checkpointed, (X,)),
    Case(generator_is_checkpointed, (X,)),
    Case(one_writes_what_the_other_reads, (X,), outcome="refused", reason="cannot run in step"),
    Case(both_work_in_place, (X,), outcome="refused", reason="cannot run in step"),
    Case(checkpoints_over_work_in_place, (X,), outcome="refused", reason="cannot run in step"),
    Case(
        queue_grows_on_its_last_trip,
        (X,),
        outcome="refused",
        reason="while it is being looped over",
    ),
    Case(zipped_list_grows, (X,), outcome="refused", reason="while it is being looped over"),
    Case(enumerated_list_grows, (X,), outcome="refused", reason="while it is being looped over"),
    Case(
        list_grows_after_reversed, (X,), outcome="refused", reason="while it is being looped over"
    ),
    Case(iterator_is_a_class, (X,), outcome="refused", reason="its own `__next__`"),
]

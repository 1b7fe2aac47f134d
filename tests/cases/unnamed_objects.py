"""An object that an expression or a loop still holds, while its only name may be rebound."""

import numpy as np

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])


class _Box:
    def __init__(self, v):
        self.v = v


def earlier_argument(x):
    a = _Box(x[0])

    def g():
        nonlocal a
        if x[1] > 5:
            a = _Box(x[2])
        a.v = a.v * x[3]
        return 1.0

    return (lambda p, q: p.v * q)(a, g())


def earlier_item_of_a_tuple(x):
    h = [[x[0]]]

    def g():
        if x[1] > 5:
            h[0] = [x[2]]
        h[0][0] = h[0][0] * x[3]
        return 1.0

    p, q = (h[0], g())
    return p[0] * q


def list_being_looped_over(x):
    items = [x[0], x[1], x[2]]
    s = 0.0
    for v in items:
        s += v
        if v > 5:
            items = [x[3], x[3], x[3]]
        items[2] = items[2] * v
    return s


def owner_of_an_updated_attribute(x):
    o = _Box(x[0])

    def g():
        nonlocal o
        if x[0] > 5:
            o = _Box(x[1])
        return x[2]

    o.v *= g()
    return o.v


def list_of_an_updated_item(x):
    items = [x[0]]

    def g():
        nonlocal items
        if x[0] > 5:
            items = [x[1]]
        return x[2]

    items[0] *= g()
    return items[0]


def list_inside_an_iterator(x):
    a = [x[0], x[1]]
    g = iter(a)
    if x[0] > 5:
        a = [x[1], x[1]]
    a[1] = x[3] * x[4]
    return sum(g)


def list_inside_a_bound_method(x):
    a = [x[0]]
    f = a.append
    if x[0] > 5:
        a = [x[1]]
    f(x[2])
    return a[-1]


def list_shrinks_under_any(x):
    items = list(x)
    return x[0] * any(items.pop() > 5 for v in items) + sum(items)  # <- refused


CASES = [
    Case(earlier_argument, (X,)),
    Case(earlier_item_of_a_tuple, (X,)),
    Case(list_being_looped_over, (X,)),
    Case(owner_of_an_updated_attribute, (X,)),
    Case(list_of_an_updated_item, (X,)),
    Case(list_inside_an_iterator, (X,)),
    Case(list_inside_a_bound_method, (X,)),
    Case(list_shrinks_under_any, (X,), outcome="refused", reason="while it is being looped over"),
]

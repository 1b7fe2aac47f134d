"""Writes whose right side is, overlaps or changes their target."""

import numpy as np

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])
PERM = np.array([2, 0, 1, 4, 3])


def permuted_into_itself(x):
    y = x * x
    y[PERM] = y
    return y @ x


def permuted_from_its_reverse(x):
    y = x * x
    y[PERM] = y[::-1]
    return y @ x


def permuted_and_added(x):
    y = x * x
    y[PERM] += y
    return y @ x


def rows_are_permuted(x):
    y = np.outer(x, x * x)
    y[PERM] = y
    return x @ y @ x


def columns_are_permuted(x):
    y = np.outer(x, x * x)
    y[:, PERM] = y
    return x @ y @ x


def added_at_a_permutation(x):
    y = x * x
    np.add.at(y, PERM, y)
    return y @ x


def added_at_a_slice(x):
    y = x * x
    np.add.at(y, slice(None), y)
    return y @ x


def put_along_its_axis(x):
    y = x * x
    np.put_along_axis(y, PERM, y, 0)
    return y @ x


def right_side_writes_the_mask(x):
    y = x * x
    m = y > 1

    def g():
        m[:] = m[::-1].copy()
        m[0], m[1] = (m[1], m[0])
        return x[0]

    y[m] *= g()
    return y @ x


def assigned_its_transpose(x):
    y = np.outer(x, x * x)
    y[:] = y.T
    return x @ y[0]


def own_row_is_subtracted(x):
    y = np.outer(x, x * x)
    y -= y[1]
    return np.sum(y * y)


def divided_by_a_view_of_an_entry(x):
    y = x * x
    y /= y[0, ...]
    return y @ x


def taken_into_itself(x):
    y = x * x
    np.take(y, PERM, out=y)
    return y @ x


def right_side_lengthens_the_list(x):
    items = [x[0], x[1]]

    def g():
        items.append(x[2])
        yield x[3]

    items[:1] = g()
    return items[-1] * len(items)


CASES = [
    Case(permuted_into_itself, (X,)),
    Case(permuted_from_its_reverse, (X,)),
    Case(permuted_and_added, (X,)),
    Case(rows_are_permuted, (X,)),
    Case(columns_are_permuted, (X,)),
    Case(added_at_a_permutation, (X,)),
    Case(added_at_a_slice, (X,)),
    Case(put_along_its_axis, (X,)),
    Case(right_side_writes_the_mask, (X,)),
    Case(assigned_its_transpose, (X,)),
    Case(own_row_is_subtracted, (X,)),
    Case(divided_by_a_view_of_an_entry, (X,)),
    Case(taken_into_itself, (X,)),
    Case(right_side_lengthens_the_list, (X,)),
]

"""Arrays that a library gives out, and that it also keeps."""

import collections
import operator
import pickle

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import optimize, sparse, stats

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])
PICKLED_TWICE = pickle.dumps((X[:2],) * 2)


def diagonal(n=2):
    return sparse.eye(n).maximum(0)  # a method that only the host has


def entries_are_fetched_after_each_change(x):
    m = diagonal()
    entries, total = m.data, 0.0
    for k in range(len(x)):
        operator.imul(m, 1.5)
        entries = m.data
        total += m.nnz * entries @ x[:2] * x[k]
    return total


def entries_are_used_before_each_change(x):
    m = diagonal()
    entries, total = np.zeros(2), 0.0
    for k in range(len(x)):
        entries = m.data
        total += entries @ x[:2] * x[k]
        operator.imul(m, 1.5)
    return total * len(entries)


def copies_are_collected(x):
    m = diagonal()
    seen = []
    for _ in range(len(x)):
        operator.imul(m, 1.5)
        seen.append(m.data.copy())
    return np.array(seen)[:, 0] @ x**2


def change_and_use_are_on_two_branches(x):
    m, total = diagonal(), 0.0
    for k in range(len(x)):
        entries = m.data
        if k % 2:
            operator.imul(m, 1.5)
        else:
            total += entries[0] * x[k] ** 2
    return total


def new_array_is_written(x):
    m = diagonal()
    dense = m.toarray()
    dense *= x[:2]
    return np.sum(dense**2) * m.sum()


def part_of_a_result_is_written(x):
    found = optimize.lsq_linear(np.eye(2), np.array([1.0, 2.0]))
    best = found["x"]
    best *= x[:2]
    return best @ best + found["cost"]


def new_arrays_in_a_tuple_are_written(x):
    (quantiles, ordered), _ = stats.probplot(np.array([3.0, 1.0, 2.0]))
    ordered *= x[:3]
    return quantiles @ ordered**2


def view_is_used_before_the_write(x):
    a = np.ones(4)
    total = as_strided(a, (2,), (16,)) @ x[:2]
    a *= 2
    return total * a[0] * x[2]


def function_has_no_module(x):
    return len(np.ndarray.tobytes(np.ones(2))) * x[0] ** 2


def entries_change_after_they_are_taken(x):
    m = diagonal()
    entries = m.data
    operator.imul(m, 3.0)  # <- refused
    return m.sum() * entries @ x[:2]


def many_entries_change(x):
    m = diagonal(10_000)
    entries = m.data[:2]
    m.setdiag(3.0)  # <- refused
    return entries @ x[:2]


def originals_are_collected(x):
    m = diagonal()
    seen = []
    for _ in range(len(x)):
        operator.imul(m, 1.5)  # <- refused
        seen.append(m.data)
    return m.nnz * np.array(seen)[:, 0] @ x


def entries_are_carried_to_the_next_trip(x):
    m = diagonal()
    previous, total = np.zeros(2), 0.0
    while total < 9:
        operator.imul(m, 1.5)  # <- refused
        total += previous @ x[:2]
        previous = m.data
    return total


def recursion_changes_the_entries(x):
    m = diagonal()
    entries = m.data

    def descend(k):
        if k == len(x):
            operator.imul(m, 3.0)  # <- refused
            return 1.0
        return x[k] * descend(k + 1)

    return descend(0) * entries[0]


def array_in_a_tuple_changes(x):
    m = diagonal()
    entries, _ = operator.attrgetter("data", "nnz")(m)
    operator.imul(m, 3.0)  # <- refused
    return entries @ x[:2]


def library_changes_what_is_viewed(x):
    a = np.arange(4.0)
    view = as_strided(a, (2,), (16,))
    np.random.RandomState(1).shuffle(a)  # <- refused
    return view @ x[:2]


def lent_array_changes_after_it_is_fetched(x):
    a = np.ones(2)
    kept = collections.UserList([a])
    same = kept[0]  # <- refused
    a *= 3
    return same @ x[:2]


def result_of_a_method_is_written(x):
    parts = optimize.OptimizeResult(a=np.ones(2))
    parts.get("a")[0] = 3.0  # <- refused
    return parts["a"] @ x[:2]


def item_is_written(x):
    found = optimize.lsq_linear(np.eye(2), np.array([1.0, 2.0]))
    best = found["x"]  # <- refused
    best *= 3
    return found.x @ x[:2]


def library_writes_the_entries(x):
    m = sparse.diags_array([1.0, 2.0, 3.0]).maximum(0)
    np.random.RandomState(0).shuffle(m.data)  # <- refused
    return m.diagonal() @ x[:3]


def iterator_gives_out_entries(x):
    a = np.ones(2)
    cursor = np.nditer(a, op_flags=[["readwrite"]], casting="no")
    cursor[0][...] = 3.0  # <- refused
    return a @ x[:2]


def one_array_is_given_out_twice(x):
    first, second = pickle.loads(PICKLED_TWICE)  # <- refused
    first *= 3
    return second @ x[:2]


CASES = [
    Case(entries_are_fetched_after_each_change, (X,), outcome="right"),
    Case(entries_are_used_before_each_change, (X,), outcome="right"),
    Case(copies_are_collected, (X,), outcome="right"),
    Case(change_and_use_are_on_two_branches, (X,), outcome="right"),
    Case(new_array_is_written, (X,), outcome="right"),
    Case(part_of_a_result_is_written, (X,), outcome="right"),
    Case(new_arrays_in_a_tuple_are_written, (X,), outcome="right"),
    Case(view_is_used_before_the_write, (X,), outcome="right"),
    Case(function_has_no_module, (X,), outcome="right"),
    Case(
        entries_change_after_they_are_taken,
        (X,),
        outcome="refused",
        reason="an earlier call gave out",
    ),
    Case(many_entries_change, (X,), outcome="refused", reason="an earlier call gave out"),
    Case(originals_are_collected, (X,), outcome="refused", reason="an earlier call gave out"),
    Case(
        entries_are_carried_to_the_next_trip,
        (X,),
        outcome="refused",
        reason="an earlier call gave out",
    ),
    Case(recursion_changes_the_entries, (X,), outcome="refused", reason="an earlier call gave out"),
    Case(array_in_a_tuple_changes, (X,), outcome="refused", reason="an earlier call gave out"),
    Case(
        library_changes_what_is_viewed, (X,), outcome="refused", reason="an earlier call gave out"
    ),
    Case(lent_array_changes_after_it_is_fetched, (X,), outcome="refused", reason="returns a view"),
    Case(result_of_a_method_is_written, (X,), outcome="refused", reason="returns a view"),
    Case(one_array_is_given_out_twice, (X,), outcome="refused", reason="would not see the change"),
    Case(item_is_written, (X,), outcome="refused", reason="would not see the change"),
    Case(library_writes_the_entries, (X,), outcome="refused", reason="would not see the change"),
    Case(iterator_gives_out_entries, (X,), outcome="refused", reason="returns a view"),
]

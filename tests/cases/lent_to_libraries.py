"""Libraries that change or keep what they are given, or give back a view of it."""

import collections
import heapq
import operator
import random

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy import sparse

from tests.support.case import Case

X = np.array([0.7, 1.3, 0.4, 1.9, 1.1])
ON_THE_HOST = {"maxprint": 9}  # an option that leaves the matrix to SciPy


def matrix_keeps_its_entries(x):
    entries = np.ones(2)
    m = sparse.csr_matrix((entries, [0, 1], [0, 1, 2]), **ON_THE_HOST)
    entries[0] = 3
    return np.sum(m.toarray() @ x[:2] ** 2)


def entries_change_on_each_trip(x):
    entries = np.ones(2)
    m = sparse.csr_matrix((entries, [0, 1], [0, 1, 2]), **ON_THE_HOST).T
    total = 0.0
    for k in range(len(x)):
        entries *= 1.5
        total += m.sum() * x[k] ** 2
    entries[1] = 0
    return total + m.diagonal() @ x[:2]


def matrix_changes_its_entries(x):
    entries = np.array([1.0, 2.0])
    m = sparse.csr_matrix((entries, [0, 1], [0, 1, 2]), **ON_THE_HOST)
    before = entries @ x[:2] ** 2 + entries[0] * x[2]
    m *= 3
    return before + entries[0] * x[3] + m.sum()


def object_keeps_an_array_in_a_list(x):
    a = np.ones(2)
    kept = collections.UserList([a])
    a *= 3
    return kept[0][0] * x[0]


def buffer_writes_its_array(x):
    a = np.ones(2)
    view = memoryview(a)
    view[0] = 3.0
    return a @ x[:2] * view[0]


def recursion_reads_the_object(x):
    a = np.ones(len(x))
    view = memoryview(a)
    a[2] = 4

    def tail(k):
        return 1.0 if k == len(x) else view[k] * x[k] * tail(k + 1)

    return tail(0)


def exception_is_looked_at(x):
    error = ValueError(3.0)
    return error.args[0] * x[0] + isinstance(error, ValueError) * x[1]


def list_is_shuffled(x):
    order = [0, 1, 2, 3, 4]
    np.random.default_rng(1).shuffle(order)
    return x[order[0]]  # <- refused


def growing_list_is_shuffled(x):
    order = list(range(len(x)))
    random.Random(1).shuffle(order)
    return x[order[0]] * x[order[1]] ** 2


def growing_list_becomes_a_heap(x):
    heap = [-k for k in range(len(x))]
    heapq.heapify(heap)  # <- refused
    return heap[0] * x[0]


def operator_changes_a_list(x):
    weights = [1, 2]
    operator.delitem(weights, 0)
    return weights[0] * x[0]  # <- refused


def set_has_two_names(x):
    first = {1}
    second = first
    first |= {2}
    return len(second) * x[0]


def attribute_is_written(x):
    m = sparse.csr_matrix(np.eye(2), **ON_THE_HOST)
    m.data[0] = x[1]  # <- refused
    return m.toarray()[0, 0] * x[0]


def result_is_the_argument(x):
    a = np.ones(2)
    same = np.require(a, float, like=a)  # <- refused
    same *= 2
    return a[0] * x[0]


def result_is_a_view(x):
    a = np.ones(4)
    view = as_strided(a, (2,), (16,))  # <- refused
    a *= 2
    return view[0] * x[0]


CASES = [
    Case(matrix_keeps_its_entries, (X,), outcome="right"),
    Case(entries_change_on_each_trip, (X,), outcome="right"),
    Case(matrix_changes_its_entries, (X,), outcome="right"),
    Case(object_keeps_an_array_in_a_list, (X,), outcome="right"),
    Case(buffer_writes_its_array, (X,), outcome="right"),
    Case(recursion_reads_the_object, (X,), outcome="right"),
    Case(exception_is_looked_at, (X,), outcome="right"),
    Case(growing_list_is_shuffled, (X,), outcome="either", reason="has changed a list"),
    Case(list_is_shuffled, (X,), outcome="refused", reason="may have changed it"),
    Case(growing_list_becomes_a_heap, (X,), outcome="refused", reason="has changed a list"),
    Case(operator_changes_a_list, (X,), outcome="refused", reason="may have changed it"),
    Case(set_has_two_names, (X,)),
    Case(attribute_is_written, (X,), outcome="refused", reason="would not see the change"),
    Case(result_is_the_argument, (X,), outcome="refused", reason="returns a view"),
    Case(result_is_a_view, (X,), outcome="refused", reason="returns a view"),
]

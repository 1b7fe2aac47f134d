"""Corners of control flow, recursion and aliasing that each need a part of the compiler."""

import math

import numpy as np

from tests.support.case import Case

X = np.array([0.7, -1.3, 0.4, 1.9, -0.6])
M = np.array([[1.2, 0.5, -0.7], [0.3, -1.4, 0.9], [0.8, 1.7, 0.6]])


def _sort_in_place(a, low, high):
    if low >= high:
        return
    pivot, i = a[high], low
    for j in range(low, high):
        if a[j] < pivot:
            a[i], a[j] = a[j], a[i]
            i += 1
    a[i], a[high] = a[high], a[i]
    _sort_in_place(a, low, i - 1)
    _sort_in_place(a, i + 1, high)


def recursion_that_writes(x):
    y = np.sin(x)
    _sort_in_place(y, 0, len(y) - 1)
    return y * x


def _determinant(m):
    if len(m) == 1:
        return m[0, 0]
    total = 0
    for j in range(len(m)):
        minor = np.empty((len(m) - 1, len(m) - 1))
        minor[:, :j], minor[:, j:] = m[1:, :j], m[1:, j + 1 :]
        total += (-1) ** j * m[0, j] * _determinant(minor)
    return total


def recursion_inside_a_loop(m):
    return _determinant(m)


def recursion_on_views(x):
    if len(x) == 1:
        return x
    half = len(x) // 2
    return np.concatenate(
        [recursion_on_views(x[half:]) * x[0], np.sin(recursion_on_views(x[:half]))]
    )


def recursive_closure(p, n):
    def go(k):
        return p if k == 0 else math.sin(go(k - 1)) * p

    first = go(n)
    p = p * p
    return first + go(n - 1)


def recursion_returns_a_pair(p, n):
    if n == 0:
        return p, 1
    a, b = recursion_returns_a_pair(math.cos(p), n - 1)
    return a * b + p, a - b


def recursion_fills_a_list(p, n):
    found = []

    def visit(v, k):
        if k:
            visit(v * 0.5, k - 1)
            found.append(v * v)
            visit(math.sin(v), k - 1)

    visit(p, n)
    return np.array(found)


def recursion_with_a_break(p, n):
    total = p
    while n > 0:
        n -= 1
        total = total * 0.5 + math.tanh(recursion_with_a_break(total, n))
        if total > 1.4:
            break
    return total


def condition_calls_a_helper_that_writes(x):
    def shrink(v):
        v *= 0.5 * v[0]
        return np.sum(v * v)

    y, count = x.copy(), 0
    while shrink(y) > 1e-4:
        count += 1
    else:
        count += 10
    return y * count


def array_grows_each_trip(x, n):
    y = x[:1]
    for _ in range(n):
        y = np.concatenate((y * x[1], np.sin(y[-1:])))
    return y


def three_buffers_rotate(x, n):
    a, b, c = x.copy(), np.sin(x), np.zeros(5)
    for _ in range(n):
        c[1:-1] = 2 * b[1:-1] - a[1:-1] + 0.1 * b[2:] * b[:-2]
        a, b, c = b, c, a
    return a + b * c


def history_holds_one_array_many_times(x):
    y, seen = x.copy(), []
    while y[0] > 0.1:
        seen.append(y)
        y *= x[0]
    return seen[0] * seen[-1]


def stack_is_pushed_and_popped(x):
    stack, total = [x[0]], 0.0
    for v in x:
        if v > 0:
            stack.append(v * stack[-1])
        elif len(stack) > 1:
            total += stack.pop() * v
        stack[0] = stack[0] * v
    return total + stack[0]


def best_starts_as_none(m):
    best = None
    for row in m:
        if best is None or np.sum(row * row) > np.sum(best * best):
            best = row
    return best * best[0]


def function_chosen_at_run_time(p):
    for k in range(4):
        step = math.sin if p > 0.6 else (lambda v, k=k: v * v + k)
        p = step(p)
    return p


def slices_by_run_time_steps(x, step):
    y = x * x
    y[::step] = y[::-step] * x[0]
    return y[4:0:-step]


def small_state_of_another_length(y, n):
    for _ in range(n):
        y = 0.5 * y + np.array([y[0] * y[-1], np.sin(y[0])])
    return y


def pairs_within_a_cutoff(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i):
            gap = (x[i] - x[j]) ** 2 + (x[i - 1] - x[j - 1]) ** 2 + x[i] * x[j] * x[0]
            if gap < 2.0:
                total += math.exp(-gap)
    return total


def sum_over_pairs(x):
    total = 0.0
    for i in range(len(x)):
        for j in range(i + 1, len(x)):
            if (gap := x[i] - x[j]) > 0:
                total += 1.0 / (1.0 + gap * gap)
    return total


def written_copy_of_a_transpose(m):
    a = m.T.copy() * 2.0
    a.ravel()[1] = m[2, 2] * m[0, 1]
    return a * m


def transposed_argument_is_written(m):
    m[0] *= m[1]
    a = m.T * 2.0
    a.reshape(-1)[1] = m[2, 2]
    return a


def scaled_operand_is_overwritten(x):
    halves = (0.5 * x) ** 2
    x[2] -= 3.0
    return halves * x


def chosen_array_is_kept_in_a_list(x):
    kept = []
    for v in x:
        kept.append(x * v if v > 0 else np.sin(x))
    return kept[0] * kept[1]


def scratch_is_filled_then_read(x):
    total = 0.0
    for v in x:
        pair, scaled, copied = np.array([v, 1.0]), x * v, x.copy()
        pair[1] = v * v
        scaled[1:] *= x[1:]
        copied[0] = np.sin(v)
        total += pair[0] * pair[1] + np.sum(scaled * scaled) + np.sum(copied * scaled)
    return total


def carried_array_is_only_sometimes_replaced(x):
    y, seen = x, []
    while len(seen) < 3:
        seen.append(y)
        if len(seen) == 2:
            y = np.sqrt(1.0 + y**2)
    return np.sin(y[::-1]) * seen[0]


def array_without_axes_is_used_twice(s):
    held = np.asarray(s * s)
    return held.reshape(1) * np.atleast_1d(held)


def single_precision_in_a_loop(x, rate):
    total = 0.0
    for k in range(len(x)):
        total = total * rate + x[k] * math.sqrt(k + 1.0)
    return max(total, 0) * x


def integer_power_is_an_index(x, n):
    return x[2**n] * 2**-n * x[(-1) ** n]


def zero_trips_over_nothing(x, empty):
    total = x[0]
    for _ in range(len(empty)):
        total = total * empty[0] + np.sum(empty[1:] * x)
    return total * total


CASES = [
    Case(recursion_that_writes, (X,)),
    Case(recursion_inside_a_loop, (M,)),
    Case(recursion_on_views, (X,)),
    Case(recursive_closure, (0.8, 3)),
    Case(recursion_returns_a_pair, (0.8, 3)),
    Case(recursion_fills_a_list, (0.8, 3)),
    Case(recursion_with_a_break, (0.8, 3)),
    Case(condition_calls_a_helper_that_writes, (X,)),
    Case(array_grows_each_trip, (X, 3)),
    Case(three_buffers_rotate, (X, 4)),
    Case(history_holds_one_array_many_times, (X,)),
    Case(stack_is_pushed_and_popped, (X,)),
    Case(best_starts_as_none, (M,)),
    Case(function_chosen_at_run_time, (0.8,)),
    Case(slices_by_run_time_steps, (X, 2)),
    Case(small_state_of_another_length, (X[:2], 3), tag="the same"),
    Case(small_state_of_another_length, (X[:1], 3), tag="stretched"),
    Case(pairs_within_a_cutoff, (X,)),
    Case(sum_over_pairs, (X,)),
    Case(written_copy_of_a_transpose, (M,)),
    Case(transposed_argument_is_written, (M,), tag="C"),
    Case(transposed_argument_is_written, (np.asfortranarray(M),), tag="Fortran"),
    Case(scaled_operand_is_overwritten, (X,)),
    Case(chosen_array_is_kept_in_a_list, (X,)),
    Case(scratch_is_filled_then_read, (X,)),
    Case(carried_array_is_only_sometimes_replaced, (X,)),
    Case(array_without_axes_is_used_twice, (0.8,)),
    Case(single_precision_in_a_loop, (X.astype(np.float32), 0.7), (0, 1), rtol=1e-3),
    Case(integer_power_is_an_index, (X, 1)),
    Case(zero_trips_over_nothing, (X, np.zeros(0)), (0, 1)),
]

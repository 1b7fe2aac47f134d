"""Branches, loops, recursion and calls. The gradient is that of the path taken."""

import math

import numpy as np

from tests.support.case import Case

X = np.array([0.7, -1.3, 0.4, 1.9, -0.6])
GRID = np.array([[0.3, -0.8, 1.1], [0.9, 1.7, -0.2], [-1.4, 0.5, 2.3]])
SWITCHED_ON = True
ONE_STEP = np.array([1.0])


# Straight-line code


def polynomial(p, q, r):
    return p * q * r + (p - r) * q + p * p + 4 * r


def unused_and_returned(p, q):
    return p


def two_results(p, q):
    shared = p - 3 * q
    return 5 * shared, 5 * shared


# Branches


def three_way(p, q):
    if p > q + 1:
        r = p * p - q
    elif p > q:
        r = math.sin(p * q)
    else:
        r = q / p
    return r * q


def branch_on_earlier_branch(p, q):
    r = q
    if p < q:  # noqa: SIM108
        r = p - q
    else:
        r = p * q
    if r < p:
        return r * p
    else:
        return q - r


def first_nonzero(p, q):
    if p:
        return p * p
    return 3 * q


def constant_conditions(x):
    if False:
        return 0
    if SWITCHED_ON:
        x = x
    if True:
        return x * 0.35
    else:
        return 1


def int_above_threshold(p):
    if p > 2:
        return 7
    return 1.5 * p


def size_one_conditions(p, q):
    r = p
    if p > q:
        r = p * q
        if r > p:  # noqa: SIM108
            r = r + q
        else:
            r = r * r
    else:
        r = q - p
    return r * r


def defined_on_one_branch(p, wanted):
    if wanted:
        extra = math.exp(p)
    r = p * p
    if wanted:
        r *= extra
    return r


def guard_protects_domain(p):
    r = p * p
    if p > 0 and math.log(p) > -1:
        r += math.sqrt(p)
    if p < 0 or 1 / math.sqrt(p) < 2:
        r *= p
    return r


def and_or_yield_operands(p, q, r):
    return (p or q) * (q and r) + (not p) * r


def ternaries(x):
    total = 0.0
    for v in x:
        total += v * v if v > 1 else (math.sqrt(v) if v > 0 else 2)
    return total


def chained_comparison(x, low, high):
    total = 0.0
    for i in range(len(x)):
        if low < x[i] <= high != low:
            total += (x[i] - low) * (high - x[i])
    return total


# Loops


def square_until(p, limit):
    while p < limit:
        p = p * p
    return p


def bound_only_steers(limit):
    r = 3
    while r < limit:
        r = r * r
    return r


def product(p, q):
    return p * q


def loop_overwrites_result(p, q, n):
    r = p / q
    k = 0
    while k < n:
        r = product(p, q)
        k = k + 1
    return r


def scaled_by_counter(p):
    r = p * p * p
    k = 3
    while k <= 5:
        r = r * k
        k += 1
    for factor in (2, 0.25):
        r = r * factor
    return r


def size_one_counter(x, stop, run):
    r = x
    k = ONE_STEP
    if run > ONE_STEP:
        while k < stop:
            r = r * x + 0.1
            k = k + ONE_STEP
    return r + r


def nested_while(p):
    row = 0
    total = 0
    while row < p:
        col = 0
        row += 1
        while col < row:
            col += 1
            total = total + math.cos(col * p)
    return total


def triangular_for(a):
    total = 0
    for i in range(a.shape[0]):
        for j in range(i + 1):
            total += a[i, j] * a[j][i] * (j + 1)
    return total


def over_tuple_argument(terms, start):
    for term in terms:
        start = start * 0.5 + term * start
    return start


def negative_steps(x, step):
    r = 0.0
    for i in range(len(x) - 1, -1, step):
        r = r * x[0] + x[i]
    return r


def defined_only_in_loop(x):
    for i in range(1, len(x)):
        last = x[i] * x[i - 1]
    return last * i


def break_and_continue(x, cap):
    total = 1.0
    for v in x:
        if v < 0:
            continue
        if v > cap:
            break
        total *= 1 + v
    else:
        total = total * total
    return total * cap


def while_else(p, tries):
    while tries > 0:
        tries -= 1
        p = p * math.cos(p) + 0.9
        if p > 1.3:
            break
    else:
        p = -p * p
    return p


def newton_root(p):
    root = p
    while True:
        better = 0.5 * (root + p / root)
        if abs(better - root) < 1e-13:
            return better
        root = better


def return_from_nested_loops(a, target):
    total = 0.0
    for i in range(3):
        for j in range(3):
            total += a[i, j] * a[i, j]
            if total > target:
                return total * a[j, i]
            if a[i, j] < 0:
                break
    return -total


def rotating_variables(p, q, n):
    for _ in range(n):
        p, q = q, math.sin(p) + 0.5 * q
    return p * q


# Tuples and lists of scalars


def tuple_built_in_fixed_loop(p):
    powers = ()
    for k in range(4):
        powers = powers + (p**k,)
    return powers


def tuple_built_in_open_loop(p, n):
    powers = ()
    while len(powers) < n:
        powers = powers + (p * len(powers),)
    return powers


def list_subscripts(p, q, k):
    items = [p, 4.0, q * p]
    return items[0] * items[-1] + items[k]


def tuple_tail(items):
    return items[1:]


# Recursion


def factorial(n):
    if n == 0:
        return 1
    return n * factorial(n - 1)


def factorial_with_dead_branch(n):
    if n != 0:
        return factorial_with_dead_branch(n - 1) * n
    elif n == 2:
        return factorial_with_dead_branch(n - 2)
    else:
        return 1


def count_down(p):
    if p > 0:
        return count_down(p - 2)
    return p


def recursion_to_constant(n):
    if n <= 2:
        if n == 2:
            return recursion_to_constant(n - 1)
        return 9
    return recursion_to_constant(n - 1)


def ping(p, n):
    return p if n == 0 else pong(math.sin(p) + p, n - 1)


def pong(p, n):
    return -p if n == 0 else p * ping(0.5 * p, n - 1)


def tree_recursion(p, n):
    if n < 2:
        return p + n
    return math.tanh(tree_recursion(p, n - 1)) + p * tree_recursion(0.9 * p, n - 2)


def divide_and_conquer(x, low, high):
    if high - low == 1:
        return x[low]
    middle = (low + high) // 2
    return divide_and_conquer(x, low, middle) * math.cos(divide_and_conquer(x, middle, high))


def shrink_until_small(x):
    if np.dot(x, x) < 0.5:
        return np.sum(x * x * x)
    return x[0] * shrink_until_small(0.6 * x)


# Calls and closures


def closure_called_twice(p, q):
    def times_q(v):
        return v * q

    def plain(u, v):
        return u * v

    return plain(times_q(p), times_q(q * p))


def closures_choose_captured(p, q):
    def ignores_argument(v):
        return p * p * q

    def choose(v):
        if v < 1:
            return q
        return p

    return ignores_argument(q) + choose(p) * choose(q)


def closure_sees_rebinding(p):
    scale = p

    def scaled(v):
        return scale * v

    first = scaled(2.0)
    scale = math.exp(p)
    return first + scaled(p)


def affine(v, slope=2.0, *, offset=0.5):
    return slope * v + offset


def keywords_and_defaults(p, q, power=3):
    return affine(p) * affine(slope=p, v=q) + affine(q, offset=p) ** power


def iterate(f, v, n):
    for _ in range(n):
        v = f(v)
    return v


def functions_as_arguments(p, q):
    return iterate(math.sin, p, 2) * iterate(affine, q, 2) + iterate(lambda v: v * q, p, 3)


BOTH = (0, 1)

CASES = [
    Case(polynomial, (4, -2, 5), (0, 1, 2), expect=(-4.0, 19.0, -2.0), tag="ints"),
    Case(polynomial, (1.5, 2, 0.25), (0, 2), tag="int among floats"),
    Case(unused_and_returned, (1.2, 3.4), BOTH),
    Case(two_results, (6, 1), BOTH, expect=(10.0, -30.0)),
    Case(three_way, (2.9, 0.8), BOTH, tag="if"),
    Case(three_way, (1.2, 0.8), BOTH, tag="elif"),
    Case(three_way, (0.3, 0.8), BOTH, tag="else"),
    Case(branch_on_earlier_branch, (2.5, 1.5), BOTH),
    Case(first_nonzero, (1.5, 2.0), BOTH, tag="true"),
    Case(first_nonzero, (0.0, 2.0), BOTH, expect=(0.0, 3.0), tag="false"),
    Case(constant_conditions, (GRID,)),
    Case(int_above_threshold, (2.5,), tag="int side"),
    Case(int_above_threshold, (2,), expect=(1.5,), tag="on the threshold"),
    Case(size_one_conditions, (np.array([1.5]), np.array([0.6])), BOTH),
    Case(defined_on_one_branch, (0.8, True), tag="defined"),
    Case(defined_on_one_branch, (0.8, False), tag="never defined"),
    Case(guard_protects_domain, (-0.7,)),
    Case(and_or_yield_operands, (0.0, 1.5, 2.5), (0, 1, 2), expect=(0.0, 2.5, 2.5)),
    Case(ternaries, (X,)),
    Case(chained_comparison, (X, -1.0, 1.0), (0, 1, 2)),
    Case(square_until, (1.3, 20.0), BOTH),
    Case(square_until, (5, 30), expect=(500.0,), tag="ints"),
    Case(bound_only_steers, (50.0,)),
    Case(loop_overwrites_result, (1.5, 2.5, 6), BOTH),
    Case(loop_overwrites_result, (1.5, 2.5, 0), BOTH, tag="zero trips"),
    Case(scaled_by_counter, (2,), expect=(360.0,)),
    Case(size_one_counter, (X, np.array([4.5]), np.array([2.0]))),
    Case(nested_while, (3.4,)),
    Case(triangular_for, (GRID,)),
    Case(over_tuple_argument, ((0.4, 1.1, -0.7), 1.3), BOTH),
    Case(over_tuple_argument, ((2, 5, 3), 1.3), (1,), tag="ints"),
    Case(negative_steps, (X, -2)),
    Case(negative_steps, (X, 1), tag="zero trips"),
    Case(defined_only_in_loop, (X,)),
    Case(break_and_continue, (X, 1.5), BOTH, tag="break"),
    Case(break_and_continue, (X, 2.5), BOTH, tag="else"),
    Case(while_else, (0.2, 5), tag="break"),
    Case(while_else, (0.2, 1), tag="else"),
    Case(newton_root, (7.3,)),
    Case(return_from_nested_loops, (GRID, 3.0)),
    Case(rotating_variables, (0.4, 1.1, 5), BOTH),
    Case(tuple_built_in_fixed_loop, (1.3,)),
    Case(tuple_built_in_open_loop, (1.3, 3), outcome="either", reason="changes its structure"),
    Case(list_subscripts, (1.2, -0.7, 2), BOTH),
    Case(tuple_tail, ((0.5, 1.5, 2.5, 3.5),)),
    Case(factorial, (3,), expect=(11.0,)),
    Case(factorial_with_dead_branch, (4,), expect=(50.0,)),
    Case(count_down, (8,), expect=(1.0,)),
    Case(recursion_to_constant, (6,), expect=(0.0,)),
    Case(ping, (0.9, 5)),
    Case(tree_recursion, (0.6, 6)),
    Case(divide_and_conquer, (X, 0, 5)),
    Case(shrink_until_small, (X,)),
    Case(closure_called_twice, (1.4, -0.8), BOTH),
    Case(closures_choose_captured, (0.6, 1.7), BOTH),
    Case(closure_sees_rebinding, (0.7,)),
    Case(keywords_and_defaults, (0.6, -1.1), BOTH),
    Case(functions_as_arguments, (0.6, 1.2), BOTH),
]

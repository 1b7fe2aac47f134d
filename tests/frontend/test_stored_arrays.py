"""What a call stores in state shares what it shares in plain Python: no less, and no more."""

import itertools
import types

import numpy as np
import pytest

import s2sad


def twice(x, n, s):
    s.a = s.b = np.zeros(2)
    s.c, s.d = np.zeros(2), np.zeros(2)
    return x[0]


def with_views(x, n, s):
    s.a = y = np.outer(x, x)
    s.b, s.c, s.d = y[1:, ::-2], y.T[-n], y.reshape(-1)[n : n + 5, None]
    return y[0, 0]


def only_views(x, n, s):
    y = x * x
    s.a, s.b = y[:2], y[n:]
    s.c = s.d = y[::-1][:1]
    return y[0]


def arguments(x, n, s):
    s.a, s.b, s.c = x, x[n:], x.copy()
    return x[0]


def views_of_state(x, n, s):
    s.a, s.b, s.c = s.grid[n, 1:], s.grid.T[::2], s.u[::-1]
    s.u += 1.0
    return x[0] * s.c[0]


def on_a_branch(x, n, s):
    s.a = x * 2.0
    if n > 1:
        s.b, s.c = s.a, s.u
    else:
        s.b, s.c = x * 2.0, s.a[1:]
    return s.b[0]


def leapfrog(x, n, s):
    previous = current = x * 1.0
    for _ in range(n):
        previous, current = current, current + 0.0 * previous
    s.a, s.b = previous, current
    return current[0]


def best_so_far(x, n, s):
    k, best, current = 0, s.u, x
    while k < 2:
        for j in range(2):
            current = current * 1.0
            if 2 * k + j <= n + 1:
                best = current
        k += 1
    s.a, s.b = best, current
    return best[0]


def buffers_swap(x, n, s):
    for _ in range(n):
        s.v[:] = s.u + 1.0
        s.u, s.v = s.v, s.u
    return x @ s.u


def views_from_a_loop(x, n, s):
    y = x
    for k in range(n):
        y = y * 2.0
        s.a, s.b, s.c = y[:2], y[1:], x[k:]
    return y[0]


def also_the_result(x, n, s):
    s.a = y = x * x
    s.b = y[n:]
    return y


def in_containers(x, n, s):
    y = x * x
    s.a = s.b = [y, {"again": y}]
    s.c = {"list": s.a, "inner": s.a[1]}
    s.d = [y, {"again": y}]
    s.log.append(y)
    return y[0]


def state_is_written_after_an_inner_derivative(x, n, s):
    def inner(x):
        s.a = s.u[n:]
        return x[0] * s.a[0]

    s.u -= s2sad.grad(inner)(x)
    return x[0]


def things_in(value, path=()):
    if isinstance(value, list | dict | np.ndarray):
        yield path, value
    if isinstance(value, list | dict):
        for key in range(len(value)) if isinstance(value, list) else sorted(value):
            yield from things_in(value[key], (*path, key))


def relation(first, second):
    if not (isinstance(first, np.ndarray) and isinstance(second, np.ndarray)):
        return first is second
    before = first.copy()
    first += np.arange(1.0, first.size + 1).reshape(first.shape)
    seen = second.tolist()
    first[...] = before
    return seen, first is second


def outcome(call, n):
    x, grid = np.array([1.0, 2.0, 3.0, 4.0]), np.asfortranarray(np.arange(12.0).reshape(4, 3))
    state = types.SimpleNamespace(u=np.ones(4), v=np.zeros(4), grid=grid, log=[])
    old = dict(vars(state))
    result = call(x, n, state)
    things = dict(things_in({"x": x, "old": old, "state": vars(state), "result": result}))
    pairs = itertools.product(things, repeat=2)
    return {(p, q): relation(things[p], things[q]) for p, q in pairs}


FUNCTIONS = [
    *(twice, with_views, only_views, arguments, views_of_state, on_a_branch, leapfrog),
    *(best_so_far, buffers_swap, views_from_a_loop, also_the_result, in_containers),
]


def assert_shares_alike(f, call):
    for n in (0, 1, 2):
        assert outcome(call, n) == outcome(f, n), n


@pytest.mark.parametrize("f", FUNCTIONS)
def test_in_numpy_source(f):
    both = s2sad.value_and_grad(f, backend="numpy")
    assert_shares_alike(f, lambda *args: both(*args)[0])
    assert_shares_alike(f, s2sad.jit(f, backend="numpy"))


def test_in_a_training_step():
    f = state_is_written_after_an_inner_derivative
    assert_shares_alike(f, s2sad.jit(f, backend="numpy"))


def test_on_cuda(quick_turns):
    assert_shares_alike(twice, s2sad.jit(twice, backend="cuda"))


def test_exported():
    source = s2sad.value_and_grad(with_views).source(np.ones(4), 1, types.SimpleNamespace())
    exec(source, namespace := {})
    assert_shares_alike(with_views, lambda *args: namespace["value_and_grad_with_views"](*args)[0])


@pytest.mark.parametrize("f", [with_views, best_so_far])
def test_compiled(f):
    both = s2sad.value_and_grad(f, backend="numba")
    assert_shares_alike(f, lambda *args: both(*args)[0])


@pytest.mark.parametrize("f", [arguments, leapfrog, in_containers])
def test_in_other_modes(f):
    second = s2sad.hessian(f, backend="numpy")
    assert_shares_alike(f, lambda *args: second(*args)[0, 0])
    assert_shares_alike(f, lambda *args: s2sad.vjp(f, *args, argnums=0, backend="numpy")[0])


def test_a_container_that_is_an_argument_is_stored_itself_unless_it_is_changed():
    def f(p, q):
        q["w"][0] = 5.0
        state.p, state.q = p, q
        return p["w"] @ q["w"]

    state, p, q = types.SimpleNamespace(), {"w": np.ones(2)}, {"w": np.ones(2)}
    s2sad.grad(f, backend="numpy")(p, q)
    assert state.p is p and state.q["w"].tolist() == [5.0, 1.0] and q["w"].tolist() == [1.0, 1.0]


def container_on_one_path(x, n, s):
    if n:
        s.a = s.b = {"total": 0.0}
    return x[0]


def through_a_list(x, n, s):
    found = []
    for k in range(n):
        found.append(x * k)
    s.a, s.b = found[-1], found[n - 1]
    return x[0]


def written_after_an_inner_derivative(x, n, s):
    slope = s2sad.grad(twice)(x, n, s)
    s.a[0] = 1.0
    return slope[0] * s.b[0] * x[0]


@pytest.mark.parametrize(
    ("f", "reason"),
    [
        (container_on_one_path, "stored in two places"),
        (through_a_list, "may be one"),
        (written_after_an_inner_derivative, "a view in NumPy but a copy here"),
    ],
)
def test_refusals(f, reason):
    with pytest.raises(s2sad.UnsupportedError, match=reason):
        outcome(s2sad.grad(f, backend="numpy"), 2)


def test_the_copies_that_an_inner_derivative_makes_stay_copies():
    def inner(x):
        y, state.kept = x * 2.0, x.copy()
        return y[0], (x.copy(), y, y.copy(), x * 2.0)

    def outer(x):
        u = x * 1.0
        _, (first, y, second, third) = s2sad.grad(inner, has_aux=True, backend="numpy")(u)
        u[0] = y[0] = 5.0
        return first[0], second[0], third[0], state.kept[0]

    state = types.SimpleNamespace()
    assert s2sad.jit(outer, backend="numpy")(np.ones(2)) == outer(np.ones(2)) == (1, 2, 2, 1)

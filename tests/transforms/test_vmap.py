"""`vmap` against a plain loop over the examples."""

import dataclasses
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import s2sad
from tests.generated.interpreted import interpret_kernels
from tests.support.matrices import differences
from tests.support.trees import assert_close

rng = np.random.default_rng(0)
P, XS, ROWS = np.array([0.8, 2.0]), np.array([0.05, 3.0, -0.7, 1.1]), rng.normal(size=(5, 3))


@pytest.fixture(params=["numpy", "numba"])
def on(request, monkeypatch):
    """Numba's source runs as Python, with threads forced on."""
    interpret_kernels(monkeypatch.setattr)
    return request.param


def settle(p, x):
    steps = 0
    while abs(x) > 0.1:
        x = p[0] * np.tanh(x)
        steps += 1
    return x * p[1] + steps


def halve(p, x):
    return x * p[1] if abs(x) < 0.2 else np.sin(halve(p, p[0] * x / 2))


def grow(p, x):
    """Only a run shows the shape of its result."""
    y = np.array([x])
    for _ in range(len(p)):
        y = np.concatenate([y, np.sin(y * p[0])])
    return y * p[1]


def looped(f, p, xs):
    return np.array([f(p, x) for x in xs])


@pytest.mark.parametrize("f", [settle, halve, grow])
def test_each_example_takes_its_own_path(f, on):
    assert_allclose(s2sad.vmap(f, (None, 0), backend=on)(P, XS), looped(f, P, XS))
    slopes = s2sad.vmap(s2sad.grad(f), (None, 0), backend=on)(P, XS)
    sums = differences(lambda p: looped(f, p, XS).reshape(len(XS), -1).sum(axis=1), P)
    assert_allclose(slopes, sums, rtol=1e-6)


@pytest.mark.parametrize("f", [settle, grow])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_mapped_function_is_differentiated(f, mode, on):
    got = s2sad.jacobian(s2sad.vmap(f, (None, 0)), (0, 1), mode=mode, backend=on)(P, XS)
    assert_allclose(got[0], differences(lambda p: looped(f, p, XS), P), atol=1e-7)
    assert_allclose(got[1], differences(lambda xs: looped(f, P, xs), XS), atol=1e-7)


def test_second_order_in_either_order():
    def loss(p):
        return np.sum(s2sad.vmap(settle, in_axes=(None, 0))(p, XS))

    each = s2sad.vmap(s2sad.hessian(settle), (None, 0), backend="numpy")(P, XS)
    wanted = differences(s2sad.grad(lambda p: looped(settle, p, XS).sum(), backend="numpy"), P)
    assert_allclose(each.sum(axis=0), wanted, rtol=1e-6)
    assert_allclose(s2sad.hessian(loss, backend="numpy")(P), wanted, rtol=1e-6)


@dataclasses.dataclass
class Pair:
    a: object
    b: object


def test_axes_follow_containers(on):
    def f(d, pair, scale=2.0, *, shift):
        out = {"outer": np.outer(d["a"], pair.b) + shift, "w": scale * pair.b, "none": None}
        return out, [d["b"] > 0, pair.a, 7]

    a, b, w = ROWS.T, ROWS[:, 0], np.array([1.0, 2.0], np.float32)
    in_axes = {"a": -1, "b": 0}, Pair(0, None)
    mapped = s2sad.vmap(f, in_axes, ({"outer": 1, "w": None, "none": 0}, -1), backend=on)
    got = mapped({"a": a, "b": b}, Pair([1, 2, 3, 4, 5], w), shift=b)
    outer = a[:, :, None] * w + b[:, None]
    wanted = {"outer": outer, "w": 2 * w, "none": None}, [b > 0, np.arange(1, 6), np.full(5, 7)]
    assert_close(got[0], wanted[0], 1e-12, "the dict")
    assert_array_equal(got[1], wanted[1])
    assert [x.dtype.kind for x in got[1]] == ["b", "i", "i"]


def test_a_list_of_any_length_holds_batches():
    def f(row, k):
        return [k * entry for entry in row]

    got = s2sad.vmap(f, backend="numpy")(ROWS, range(5))
    assert_allclose(got, (ROWS.T * np.arange(5)).tolist())


def test_nested_maps_make_a_table(on):
    def table(xs, ys):
        return s2sad.vmap(s2sad.vmap(lambda x, y: x * y, [None, 0]), (0, None), 1)(xs, ys)

    assert_allclose(s2sad.jit(table, backend=on)(XS, P), np.outer(P, XS))
    assert_allclose(s2sad.grad(table, backend=on)(XS, P), np.full(4, P.sum()))


def test_an_empty_batch_has_the_shapes_of_a_full_one(on):
    slopes = s2sad.vmap(s2sad.grad(settle), (None, 0), backend=on)
    assert slopes(P, XS[:0]).shape == (0, 2)
    assert len(s2sad.vmap(grow, (None, 0), backend=on)(P, XS[:0])) == 0


def test_effects_are_those_of_a_plain_loop(on, capsys):
    def step(row, total, generator):
        total += row * generator.normal()
        row[0] = total.sum()
        print("example")
        return total[total > -100]

    def run(map_over):
        rows, total = ROWS.copy(), np.zeros(3)
        return map_over(rows, total, np.random.default_rng(1)), rows, total, capsys.readouterr().out

    got = run(s2sad.vmap(step, (0, None, None), backend=on))
    wanted = run(lambda rows, *shared: np.array([step(row, *shared) for row in rows]))
    assert_close(got[:3], wanted[:3], 1e-12, "the results")
    assert got[3] == wanted[3]


def test_the_first_failing_example_raises(on):
    def checked(x):
        if x < 0:
            raise ValueError("negative")
        return [1.0, 2.0][int(x)]

    with pytest.raises(IndexError):
        s2sad.vmap(checked, backend=on)(XS)


@pytest.mark.parametrize(
    ("options", "args", "message"),
    [
        ({}, (XS, P), "two lengths, 4 and 2"),
        ({}, (XS, 1.0), "0 axes"),
        ({"in_axes": (0, 1)}, (XS, XS), "1 axes"),
        ({"in_axes": (0,)}, (XS, XS), "1 entries"),
        ({"in_axes": None}, (XS, XS), "needs an array"),
        ({"in_axes": ({"a": 0}, 0)}, (XS, XS), "structure"),
        ({"out_axes": None}, (XS, XS), "depends on the example"),
        ({"in_axes": (0, None)}, (np.array([1, 2]), XS), "differ in shape"),
    ],
)
def test_mistakes_are_value_errors(options, args, message):
    def f(x, y):
        return y[:x] if isinstance(x, np.integer) else x + y

    with pytest.raises(ValueError, match=message):
        s2sad.vmap(f, **options, backend="numpy")(*args)


class Scaler:
    factor = 3.0

    @s2sad.vmap(backend="numpy")
    def scaled(self, x):
        return self.factor * x


def test_it_binds_as_a_method_and_pickles():
    assert_allclose(Scaler().scaled(XS), 3 * XS)
    mapped = pickle.loads(pickle.dumps(s2sad.vmap(settle, (None, 0), backend="numpy")))
    assert_allclose(mapped(P, XS), looped(settle, P, XS))


def test_compiled_examples_share_threads():
    slopes, xs = s2sad.vmap(s2sad.grad(settle), (None, 0), backend="numba"), rng.normal(size=20_000)
    assert_allclose(
        slopes(P, xs)[::997], differences(lambda p: looped(settle, p, xs[::997]), P), 1e-6
    )
    assert "in_threads(" in slopes.source(backend="numba").partition("def kernel")[2]


@pytest.mark.filterwarnings("error::s2sad.errors.FallbackWarning")
def test_on_cuda_it_is_one_kernel(quick_turns):
    mapped = s2sad.vmap(settle, (None, 0), backend="cuda")
    assert_allclose(mapped(P, XS), looped(settle, P, XS))
    assert len(mapped._specialiser.for_cuda(mapped._call_like((P, XS), {})).launched) == 1
    slopes = s2sad.vmap(s2sad.grad(settle), (None, 0), backend="cuda")(P, XS)
    assert_allclose(slopes, differences(lambda p: looped(settle, p, XS), P), rtol=1e-6)
    rows = s2sad.vmap(s2sad.grad(lambda x: np.sum(np.sin(x) * x[0])), backend="cuda")(ROWS)
    wanted = np.cos(ROWS) * ROWS[:, :1] + np.sin(ROWS).sum(axis=1)[:, None] * [1, 0, 0]
    assert_allclose(rows, wanted)

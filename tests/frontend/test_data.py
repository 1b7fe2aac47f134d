"""pandas objects, long lists and others with `__array__` as data, against plain Python."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from tests.support.modules import imported

pd = pytest.importorskip("pandas")
W = np.array([0.7, -0.4])


def table(**changes):
    columns = {
        "a": [1.0, 2.0, 0.5, 3.0],
        "b": [2, -1, 4, 1],
        "y": [0.5, np.nan, 2.0, 1.0],
        "flag": [True, False, True, True],
        "name": list("wxyz"),
    }
    return pd.DataFrame(columns | changes)


def squared_error(w, features, targets):
    return np.sum((features @ w - targets) ** 2)


def agrees_with_plain_python(f, *data, backend="numpy"):
    value, gradient = s2sad.value_and_grad(f, backend=backend)(W, *data)
    steps = 1e-6 * np.eye(len(W))
    assert_allclose(value, f(W, *data))
    slopes = [np.sum(f(W + h, *data) - f(W - h, *data)) / 2e-6 for h in steps]
    assert_allclose(gradient, slopes, rtol=1e-6, atol=1e-8)


def by_label(w, t):
    total = 0.0
    for i in range(len(t)):
        total += np.sin(w[0] * t["a"][i] + w[1] * t.b.iloc[-1 - i])
    return total


def accumulated(w, t):
    mean = np.zeros(len(t))
    for k, name in enumerate(("a", "b")):
        mean += w[k] * t[name]
    same = mean
    for _ in range(t.shape[0]):
        mean *= np.cos(w[0] * t.a)
        mean = t.b + mean
    return mean.std() + same.var()


def standardised(w, t):
    scaled = t[["a", "y"]] * w + w[0] * t[["a", "y"]] ** 2
    z = (scaled - scaled.mean()) / scaled.std()
    return z.sum(axis=1).abs().sum() + z["y"].max() + np.sum(z**3) + (z.T @ t.a.values).iloc[0]


USES = {
    "by_label": by_label,
    "accumulated": accumulated,
    "standardised": standardised,
    "gaps": lambda w, t: np.mean((t[["a", "flag"]].astype(float).dot(w) - t.y) ** 2),
    "ddof": lambda w, t: np.std(np.exp(w[0] * t.y)) + np.exp(w[1] * t.y).std(),
    "cumsum": lambda w, t: ((w[0] * t.y).cumsum() ** 2).sum() + np.clip(w[1] * t.y, -0.5, 0).min(),
    "masks": lambda w, t: (w[0] * t.a[t.flag] - t.y[t.flag]).prod() + (w[1] * t.b)[t.a > 1].sum(),
    "slices": lambda w, t: (t.a[1:] * t.b[1:] * w[0]).sum() + np.diff(w[1] * t.a).std(),
    "functions": lambda w, t: np.dot(
        np.where(t.flag, w[t.b % 2], t.a), np.column_stack([t.a, t.b])
    ),
    "loop": lambda w, t: sum(a * w[b % 2] for a, b in zip(t.a, t.b, strict=True)),
    "index": lambda w, t: np.sin(w[0] * t.index.to_numpy() + w[1] * t.a.values),
    "filled": lambda w, t: (t.y.fillna(w[0]) * t.y.notna()).std() + (w[1] * t.y).dropna().values,
    "either": lambda w, t: (w[0] * t.a if w[0] > 0 else t.y if w[1] > 0 else w).std(),
    "left_to_pandas": lambda w, t: w[0] * np.asarray(t.b.rank()) + w[1] * t.a,
    "strings": lambda w, t: w[0] * t.a * np.asarray(t["name"] == "x"),
}


@pytest.mark.parametrize("name", USES)
def test_a_table_means_what_it_means_to_pandas(name):
    if name == "standardised" and pd.__version__ < "3":
        pytest.skip("before pandas 3, np.sum of a frame is a sum of each column, and is refused")
    agrees_with_plain_python(USES[name], table())


def test_it_is_compiled():
    t = table()
    agrees_with_plain_python(squared_error, t[["a", "b"]], t.y, backend="numba")


def test_stop_gradient_reaches_into_a_series():
    slope = s2sad.grad(lambda w, s: (w * s2sad.stop_gradient(w * s)).sum(), backend="numpy")
    assert slope(2.0, pd.Series([1.0, 3.0])) == 8.0


@pytest.mark.parametrize(
    "f",
    [
        lambda w, a, b: np.sum(w[0] * a - b),
        lambda w, a, b: np.sum(np.multiply(a, b) * w[0]),
        lambda w, a, b: np.dot(w[0] * a, b),
        lambda w, a, b: np.sum((w[0] * a)[b > 0]),
    ],
)
def test_indexes_that_disagree_are_refused_on_a_later_call_too(f):
    derivative, t = s2sad.grad(f, backend="numpy"), table()
    derivative(W, t.a, t.b.set_axis([0, 1, 2, 3]))
    with pytest.raises(s2sad.UnsupportedError, match=r"test_data.py:\d+: the indexes .* disagree"):
        derivative(W, t.a, t.b.set_axis([3, 2, 1, 0]))


def test_slices_that_pandas_would_align_are_refused():
    with pytest.raises(s2sad.UnsupportedError, match="disagree"):
        s2sad.grad(lambda w, s: np.sum(w * (s[1:] - s[:-1])))(2.0, table().a)


def test_a_label_is_not_taken_for_a_position():
    slope = s2sad.grad(lambda w, s: w * s[0], backend="numpy")
    assert (slope(2.0, table().a), slope(2.0, table().a[::-1])) == (1.0, 1.0)
    with pytest.raises(KeyError):
        s2sad.grad(lambda w, s: w * s[-1], backend="numpy")(2.0, table().a)


def test_a_refusal_names_the_use_that_is_no_arrays():
    def lagged(w, s):
        earlier = s.rank()
        return np.sum(w * earlier)

    line = lagged.__code__.co_firstlineno + 1
    with pytest.raises(s2sad.UnsupportedError, match=f"np.asarray.*test_data.py:{line}"):
        s2sad.grad(lagged, backend="numpy")(2.0, table().a)


def test_a_captured_table_is_read_at_each_call_and_kept_by_a_pullback():
    t = table()

    def f(w):
        return (w * t["a"]).sum() * t["name"].nunique()

    pullback = s2sad.vjp(f, 1.0, backend="numpy")[1]
    t.loc[0, "a"] = 11.0
    assert (pullback(1.0), s2sad.vjp(f, 1.0, backend="numpy")[1](1.0)) == ((26.0,), (66.0,))


def test_exported_source_takes_a_table(tmp_path):
    derivative = s2sad.grad(lambda w, t: np.sum((t[["a", "b"]] @ w - t.y) ** 2), backend="numpy")
    other = table(a=[4.0, 3.0, 2.0, 1.0])
    with imported(derivative.source(W, table()), tmp_path / "adjoint.py") as module:
        assert_allclose(module.grad_lambda(W, other), derivative(W, other))


class Wrapped:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        return np.asarray(self.array, dtype)


class WithOperators(Wrapped, np.lib.mixins.NDArrayOperatorsMixin):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)


@pytest.mark.parametrize("convert", [Wrapped, WithOperators, np.ndarray.tolist])
def test_other_things_are_read_as_arrays(convert):
    rng = np.random.default_rng(0)
    data = convert(rng.normal(size=(2000, 2))), convert(rng.normal(size=2000))
    agrees_with_plain_python(squared_error, *data)
    assert len(s2sad.grad(squared_error).source(W, *data)) < 2000


def test_rows_of_a_long_list_keep_their_meaning():
    def springs(w, edges):
        return sum(k * (w[i] - 2 * w[j]) ** 2 for i, j, k in edges)

    def edited(w, rows):
        rows[1][0] = w[0] * w[1]
        return sum(x * y * w[0] for x, y in rows[:3])

    agrees_with_plain_python(springs, [(k % 2, k % 3 % 2, 0.1 * k) for k in range(44)])
    agrees_with_plain_python(edited, [[1.0 * k, 2] for k in range(65)])


def test_a_division_that_pandas_treats_otherwise_than_numpy_is_refused():
    def f(w, s, k):
        return w * (7 // (s - k)).clip(0, 9).sum()

    derivative, s = s2sad.value_and_grad(f, backend="numpy"), pd.Series([1, 2, 5])
    assert derivative(1.1, s, 0)[0] == pytest.approx(f(1.1, s, 0))
    with pytest.raises(s2sad.UnsupportedError, match=r"^test_data.py:\d+: pandas"):
        derivative(1.1, s, 1)

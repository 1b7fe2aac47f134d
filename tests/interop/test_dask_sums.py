"""Which functions Dask may add up by block. All must give the result for the whole data."""

import warnings

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

import s2sad
from s2sad import nn
from s2sad.interop import dask_value_and_grad

da = pytest.importorskip("dask.array")
rng = np.random.default_rng(0)
W, X, Y, K = rng.normal(size=3), rng.normal(size=(9, 3)), rng.normal(size=9), rng.integers(0, 3, 9)
ROW, WEIGHTS = rng.normal(size=(1, 3)), rng.uniform(size=9)


def row_loop(w, x, y, k):
    total = 0.0
    for row, target in zip(x, y, strict=False):
        scratch = row * w
        scratch[0] += target
        while np.sum(scratch * scratch) > 0.1:
            scratch = 0.5 * scratch
        if target > 0:
            for j in range(3):
                total += scratch[j] ** 2
    return total


def filled(w, x, y, k):
    out = np.zeros(len(y))
    for i in range(len(y)):
        out[i] = np.sin(x[i, k[i]] * w[0])
    out -= y
    out[y > 0] = 0.0
    return out @ out


def column_loop(w, x, y, k):
    total, mean = 0.0, np.zeros_like(y)
    for j in range(len(w)):
        mean = mean + w[j] * x[:, j]
        total = total + np.sum(mean**2)
    return total


def softmax_loss(w, x, y, k):
    z = x * w
    return -np.sum((z - scipy.special.logsumexp(z, axis=1, keepdims=True))[np.arange(len(k)), k])


def recurrence(w, x, y, k):
    state = total = 0.0
    for value in y:
        state = w[0] * state + value
        total += state**2
    return total


def starts_with_a_penalty(w, x, y, k):
    total = w @ w
    for value in y:
        total += w[0] * value
    return total


def stops_early(w, x, y, k):
    total = 0.0
    for value in y:
        if value < 0:
            break
        total += w[0] * value
    return total


def remembers_the_last_row(w, x, y, k):
    last, total = np.zeros(3), 0.0
    for row in x:
        total += last @ w
        last[:] = row
    return total


def counts_by_class(w, x, y, k):
    seen, total = np.zeros((3, 1)), 0.0
    for label in k:
        entry = seen[label]
        entry += 1.0
        total += entry[0] * w[0]
    return total


def centred_in_place(w, x, y, k):
    r = x @ w
    r -= r.mean()
    return r @ r


SUMS = {
    "products": lambda w, x, y, k: (x @ w - y) @ (x @ w) + w @ (x.T @ x) @ w + np.sum(w @ x.T),
    "likelihood": lambda w, x, y, k: len(y) * np.log(w @ w) + np.sum(y * y) / (2 * w @ w),
    "size": lambda w, x, y, k: x.size * w[0] - np.sum(x * w, axis=0)[1],
    "masks": lambda w, x, y, k: np.sum((x[y > 0] @ w) * y[y > 0]) + np.sum((x * w)[x > 0]),
    "lookup": lambda w, x, y, k: np.sum(w[k] * y) + np.sum(x[:, [0, 2]] * w[1:]),
    "stacked": lambda w, x, y, k: np.sum(np.tanh(np.column_stack([y, x[:, :2]]) @ w)),
    "reshaped": lambda w, x, y, k: np.sum(y.reshape(-1, 1) * (x * w).reshape(len(x), -1)),
    "one row": lambda w, x, y, k: np.sum(np.max(x * ROW * w, axis=1)),
    "einsum": lambda w, x, y, k: np.einsum("ij,j,i->", x, w, y),
    "layer": lambda w, x, y, k: nn.cross_entropy(x * w, k, reduction="sum"),
    **{f.__name__: f for f in (row_loop, filled, column_loop, softmax_loss)},
}
OTHERS = {
    "mean": lambda w, x, y, k: np.mean((x @ w) ** 2),
    "penalty": lambda w, x, y, k: np.sum(x @ w) + w @ w,
    "constant": lambda w, x, y, k: np.sum(x @ w) + 1.0,
    "no data": lambda w, x, y, k: w @ w,
    "root": lambda w, x, y, k: np.linalg.norm(x @ w),
    "two sums": lambda w, x, y, k: np.sum(x @ w) * np.sum(y),
    "largest": lambda w, x, y, k: np.max(x @ w),
    "any": lambda w, x, y, k: np.sum(x @ w) if np.any(y > 1.0) else 0.0,
    "none picked": lambda w, x, y, k: np.sum(x @ w) if len(y[y > 1.0]) > 0 else 0.0,
    "long": lambda w, x, y, k: np.sum(x @ w) * (2.0 if len(y) > 5 else 1.0),
    "first": lambda w, x, y, k: np.sum((x - x[0]) @ w),
    "neighbours": lambda w, x, y, k: np.sum(np.diff(x @ w) ** 2),
    "reversed": lambda w, x, y, k: (x @ w) @ y[::-1],
    "pairs": lambda w, x, y, k: np.sum((x @ w)[:, None] * y),
    "gram": lambda w, x, y, k: np.sum((x * w) @ x.T),
    "position": lambda w, x, y, k: np.arange(len(y)) @ (x @ w),
    "other rows": lambda w, x, y, k: np.sum((x @ w)[k]),
    "flat": lambda w, x, y, k: np.sum((x * w).ravel()[np.arange(len(y))]),
    "running": lambda w, x, y, k: np.sum(np.cumsum(x @ w)),
    "whole weights": lambda w, x, y, k: np.sum(WEIGHTS * (x @ w)),
    "clipped": lambda w, x, y, k: np.sum(x @ s2sad.on_gradient(w, np.tanh)),
    **{f.__name__: f for f in (recurrence, starts_with_a_penalty, stops_early)},
    **{f.__name__: f for f in (remembers_the_last_row, counts_by_class, centred_in_place)},
}


def in_blocks(*arrays):
    return [da.from_array(array, chunks=(4, *array.shape[1:])) for array in arrays]


@pytest.mark.parametrize("name", [*SUMS, *OTHERS])
def test_the_result_is_that_for_all_rows(name):
    f = (SUMS | OTHERS)[name]
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        value, gradient = dask_value_and_grad(f, backend="numpy")(W, *in_blocks(X, Y, K))
    assert ["gathered" in str(warning.message) for warning in said] == [True] * (name in OTHERS)
    assert_allclose(value, f(W, X, Y, K))
    assert_allclose(gradient, s2sad.grad(f, backend="numpy")(W, X, Y, K))


def test_what_is_too_large_to_gather_is_refused_by_line(monkeypatch):
    monkeypatch.setenv("S2SAD_MEMORY_LIMIT", "1000")
    with pytest.raises(s2sad.UnsupportedError, match=r"(?s)too large to gather.*r\.mean\(\)"):
        dask_value_and_grad(centred_in_place, backend="numpy")(W, *in_blocks(X, Y, K))


def test_the_proof_is_made_again_when_its_premises_change():
    def weighted(w, x, weights, settings):
        return np.sum(weights * (x @ w)) + (w @ w if settings["penalty"] else 0.0)

    for last in ((WEIGHTS, {"penalty": False}), (WEIGHTS[:1], {"penalty": True})):
        total = dask_value_and_grad(weighted, backend="numpy")
        with warnings.catch_warnings(action="error"):
            total(W, *in_blocks(X), WEIGHTS[:1], {"penalty": False})
        with pytest.warns(s2sad.FallbackWarning, match="gathered"):
            assert_allclose(total(W, *in_blocks(X), *last)[0], weighted(W, X, *last))


def test_state_changes_once():
    class Model:
        calls = 0

        def loss(self, w, x):
            self.calls += 1
            return np.sum(x @ w)

    model = Model()
    with pytest.warns(s2sad.FallbackWarning, match="gathered"):
        dask_value_and_grad(model.loss, backend="numpy")(W, *in_blocks(X))
    assert model.calls == 1

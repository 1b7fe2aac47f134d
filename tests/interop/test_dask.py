"""Sums over Dask's blocks, against the gradient written by hand."""

import linecache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad.interop import dask_value_and_grad

da = pytest.importorskip("dask.array")
W, FEATURES, TARGETS = (np.random.default_rng(0).normal(size=n) for n in (3, (100, 3), 100))
CELL = "def loss(w, features, targets):\n    return SCALE * np.sum((features @ w - targets) ** 2)\n"


def squared_error(p, features, *, targets):
    return np.sum((features @ p["w"] - targets) ** 2)


def assert_is_for_rows(value, gradient, rows=slice(None), scale=1.0):
    residuals = FEATURES[rows] @ W - TARGETS[rows]
    assert_allclose(value, scale * residuals @ residuals)
    assert_allclose(gradient, scale * 2 * FEATURES[rows].T @ residuals)


def test_blocks_are_aligned_even_if_their_sizes_are_unknown():
    total = dask_value_and_grad(squared_error, "p", backend="numpy")
    features, targets = da.from_array(FEATURES, chunks=(7, 2)), da.from_array(TARGETS, chunks=30)
    rows = (np.arange(100) > 20) & (TARGETS > 0)
    mask = da.from_array(rows, chunks=10)
    value, gradient = total({"w": W, "unit": "m"}, features[mask], targets=targets[mask])
    assert_is_for_rows(value, gradient["w"], rows)
    assert gradient["unit"] is None
    with pytest.raises(ValueError, match="100, 99"):
        total({"w": W}, features, targets=targets[1:])
    with pytest.raises(s2sad.UnsupportedError, match="argnums names a Dask array"):
        total({"w": da.from_array(W)}, features, targets=targets)


def test_workers_get_a_cells_source_and_compile_it_once(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, CELL.splitlines(True), "<cell>"))
    notebook = {"__name__": "__main__", "np": np, "SCALE": 1.0}
    exec(compile(CELL, "<cell>", "exec"), notebook)
    total = dask_value_and_grad(notebook["loss"], backend="numpy")
    data = da.from_array(FEATURES, chunks=(9, 3)), da.from_array(TARGETS, chunks=17)

    def count_compiles(dask_worker):
        from s2sad.driver import specialize

        def counted(*args, load=specialize.load):
            dask_worker.compiles += 1
            return load(*args)

        dask_worker.compiles, specialize.load = 0, counted

    options = {"n_workers": 2, "threads_per_worker": 2, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(count_compiles)
        total(W + 1, *data)
        assert_is_for_rows(*total(W, *data))
        assert max(client.run(lambda dask_worker: dask_worker.compiles).values()) == 1
        notebook["SCALE"] = 3.0
        assert_is_for_rows(*total(W, *data), scale=3.0)

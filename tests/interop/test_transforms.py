"""Forward mode and batches through the bridges, against the function written in the library."""

import functools
import types

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import interop
from tests.interop.test_frameworks import X, smooth, smooth_in

ALPHAS = np.array([0.3, 0.6, 0.9])


@pytest.fixture(params=["jax", "torch"])
def library(request):
    module = pytest.importorskip(request.param)
    if request.param == "torch":
        bridge, transforms, arrays = interop.to_torch, module.func, module
        array, vmap = module.tensor, module.func.vmap
    else:
        module.config.update("jax_enable_x64", True)
        bridge, transforms, arrays = interop.to_jax, module, module.numpy
        array, vmap = arrays.asarray, module.vmap
    names = {name: getattr(transforms, name) for name in ("grad", "jvp", "jacfwd", "jacrev")}
    bridge = functools.partial(bridge, backend="numpy")
    yield types.SimpleNamespace(**names, bridge=bridge, np=arrays, array=array, vmap=vmap)
    if request.param == "jax":
        module.config.update("jax_enable_x64", False)


def total(f):
    return lambda *args: (f(*args) ** 2).sum()


# Each takes the library, the function, and its arguments with a batch of the second.
USES = {
    "jvp": lambda t, f, x, a: t.jvp(f, (x, a[0]), (x * x, a[1]))[1],
    "jacfwd": lambda t, f, x, a: t.jacfwd(f, 1)(x, a[0]),
    "jacrev": lambda t, f, x, a: t.jacrev(f)(x, a[0]),
    "vmap": lambda t, f, x, a: t.vmap(f, (None, 0))(x, a),
    "vmap of grad": lambda t, f, x, a: t.vmap(t.grad(total(f)), (None, 0))(x, a),
    "grad of vmap": lambda t, f, x, a: t.grad(total(t.vmap(f, (1, 0))))(x[:, None] * a, a),
    "vmap of vmap": lambda t, f, x, a: t.vmap(t.vmap(f, (None, 0)), (0, None))(a[:, None] * x, a),
    "hessian": lambda t, f, x, a: t.jacfwd(t.jacrev(total(f), 1), 1)(x, a[0]),
    "forward twice": lambda t, f, x, a: t.jacfwd(t.jacfwd(f, 1), 1)(x, a[0]),
    "reverse of forward": lambda t, f, x, a: t.jacrev(t.jacfwd(f), 1)(x, a[0]),
}


@pytest.mark.one_in(2)
@pytest.mark.parametrize("use", USES)
def test_it_is_the_librarys_own_result(use, library):
    functions = library.bridge(smooth), functools.partial(smooth_in, library.np)
    got, wanted = (
        USES[use](library, f, library.array(X), library.array(ALPHAS)) for f in functions
    )
    assert_allclose(got, wanted, atol=1e-12)


def test_a_batch_is_one_call_and_keeps_a_rule(library, monkeypatch):
    tripled = s2sad.custom_vjp(np.sin, lambda g, out, x: (3 * g,))
    f, calls = library.bridge(lambda x: {"y": tripled(x), "k": x > 0}), []
    run = interop.Reversible.vjp
    monkeypatch.setattr(interop.Reversible, "vjp", lambda *args: calls.append(1) or run(*args))
    got = library.vmap(f)(library.array(X))
    assert len(calls) == 1
    assert_allclose(got["y"], np.sin(X))
    assert_allclose(got["k"], X > 0)
    assert_allclose(library.grad(lambda x: library.vmap(f)(x)["y"].sum())(library.array(X)), 3)


@pytest.mark.parametrize("use", ["jacfwd", "vmap of grad"])
def test_a_function_that_changes_between_runs_is_refused(use, library):
    generator = np.random.default_rng(0)
    f = library.bridge(lambda x, a: x * a * generator.normal())
    with pytest.raises(s2sad.UnsupportedError, match="another result"):
        USES[use](library, f, library.array(X), library.array(ALPHAS))

"""NumPy functions inside PyTorch and JAX, against the same functions written in those libraries."""

import importlib.util
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import s2sad
from s2sad import interop

X = np.array([0.3, -1.2, 0.8, 2.0])


def smooth(x, alpha):
    for i in range(1, len(x)):
        x[i] = alpha * x[i] + (1 - alpha) * x[i - 1]
    return x


def smooth_in(library, x, alpha):
    rows = [x[0]]
    for entry in x[1:]:
        rows.append(alpha * entry + (1 - alpha) * rows[-1])
    return library.stack(rows)


def assorted(p, picks, *, power, unit="m"):
    y = p["x"][picks] ** power
    return {"y": y, "parts": (p["scale"] * np.sum(y), np.argmax(y)), "unit": unit}


def cube(x):
    return np.sum(x**3)


def swirl(z):
    return z * z * z.conj() + 2j * abs(z)


def noisy(x, rng):
    return x * x * rng.random()


@pytest.mark.parametrize("name", interop.__all__)
def test_a_missing_library_is_explained(name, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(ModuleNotFoundError, match="pip install (torch|jax|dask)"):
        getattr(interop, name)(cube)


class TestTorch:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    @pytest.mark.parametrize("dtype", ["float32", "float64"])
    def test_inside_a_graph(self, torch, dtype):
        def run(f):
            x, alpha = (
                torch.tensor(given, dtype=getattr(torch, dtype), requires_grad=True)
                for given in (X, 0.3)
            )
            y = f(x.sin().flip(0), alpha)
            return y, *torch.autograd.grad(y.cos().sum(), (x, alpha))

        operation = pickle.loads(pickle.dumps(interop.to_torch(smooth, backend="numpy")))
        torch.testing.assert_close(run(operation), run(lambda *args: smooth_in(torch, *args)))

    def test_containers_keywords_and_integers(self, torch):
        x = torch.tensor(X, requires_grad=True)
        operation = interop.to_torch(assorted, backend="numpy")
        result = operation({"x": x, "scale": 2.0}, torch.tensor([3, 0, 3]), power=2)
        total, largest = result["parts"]
        total.backward()
        assert_allclose(x.grad, 4 * X * [1, 0, 0, 2])
        assert (largest.item(), largest.requires_grad, result["unit"]) == (0, False, "m")

    def test_second_derivatives(self, torch):
        x, alpha = (torch.tensor(np.array(a), requires_grad=True) for a in (X[:3], 0.3))
        operation = interop.to_torch(smooth, backend="numpy")
        assert torch.autograd.gradgradcheck(lambda x, a: operation(x, alpha=a), (x, alpha))

    def test_a_draw_is_kept_for_the_gradient_and_refused_for_a_graph(self, torch):
        x = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
        y = interop.to_torch(noisy, backend="numpy")(x, np.random.default_rng(0))
        torch.testing.assert_close(torch.autograd.grad(y, x, retain_graph=True)[0], 2 * y / x)
        with pytest.raises(s2sad.UnsupportedError, match="another result"):
            torch.autograd.grad(y, x, create_graph=True)

    def test_the_cotangent_of_a_sum_can_be_differentiated(self, torch):
        x = torch.tensor(X, requires_grad=True)
        y = interop.to_torch(np.sin, backend="numpy")(x).sum()  # its cotangent has stride 0
        torch.autograd.grad(y, x, create_graph=True)[0].sum().backward()
        assert_allclose(x.grad, -np.sin(X))

    def test_a_captured_tensor_is_not_silently_constant(self, torch):
        weights = torch.tensor(X)
        operation = interop.to_torch(lambda x: x * weights, backend="numpy")
        assert_allclose(operation(torch.tensor(X)), X * X)
        weights.requires_grad_()
        with pytest.raises(s2sad.UnsupportedError, match="as an argument"):
            operation(torch.tensor(X))

    def test_backward_frees_what_was_saved(self, torch):
        x = torch.ones(10**6, dtype=torch.float64, requires_grad=True)
        operation = interop.to_torch(cube, backend="numpy")
        operation(x).backward()
        tracemalloc.start()
        try:
            y = operation(x)
            y.backward(retain_graph=True)
            retained = tracemalloc.get_traced_memory()[0]
            y.backward()
            left = tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()
        assert retained >= 8 * 10**6 > 100 * left
        assert_allclose(x.grad, 9.0)
        with pytest.raises(RuntimeError, match="a second time"):
            y.backward()

    @pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
    def test_narrow_floats(self, torch, dtype):
        def run(f):
            x = torch.tensor([1.0, -2.0, 0.5], dtype=getattr(torch, dtype), requires_grad=True)
            (slope,) = torch.autograd.grad(f(x), x, create_graph=True)
            return f(x), slope, *torch.autograd.grad(f(x) + slope.sum(), x)

        torch.testing.assert_close(
            run(interop.to_torch(cube, backend="numpy")), run(lambda x: (x**3).sum())
        )

    def test_complex_numbers(self, torch):
        z = torch.tensor(X + 1j * X[::-1], requires_grad=True)
        operation = interop.to_torch(swirl, backend="numpy")
        assert torch.autograd.gradcheck(operation, z)
        assert torch.autograd.gradgradcheck(operation, z)


class TestJax:
    @pytest.fixture
    def jax(self):
        return pytest.importorskip("jax")

    def test_under_jit_grad_and_vmap(self, jax):
        def run(f):
            loss = jax.value_and_grad(lambda x, a: jax.numpy.cos(f(x, a)).sum(), (0, 1))
            return jax.tree.leaves(jax.jit(jax.vmap(loss, (None, 0)))(X, np.array([0.3, 0.6])))

        found = run(interop.to_jax(smooth, backend="numpy"))
        for got, want in zip(found, run(lambda *args: smooth_in(jax.numpy, *args)), strict=True):
            assert_allclose(got, want, rtol=1e-5)

    def test_complex_numbers(self, jax):
        def run(f):
            slope = jax.grad(lambda z: (f(z) * (1 + 2j)).real.sum())
            z = jax.numpy.asarray(X + 1j * X[::-1])
            return slope(z), jax.grad(lambda z: slope(z).imag.sum())(z)

        assert_allclose(run(interop.to_jax(swirl, backend="numpy")), run(swirl), rtol=1e-5)

    def test_containers_keywords_and_integers(self, jax):
        operation = interop.to_jax(assorted, backend="numpy")

        def total(x, picks):
            return operation({"x": x, "scale": 2.0}, picks, power=2)["parts"]

        slope, largest = jax.jit(jax.grad(total, has_aux=True))(X, np.array([3, 0, 3]))
        assert_allclose(slope, 4 * X * [1, 0, 0, 2], rtol=1e-6)
        assert largest == 0

    def test_second_derivatives(self, jax):
        curvature = jax.grad(jax.grad(interop.to_jax(cube, backend="numpy")))
        assert curvature(2.0) == jax.jit(curvature)(2.0) == 12.0

    def test_bfloat16(self, jax):
        operation, x = interop.to_jax(cube, backend="numpy"), jax.numpy.asarray(X, "bfloat16")
        for found in (jax.value_and_grad(operation)(x), jax.jit(jax.value_and_grad(operation))(x)):
            assert [part.dtype for part in found] == [x.dtype, x.dtype]
            assert_allclose(np.hstack(found).astype(float), [cube(X), *(3 * X * X)], rtol=0.02)

    def test_out_shapes_spare_the_stand_in_call(self, jax):
        def large_only(x):
            assert np.all(x > 5)
            return 2 * x

        x = np.full(2, 6.0)
        with pytest.raises(AssertionError, match="out_shapes"):
            jax.jit(interop.to_jax(large_only, backend="numpy"))(x)
        for shapes in [(2,), jax.ShapeDtypeStruct((2,), np.float64), lambda x: x.shape]:
            assert_allclose(jax.jit(interop.to_jax(large_only, shapes, backend="numpy"))(x), 12.0)
        with pytest.raises(ValueError, match="out_shapes"):
            interop.to_jax(large_only, (3,), backend="numpy")(x)

    def test_the_gradient_of_an_impure_function_is_refused(self, jax):
        operation = interop.to_jax(noisy, backend="numpy")
        with pytest.raises(s2sad.UnsupportedError, match="another result"):
            jax.grad(operation)(2.0, np.random.default_rng(0))

"""Arrays that are on the device already. Without a GPU, other libraries are played by mocks."""

import sys
import types

import numpy as np
import pytest
from numba import config, cuda
from numpy.testing import assert_allclose

import s2sad
from s2sad.runtime.cuda.foreign_arrays import outline

X = np.arange(1.0, 7.0).reshape(2, 3)
simulated_only = pytest.mark.skipif(not config.ENABLE_CUDASIM, reason="a GPU needs no mock")


def energy(x, w):
    return np.sum(np.sin(x @ w))


def slope_of_energy(x, w):
    return np.cos(x @ w) @ w.T


def test_numbas_arrays_stay_on_the_device_and_are_not_reused():
    derivative, w = s2sad.grad(energy, backend="cuda"), X.T / 10
    results = [derivative(cuda.to_device(k * X), w) for k in (1, 2, 3)]
    for k, result in enumerate(results, 1):
        assert not isinstance(result, np.ndarray)
        assert_allclose(result.copy_to_host(), slope_of_energy(k * X, w))


def test_strided_integer_and_captured_arrays():
    scale = cuda.to_device(np.array([1.0, 2.0]))
    derivative = s2sad.grad(lambda x: np.sum(x * x * scale), backend="cuda")
    whole = cuda.to_device(np.arange(6).reshape(2, 3))
    assert_allclose(derivative(whole[:, 1]).copy_to_host(), [2, 16])


def test_a_pullback_keeps_its_own_copy():
    x = cuda.to_device(X)
    _, pullback = s2sad.vjp(lambda x: x * x, x, backend="cuda")
    x.copy_to_device(0 * X)
    assert_allclose(pullback(cuda.to_device(X))[0].copy_to_host(), 2 * X * X)


def test_other_backends_refuse_them():
    with pytest.raises(s2sad.UnsupportedError, match="`x` is an array on a GPU"):
        s2sad.grad(energy)(cuda.to_device(X), X.T)


@pytest.fixture
def mocked(monkeypatch):
    """Stands host memory in for the device's, behind the interfaces that the libraries have."""
    streams = set()

    def install(name):
        class Array:
            is_cuda, device = True, types.SimpleNamespace(index=0, id=0)

            def __init__(self, entries):
                self.entries, self.shape = entries, entries.shape

            __cuda_array_interface__ = property(lambda self: self.entries.__array_interface__)

            def detach(self):
                return self

            def reshape(self, shape):
                return Array(self.entries.reshape(shape))

        Array.__module__ = name
        library = types.ModuleType(name)
        library.Array, library.float64, library.int64 = Array, np.float64, np.int64
        library.empty = lambda size, dtype, device=0: Array(np.empty(size, dtype))
        stream = types.SimpleNamespace(cuda_stream=77, ptr=77)
        library.cuda = types.SimpleNamespace(
            current_stream=lambda device: stream, get_current_stream=lambda: stream
        )
        monkeypatch.setitem(sys.modules, name, library)
        return library

    def view(interface, owner, sync):
        entries = np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))
        return cuda.devicearray.FakeCUDAArray(entries)

    kernel_type = type(cuda.jit(energy))
    configure = kernel_type.__getitem__
    monkeypatch.setattr(cuda, "from_cuda_array_interface", view, raising=False)
    monkeypatch.setattr(
        cuda,
        "external_stream",
        lambda address: types.SimpleNamespace(address=address, synchronize=list),
        raising=False,
    )
    monkeypatch.setattr(
        kernel_type,
        "__getitem__",
        lambda kernel, grid: streams.add(getattr(grid[2], "address", 0)) or configure(kernel, grid),
    )
    return install, streams


@simulated_only
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_mocked_librarys_arrays_are_used_in_place_on_its_stream(name, mocked):
    install, streams = mocked
    library, x = install(name), X.copy()

    def doubled(x):
        x *= 2.0

    class Subclass(library.Array):
        pass

    s2sad.jit(doubled, backend="cuda")(Subclass(x))
    assert_allclose(x, 2 * X)
    result = s2sad.grad(energy, backend="cuda")(library.Array(x.T.copy().T), X.T)
    assert type(result) is library.Array
    assert_allclose(result.entries, slope_of_energy(x, X.T))
    assert streams == {77}
    Subclass.device = types.SimpleNamespace(index=1, id=1)
    with pytest.raises(ValueError, match="on GPU 1, but Numba's current one is 0"):
        s2sad.jit(doubled, backend="cuda")(Subclass(x))


def test_the_strides_of_a_broadcast_come_from_numbas_array_and_not_its_interface():
    class Broadcast:
        __cuda_ndarray__, strides = True, (0, 8)
        __cuda_array_interface__ = property(lambda _: X[0].__array_interface__ | {"shape": (5, 3)})

    assert outline(Broadcast()).strides == (0, 8)


def test_products_go_to_cupy(with_cupy, monkeypatch):
    products = []

    def matmul(a, b, out, multiply=with_cupy.matmul):
        products.append((a.shape, b.shape))
        multiply(a, b, out=out)

    monkeypatch.setattr(with_cupy, "matmul", matmul)
    assert_allclose(s2sad.grad(energy, backend="cuda")(X, X.T / 9), slope_of_energy(X, X.T / 9))
    assert products == [((2, 3), (3, 2)), ((2, 2), (2, 3))]


@pytest.mark.skipif(config.ENABLE_CUDASIM, reason="needs a GPU")
@pytest.mark.parametrize("name", ["torch", "cupy"])
def test_a_real_librarys_arrays(name):
    library = pytest.importorskip(name)
    if name == "torch" and not library.cuda.is_available():
        pytest.skip("this build of PyTorch has no CUDA")
    x = library.asarray(X, **({"device": "cuda"} if name == "torch" else {}))
    result = s2sad.grad(energy, backend="cuda")(x, X.T / 9)
    assert type(result) is type(x)
    assert_allclose(result.tolist(), slope_of_energy(X, X.T / 9))

"""What the host hands to CuPy or to the user's generator, and complex numbers."""

import re

import numpy as np
import pytest
import scipy.linalg
from numba import config, cuda, prange
from numpy.testing import assert_allclose

import s2sad
import s2sad.cuda
from s2sad.errors import FallbackWarning

rng = np.random.default_rng(5)
A = rng.normal(size=(3, 3)) + 3 * np.eye(3)
Z = A + 1j * rng.normal(size=(3, 3))


def slopes_by_differences(f, x, step=1e-6):
    slopes = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        for unit in (1, 1j)[: 1 + np.iscomplexobj(x)]:
            move = np.zeros_like(x)
            move[index] = step * unit
            slopes[index] += unit * (f(x + move) - f(x - move)) / (2 * step)
    return slopes


def check(f, x):
    value, slopes = s2sad.value_and_grad(f, backend="cuda")(x)
    assert_allclose(value, f(x), rtol=1e-10)
    assert_allclose(slopes, slopes_by_differences(f, x), rtol=1e-5, atol=1e-6)


def solving(a):
    return np.sum(np.abs(np.linalg.solve(a, a[::-1, 0] ** 2))) + np.abs(np.linalg.det(a))


def whitening(a):
    lower = np.linalg.cholesky(a @ a.T)
    return np.sum(scipy.linalg.solve_triangular(lower, a[0], lower=True)) + np.sum(
        np.linalg.qr(a)[1]
    )


def using_phases(z):
    values, vectors = np.linalg.eigh(z)
    u, sizes, vt = np.linalg.svd(z[:2], full_matrices=False)
    return np.sum((vectors[1] ** 2).imag * values) + np.sum(
        (u[1] ** 2 + vt[:, 1] ** 2).imag * sizes
    )


def filtering(a):
    spectrum = np.fft.rfft(a.ravel()[:8]) * np.exp(1j * a.ravel()[4:])
    return np.sum(np.fft.irfft(spectrum) * np.arange(8)) + np.abs(np.fft.fft2(a)[1, 2])


@pytest.mark.parametrize(
    ("f", "x"), [(solving, A), (solving, Z), (whitening, A), (using_phases, Z), (filtering, A)]
)
def test_linear_algebra_and_transforms_go_to_cupy(f, x, with_cupy):
    check(f, x)


def test_a_singular_matrix_raises_as_in_numpy(with_cupy):
    with pytest.raises(np.linalg.LinAlgError):
        s2sad.grad(lambda a: np.linalg.inv(a)[0, 0], backend="cuda")(np.ones((2, 2)))


@pytest.mark.skipif(not config.ENABLE_CUDASIM, reason="CuPy may be installed")
def test_without_cupy_the_refusal_says_what_to_install():
    place = re.escape(f"test_libraries.py:{solving.__code__.co_firstlineno + 1}")
    with pytest.raises(s2sad.UnsupportedError, match=f"(?s){place}.*pip install cupy"):
        s2sad.grad(solving, backend="cuda")(A)


def test_a_parallel_loop_around_a_library_runs_on_the_host(with_cupy):
    def shifted(a):
        total = 0.0
        for k in prange(len(a)):
            total += np.linalg.slogdet(a + k)[1]
        return total

    with pytest.warns(FallbackWarning):
        check(shifted, A)


def test_a_device_function_cannot_call_a_library():
    def volume(x, table):
        return np.linalg.det(table * x)

    with pytest.raises(s2sad.UnsupportedError, match="only the host can run"):
        s2sad.grad(volume).compile(1.0, A, backend="cuda")


def test_draws_are_those_of_the_users_generator():
    def noisy(x, generator):
        for _ in range(2):
            x = np.sin(x + generator.normal(0.0, x[0] ** 2, len(x))) * generator.uniform()
        return np.sum(x) * np.random.default_rng(3).random()

    given, plain = np.random.default_rng(1), np.random.default_rng(1)
    value, slopes = s2sad.value_and_grad(noisy, backend="cuda")(A[0], given)
    assert_allclose(value, noisy(A[0], plain))
    assert given.random() == plain.random()
    want = slopes_by_differences(lambda x: noisy(x, np.random.default_rng(1)), A[0])
    assert_allclose(slopes, want, rtol=1e-5)


def interfering(z):
    field = np.sum(np.exp(1j * z[0]) * np.sqrt(z), axis=0) + (z @ z.conj())[[0, 0, 2], 1]
    return np.abs(np.sum(np.tanh(field / 9) + np.log(field) * field**1.5))


def reflecting(z):
    total = 0.0j
    for i in prange(len(z)):
        wave = z[i, 0]
        while abs(wave) < 9:
            wave = wave * wave / z[0, 1] + z[i, 2] + 4
        total += wave
    return total.imag


@pytest.mark.parametrize("f", [interfering, reflecting])
def test_complex_numbers(f):
    check(f, Z)


@pytest.mark.exhaustive
def test_complex64_stays_narrow():
    z = Z.astype(np.complex64)
    slopes = s2sad.grad(interfering, backend="cuda")(z)
    assert slopes.dtype == z.dtype
    assert_allclose(slopes, slopes_by_differences(interfering, Z), rtol=2e-3)


def test_a_users_kernel_computes_with_complex_numbers():
    @cuda.jit
    def brightness(x, waves, out):
        i = cuda.grid(1)
        out[i] = abs(waves[i] + x[i] * 1j)

    x, slopes = A[0].copy(), np.zeros(3)
    s2sad.cuda.adjoint(brightness, (0, 2))[1, 3](x, Z[0], np.zeros(3), slopes, np.ones(3))
    assert_allclose(slopes, (Z[0].imag + x) / abs(Z[0] + 1j * x))

"""Complex numbers through Numba, against NumPy, `cmath` and the other backend."""

import cmath
import itertools

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal

import s2sad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
rng = np.random.default_rng(0)


def twisted(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def plane(*sizes):
    line = [*sizes, *np.negative(sizes), np.nan]
    return [complex(x, y) for x, y in itertools.product(line, line)]


def elementary(z):
    shared = np.exp(z), np.sin(z), np.sqrt(z), np.abs(z)
    return (
        shared
        if z.dtype == np.complex64
        else (*shared, np.cos(z), np.sinh(z), np.cosh(z), np.sign(z))
    )


@pytest.mark.parametrize(("dtype", "edge"), [(np.complex128, 710.0), (np.complex64, 89.0)])
def test_elementary_functions_at_the_ends_of_the_range(dtype, edge):
    z = np.array(plane(0.0, 1e-30, 0.9, 4.0, edge, 1e4, 1e30, np.inf), dtype)
    got, want = s2sad.jit(elementary, backend="numba")(z), elementary(z)
    is_finite = np.isfinite(z)
    for ours, theirs in zip(got, want, strict=True):
        parts, others = (np.stack([x.real, x.imag]) for x in (ours, theirs))
        assert ours.dtype == theirs.dtype
        # C leaves some signs open where an argument is not finite.
        assert_allclose(abs(parts), abs(others), 10 * np.finfo(dtype).eps, np.finfo(dtype).tiny)
        assert_array_equal(np.signbit(parts[:, is_finite]), np.signbit(others[:, is_finite]))


def test_division_by_zero_and_signed_zeros(backend):
    def arithmetic(z, w):
        return z / w, z / w.real, np.sqrt(-1 * z), np.log(z * -w), np.angle(z.conj() * 2.0)

    z, w = np.array(list(itertools.product(plane(0.0, 3.0), plane(0.0, 2.0, 1e300)))).T
    for ours, theirs in zip(
        s2sad.jit(arithmetic, backend=backend)(z, w), arithmetic(z, w), strict=True
    ):
        assert_allclose(ours.real, theirs.real, 1e-14)
        assert_allclose(ours.imag, theirs.imag, 1e-14)


def test_long_loops_with_any_strides():
    def scaled(z, w):
        return abs(np.sum(np.exp(z) * w) + np.sum(z[::-2] * z[0]))

    compiled, plain = (
        s2sad.value_and_grad(scaled, backend="numba"),
        s2sad.grad(scaled, backend="numpy"),
    )
    for z, w in ((twisted(50), twisted(50)), (twisted(50), twisted(1)), (twisted(1), twisted(60))):
        value, gradient = compiled(z, w)
        assert_allclose([value, *gradient], [scaled(z, w), *plain(z, w)], 1e-12)


def in_python(z, k):
    if k == 0:
        return cmath.exp(z)
    if k == 1:
        return cmath.log(z)
    if k == 2:
        return cmath.atanh(z)
    if k == 3:
        return cmath.rect(z.real, z.imag)
    if k == 4:
        return 1 / z if cmath.isfinite(z) else z
    return z**-0.5 if cmath.isfinite(z) else z


def test_python_raises_where_numpy_does_not(backend):
    compiled = s2sad.jit(in_python, backend=backend)
    for z, k in itertools.product(plane(0.0, 1.0, 800.0, np.inf), range(6)):
        try:
            want = in_python(z, k)
        except (ArithmeticError, ValueError) as error:
            with pytest.raises(type(error)):
                compiled(z, k)
        else:
            got = compiled(z, k)
            assert_allclose(np.abs([got.real, got.imag]), np.abs([want.real, want.imag]), 1e-13)


def test_a_message_shows_a_complex_number():
    def descend(z, n):
        if z.real > 4:
            raise ValueError(f"{z} at {n}")
        return z if n == 0 else descend(z + 1, n - 1) * z

    compiled = s2sad.jit(descend, backend="numba")
    assert compiled(1 + 2j, 2) == descend(1 + 2j, 2)
    with pytest.raises(ValueError, match=r"\(5\+2j\) at 5"):
        compiled(1 + 2j, 9)


def routines(x, z, a):
    half = np.fft.rfft(x, axis=0, norm="ortho")
    spectra = half, np.fft.irfft(half * 1j, 5, 0), np.fft.ifft(z, 6, norm="forward")
    factors = np.linalg.solve(a, a[0]), *np.linalg.svd(a), *np.linalg.eigh(a)
    return *spectra, *factors, scipy.special.hankel1(1, a[0]), np.argsort(a[0])


@pytest.mark.exhaustive
def test_routines_agree_with_the_libraries():
    args = rng.normal(size=(4, 3)), np.complex64(twisted(4)), twisted(4, 4)
    got = s2sad.jit(routines, backend="numba")(*args)
    for ours, theirs in zip(got, routines(*args), strict=True):
        assert ours.dtype == theirs.dtype
        assert_allclose(ours, theirs, atol=1e-5 if ours.dtype == np.complex64 else 1e-12)

"""The ends of a type's range: integers that wrap or do not fit, and complex infinities."""

import numpy as np
import pytest

import s2sad

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

LONG, BYTES = np.array([2**62, 5]), np.array([200, 3], np.uint8)


def assert_same(f, args, backend):
    for got, want in zip(s2sad.jit(f, backend=backend)(*args), f(*args), strict=True):
        assert repr(np.asarray(got)) == repr(np.asarray(want))


def test_numpys_integers_wrap_round(backend):
    def f(k, u, n):
        scaled = 0.5 * (2 * k), 0.5 * (2 * u), 2 * (128 * u)
        undone = k[0] * 4 // 4, int(k[0] * 2) < 0, np.int64(n) + np.int64(n) > 0, np.multiply(n, 4)
        return *scaled, *undone, u < n, u == 456

    assert_same(f, (LONG, BYTES, 2**62), backend)


def test_python_integer_that_does_not_fit_raises(backend):
    def f(u, n):
        a = u + n[0]
        a[0] = n[1]
        return a + np.uint8(n[2]) + np.array([n[3], 1], np.uint8) + np.full(2, n[4], np.uint8)

    compiled = s2sad.jit(f, backend=backend)
    np.testing.assert_array_equal(compiled(BYTES, (255,) * 5), f(BYTES, (255,) * 5))
    full_wraps = np.lib.NumpyVersion(np.__version__) < "2.1.0"
    for k in range(4 if full_wraps else 5):
        for function in f, compiled:
            with pytest.raises(OverflowError):
                function(BYTES, tuple(300 if j == k else 1 for j in range(5)))


def test_parts_of_a_complex_number_stay_apart():
    def f(z, x):
        return z.imag, abs(z), np.angle(z), z[0].imag, complex(1.0, x), np.sqrt(complex(-1, -1 / x))

    z = np.array([complex(np.inf, 1), complex(1, np.inf), complex(np.nan, 2), complex(-1, -0.0)])
    assert_same(f, (z, np.inf), "numpy")

import cmath

import numpy as np
import scipy.linalg as sl
from numpy import linalg as la
from scipy import special as sp

from tests.library.example import draw, example


def twisted(*shape):
    return draw(*shape) + 1j * draw(*shape)


Z, W, NUMBER = twisted(3), twisted(3), 0.6 - 0.8j
SQUARE, TALL, WIDE = twisted(3, 3) + 2 * np.eye(3), twisted(3, 2), twisted(2, 4)
DEFINITE = 0.3 * twisted(3, 3) + np.diag([2.0, 3.0, 4.0])


def with_cuts(z):
    return [f(z) for f in (np.sqrt, np.log, np.log1p, np.arcsin, np.arccos, np.arccosh, np.arctanh)]


def cmath_trigonometry(z):
    direct = (
        cmath.sin(z) + cmath.cos(z) * cmath.tan(z),
        cmath.sinh(z) + cmath.cosh(z) * cmath.tanh(z),
    )
    arcs = cmath.asin(z) + cmath.acos(z) * cmath.atan(z)
    return direct, arcs, cmath.asinh(z) + cmath.acosh(z) * cmath.atanh(z)


def cmath_powers(z, x):
    tests = cmath.isnan(z), cmath.isinf(z), cmath.isfinite(x), cmath.isclose(z, x, abs_tol=0.1)
    logarithms = cmath.log(z) * cmath.log(x, z) + cmath.log10(z)
    return (
        cmath.exp(z) + cmath.sqrt(-x) + logarithms,
        cmath.rect(x, cmath.phase(z)),
        cmath.polar(z),
        tests,
    )


def error_functions(z):
    return (
        sp.erf(z) + sp.erfi(z) * sp.dawsn(z),
        sp.wofz(np.nan_to_num(z)),
        sp.wofz(30 * z.real + 1j),
    )


def evolution(h):
    energies, states = la.eigh(h)
    return (states * np.exp(-1j * energies)) @ states.conj().T


EXAMPLES = [
    example(lambda z, w, x: (z * w - x / w, z**w, (-2.0) ** z, z**-2, -z.conj()), Z, W, 0.7),
    example(lambda z: (abs(z), np.angle(z), np.sign(z)), Z),
    example(lambda z: (z.sum(), z.prod(), z.var(), np.cumsum(z), np.correlate(z, z[:2])), Z),
    example(lambda a, z: (a @ a, a @ z, np.vdot(z, z), np.einsum("ij,j,i", a, z, z)), SQUARE, Z),
    example(lambda z, x: np.exp(z * x) / z.sum(), np.complex64(Z), np.float32(0.7), tag="single"),
    example(with_cuts, Z),
    example(
        lambda x: (np.arcsin(x + 0j), np.arccos(x + 0j), np.arccosh(0j - x)), 1.7, tag="on a cut"
    ),
    example(lambda z, w: (np.sort(z), z.argmax(), np.maximum(z, w).min(), z < w, z == w), Z, W),
    example(cmath_trigonometry, NUMBER),
    example(cmath_powers, NUMBER, 1.3),
    example(error_functions, Z),
    example(lambda z: (sp.jv(1, z) * sp.kv(0, z), sp.hankel1(0, z) * sp.hankel2(0.5, z)), Z),
    example(lambda a, z: (la.solve(a, z), la.det(a), la.slogdet(a)), SQUARE, Z),
    example(lambda a: (la.cholesky(a), la.eigh(a)), DEFINITE),
    example(lambda a: (la.eigh(a, "U"), abs(sl.eigh(a)[1])), DEFINITE),
    example(evolution, np.kron(np.eye(2), twisted(2, 2)), tag="tied"),
    example(lambda a: la.svd(a, full_matrices=False), WIDE, tag="wide"),
    example(lambda a: (la.pinv(a), la.qr(a)), TALL),
]

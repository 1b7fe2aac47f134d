"""SciPy's matrix equations, splines, filters and geometry. `scipy_options` has the options."""

import numpy as np
import scipy.interpolate as si
import scipy.linalg as sl
from scipy import ndimage, signal, spatial
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

from tests.library.example import draw, example

A, V, X, Y = draw(2, 2) + np.diag([2.0, 5.0]), draw(3) + 2, np.arange(5.0), draw(5)
ONE, SOS = np.eye(2), np.array([[0.2, 0.3, 0.1, 1.0, -0.5, 0.2]])


def total(*results):
    """One number, which spares the harness its test of views: none of these gives one."""
    return sum([np.sum(np.real(x) ** 2) for x in results])


def general_eigenvalues(a):
    found = np.linalg.eig(a)[0], np.linalg.eigvals(a), sl.eig(a)[0], sl.eigvals(a), np.roots(a[0])
    return total(*found)


def special_matrices(v):
    shifted = sl.toeplitz(v), sl.hankel(v), sl.circulant(v), sl.convolution_matrix(v, 2)
    return total(*shifted, sl.companion(v), sl.leslie(v, v[1:]), sl.block_diag(v, 1.0))


def structured_systems(a, b):
    banded = sl.solve_banded((0, 1), a, b), sl.solveh_banded(a[1:] + 2, b)
    return total(*banded, sl.solve_toeplitz(b, b), sl.lstsq(A, b)[0], sl.khatri_rao(a, a))


def linear_equations(q):
    return total(
        sl.solve_sylvester(A, A, q), sl.solve_lyapunov(A, q), sl.solve_discrete_lyapunov(A, q)
    )


def riccati_equations(a):
    return total(sl.solve_continuous_are(a, A, ONE, ONE), sl.solve_discrete_are(a, A, ONE, ONE))


def functions_of_matrices(a):
    return total(sl.sqrtm(a), sl.logm(a), *sl.polar(a))


def fractional_power(t):
    return total(sl.fractional_matrix_power(A, t))


def cubic_splines(y):
    shaped = si.PchipInterpolator(X, y).c, si.Akima1DInterpolator(X, y).c
    return total(*shaped, si.CubicSpline(X, y).c, si.CubicHermiteSpline(X, y, y).c)


def polygons(y, at):
    lines = si.PPoly(y[None, 1:], X), si.BSpline(X, y, 1), si.interp1d(X, y)
    return total(*[f(at) for f in (*lines, si.make_interp_spline(X, y, 1))])


def fitpack_splines(y):
    tck = si.splrep(X, y, k=1)
    objects = si.UnivariateSpline(X, y, k=1, s=0), si.InterpolatedUnivariateSpline(X, y, k=1)
    return total(si.splev(1.5, tck), si.splint(0.5, 2.5, tck), objects[0](0.5), objects[1](0.5))


def grids(z):
    surface = si.RectBivariateSpline(X[:2], X[:2], z, kx=1, ky=1).ev(0.3, 0.4)
    return total(
        surface, si.RegularGridInterpolator([X[:2]], z)([0.3]), si.interpn([X[:2]], z, [0.3])
    )


def signal_convolutions(a):
    planar = signal.convolve2d(a, a, "valid"), signal.correlate2d(a, a, "valid")
    direct = signal.convolve(a[0], V, method="direct"), signal.correlate(a[0], V, method="direct")
    return total(*planar, *direct, signal.fftconvolve(a[0], V), signal.oaconvolve(a[0], V))


def recursive_filters(a, x):
    states = signal.lfilter_zi(a, a[::-1]), signal.sosfilt_zi(SOS * x[0])
    return total(*states, signal.lfilter(V, a, x), signal.sosfilt(SOS, x), signal.hilbert(x))


def both_ways(x):
    return total(signal.filtfilt(V, 1.0, x, padtype=None), signal.sosfiltfilt(SOS, x, padtype=None))


def image_filters(x):
    n, found = ndimage, [ndimage.laplace(x), ndimage.sobel(x), ndimage.prewitt(x)]
    found += [f(x, V) for f in (n.correlate, n.convolve, n.correlate1d, n.convolve1d)]
    found += [f(x, 2) for f in (n.gaussian_filter, n.gaussian_filter1d, n.gaussian_laplace)]
    sized = n.uniform_filter, n.uniform_filter1d, n.gaussian_gradient_magnitude
    return total(*found + [f(x, 2) for f in sized])


def resampled(x):
    moved = [f(x, [1.3], order=0) for f in (ndimage.shift, ndimage.zoom)]
    stretched = ndimage.affine_transform(x, [[0.7]], order=0)
    return total(*moved, stretched, ndimage.map_coordinates(x, x[None] + 2, order=1))


def distances(a):
    among = distance.squareform(distance.pdist(a, "cityblock"))
    return total(among, distance.cdist(a, ONE), spatial.distance_matrix(a, ONE))


def rotations(v, q):
    made = [Rotation(q), Rotation.from_quat(q), Rotation.from_mrp(v), Rotation.from_rotvec(v)]
    made += [Rotation.from_euler("z", v[0]), Rotation.identity()]
    made += [Rotation.from_matrix(np.diag(v), assume_valid=True)]
    return total(Rotation.concatenate(made).as_quat())


EXAMPLES = [
    example(general_eigenvalues, A),
    example(special_matrices, V),
    example(structured_systems, A + 2, V[:2] * [3, 1]),
    example(lambda v: total(sl.solve_circulant(v, V), sl.matmul_toeplitz(v, V)), V * [3, 1, 1]),
    example(lambda a: total(*sl.lu(a)), A[::-1].copy()),
    example(linear_equations, A),
    example(riccati_equations, A),
    example(functions_of_matrices, A),
    example(fractional_power, 0.3),
    example(cubic_splines, Y),
    example(polygons, Y, 1.7),
    example(fitpack_splines, Y),
    example(grids, A),
    example(signal_convolutions, A),
    example(recursive_filters, V, Y),
    example(both_ways, Y),
    example(lambda x: total(signal.savgol_filter(x, 3, 1)), Y),
    example(image_filters, Y),
    example(resampled, Y),
    example(distances, A),
    example(rotations, V, Y[:4], needs="scipy 1.17.0"),
]

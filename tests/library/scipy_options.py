"""Calls that go through the options of SciPy's linear algebra, curves, filters and rotations."""

import itertools

import numpy as np
import scipy.interpolate as si
import scipy.linalg as sl
from scipy import ndimage, signal, spatial
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

from tests.library.example import draw, example

A, B, TALL, V = draw(4, 4), draw(4, 4), draw(4, 2), draw(4)
ONE, STABLE, DEFINITE = np.eye(4), A - 3 * np.eye(4), A @ A.T + np.eye(4)
X, Y, ROWS = np.cumsum(draw(7, low=0.3)), draw(7), draw(2, 7, 3)
INSIDE, AROUND = draw(2, 2, low=X[0], high=X[-1]), np.linspace(X[0] - 1.1, X[-1] + 0.9, 9)
IMAGE, VOLUME, WAVE = draw(5, 6), draw(3, 4, 3), draw(2, 30)
GRID, PLACES = (X[:5], X[:6] - 1), draw(2, 40, low=-7, high=12)
POINTS = np.stack([draw(3, low=g[0], high=g[-1]) for g in GRID], -1)
SOS, (TOP, BOTTOM) = signal.butter(3, 0.3, output="sos"), signal.butter(2, 0.3)
MODES = ("reflect", "constant", "nearest", "mirror", "wrap")


def each(make, options, *args):
    """An example for each option. `make(option)` is the function."""
    return [example(make(option), *args, tag=str(k)) for k, option in enumerate(options)]


def twisted(a):
    return a + 0.3j * a.T**2


def unsigned(pair):
    """LAPACK may flip a vector after the least change."""
    return pair[0], pair[1] ** 2


def definite(bands, row):
    return bands + 6.0 * (np.arange(len(bands)) == row)[:, None]


def riccati(solve, a, b, q, **options):
    return solve(a, b, q @ q.T + ONE, q[:2] @ q[:2].T + np.eye(2), **options)


LINALG = [
    example(lambda a: unsigned(np.linalg.eig(a)), A),
    example(lambda a: unsigned(np.linalg.eig(a)), np.diag([1.0, 2, 4, 7]) + 0.1 * A, tag="real"),
    example(lambda a: unsigned(np.linalg.eig(twisted(a))), A, tag="complex"),
    example(lambda a: np.linalg.eigvals(a), draw(2, 3, 3), tag="stack"),
    example(lambda a: unsigned(sl.eig(a)), A),
    example(lambda a: sl.eig(a, left=True)[0], A, tag="left"),
    example(lambda a, b: sl.eigvals(a, b), A, DEFINITE),
    example(lambda u: np.max(np.abs(np.linalg.eigvals(np.outer(u, u + 2)))), V + 1, tag="rank"),
    example(lambda p: np.roots(p), draw(5)),
    example(lambda p: np.roots(p), np.array([1.0, -3.0, 2.0, 0.1]), tag="real"),
    *each(lambda lu: lambda ab, b: sl.solve_banded(lu, ab, b), [(0, 3), (2, 1)], A + 2, TALL),
    example(lambda ab, b: sl.solve_banded((1, 1), twisted(ab)[:3], b), A, V, tag="complex"),
    example(lambda ab, b: sl.solve_banded((3, 3), ab, b), draw(7, 2), draw(2), tag="short"),
    example(lambda ab, b: sl.solveh_banded(definite(ab, 2), b), A[:3], TALL),
    example(lambda ab, b: sl.solveh_banded(definite(twisted(ab), 0), b, lower=True), A, V),
    example(lambda c, r, b: (sl.solve_toeplitz((c, r), b), sl.solve_toeplitz(c, r)), V, A[0], TALL),
    example(
        lambda a, b: (sl.lstsq(a, b), np.sum(sl.lstsq(a, b[0])[1]), sl.lstsq(a.T, b[0, :2])[0]),
        TALL,
        A,
    ),
    example(lambda a, b, q: sl.solve_sylvester(a, b[:2, :2], q), STABLE, B, TALL),
    example(lambda a, q: sl.solve_continuous_lyapunov(twisted(a), q), STABLE, B),
    example(lambda a, q: sl.solve_discrete_lyapunov(a, q), 0.4 * A, B),
    *[
        example(lambda a, b, q, f=f: riccati(f, a, b, q), A, TALL, B, tag=f.__name__)
        for f in (sl.solve_continuous_are, sl.solve_discrete_are)
    ],
    *each(
        lambda f: lambda a, e, s: riccati(f, a, TALL, B, e=e, s=s),
        (sl.solve_continuous_are, sl.solve_discrete_are),
        A,
        ONE + 0.2 * B,
        0.1 * TALL,
    ),
    *[
        example(lambda a, f=f: f(a), a, tag=f"{f.__name__}_{k}")
        for f in (sl.sqrtm, sl.logm)
        for k, a in enumerate((DEFINITE, 2 * ONE, ONE + np.eye(4, k=1), A + 3 * (B - B.T) + ONE))
    ],
    example(lambda a: sl.sqrtm(a), np.diag([-1.0, 2, 3, 5]) + 0.1 * A, tag="negative"),
    example(lambda a, t: sl.fractional_matrix_power(a, t), DEFINITE, 0.3),
    example(lambda a: (sl.polar(a), sl.polar(a.T, "left")), TALL),
    example(lambda a: sl.polar(a), ONE, tag="identity"),
    example(lambda c: (sl.toeplitz(c, c[:2]), sl.hankel(c), sl.hankel(c, c[1:])), V),
    example(lambda c: (sl.circulant(c), sl.companion(c), sl.leslie(c, c[1:])), V + 2),
    example(lambda a, c: (sl.block_diag(a, c, 2, a.T), sl.khatri_rao(a, a)), TALL, V),
    *each(
        lambda m: lambda c: (sl.convolution_matrix(c, 2, m), sl.convolution_matrix(c, 7, m)),
        ("full", "same", "valid"),
        V,
    ),
    example(lambda a: (sl.lu(a), sl.lu(twisted(a), True)), A),
    example(lambda c, b: (sl.solve_circulant(c, b), sl.matmul_toeplitz((c[1:], c), b)), V, TALL),
    example(lambda y: np.polynomial.Polynomial.fit(X, y, 2)(AROUND), Y),
]


def uses(spline, at):
    integral = spline.integrate(at[1], at[-3])
    return (
        spline(at),
        spline(at[3], 2),
        spline.derivative()(at),
        spline.antiderivative(2)(at),
        integral,
    )


def closed(y):
    return np.concatenate((y[:-1], y[:1]))


KINDS = ("linear", "nearest", "nearest-up", "previous", "next", "zero", "slinear", "quadratic", 5)
ENDS = ("not-a-knot", "natural", "clamped", ((1, 0.3), "not-a-knot"), ((2, -0.4), (2, 0.7)))
CUBICS = (si.CubicSpline, si.PchipInterpolator, si.Akima1DInterpolator)
READY = [
    si.CubicSpline(X, ROWS, axis=1),
    si.PchipInterpolator(X, Y).derivative(),
    si.PPoly.from_spline(si.splrep(X, Y)),
    si.make_interp_spline(X, closed(Y), bc_type="periodic"),
    si.UnivariateSpline(X, Y, s=0.1, ext=3),
    si.interp1d(X, Y, "cubic", fill_value="extrapolate"),
    si.interp1d(X, ROWS, axis=1, bounds_error=False, fill_value=(1.0, 2.0)),
    si.interp1d(X, Y, bounds_error=False, fill_value=0.5),
]
TABLES = [si.RegularGridInterpolator(GRID, IMAGE, m) for m in ("linear", "cubic")]
SURFACE = si.RectBivariateSpline(*GRID, IMAGE, s=0.5)

INTERPOLATE = [
    *each(lambda f: lambda x, y, at: uses(f(x, y, extrapolate=True), at), CUBICS, X, Y, AROUND),
    *each(lambda f: lambda y, at: f(X, y, axis=1)(at), CUBICS, ROWS, INSIDE),
    *each(lambda f: lambda y: f(X[:2], y[:2])(X[0] + 0.1), CUBICS, Y),
    *[
        example(lambda x, y, bc=bc: si.CubicSpline(x, y, bc_type=bc)(AROUND), X[:n], Y[:n])
        for bc in ENDS
        for n in (2, 3, 7)
    ],
    *[
        example(lambda x, y, at: uses(si.CubicSpline(x, closed(y), 0, "periodic"), at)[::4], *given)
        for given in ((X, Y, 3 * AROUND), (X[:3], Y[:3], AROUND))
    ],
    example(lambda y: si.CubicSpline(X, y, bc_type=((1, y[0]), (2, y[1])))(AROUND), ROWS[0]),
    example(lambda y: si.CubicSpline(X, y * np.exp(1j * y))(AROUND), Y, tag="complex"),
    example(lambda y: si.Akima1DInterpolator(X, y, method="makima")(INSIDE), Y),
    example(lambda y: np.nan_to_num(si.Akima1DInterpolator(X, y)(AROUND)), Y),
    example(lambda x, y, s: si.CubicHermiteSpline(x, y, s).c, X, Y, draw(7)),
    example(lambda c, x, at: uses(si.PPoly(c, x), at), draw(3, 6), X[::-1].copy(), AROUND),
    example(lambda c, at: si.PPoly(c, X, "periodic", 1)(at), draw(2, 3, 6), AROUND),
    example(lambda t, c, at: uses(si.BSpline(t, c, 2), at), X, V, AROUND),
    *each(
        lambda e: lambda c, a: si.BSpline(X, c, 2, e).integrate(a, 3 * a + 9),
        (False, "periodic"),
        V,
        0.7,
    ),
    *each(
        lambda k: lambda x, y, at: si.make_interp_spline(x, y, k)(at), range(6), X, ROWS[0], AROUND
    ),
    *each(
        lambda bc: lambda x, y: si.make_interp_spline(x, y, bc_type=bc).tck,
        ("natural", ([(1, 0.2), (2, 0.1)], None), ([(2, 0.2)], "clamped")),
        X,
        Y,
    ),
    *each(lambda k: lambda x, y: si.splrep(x, y, k=k, s=0), (1, 2, 3, 4), X, Y),
    *each(
        lambda o: lambda y, at: si.splev(at, si.splrep(X, y), *o),
        [(0, 0), (0, 1), (0, 3), (1, 1), (2, 3)],
        Y,
        AROUND,
    ),
    example(lambda y, a: si.splint(a, 99.0, si.splrep(X, y)), Y, X[1] + 0.1),
    example(lambda y, at: si.UnivariateSpline(X, y, s=0).derivative()(at), Y, AROUND),
    example(lambda y: si.InterpolatedUnivariateSpline(X, y, k=2).antiderivative()(AROUND), Y),
    *each(
        lambda k: (
            lambda x, y, at: np.nan_to_num(si.interp1d(x, y, k, fill_value="extrapolate")(at))
        ),
        KINDS,
        X[::-1].copy(),
        Y,
        AROUND,
    ),
    *each(
        lambda k: lambda y, at: si.interp1d(X, y, k, 1, True, False, (y[:, 0], 2.0))(at),
        ("linear", "next", "cubic"),
        ROWS,
        AROUND,
    ),
    *each(lambda f: lambda at: f(at), READY, AROUND),
    *each(lambda f: lambda at: f(at), READY, X[2] + 0.1),
    *each(lambda f: lambda at: f(at), TABLES, POINTS),
    example(lambda at: si.UnivariateSpline(X, Y, s=0.1)(at), AROUND, tag="made_by_scipy"),
    example(lambda at: si.CubicSpline(X, Y).derivative()(at), AROUND, tag="made_of_constants"),
    example(lambda at: READY[0].derivative()(at), AROUND, tag="derived"),
    *each(
        lambda m: lambda x, z, at: si.RegularGridInterpolator((x, GRID[1]), z, m, False, None)(at),
        ("linear", "nearest"),
        GRID[0][::-1].copy(),
        draw(5, 6, 2),
        2 * POINTS,
    ),
    example(lambda z, x, y: si.RegularGridInterpolator(GRID, z)((x, y)), IMAGE, *POINTS[0]),
    example(lambda z, x, y: si.interpn(GRID, z, (x, y)), IMAGE, *POINTS[0]),
    example(lambda z, x: si.interpn(GRID, z, (x[:, :1], x[:, 1])), IMAGE, POINTS),
    example(
        lambda z, x: si.interpn([X[:3], X[:4], X[:3]], z, x, "linear", False, 2.0),
        VOLUME,
        X[:6] + 0.01,
    ),
    example(lambda x: (SURFACE(x[0, 0], x[0, 1]), SURFACE.ev(2 * x[:, 0], x[:, 1], 1)), POINTS),
    example(
        lambda x, z: si.RectBivariateSpline(x, GRID[1], z, ky=2)(AROUND, X + 0.1), GRID[0], IMAGE
    ),
]

SIZES, BOUNDARIES = ("full", "same", "valid"), ("fill", "wrap", "symm")
SIGNAL = [
    *each(
        lambda o: lambda a, b: (o[0](a, b, o[1]), o[0](b, a, o[1]), o[0](a[0], b[0] * 1j, o[1])),
        itertools.product((signal.convolve, signal.correlate, signal.fftconvolve), SIZES),
        IMAGE,
        draw(2, 3),
    ),
    *each(
        lambda o: lambda a, b: (o[0](a, b, *o[1:], 0.5), o[0](b, a, *o[1:])),
        itertools.product((signal.convolve2d, signal.correlate2d), SIZES, BOUNDARIES),
        IMAGE,
        draw(2, 3),
    ),
    *each(lambda m: lambda a, b: signal.oaconvolve(a, b, m, 1), SIZES, IMAGE, draw(1, 4)),
    example(lambda a, b: signal.correlate(a, b, "same"), draw(1100), draw(1030), tag="long"),
    example(lambda x: (signal.hilbert(x), signal.hilbert(x, 7, 0)), IMAGE),
    example(lambda b, a, x: signal.lfilter(b, a, x, 0), V, BOTTOM + 0.1, VOLUME),
    example(lambda b, a, x, z: signal.lfilter(b, a, x, zi=z), V, BOTTOM, WAVE, draw(1, 3)),
    example(lambda b, a, x, z: signal.lfilter(b, a, x, zi=z), V[:1], V + 2, V[:2], draw(3)),
    example(lambda b, x: signal.lfilter(b, 2, x * 1j), V, Y),
    example(lambda b, a: (signal.lfilter_zi(b, a), signal.lfilter_zi(a, b)), V + 2, BOTTOM),
    example(
        lambda s, x, z: signal.sosfilt(s * (np.arange(6) != 3) + np.eye(6)[3], x, 0, z),
        SOS,
        IMAGE,
        draw(2, 2, 6),
    ),
    *each(
        lambda p: lambda b, a, x: signal.filtfilt(b, a, x, padtype=p),
        ("odd", "even", "constant", None),
        TOP,
        BOTTOM,
        WAVE,
    ),
    example(lambda x: signal.sosfiltfilt(SOS, x.T, 0), WAVE),
    *each(
        lambda o: lambda x, step: signal.savgol_filter(x, o[0], 2, 1, step, 0, o[1], 0.3),
        [(5, "interp"), (6, "interp"), (4, "mirror"), (5, "constant")],
        WAVE.T.copy(),
        0.3,
    ),
]

NDIMAGE = [
    *each(
        lambda m: (
            lambda a, w, c: (
                ndimage.correlate(a, w, None, m, c),
                ndimage.convolve(a, w, None, m, c, (0, -1)),
            )
        ),
        MODES,
        IMAGE,
        draw(2, 3),
        0.4,
    ),
    *each(
        lambda m: lambda a, s: ndimage.gaussian_filter(a, s, (1, 2), mode=m, cval=0.3),
        MODES,
        IMAGE,
        1.7,
    ),
    example(
        lambda a, w: (ndimage.correlate1d(a, w, 0, origin=1), ndimage.convolve1d(a, w)), VOLUME, V
    ),
    example(
        lambda a: (
            ndimage.gaussian_filter(a, (0, 0.6, 1), radius=2),
            ndimage.gaussian_filter1d(a, 1, 0, 3),
        ),
        VOLUME,
    ),
    example(
        lambda a: (ndimage.uniform_filter(a, (1, 4)), ndimage.uniform_filter1d(a, 3, 0, origin=1)),
        IMAGE,
    ),
    example(
        lambda a: (ndimage.sobel(a, 1), ndimage.prewitt(a), ndimage.laplace(a, mode="wrap")), VOLUME
    ),
    example(
        lambda a: (ndimage.gaussian_laplace(a, 1), ndimage.gaussian_gradient_magnitude(a, 1)), IMAGE
    ),
    example(lambda a: ndimage.laplace(a), IMAGE.astype(np.float32), tag="single"),
    *each(
        lambda o: lambda a, x: ndimage.map_coordinates(a, x, None, *o, 0.5),
        [
            *itertools.product((0, 1, 3), (*MODES, "grid-wrap", "grid-constant")),
            (2, "mirror"),
            (5, "wrap"),
        ],
        draw(14, 12),
        3 * PLACES,
    ),
    example(
        lambda a, by: (ndimage.shift(a, by), ndimage.zoom(a, (1.5, 0.7), order=1)), IMAGE, V[:2]
    ),
    example(
        lambda a, m: ndimage.affine_transform(a, m, m[0], (3, 4), order=1), IMAGE, A[:2, :2] + 1
    ),
]

METRICS = [
    "euclidean",
    "sqeuclidean",
    "cityblock",
    "braycurtis",
    "correlation",
    "cosine",
    "chebyshev",
    "canberra",
]
FIXED, MANY = Rotation.from_rotvec(V[:3]), Rotation.from_rotvec(2 * A[:, :3])


def forms(r):
    return r.as_quat(), r.as_matrix(), r.as_rotvec(), r.as_mrp(), r.inv().as_quat(True)


SPATIAL = [
    *each(
        lambda m: lambda a, b, w: (distance.cdist(a, b, m, w=w), distance.pdist(a, m)),
        METRICS,
        A[:3],
        B[:2],
        V + 2,
    ),
    *each(
        lambda m: lambda a, b: (distance.cdist(a, b, m), distance.pdist(a, m)),
        ("seuclidean", "mahalanobis", "minkowski"),
        TALL,
        B[:, :2],
    ),
    example(
        lambda a, p: (distance.pdist(a, "minkowski", p=p), spatial.distance_matrix(a, B)), A, 1.5
    ),
    example(lambda a: distance.cdist(a, a), TALL, tag="diagonal"),
    example(lambda a: distance.cdist(a, B, lambda u, v: np.sum(u * v) ** 2), A, tag="function"),
    example(lambda a: distance.squareform(distance.squareform(a) ** 2), draw(6)),
    *[
        example(lambda w: forms(Rotation.from_rotvec(w))[:4], w)
        for w in (np.zeros(3), 0.05 * V[:3], 4 * A[:, :3], VOLUME)
    ],
    example(lambda q: forms(Rotation.from_quat(q, scalar_first=True)), A),
    example(lambda m: Rotation.from_matrix(m).as_quat(), MANY.as_matrix() + 0.1 * draw(4, 3, 3)),
    example(
        lambda w: Rotation.from_matrix(Rotation.from_mrp(w).as_matrix()).as_rotvec(), np.zeros(3)
    ),
    *each(
        lambda s: (
            lambda a: (Rotation.from_euler(s, a).as_quat(), Rotation.from_mrp(a).as_euler(s, True))
        ),
        ("xyz", "ZYX", "zxz", "YXY", "yxz"),
        2 * A[:, :3],
    ),
    example(
        lambda a: (
            Rotation.from_euler("x", a[:, :1], True).as_quat(),
            Rotation.from_euler("y", a[0, :1]).as_quat(),
        ),
        A,
    ),
    example(
        lambda v: (FIXED.apply(v), MANY.apply(v, True), MANY.apply(v[0]), MANY[1].apply(v[0])),
        B[:, :3],
    ),
    example(lambda w: (FIXED * Rotation.from_rotvec(w) * MANY).magnitude(), V[1:]),
    example(lambda w, n: (Rotation.from_rotvec(w) ** n).as_quat(), V[1:], 1.3),
    example(lambda q: Rotation.concatenate([Rotation(q)[1:], FIXED, Rotation(q)[0]]).as_quat(), A),
    example(lambda q: [r.as_quat() for r in Rotation(q)][1], A, tag="loop"),
]

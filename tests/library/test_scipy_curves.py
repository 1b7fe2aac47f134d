"""SciPy's matrix functions, splines, filters and rotations, where one example does not say all."""

import numpy as np
import pytest
import scipy.interpolate as si
import scipy.linalg as sl
from scipy import integrate, ndimage, optimize, signal
from scipy.spatial import distance
from scipy.spatial.transform import Rotation

import s2sad
from tests.library import comparisons, scipy_options
from tests.library.example import example

X, Y = np.arange(5.0), np.array([0.3, 1.1, 0.7, 1.9, 2.4])
FORCING, GAIN = si.CubicSpline(X, Y), si.interp1d(X, Y, fill_value="extrapolate")
GROUPS = ("LINALG", "INTERPOLATE", "SIGNAL", "NDIMAGE", "SPATIAL")
OPTIONS = {
    f"{group.lower()}.{k}.{each.name}": each
    for group in GROUPS
    for k, each in enumerate(getattr(scipy_options, group))
}


def pytest_generate_tests(metafunc):
    if metafunc.function is test_options:
        metafunc.parametrize("name", OPTIONS if metafunc.config.getoption("compile_all") else ())


def check(fn, *args, backend="numpy"):
    comparisons.check_modes(example(fn, *args), backend, ("reverse",))


@pytest.mark.filterwarnings("ignore")
def test_options(name):
    comparisons.check_modes(OPTIONS[name], "numpy")


def test_a_spline_from_outside_is_compiled_and_read_at_each_call():
    def path(y):
        for step in range(20):
            y = y + 0.1 * (spline(0.1 * step) - GAIN(y))
        return y

    spline = FORCING
    slope = s2sad.value_and_grad(path, backend="numba")
    assert "call_host" not in slope.source(0.4, backend="numba")
    for spline in (FORCING, si.CubicSpline(X[:4], -Y[:4])):  # noqa: B007
        expected = path(0.4), (path(0.4 + 1e-6) - path(0.4 - 1e-6)) / 2e-6
        np.testing.assert_allclose(slope(0.4), expected, 1e-6)


def test_a_spline_that_is_made_here_can_be_given_to_a_solver():
    def crossing(y):
        spline = si.PchipInterpolator(X, y)
        assert isinstance(spline, si.PPoly)
        return optimize.brentq(lambda x: spline(x) - 2.0, 3.0, 4.0, xtol=1e-14)

    check(crossing, Y)


def test_a_table_drives_an_equation(pytestconfig):
    if not pytestconfig.getoption("compile_all"):
        pytest.skip("slow")

    def final(rate):
        def slope(t, y):
            return [FORCING(t) - rate * y[0]]

        return integrate.solve_ivp(slope, (0, 0.9), [1.0], rtol=1e-10, atol=1e-12).y[0, -1]

    check(final, 0.7)


def test_constants_are_left_to_scipy_whatever_the_options():
    def scaled(s):
        smooth = si.UnivariateSpline(X, Y, s=0.2)
        counts = ndimage.laplace(np.arange(5) ** 2), distance.pdist(X[:, None] > 1, "hamming")
        s = s + np.linalg.eigvals(np.eye(2, k=1))[0] + np.roots([1.0, 0.0, 0.0])[0]
        return smooth(s) + s * (counts[0][1] + counts[1][2] + FORCING.solve(1.0)[0])

    check(scaled, 1.3)


def test_the_leading_eigenvalue_has_a_slope_beside_repeated_ones():
    def reproduction(rates):
        return np.max(np.abs(np.linalg.eigvals(np.outer([1.0, 0.0, 0.0], rates) ** 2)))

    np.testing.assert_allclose(s2sad.grad(reproduction, backend="numpy")(Y[:3]), [0.6, 0, 0])


def test_a_rotation_is_smooth_at_the_identity():
    def misfit(w):
        turn = Rotation.from_rotvec(w)
        return turn.magnitude() ** 2 + turn.apply([1.0, 0.0, 0.0])[0]

    found = s2sad.hessian(misfit, backend="numpy")(np.zeros(3))
    np.testing.assert_allclose(found, np.diag([2.0, 1.0, 1.0]), atol=1e-14)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("fn", "x", "reason"),
    [
        (lambda a: np.linalg.eigvals(a)[0].real, np.eye(2), "repeated eigenvalue"),
        (lambda a: np.sum(sl.eigvals(a) ** 2).real, np.eye(2, k=1), "defective"),
        (lambda p: np.roots(p)[0].real, np.array([1.0, -2.0, 1.0]), "multiple root"),
        (lambda a: sl.sqrtm(a)[0, 0], np.diag([1.0, 0.0]), "eigenvalue of 0"),
        (lambda a: sl.solve_lyapunov(a, np.eye(2))[0, 0], np.diag([1.0, -1.0]), "unique"),
        (lambda p: si.PchipInterpolator(X, p * Y)(3.3), 0.0, "slope is lost"),
        (lambda y: si.UnivariateSpline(X, y)(1.0), Y, "smoothing"),
        (lambda y: si.splrep(X, y, per=True)[1][0], Y, "per"),
        (lambda y: si.CubicSpline(X, y).roots()[0], Y - 1, "roots"),
        (lambda y: signal.filtfilt([1, 2], 1, y, method="gust")[0], Y, "method"),
    ],
)
def test_refusals(fn, x, reason):
    with pytest.raises(s2sad.UnsupportedError, match=reason):
        s2sad.grad(fn, backend="numpy")(x)

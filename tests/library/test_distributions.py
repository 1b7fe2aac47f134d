"""Every distribution against SciPy: values across the support and beyond, and slopes inside it."""

import numpy as np
import pytest
from scipy import stats

import s2sad
from s2sad.library.scipy.stats.univariate import LAWS
from tests.library.distributions import SHAPES

pytestmark = pytest.mark.filterwarnings("ignore")

LEVELS = np.array([1e-7, 1e-4, 0.1, 0.42, 0.9, 1 - 1e-4])
LOC, SCALE = 2.0, 0.5  # with which an edge is still exact


def pytest_generate_tests(metafunc):
    if "name" in metafunc.fixturenames:
        is_full = metafunc.config.getoption("compile_all")
        metafunc.parametrize("name", SHAPES if is_full else ["pareto", "binom"])


def test_every_distribution_has_shapes():
    assert SHAPES.keys() == LAWS.keys()


def methods_of(name):
    """Those that have a slope by every shape. Each takes the points, or else the levels."""
    law, density = LAWS[name], "pmf" if LAWS[name].is_discrete else "pdf"
    has_tails = law.cdf or (law.cdf_slopes and all(law.cdf_slopes))
    at_points = [density, f"log{density}", *["cdf", "sf", "logcdf", "logsf"] * bool(has_tails)]
    letters = "mvsk" if law.raw or not law.shapes else "mvsk"[: len(law.moments)]
    at_levels = ["ppf", "isf"] * bool(has_tails and not law.is_discrete)
    return tuple(at_points), tuple(at_levels), letters, bool(law.entropy or not law.shapes)


def everything(name, is_quick=False):
    """With `is_quick`, less what SciPy works out by quadrature."""
    family, (at_points, at_levels, letters, has_entropy) = getattr(stats, name), methods_of(name)
    own = vars(type(family))
    if is_quick:
        letters = letters * ("_stats" in own or "_munp" in own)
        has_entropy &= "_entropy" in own

    def results(x, q, *parameters):
        found = {method: getattr(family, method)(x, *parameters) for method in at_points}
        frozen = family(*parameters)
        found |= {method: getattr(frozen, method)(q) for method in at_levels}
        found |= {letter: frozen.stats(moments=letter) for letter in letters}
        return found | ({"entropy": frozen.entropy()} if has_entropy else {})

    return results


def placed(name, shapes):
    return (*shapes, LOC) if LAWS[name].is_discrete else (*shapes, LOC, SCALE)


def differences(function, args, k, sense):
    """Of fourth order, with a step that stays inside the support; and how far to trust them."""
    size = np.abs(args[k] - LOC) if k == 0 else np.minimum(args[k], 1 - args[k]) if k == 1 else 1.0

    def at(step):
        values = [function(*args[:k], args[k] + n * step, *args[k + 1 :]) for n in (-2, -1, 1, 2)]
        return {
            key: np.tensordot([1, -8, 8, -1], [own[key] for own in values], 1) / (12 * step)
            for key in values[0]
            if np.ndim(step) == 0 or key in sense
        }

    return at(1e-4 * size), at(3e-4 * size), 1e-4 * size


def test_values_and_slopes_are_scipys(name):
    results, family, complaints = everything(name), getattr(stats, name), []
    is_discrete, (at_points, at_levels, *_) = LAWS[name].is_discrete, methods_of(name)

    def with_slopes(args, direction):
        return s2sad.jvp(results, args, direction)

    run = s2sad.jit(with_slopes, backend="numpy")

    def compare(what, got, want, is_compared, tolerance, least):
        is_close = np.isclose(got, want, tolerance, least, equal_nan=True)
        if np.any(~is_close & is_compared):
            wrong = np.flatnonzero(~is_close & is_compared)
            complaints.append(
                f"{what} {wrong}: {np.ravel(got)[wrong]}, not {np.ravel(want)[wrong]}"
            )

    def is_degenerate(key, parameters):
        return parameters[-1] > 0 and (key == "entropy" or family.var(*parameters) == 0)

    for shapes in SHAPES[name]:
        parameters = placed(name, shapes)
        low, high = family.support(*parameters)
        inner = np.append(family.ppf(LEVELS, *parameters), family.isf(1e-6, *parameters))
        beyond = [low, high, low - 1, high + 1, LOC + 0.5, -np.inf, np.nan]
        x, q = np.append(inner, beyond), np.append(LEVELS, [0.5, 0.0, 1.0, -0.1, 1.1, np.nan])
        args = x, q, *parameters
        still = tuple(0.0 * np.ones_like(arg)[()] for arg in args)
        for given in (args, (*args[:2], *[-1.0] * len(parameters))):
            values, wanted = run(given, still)[0], results(*given)
            for key, want in wanted.items():
                # SciPy's densities at infinity are often NaN.
                is_compared = ~(np.isinf(x) & np.isnan(want)) if key in at_points[:2] else True
                if key in ("logcdf", "logsf"):  # and it may take a small tail from 1
                    is_compared = ~(np.abs(np.exp(want) - np.exp(values[key])) < 2e-16)
                    is_compared |= f"_{key}" in vars(type(family))
                if key not in (*at_points, *at_levels):  # or lose a summary at an edge
                    is_compared = not (np.isnan(want) and is_degenerate(key, given[2:]))
                if (
                    key == "logcdf" and is_discrete and given is not args
                ):  # or overlook invalid parameters
                    want = np.full_like(want, np.nan)
                compare(f"{key}{given[2:]}", values[key], want, is_compared, 2e-7, 1e-14)
        for k in range(2 * is_discrete, len(args) - is_discrete):
            values, slopes = run(args, tuple(own + (j == k) for j, own in enumerate(still)))
            fine, coarse, step = differences(
                everything(name, True), args, k, at_levels if k else at_points
            )
            for key, want in fine.items():
                is_smooth = np.isclose(want, coarse[key], 1e-6, 0) & np.isfinite(want)
                if np.ndim(want):
                    is_smooth[len(inner) :] = False
                if key in at_points and not is_discrete:  # no step may come near an edge
                    room = np.minimum(x - low, high - x)
                    is_smooth &= np.abs(x - LOC) > 1e-4
                    is_smooth &= room > 1e-2 * (np.abs(x - LOC) if k == 0 else 1)
                noise = np.nan_to_num(1e-13 * (1 + np.abs(values[key])) / np.abs(step))
                compare(f"{key}{shapes} by {k}", slopes[key], want, is_smooth, 1e-5, noise)
    assert not complaints, "\n".join(complaints)


@pytest.mark.exhaustive
def test_the_far_tails_keep_their_digits(name):
    """SciPy often loses them, so here a quantile is held against its own level and density."""
    family, law, shapes = getattr(stats, name), LAWS[name], SHAPES[name][0]
    if law.is_discrete or law.ppf is None:
        pytest.skip("its quantiles are SciPy's")
    low, high = family.support(*shapes)
    sides = [("ppf", "logcdf")] * (low in (0, -np.inf)) + [("isf", "logsf")] * (high in (0, np.inf))

    def round_trips(q):
        pairs = [(getattr(family, there), getattr(family, back)) for there, back in sides]
        return [back(there(q, *shapes), *shapes) for there, back in pairs] + [np.log(q)]

    values, slopes = s2sad.jvp(round_trips, (1e-40,), (1e-40,), backend="numpy")
    np.testing.assert_allclose(values, np.log(1e-40), 1e-10)
    np.testing.assert_allclose(slopes, 1.0, 1e-8)

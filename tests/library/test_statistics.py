"""`scipy.stats` as it is spelled, its summaries and its draws; and the slower special functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from scipy.stats import norm

import s2sad
from tests.library import comparisons, examples_special_more
from tests.library.example import draw, example

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TABLE, POINTS, WEIGHTS = draw(5, 3, low=0.5, high=3), draw(4, 2), draw(5, low=0.5, high=1)
COV, SHARES = np.array([[1.5, 0.3], [0.4, 2.0]]), np.array([0.2, 0.3, 0.5])
PRIOR, FIELD = stats.gamma(2.0, scale=3.0), stats.multivariate_normal([0.0, 1.0], COV @ COV.T)
SMOOTHED, COLUMN = stats.gaussian_kde(TABLE[:, 0]), pd.Series(TABLE[:, 1])


def spellings(a, s):
    chosen = norm(a, s) if a > 1 else stats.laplace(loc=a, scale=s)
    named = stats.gamma.logpdf(x=[1, 2], a=a, scale=s), stats.poisson.pmf(k=3, mu=a)
    return named, PRIOR.logpdf(a), PRIOR.mean() * s, chosen.cdf(x=1.0), norm.logpdf(COLUMN, a, s)


def in_a_loop(a, x):
    total = 0.0
    for value in x:
        total += stats.weibull_min(a).logsf(value) + norm.logpdf(value, total, norm.ppf(0.9))
    return total


def derived_methods(a, s):
    life = stats.weibull_min(a, scale=s)
    ends = stats.uniform.support(a, s), life.interval(0.9), life.median(), life.std()
    raw = life.moment(3), norm.moment(4, a, s), stats.binom.moment(2, 5, s), norm.stats(a, s)
    return ends, raw, stats.gamma.nnlf((a, 0, s), WEIGHTS), stats.poisson.ppf(0.3, a)


def left_to_scipy(a, s):
    tails = stats.vonmises.cdf(a, 2.0, s), stats.ncx2.sf(a, 3, s), stats.skewnorm.ppf(s, a)
    return (
        tails,
        stats.rice.mean(2.0, a, s),
        stats.invgauss.isf(s, a),
        stats.burr.entropy(2, 3, a, s),
    )


def vectors(x, mean, cov, df):
    frozen = stats.multivariate_normal(mean, cov)
    normal = frozen.logpdf(x), frozen.pdf(x[0]), frozen.entropy(), FIELD.logpdf(x)
    narrow = stats.multivariate_normal.logpdf(x[:, 0], mean[0], df), frozen.rvs(1, 0) * 0
    return normal, narrow, stats.multivariate_t.logpdf(x, mean, cov, df)


def a_covariance_object(x, root):
    cov = stats.Covariance.from_diagonal(root**2)
    return stats.multivariate_normal.logpdf(x, cov=cov)


def simplices(x, alpha):
    frozen = stats.dirichlet(alpha)
    return frozen.logpdf(x), stats.dirichlet.pdf(x, alpha), frozen.var(), frozen.entropy()


def kernel_estimates(data, x, width):
    plain = stats.gaussian_kde(data[:, 0], width)
    weighted = stats.gaussian_kde(data[:, :2].T, "silverman", WEIGHTS)
    return plain(x[0]), plain.integrate_box_1d(width, np.inf), weighted.logpdf(x.T), SMOOTHED(x[1])


def shapes_of_samples(a):
    third = stats.skew(a), stats.skew(a, None, bias=False), stats.moment(a, [2, 3], axis=1)
    fourth = stats.kurtosis(a, 0, False, False, keepdims=True), stats.moment(a, 2, center=1)
    return third, fourth, stats.zscore(a, 1, 1), stats.zmap(a[0], a), stats.sem(a)


def means_and_spreads(a, w):
    means = stats.gmean(a[:, 0], weights=w), stats.hmean(a, 1), stats.pmean(a, 2.5)
    spreads = (
        stats.variation(a, ddof=1),
        stats.iqr(a),
        stats.median_abs_deviation(a, scale="normal"),
    )
    circular = stats.circmean(a, 4, 1), stats.circvar(a, axis=0)
    entropies = stats.entropy(a), stats.entropy(a[:, 0], w, base=2)
    powers = stats.boxcox(w, a[0, 0]), stats.yeojohnson(w - 0.7, a[0, 0])
    return means, spreads, circular, entropies, powers, stats.trim_mean(a, 0.2)


def fits_and_tests(x, y):
    (r, p), line = stats.pearsonr(x, y), stats.linregress(x, y)
    welch = stats.ttest_ind(x, y[1:], equal_var=False, alternative="less")
    tests = stats.ttest_1samp(x, y[0])[1], stats.ttest_rel(x, y).pvalue, stats.ttest_ind(x, y)[0]
    return r, p, tuple(line), line.intercept_stderr, welch.pvalue, welch.df, tests


def draws_by_inversion(a, s):
    """With its seed held, each of these moves as it does with its quantile held."""
    rng = np.random.default_rng(1)
    ours = (
        norm.rvs(a, s, 3, random_state=rng),
        stats.lognorm(a).rvs(2, 7),
        stats.fisk.rvs(a, random_state=rng),
    )
    shaped = rng.weibull(a, 2), rng.pareto(a), rng.power(a), rng.gamma(2.0, s), rng.rayleigh(s)
    return ours, shaped, rng.laplace(a, s), rng.logistic(scale=s), rng.gumbel(a, size=2)


QUICK = [example(spellings, 1.7, 0.6), example(shapes_of_samples, TABLE)]
SLOW = [
    example(in_a_loop, 1.7, WEIGHTS),
    example(derived_methods, 1.7, 0.6),
    example(left_to_scipy, 1.7, 0.6),
    example(vectors, POINTS, POINTS[0], COV, 3.5),
    example(a_covariance_object, POINTS, WEIGHTS[:2]),
    example(simplices, SHARES[:2], TABLE[0]),
    example(kernel_estimates, TABLE, POINTS, 0.6),
    example(means_and_spreads, TABLE, WEIGHTS),
    example(fits_and_tests, TABLE[:, 0].copy(), WEIGHTS),
    example(draws_by_inversion, 1.7, 0.6),
    *(each for each in examples_special_more.SLOW if each.is_available),
]


def name_of(each):
    return each.name


@pytest.mark.parametrize("each", QUICK, ids=name_of)
def test_both_modes(each):
    comparisons.check_modes(each, "numpy")


@pytest.mark.exhaustive
@pytest.mark.parametrize("each", [*QUICK, *SLOW], ids=name_of)
def test_compiled(each):
    comparisons.check_modes(each, "numpy", ["forward"])
    comparisons.check_modes(each, "numba", ["reverse"])


def likelihood(p, x):
    censored = stats.gamma.logsf(x, p[0], scale=p[1]) + stats.beta.cdf(x / 4, p[0], p[1])
    return np.sum(censored + stats.t.logpdf(x, *p) * stats.invgauss.ppf(0.3, p[2]))


@pytest.mark.parametrize("backend", ["numpy", pytest.param("numba", marks=pytest.mark.exhaustive)])
def test_a_hessian_is_the_slope_of_the_gradient(backend):
    p, x = np.array([2.7, 1.1, 0.8]), np.array([-1.0, 0.0, 0.4, 3.0, 9.0])
    slope = s2sad.grad(likelihood, backend="numpy")
    wanted = [(slope(p + step, x) - slope(p - step, x)) / 2e-5 for step in 1e-5 * np.eye(3)]
    np.testing.assert_allclose(s2sad.hessian(likelihood, backend=backend)(p, x), wanted, 1e-6)


def test_a_censored_likelihood_compiles():
    def censored(p):
        lifetime = stats.gamma(p[0], scale=p[1])
        return lifetime.logpdf(TABLE[0]).sum() + lifetime.logsf(4 * TABLE[1:]).sum()

    comparisons.check_modes(example(censored, np.array([2.7, 1.1])), "numba", ["reverse"])


def test_invalid_parameters_have_no_plausible_slope():
    slope = s2sad.grad(lambda p: stats.gamma.logpdf(1.0, p[0], p[1], p[2]), backend="numpy")
    assert np.isnan(slope(np.array([-2.5, 0.0, 1.0]))).all()
    assert np.isnan(slope(np.array([2.5, 0.0, -1.0]))).all()
    assert (slope(np.array([2.5, 3.0, 1.0])) == 0).all()  # outside the support


def test_a_mass_of_zero_keeps_its_slope():
    def masses(p):
        return stats.binom.pmf(1, 5, p) + 10 * stats.poisson.pmf(1, p)

    assert s2sad.grad(masses, backend="numpy")(0.0) == pytest.approx(15.0)


def test_infinite_bounds_have_no_slope():
    def chance(p):
        cut = stats.truncnorm(-p[0] / p[1], (np.inf - p[0]) / p[1], p[0], p[1])
        return cut.logpdf(1.0) + np.sum(np.diff(norm.cdf([-np.inf, 0.5, np.inf], *p)) ** 2)

    p = np.array([0.7, 1.3])
    wanted = [(chance(p + step) - chance(p - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(s2sad.grad(chance, backend="numpy")(p), wanted, 1e-6)


@pytest.mark.parametrize(
    ("sample", "family"),
    [
        (lambda rng, a: rng.gamma(a, 1.0, 4), stats.gamma),
        *(
            pytest.param(*pair, marks=pytest.mark.exhaustive)
            for pair in [
                (lambda rng, a: rng.standard_gamma(a, size=4), stats.gamma),
                (lambda rng, a: np.random.RandomState(3).gamma(a), stats.gamma),
                (lambda rng, a: rng.chisquare(a, 4), stats.chi2),
                (lambda rng, a: rng.standard_t(a, 4), stats.t),
                (lambda rng, a: rng.f(a, 5, 4), lambda a: stats.f(a, 5)),
                (lambda rng, a: rng.beta(2, a, 4), lambda a: stats.beta(2, a)),
                (lambda rng, a: stats.nakagami(a).rvs(4, rng), stats.nakagami),
                (lambda rng, a: rng.dirichlet([a, 1, 2], 4)[:, 0], lambda a: stats.beta(a, 3)),
                (
                    lambda rng, a: stats.dirichlet([2, a]).rvs(4, rng)[:, 1],
                    lambda a: stats.beta(a, 2),
                ),
                (
                    lambda rng, a: rng.multivariate_normal([a, 0], a * COV @ COV.T, 4)[:, 0],
                    lambda a: norm(a, np.sqrt(a * COV[0] @ COV[0])),
                ),
            ]
        ),
    ],
)
def test_a_draw_is_numpys_and_keeps_its_quantile(sample, family):
    def drawn(a):
        return sample(np.random.default_rng(3), a)

    value, slope = s2sad.jvp(drawn, (2.3,), (1.0,), backend="numpy")
    np.testing.assert_array_equal(value, drawn(2.3))
    level = family(2.3).cdf(value)
    wanted = (family(2.3 + 1e-5).ppf(level) - family(2.3 - 1e-5).ppf(level)) / 2e-5
    np.testing.assert_allclose(slope, wanted, 1e-6)


def test_calls_on_constants_are_scipys():
    def scaled(x):
        frozen = norm(1.0, 2.0)
        frozen.random_state = 5
        spread = stats.skew([1.0, np.nan, 2.0, 7.0], nan_policy="omit") + norm(0, 2).expect(abs)
        return x * (frozen.rvs() + spread + stats.gamma.fit(WEIGHTS, floc=0)[0])

    assert s2sad.grad(scaled, backend="numpy")(1.0) == pytest.approx(scaled(1.0))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda a: stats.skew(a * WEIGHTS, nan_policy="omit"), "nan_policy"),
        (lambda a: stats.vonmises.cdf(0.3, a), "cdf"),
        (lambda a: stats.poisson.rvs(a) * a, "rvs"),
        (lambda a: special.hyp1f1(a, 2.0, 0.3), "argument 1"),
        (lambda a: special.jv(a, 1j).real, "by its order"),
        (s2sad.grad(s2sad.grad(lambda a: special.gammainc(a, 2.0))), "two derivatives"),
    ],
)
def test_what_has_no_slope_is_refused(function, words):
    with pytest.raises(s2sad.UnsupportedError, match=words):
        s2sad.grad(function, backend="numpy")(1.5)

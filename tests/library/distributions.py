"""Shapes at which each of SciPy's distributions is held against SciPy itself."""

# The first of each list is ordinary. The others lie where formulas change or moments diverge.
SHAPES = {
    **{
        name: [()]
        for name in """norm cauchy laplace logistic hypsecant gumbel_r gumbel_l moyal expon maxwell
        levy rayleigh halfnorm halfcauchy halflogistic wald uniform arcsine""".split()  # noqa: SIM905
    },
    **{
        name: [(5.3,), (0.6,), (1.0,), (1.7,), (2.6,), (3.5,)]
        for name in """t gennorm exponnorm genlogistic loggamma gamma chi2 chi nakagami
        invgamma weibull_min weibull_max gompertz pareto lomax fisk invgauss powerlaw truncexpon
        vonmises foldnorm rice""".split()  # noqa: SIM905
    },
    **{
        name: [(5.3, 9.2), (0.6, 0.8), (1.0, 2.0), (2.5, 1.5), (2.0, 2.5), (1.7, 3.5), (1.4, 5.0)]
        for name in "beta betaprime f burr burr12 exponweib ncx2 johnsonsu".split()  # noqa: SIM905
    },
    "halfgennorm": [(1.7,)],
    "laplace_asymmetric": [(1.7,), (0.6,)],
    "erlang": [(3.0,)],
    "invweibull": [(5.3,), (0.6,)],
    "lognorm": [(0.6,), (1.7,)],
    "fatiguelife": [(0.6,), (1.7,)],
    "skewnorm": [(2.5,), (0.0,), (-4.0,)],
    "gengamma": [(5.3, 1.4), (5.3, -1.4), (0.6, 0.8)],
    "genextreme": [(0.2,), (0.0,), (-0.2,), (1e-3,), (1.0,), (1.4,), (-0.7,), (-1.3,)],
    "genpareto": [(0.2,), (0.0,), (-0.3,), (-1.0,), (-1.4,), (0.7,), (1.3,)],
    "truncnorm": [(-1.0, 2.0), (0.5, float("inf")), (-float("inf"), -1.5), (9.0, 10.0)],
    "loguniform": [(0.25, 4.0)],
    "reciprocal": [(0.25, 4.0)],
    "triang": [(0.3,), (0.0,), (1.0,)],
    "bernoulli": [(0.3,), (0.0,), (1.0,)],
    "binom": [(12.0, 0.3), (3.0, 0.0), (3.0, 1.0)],
    "nbinom": [(3.5, 0.4), (2.0, 1.0)],
    "geom": [(0.3,), (1.0,)],
    "poisson": [(3.5,), (0.0,), (400.0,)],
    "planck": [(0.5,)],
    "yulesimon": [(4.5,)],
    "betabinom": [(12.0, 1.5, 2.5)],
    "logser": [(0.6,)],
    "skellam": [(3.5, 1.5)],
}

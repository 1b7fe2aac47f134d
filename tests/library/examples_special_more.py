import numpy as np
from scipy import special as sp

from tests.library.example import example

REAL, POSITIVE = np.array([-1.6, 0.3, 1.2]), np.array([0.4, 1.3, 3.5])
UNIT, WHOLE = np.array([0.15, 0.5, 0.8]), np.array([0, 2, 5])


def tails_by_their_shapes(a, x, p):
    gammas = sp.gammainc(a, x), sp.gammaincc(a, x), sp.gammaincinv(a, p), sp.gammainccinv(a, p)
    betas = [f(a, x, p) for f in (sp.betainc, sp.betaincc, sp.betaincinv, sp.betainccinv)]
    return gammas, betas, sp.stdtr(a, x - 2), sp.stdtrit(a, p), sp.ndtri_exp(-x)


def distribution_functions(a, x, p):
    squares = sp.chdtr(a, x), sp.chdtrc(a, x), sp.chdtri(a, p), sp.gdtr(p, a, x), sp.gdtrc(p, a, x)
    fishers = sp.fdtr(a, 3, x), sp.fdtrc(a, 3, x), sp.fdtri(a, 3, p)
    counts = [f(WHOLE, 5, p) for f in (sp.bdtr, sp.bdtrc, sp.nbdtr, sp.nbdtrc)]
    return squares, fishers, counts, sp.pdtr(WHOLE, x), sp.pdtrc(WHOLE, x), sp.owens_t(x, a)


def bessel_by_order(v, x):
    return [f(v, x) for f in (sp.jv, sp.yv, sp.iv, sp.kv, sp.ive, sp.kve)]


def bessel_relatives(z, x):
    spheres = sp.spherical_jn(WHOLE, z), sp.spherical_in(1, z, True), sp.spherical_yn(2, z)
    whole = sp.yn(2, x), sp.kn(2, x), sp.spherical_kn(1, x)
    return spheres, whole, sp.struve(1.5, x), sp.modstruve(0, x), sp.airy(z)


def elliptic(m, x):
    complete = sp.ellipk(m), sp.ellipe(m), sp.ellipkm1(x), sp.agm(x, 2), sp.elliprc(x, m)
    carlson = sp.elliprf(x, 1, 2), sp.elliprd(x, 1, 2), sp.elliprj(x, 1, 2, 3)
    return complete, carlson, sp.ellipkinc(x, m), sp.ellipeinc(x, m), sp.ellipj(x, m)


def hypergeometric(p, x):
    series = (
        sp.hyp0f1(1.5, x),
        sp.hyp1f1(0.5, 2, x),
        sp.hyp2f1(0.5, 1.2, 2.5, p),
        sp.hyperu(1, 3, x),
    )
    integrals = sp.sici(x), sp.shichi(x), sp.fresnel(x), sp.expn(WHOLE, x), sp.spence(x)
    return series, integrals, sp.wrightomega(x), sp.lambertw(x).real, sp.lambertw(-p / 3, -1).real


def elementary(z, x):
    plain = [f(x) for f in (sp.expm1, sp.log1p, sp.exp2, sp.exp10, sp.cbrt, sp.cosm1, sp.exprel)]
    powers = [f(x, z / 40) for f in (sp.boxcox, sp.boxcox1p, sp.inv_boxcox, sp.inv_boxcox1p)]
    losses = sp.huber(x, z), sp.pseudo_huber(x, z), sp.voigt_profile(z, x, x)
    gammas = sp.rgamma(z), sp.binom(x, z), sp.poch(z, x), sp.comb(x, 1), sp.factorial(x)
    return plain, powers, losses, gammas, sp.sindg(z), sp.cosdg(z), sp.tandg(z)


def orthogonal(x, a):
    plain = sp.eval_legendre, sp.eval_chebyt, sp.eval_chebyu, sp.eval_laguerre, sp.eval_hermite
    weighted = sp.eval_gegenbauer(3, a, x), sp.eval_genlaguerre(3, a, x), sp.eval_jacobi(3, a, 2, x)
    return [f(WHOLE, x) for f in plain], weighted, sp.eval_hermitenorm(4, x)


def remaining_rows(a, p):
    inverses = sp.gammaincinv(2, p), sp.gammainccinv(2, p), sp.stdtrit(3, p), sp.ndtri_exp(-p)
    betas = sp.betaincc(a, 2, p), sp.betaincinv(2, 3, p), sp.betainccinv(2, 3, p)
    others = sp.gammainc(a, p), sp.kv(a, p), sp.owens_t(a, p), sp.struve(1, p), sp.modstruve(0, p)
    return inverses, betas, others, sp.airy(p), sp.binom(a, 2), sp.poch(a, 2)


EXAMPLES = [
    example(remaining_rows, 2.3, 0.4),
    example(elliptic, UNIT, POSITIVE),
    example(hypergeometric, UNIT, POSITIVE),
]
# See test_statistics.py.
SLOW = [
    example(tails_by_their_shapes, POSITIVE[::-1] + 1, POSITIVE, UNIT),
    example(distribution_functions, 2.3, POSITIVE, UNIT),
    example(bessel_by_order, REAL, POSITIVE),
    example(bessel_relatives, REAL, POSITIVE, needs="scipy 1.15.0"),
    example(elementary, REAL, POSITIVE),
    example(orthogonal, REAL, 0.7),
]

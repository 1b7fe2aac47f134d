"""Each element-wise function beside its definition in mpmath, and points across its domain."""

import itertools

import mpmath as mp
import numpy as np
from scipy import special as sp

from tests.library.accuracy import Entry


def short(*numbers):
    """Rounded to the digits of a float32, so that both dtypes can use the point."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(fractions.astype(np.float32).astype(float), exponents).tolist()


def negated(numbers):
    return [-x for x in numbers]


def signed(numbers):
    return [*numbers, *negated(numbers)]


def beside(edge, sense, powers=(3, 11, 22, 36, 52)):
    return [edge + sense * 2.0**-k for k in powers]


def crossed(*axes):
    return list(itertools.product(*axes))


TINY = short(1e-300, 1e-170, 1e-100, 1e-36, 1e-17, 1e-9, 1e-4)
MIDDLE = short(0.03, 0.4, 1.2, 2.9, 5.3, 7.9, 8.7, 12.6, 25.4, 37.2, 83.5, 340.3, 703.6)
HUGE = short(3e3, 1e5, 1e8, 1e12, 1e17, 1e25, 1e37, 1e60, 1e100, 1e170, 1e300)
POSITIVE = [*TINY, *MIDDLE, *HUGE]
REAL = signed(POSITIVE)
WHOLE_LINE = [0.0, *REAL]
UNIT = [*TINY, *short(0.03, 0.3, 0.6), *beside(1, -1)]
ABOVE_ONE = [*beside(1, 1), *MIDDLE[2:], *HUGE]
# For the functions that mpmath is slow at, and for those of several arguments.
FEW = short(1e-100, 1e-9, 0.4, 2.9, 28.5, 83.5, 1e5, 1e12, 1e100)
SOME = short(1e-170, 1e-25, 1e-6, 0.7, 45.2, 1e9, 1e25, 1e170)
OTHERS = short(3e-170, 3e-25, 1.6, 3e9, 3e170)
PLANE = crossed(signed(SOME), signed(OTHERS))
CLOSE = [(x, x * factor) for x in SOME for factor in short(1.000001, 0.99, 1.7)]
SPANS = [(x, x * factor) for x in short(0.7, 1e9) for factor in (2.0**-8, 2.0**-9)]
LEVELS = [(x, x + gap) for x in (0.0, -1e3, 1e6, -(2.0**30), 1e15) for gap in (0, 0.5, -40, 640)]
EXPONENTS = short(-7, -2, -1, -0.5, 1e-3, 0.3, 1, 2, 2.5, 3)


def on(points, function, exact, **options):
    points = [point if isinstance(point, tuple) else (point,) for point in points]
    return Entry(function, exact, points, **options)


def below(limit, points):
    return [x for x in points if abs(x) < limit]


def log_ndtr(x):
    return mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def erfcx(x):
    if x > 1e4:
        return mp.hyp2f0(0.5, 1, -1 / x**2, force_series=True) / (x * mp.sqrt(mp.pi))
    return mp.erfc(x) * mp.exp(x * x)


def erfcinv(p):
    """Newton's method from SciPy's answer, since 1 - p would round."""
    x = mp.mpf(sp.erfcinv(float(p)))
    for _ in range((mp.mp.prec // 40).bit_length()):
        x += (mp.erfc(x) - p) * mp.exp(x * x) * mp.sqrt(mp.pi) / 2
    return x


def roomy(function):
    """For a difference of logarithms that may be as large as the arguments."""

    def exact(*args):
        with mp.extraprec(20 + max(abs(mp.mag(x)) for x in args if x)):
            return function(*args)

    return exact


@roomy
def betaln(p, q):
    return mp.loggamma(p) + mp.loggamma(q) - mp.loggamma(p + q)


@roomy
def log_gamma_density(a, x):
    return (a - 1) * mp.log(x) - x - mp.loggamma(a)


def beta_density(p, q, x):
    return mp.exp((p - 1) * mp.log(x) + (q - 1) * mp.log1p(-x) - betaln(p, q))


def student_density(n, t):
    return mp.exp(-(n + 1) / 2 * mp.log1p(t * t / n) - betaln(n / 2, mp.mpf(0.5))) / mp.sqrt(n)


def logaddexp(p, q):
    return max(p, q) + mp.log1p(mp.exp(-min(abs(p - q), 1e4)))


def scaled_i(v, x):
    return mp.besseli(v, x) * mp.exp(-abs(x))


def scaled_k(v, x):
    return mp.besselk(v, x) * mp.exp(x)


def of_order(v, family):
    return lambda x: family(v, x)


def fmod(p, q):
    return p - q * int(p / q)


def around(centre, width):
    return short(*(centre + k * width for k in (-3, -0.5, 1, 6)))


SHAPES = short(1e-3, 0.5, 1, 2, 3.5, 40)
GAMMA_POINTS = [
    *crossed(SHAPES, FEW),
    *((a, x) for a in short(1e3, 1e6) for x in around(a, a**0.5)),
]
BETA_POINTS = [
    *crossed(SHAPES[1::2], SHAPES[::2], [*short(1e-100, 1e-9, 0.3), *beside(1, -1, (3, 22, 52))]),
    *((2.0**20, 2.0**22, x) for x in around(0.2, 2e-4)),
    *((2.5, 2.0**40, x) for x in short(1e-13, 3e-12)),
]
GAMMA_LINE = [*POSITIVE, *negated(TINY), *short(-0.4, -2.9, -12.6, -83.3), *beside(-3, 1, (3, 11))]
# mpmath's K of whole order is slow between its two series.
DECAYS = short(1e-36, 1e-9, 0.4, 2.9, 340.3, 1e5, 1e12, 1e100)
WAVES = [*TINY[2:], *MIDDLE[:-1]]
ORDERS = short(0.3, 2.5, 11.25)
ARITHMETIC = [
    on(PLANE, np.add, lambda p, q: p + q),
    on(PLANE, np.subtract, lambda p, q: p - q),
    on(PLANE, np.multiply, lambda p, q: p * q),
    on(PLANE, np.divide, lambda p, q: p / q),
    on(crossed(SOME, EXPONENTS), np.power, mp.power),
    on(crossed(SOME, EXPONENTS), np.float_power, mp.power),
    on(
        crossed(signed(SOME[1:5]), signed(OTHERS[2:])),
        np.remainder,
        lambda p, q: p - q * mp.floor(p / q),
    ),
    on(crossed(signed(SOME[1:5]), signed(OTHERS[2:])), np.fmod, fmod),
    on(PLANE, np.copysign, lambda p, q: abs(p) * mp.sign(q)),
    *(on(PLANE, ufunc, max) for ufunc in (np.maximum, np.fmax)),
    *(on(PLANE, ufunc, min) for ufunc in (np.minimum, np.fmin)),
    *(on(REAL, ufunc, abs) for ufunc in (np.absolute, np.fabs)),
    *(on(REAL, ufunc, lambda x: x) for ufunc in (np.positive, np.conjugate)),
    *(on(REAL, ufunc, mp.radians) for ufunc in (np.deg2rad, np.radians)),
    *(on(REAL, ufunc, mp.degrees) for ufunc in (np.rad2deg, np.degrees)),
    on(REAL, np.negative, lambda x: -x),
    on(REAL, np.square, lambda x: x * x),
    on(REAL, np.reciprocal, lambda x: 1 / x),
    on(crossed([-1.0, 0.0], SOME), np.heaviside, lambda x, y: y * (x == 0), fixed=1),
]
ELEMENTARY = [
    on(POSITIVE, np.sqrt, mp.sqrt),
    on(REAL, np.cbrt, lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    on([*PLANE, *CLOSE[1::3]], np.hypot, mp.hypot),
    on([*PLANE, *CLOSE[2::3]], np.arctan2, mp.atan2),
    on(WHOLE_LINE, np.exp, mp.exp),
    on(WHOLE_LINE, np.exp2, lambda x: 2**x),
    on(WHOLE_LINE, np.expm1, mp.expm1),
    on(POSITIVE, np.log, mp.log),
    on(POSITIVE, np.log2, lambda x: mp.log(x, 2)),
    on(POSITIVE, np.log10, mp.log10),
    on([0.0, *POSITIVE, *negated(UNIT)], np.log1p, mp.log1p),
    on([*PLANE, *LEVELS], np.logaddexp, logaddexp),
    on([*PLANE, *LEVELS], np.logaddexp2, lambda p, q: logaddexp(p * mp.ln2, q * mp.ln2) / mp.ln2),
    on(WHOLE_LINE, np.sin, mp.sin, oscillates=True),
    on(WHOLE_LINE, np.cos, mp.cos, oscillates=True),
    on([*WHOLE_LINE, *short(np.pi / 2)], np.tan, mp.tan, oscillates=True),
    on([0.0, *signed(UNIT)], np.arcsin, mp.asin),
    on([0.0, *signed(UNIT)], np.arccos, mp.acos),
    on(WHOLE_LINE, np.arctan, mp.atan),
    on(below(1e3, WHOLE_LINE), np.sinh, mp.sinh),
    on(below(1e3, WHOLE_LINE), np.cosh, mp.cosh),
    on(WHOLE_LINE, np.tanh, mp.tanh),
    on(WHOLE_LINE, np.arcsinh, mp.asinh),
    on(ABOVE_ONE, np.arccosh, mp.acosh),
    on([0.0, *signed(UNIT)], np.arctanh, mp.atanh),
]
SPECIAL = [
    on(below(1e110, WHOLE_LINE), sp.erf, mp.erf),
    on(below(1e110, WHOLE_LINE), sp.erfc, mp.erfc),
    on([0.0, *POSITIVE, *negated(below(30, POSITIVE))], sp.erfcx, erfcx),
    on([0.0, -2.5, -9.5, *POSITIVE[:-1]], sp.dawsn, lambda x: x * mp.hyp1f1(1, 1.5, -x * x)),
    on([0.0, *below(9, REAL)], sp.erfi, mp.erfi),
    on([0.0, *signed(UNIT)], sp.erfinv, mp.erfinv),
    on([*UNIT, *beside(2, -1, (3, 22))], sp.erfcinv, erfcinv),
    on(below(1e110, WHOLE_LINE), sp.ndtr, mp.ncdf),
    on(below(1e110, WHOLE_LINE), sp.log_ndtr, log_ndtr),
    on(UNIT[:-1], sp.ndtri, lambda p: -mp.sqrt(2) * erfcinv(2 * p)),
    on(WHOLE_LINE, sp.expit, lambda x: 1 / (1 + mp.exp(-x))),
    on(WHOLE_LINE, sp.log_expit, lambda x: -logaddexp(0, -x)),
    on(UNIT, sp.logit, lambda p: mp.log(p / (1 - p))),
    on(below(200, GAMMA_LINE), sp.gamma, mp.gamma),
    on(GAMMA_LINE, sp.gammaln, lambda x: mp.loggamma(x).real),
    on(POSITIVE, sp.loggamma, mp.loggamma),
    on(GAMMA_LINE, sp.psi, mp.digamma),
    on(
        crossed([2.0, 5.0], FEW),
        sp.zeta,
        lambda s, x: (-1) ** s * mp.psi(int(s) - 1, x) / mp.gamma(s),
        fixed=1,
    ),
    on([*crossed(SOME[1:-1], OTHERS[1:-1]), *CLOSE[4:-3:3], *SPANS], sp.betaln, betaln),
    on(crossed(SOME[2:-1], OTHERS[1:3]), sp.beta, lambda p, q: mp.exp(betaln(p, q))),
    on(
        GAMMA_POINTS,
        sp.gammainc,
        lambda a, x: mp.exp(log_gamma_density(a, x)),
        fixed=1,
        is_slope=True,
    ),
    on(
        GAMMA_POINTS,
        sp.gammaincc,
        lambda a, x: -mp.exp(log_gamma_density(a, x)),
        fixed=1,
        is_slope=True,
    ),
    on(BETA_POINTS, sp.betainc, beta_density, fixed=2, is_slope=True),
    on(
        crossed(short(0.3, 4, 1e3, 1e6, 1e12), [-0.75, *SOME[2:]]),
        sp.stdtr,
        student_density,
        fixed=1,
        is_slope=True,
    ),
    on(POSITIVE, sp.exp1, mp.e1),
    on([*below(1e3, REAL), 90.5, 712.5], sp.expi, mp.ei),
    on(crossed(signed(SOME), OTHERS), sp.xlogy, lambda p, q: p * mp.log(q)),
    on(crossed(SOME, [*OTHERS, *beside(-1, 1)]), sp.xlog1py, lambda p, q: p * mp.log1p(q)),
    on(POSITIVE, sp.entr, lambda p: -p * mp.log(p)),
    on([*crossed(SOME, OTHERS), *CLOSE], sp.rel_entr, lambda p, q: p * mp.log(p / q)),
    on([*crossed(SOME, OTHERS), *CLOSE], sp.kl_div, roomy(lambda p, q: p * mp.log(p / q) - p + q)),
]
BESSEL = [
    on(crossed(ORDERS, FEW[1:6]), sp.jv, mp.besselj, fixed=1),
    on(crossed(ORDERS, FEW[1:6]), sp.yv, mp.bessely, fixed=1),
    on(crossed(ORDERS, FEW[1:6]), sp.iv, mp.besseli, fixed=1),
    on(crossed(ORDERS, FEW[1:6]), sp.kv, mp.besselk, fixed=1),
    on([*crossed(ORDERS, FEW[1:7]), *crossed([2.0, 3.0], [-2.5, -1e6])], sp.ive, scaled_i, fixed=1),
    on(crossed(ORDERS, FEW[1:7]), sp.kve, scaled_k, fixed=1),
    on([0.0, *signed(WAVES)], sp.j0, mp.j0),
    on([0.0, *signed(WAVES)], sp.j1, mp.j1),
    on([0.0, *below(1e3, REAL)], sp.i0, of_order(0, mp.besseli)),
    on([0.0, *below(1e3, REAL)], sp.i1, of_order(1, mp.besseli)),
    on(REAL, sp.i0e, of_order(0, scaled_i)),
    on(REAL, sp.i1e, of_order(1, scaled_i)),
    on(FEW[:6], sp.y0, of_order(0, mp.bessely)),
    on(FEW[:6], sp.y1, of_order(1, mp.bessely)),
    on(DECAYS, sp.k0, of_order(0, mp.besselk)),
    on(DECAYS, sp.k1, of_order(1, mp.besselk)),
    on(DECAYS, sp.k0e, of_order(0, scaled_k)),
    on(DECAYS, sp.k1e, of_order(1, scaled_k)),
]

# By the name of the primitive, where there is one.
ENTRIES = {each.function.__name__: each for each in (*ARITHMETIC, *ELEMENTARY, *SPECIAL, *BESSEL)}
ENTRIES["lgamma"] = ENTRIES.pop("gammaln")
ENTRIES |= {
    "ldexp": on(REAL, lambda x: np.ldexp(x, 5), lambda x: 32 * x),
    "nextafter": on(REAL, lambda x: np.nextafter(x, 0), lambda x: x),
    "where": on(PLANE, lambda p, q: np.where(p > 1, p, q), lambda p, q: p if p > 1 else q),
    "sinc": on([0.0, *signed([*WAVES[:-5], *short(0.033, 0.15, 0.17)])], np.sinc, mp.sincpi),
    # These rules depend on a literal exponent.
    "x ** -3": on(REAL, lambda x: x**-3, lambda x: x**-3),
    "x ** -0.5": on(POSITIVE, lambda x: x**-0.5, lambda x: x**-0.5),
    "x ** 0.25": on(POSITIVE, lambda x: x**0.25, lambda x: x**0.25),
    "x ** 2": on(REAL, lambda x: x**2, lambda x: x**2),
    "x ** 5": on(REAL, lambda x: x**5, lambda x: x**5),
}


def lower_gamma(a, x):
    return mp.gammainc(a, 0, x, regularized=True) if x < a else 1 - upper_gamma(a, x)


def upper_gamma(a, x):
    return mp.gammainc(a, x, mp.inf, regularized=True)


def lower_beta(p, q, x):
    lead = mp.exp(p * mp.log(x) + q * mp.log1p(-x) - betaln(p, q)) / p
    return lead * mp.hyp2f1(p + q, 1, p + 1, x)


def student(n, t):
    tail = lower_beta(n / 2, mp.mpf(0.5), n / (n + t * t)) / 2
    return tail if t < 0 else 1 - tail


def inverse(function, start):
    """The secant method, from SciPy's answer."""

    def exact(*args):
        x = mp.mpf(float(start(*map(float, args))))
        return mp.findroot(lambda x: function(*args[:-1], x) - args[-1], (x, x * (1 + 1e-12)))

    return exact


def output(function, position):
    return lambda *args: function(*args)[position]


def owens_t(h, a):
    return mp.quad(lambda x: mp.exp(-h * h * (1 + x * x) / 2) / (1 + x * x), [0, a]) / (2 * mp.pi)


def points(*rows):
    return [tuple(short(*row)) for row in rows]


GAMMAS = points((0.02, 0.3), (0.6, 1e-9), (0.6, 25), (3, 2.2), (3, 7), (40, 9), (900, 940))
BETAS = points((0.05, 0.6, 0.3), (2, 3, 0.7), (2.5, 40, 1e-6), (2.5, 40, 0.5), (300, 90, 0.75))
STUDENTS = points((0.4, 30), (1, -0.3), (4, 1.2), (4, -900), (60, -2.5), (60, 0.01))
LEVELLED = points((0.6, 1e-6), (3, 0.4), (9, 0.99))
ORDERED = points((0.3, 1e-3), (0.3, 2.9), (-1.7, 0.4), (2.5, 41), (11.25, 2.9), (30.5, 28.5))
ARCS = points((0.4, 0.3), (1.5, 0.97), (-2.3, -4), (7.5, 1e-5))
MODULI = short(-40, -0.3, 1e-9, 0.6, 0.9999)
SHIFTS = points((0.3, 1.2, 2.9, 0.7), (2, 2, 2, 2), (1e-5, 3, 40, 9))
SMALL = short(1e-3, 0.4, 2.9, 8.7)
# These take long, in mpmath or in lowering.
SLOW = {
    "gammainc by shape": on(GAMMAS, sp.gammainc, lower_gamma),
    "gammaincc by shape": on(GAMMAS, sp.gammaincc, upper_gamma),
    "betainc by shapes": on(BETAS, sp.betainc, lower_beta),
    "betaincc": on(BETAS, sp.betaincc, lambda p, q, x: lower_beta(q, p, 1 - x)),
    "stdtr by freedom": on(STUDENTS, sp.stdtr, student),
    "stdtrit": on(LEVELLED, sp.stdtrit, inverse(student, sp.stdtrit)),
    "gammaincinv": on(LEVELLED, sp.gammaincinv, inverse(lower_gamma, sp.gammaincinv)),
    "gammainccinv": on(LEVELLED, sp.gammainccinv, inverse(upper_gamma, sp.gammainccinv)),
    "betaincinv": on(BETAS[1:4], sp.betaincinv, inverse(lower_beta, sp.betaincinv)),
    "betainccinv": on(
        BETAS[1:4], sp.betainccinv, inverse(lambda *x: 1 - lower_beta(*x), sp.betainccinv)
    ),
    "ndtri_exp": on(negated(SMALL), sp.ndtri_exp, inverse(log_ndtr, sp.ndtri_exp)),
    "owens_t": on(points((0.3, 0.6), (-2, 0.25), (1.1, -1.5)), sp.owens_t, owens_t),
    "jv by order": on(ORDERED, sp.jv, mp.besselj),
    "yv by order": on(ORDERED, sp.yv, mp.bessely),
    "iv by order": on(ORDERED, sp.iv, mp.besseli),
    "kv by order": on(ORDERED, sp.kv, mp.besselk),
    "ive by order": on(ORDERED, sp.ive, scaled_i),
    "kve by order": on(ORDERED, sp.kve, scaled_k),
    "struve": on(crossed([0.0, 1.5], SMALL[1:]), sp.struve, mp.struveh, fixed=1),
    "modstruve": on(crossed([0.0, 1.5], SMALL[1:]), sp.modstruve, mp.struvel, fixed=1),
    "ellipk": on(MODULI, sp.ellipk, mp.ellipk),
    "ellipe": on(MODULI, sp.ellipe, mp.ellipe),
    "ellipkm1": on([1e-30, *SMALL], sp.ellipkm1, lambda p: mp.pi / 2 / mp.agm(1, mp.sqrt(p))),
    "ellipkinc": on(ARCS, sp.ellipkinc, mp.ellipf),
    "ellipeinc": on(ARCS, sp.ellipeinc, mp.ellipe),
    "ellipj_3": on(
        points((0.4, 0.3), (1.5, 0.97), (-2.3, 0.6)),
        output(sp.ellipj, 3),
        lambda u, m: mp.atan2(mp.ellipfun("sn", u, m), mp.ellipfun("cn", u, m)),
    ),
    "elliprf": on([row[:3] for row in SHIFTS], sp.elliprf, mp.elliprf),
    "elliprd": on([row[:3] for row in SHIFTS], sp.elliprd, mp.elliprd),
    "elliprj": on(SHIFTS, sp.elliprj, mp.elliprj),
    "hyp0f1": on(crossed([1.5], signed(SMALL)), sp.hyp0f1, mp.hyp0f1, fixed=1),
    "hyp1f1": on(crossed([0.5], [2.25], signed(SMALL)), sp.hyp1f1, mp.hyp1f1, fixed=2),
    "hyp2f1": on(crossed([0.5], [1.25], [2.5], MODULI), sp.hyp2f1, mp.hyp2f1, fixed=3),
    "hyperu": on(crossed([1.0], [2.5], SMALL), sp.hyperu, mp.hyperu, fixed=2),
    "expn": on(crossed([0.0, 1.0, 3.0], SMALL[1:]), sp.expn, lambda n, x: mp.expint(n, x), fixed=1),
    "spence": on(short(0.3, 0.999, 1.2, 1.7), sp.spence, lambda z: mp.polylog(2, 1 - z)),
    "wrightomega": on(signed(SMALL), sp.wrightomega, lambda x: mp.lambertw(mp.exp(x))),
    "lambertw": on([-0.25, *SMALL], lambda x: sp.lambertw(x).real, mp.lambertw),
    "airy_0": on(signed(SMALL), output(sp.airy, 0), mp.airyai),
    "airy_1": on(signed(SMALL), output(sp.airy, 1), lambda x: mp.airyai(x, 1)),
    "airy_2": on(signed(SMALL), output(sp.airy, 2), mp.airybi),
    "airy_3": on(signed(SMALL), output(sp.airy, 3), lambda x: mp.airybi(x, 1)),
    "sici_0": on(signed(SMALL), output(sp.sici, 0), mp.si),
    "sici_1": on(SMALL, output(sp.sici, 1), mp.ci),
    "shichi_0": on(signed(SMALL), output(sp.shichi, 0), mp.shi),
    "shichi_1": on(SMALL, output(sp.shichi, 1), mp.chi),
    "fresnel_0": on(signed(SMALL[:3]), output(sp.fresnel, 0), mp.fresnels),
    "fresnel_1": on(signed(SMALL[:3]), output(sp.fresnel, 1), mp.fresnelc),
}
ENTRIES |= SLOW
EXHAUSTIVE = SLOW.keys() - {"gammainc by shape", "kv by order", "ellipk"}

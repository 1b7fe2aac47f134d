import math

import numpy as np
from scipy import special as sp

from tests.library.example import draw, example

REAL, POSITIVE = np.array([-1.6, 0.3, 1.2]), np.array([0.4, 1.3, 3.5])
UNIT, LOGITS = np.array([0.15, 0.5, 0.8]), draw(2, 3)

EXAMPLES = [
    example(
        lambda x, p: (sp.expit(x), sp.log_expit(x), sp.softplus(x), sp.logit(p)),
        REAL,
        UNIT,
        needs="scipy 1.15.0",
    ),
    example(lambda x: (sp.gammaln(x), sp.gamma(x), sp.digamma(x), sp.gammasgn(x)), REAL),
    example(lambda x: (sp.loggamma(x), sp.multigammaln(x + 1, 3), sp.zeta(2.5, x)), POSITIVE),
    example(lambda x: (sp.polygamma(1, x), sp.polygamma([0, 2, 3], x)), REAL),
    example(lambda p, q: (sp.betaln(p, q), sp.beta(p, q)), POSITIVE, 1.7),
    example(lambda x: (sp.gammainc(1.5, x), sp.gammaincc(2, x), sp.stdtr(4, x)), POSITIVE),
    example(lambda p: sp.betainc(1.5, 2.5, p), UNIT),
    example(lambda x: (sp.erf(x), sp.erfc(x), sp.ndtr(x)), REAL),
    example(lambda x: (sp.erfcx(x), sp.dawsn(x), sp.erfi(x)), REAL),
    example(lambda p: (sp.erfinv(p), sp.erfcinv(p), sp.ndtri(p)), UNIT),
    example(lambda x: (sp.ndtr(x), sp.log_ndtr(x), sp.log_ndtr(30 * x)), REAL),
    example(lambda x: (sp.exp1(x), sp.expi(x)), POSITIVE),
    example(lambda x, y: (sp.xlogy(x, y), sp.xlog1py(x, y)), REAL, POSITIVE),
    example(lambda p, q: (sp.entr(p), sp.rel_entr(p, q), sp.kl_div(p, q)), UNIT, POSITIVE),
    example(lambda x: (sp.j0(x), sp.j1(x), sp.i0(x), sp.i1(x), sp.i0e(x), sp.i1e(x)), REAL),
    example(lambda x: (sp.y0(x), sp.y1(x), sp.k0(x), sp.k1(x), sp.k0e(x), sp.k1e(x)), POSITIVE),
    example(lambda x: [f(1.5, x) for f in (sp.jv, sp.yv, sp.iv, sp.kv, sp.ive, sp.kve)], POSITIVE),
    example(lambda a: (sp.logsumexp(a), sp.logsumexp(a, 0, keepdims=True)), LOGITS),
    example(lambda a, b: sp.logsumexp(a, -1, b, return_sign=True), LOGITS, np.array([-3, 0, 0.2])),
    example(lambda a: (sp.softmax(a), sp.softmax(a, 1), sp.log_softmax(a, axis=0)), LOGITS),
    example(lambda x: (math.gamma(x), math.lgamma(x), sp.gammaln(x)), -1.4),
]

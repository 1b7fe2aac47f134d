"""Regression, robust statistics and time series."""

import numpy as np
import statsmodels.api as sm
from statsmodels.stats import moment_helpers, stattools
from statsmodels.tools import eval_measures
from statsmodels.tsa import arima_process

from survey import Case

random = np.random.default_rng(2)
SERIES = random.normal(size=15)
DESIGN = sm.add_constant(random.normal(size=(15, 2)))
COUNTS = random.poisson(3.0, 15)
BETA = np.array([0.6, -0.3, 0.2])
LOGIT = sm.Logit((SERIES > 0).astype(float), DESIGN)
POISSON = sm.GLM(COUNTS, DESIGN, family=sm.families.Poisson())

CASES = {
    "HuberT.rho": Case(lambda z: sm.robust.norms.HuberT().rho(z), 2 * SERIES),
    "TukeyBiweight.weights": Case(
        lambda z, c: sm.robust.norms.TukeyBiweight(c).weights(z), 2 * SERIES, 4.685
    ),
    "mad": Case(sm.robust.mad, SERIES),
    "rmse": Case(eval_measures.rmse, SERIES, DESIGN @ BETA),
    "durbin_watson": Case(stattools.durbin_watson, SERIES),
    "cov2corr": Case(moment_helpers.cov2corr, DESIGN.T @ DESIGN),
    "acf": Case(lambda x: sm.tsa.acf(x, nlags=4), SERIES),
    "Logit.loglike": Case(lambda beta: LOGIT.loglike(beta), BETA),
    "GLM.loglike": Case(lambda beta: POISSON.loglike(beta), BETA),
    "OLS.fit": Case(lambda y: sm.OLS(y, DESIGN).fit().params, SERIES),
    "arma_impulse_response": Case(
        lambda ar, ma: arima_process.arma_impulse_response(ar, ma, 8),
        np.array([1.0, -0.6, 0.2]),
        np.array([1.0, 0.4]),
    ),
}

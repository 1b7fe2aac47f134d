"""Losses, kernels and preprocessing."""

import numpy as np
from sklearn import covariance, linear_model, metrics, preprocessing
from sklearn.gaussian_process import kernels

from survey import Case

random = np.random.default_rng(1)
X, Y = random.normal(size=(6, 3)), random.normal(size=(4, 3))
TRUTH, GUESS = random.uniform(1, 3, (2, 6))
LABELS = np.array([0, 1, 1, 0, 1, 0])

CASES = {
    "mean_squared_error": Case(lambda guess: metrics.mean_squared_error(TRUTH, guess), GUESS),
    "r2_score": Case(metrics.r2_score, TRUTH, GUESS),
    "log_loss": Case(lambda p: metrics.log_loss(LABELS, p), GUESS / 4),
    "mean_poisson_deviance": Case(metrics.mean_poisson_deviance, TRUTH, GUESS),
    "rbf_kernel": Case(metrics.pairwise.rbf_kernel, X, Y, 0.4),
    "cosine_similarity": Case(metrics.pairwise.cosine_similarity, X, Y),
    "Matern": Case(
        lambda x, length: kernels.Matern(length, nu=2.5)(x, Y),
        X,
        1.3,
    ),
    "StandardScaler.fit_transform": Case(
        lambda x: preprocessing.StandardScaler().fit_transform(x), X
    ),
    "ledoit_wolf": Case(covariance.ledoit_wolf, X * [0.3, 1.0, 4.0]),
    "Ridge.fit": Case(lambda y, alpha: linear_model.Ridge(alpha).fit(X, y).coef_, TRUTH, 0.7),
}

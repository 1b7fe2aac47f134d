"""Distributions of vectors, and kernel estimates. Only a covariance's lower triangle is read."""

from typing import Any

import numpy as np

from s2sad.frontend.core.registry import takes_objects
from s2sad.library.intrinsics import fixed, host_call, refuse, static
from s2sad.library.scipy._solving import refuse_unless, scipys
from s2sad.library.scipy.special import _rows as sp
from s2sad.library.scipy.special.exponentials import logsumexp
from s2sad.library.scipy.stats import _frozen
from s2sad.library.scipy.stats._law import LOG_ROOT_2PI
from s2sad.library.scipy.stats.draws import dirichlet_draws, normal_vectors

_LEAST_EIGENVALUE = 1e6 * float(np.finfo(float).eps)  # of the largest; SciPy drops any below


def _floats(x: Any) -> Any:
    return np.asarray(x, np.float64)


def _centre_and_matrix(mean: Any, cov: Any) -> Any:
    cov = _floats(1.0 if cov is None else cov)
    mean = np.zeros(len(cov) if cov.ndim == 2 else 1) if mean is None else _floats(mean)
    mean = mean[None] if mean.ndim == 0 else mean
    if cov.ndim < 2:
        cov = np.diag(cov) if cov.ndim else cov * np.eye(len(mean))
    if mean.ndim != 1 or cov.ndim != 2 or cov.shape != (len(mean), len(mean)):
        raise ValueError("the mean must be a vector, and the covariance square and of its length")
    return mean, cov


def _root(cov: Any, allow_singular: Any) -> Any:
    if allow_singular:
        sizes = np.linalg.eigvalsh(fixed(cov))
        is_regular = sizes[0] > _LEAST_EIGENVALUE * sizes[-1]
        refuse_unless(is_regular, "a density with a singular covariance has no derivative")
    return np.linalg.cholesky(cov)


def _deviations(x: Any, mean: Any) -> Any:
    x = _floats(x)
    if x.ndim < 2:
        if len(mean) != 1 and x.size not in (1, len(mean)):
            raise ValueError("a point must have the length of the mean")
        x = x.reshape(x.size if len(mean) == 1 else 1, -1)
    return x - mean


def _distances(x: Any, mean: Any, cov: Any, allow_singular: Any) -> Any:
    """Mahalanobis's squared, half the logarithm of the determinant, and the dimension."""
    if hasattr(cov, "whiten"):
        mean = np.zeros(cov.shape[-1]) if mean is None else np.atleast_1d(_floats(mean))
        return np.sum(cov.whiten(_deviations(x, mean)) ** 2, -1), 0.5 * cov.log_pdet, len(mean)
    mean, cov = _centre_and_matrix(mean, cov)
    root = _root(cov, allow_singular)
    white = _deviations(x, mean) @ np.linalg.inv(root).T
    return np.sum(white * white, -1), np.sum(np.log(np.diag(root))), len(mean)


def _normal(x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    squares, spread, count = _distances(x, mean, cov, allow_singular)
    return np.squeeze(-0.5 * squares - (spread + count * LOG_ROOT_2PI))[()]


def _normal_entropy(mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    _, spread, count = _distances(0.0, mean, cov, allow_singular)
    return spread + count * (LOG_ROOT_2PI + 0.5)


def _normal_draws(mean: Any = None, cov: Any = 1, size: Any = 1, random_state: Any = None) -> Any:
    mean, cov = _centre_and_matrix(mean, cov)
    draw = scipys("stats.multivariate_normal").rvs
    return normal_vectors(host_call(draw, fixed(mean), fixed(cov), size, random_state), mean, cov)


def _student(
    x: Any, loc: Any = None, shape: Any = 1, df: Any = 1, allow_singular: Any = False
) -> Any:
    if not fixed(sp.double(df)) > 0:
        raise ValueError("'df' must be greater than zero.")
    df = np.where(fixed(sp.double(df)) > 1e100, 1e100, df)[()]
    squares, spread, count = _distances(x, loc, shape, allow_singular)
    peak = sp.gammaln(count / 2) - sp.betaln(df / 2, count / 2) - count / 2 * np.log(np.pi * df)
    return np.squeeze(peak - spread - 0.5 * (df + count) * np.log1p(squares / df))[()]


def _concentrations(alpha: Any) -> Any:
    alpha = _floats(alpha)
    if alpha.ndim != 1 or np.min(alpha) <= 0:
        raise ValueError("the parameters must be a vector of positive numbers")
    return alpha


def _log_beta(alpha: Any) -> Any:
    return np.sum(sp.gammaln(alpha)) - sp.gammaln(np.sum(alpha))


def _dirichlet(x: Any, alpha: Any) -> Any:
    x, alpha = _floats(x), _concentrations(alpha)
    if len(x) + 1 == len(alpha):
        x = np.concatenate([x, 1 - np.sum(x, 0, keepdims=True)])
    if len(x) != len(alpha):
        raise ValueError("a point must have as many entries as there are parameters, or one fewer")
    is_off = np.any(np.abs(np.sum(fixed(x), 0) - 1) > 1e-9) or np.min(x) < 0 or np.max(x) > 1
    if is_off or np.any((fixed(x).T == 0) & (fixed(alpha) < 1)):
        raise ValueError("a point must lie in the simplex, and off a face where the density is inf")
    return np.squeeze(np.sum(sp.xlogy(alpha - 1, x.T).T, 0) - _log_beta(alpha))[()]


def _dirichlet_mean(alpha: Any) -> Any:
    return _concentrations(alpha) / np.sum(alpha)


def _dirichlet_cov(alpha: Any) -> Any:
    mean = _dirichlet_mean(alpha)
    return (np.diag(mean) - np.outer(mean, mean)) / (np.sum(alpha) + 1)


def _dirichlet_entropy(alpha: Any) -> Any:
    alpha = _concentrations(alpha)
    return _log_beta(alpha) + np.sum((alpha - 1) * (sp.psi(np.sum(alpha)) - sp.psi(alpha)))


def _dirichlet_draws(alpha: Any, size: Any = 1, random_state: Any = None) -> Any:
    alpha = _concentrations(alpha)
    drawn = host_call(scipys("stats.dirichlet").rvs, fixed(alpha), size, random_state)
    return dirichlet_draws(drawn, alpha)


def _kernels(dataset: Any, bw_method: Any, weights: Any) -> Any:
    """Their centres as columns, their weights, and the root of their covariance."""
    centres = np.atleast_2d(_floats(dataset))
    count, n = centres.shape
    if count > n or n < 2:
        raise ValueError("`dataset` needs several points, and no fewer than it has dimensions")
    weights = np.ones(n) if weights is None else _floats(weights)
    weights = weights / np.sum(weights)
    unevenness = np.sum(weights * weights)
    if callable(bw_method):
        refuse("a function as `bw_method` is not supported", "give the factor as a number")
    if bw_method is None or isinstance(bw_method, str):
        if static(bw_method) not in (None, "scott", "silverman"):
            raise ValueError("`bw_method` should be 'scott', 'silverman', a scalar or a callable.")
        rule = 4 / (count + 2) if bw_method == "silverman" else 1.0
        bw_method = (rule * unevenness) ** (1 / (count + 4))
    apart = centres - (centres @ weights)[:, None]
    cov = (apart * weights) @ apart.T / (1 - unevenness)
    return centres, weights, np.linalg.cholesky(cov) * bw_method


def _exponents(points: Any, centres: Any, root: Any) -> Any:
    points = np.atleast_2d(_floats(points))
    if len(points) != len(centres) and points.shape != (1, len(centres)):
        raise ValueError("the points and the dataset have different dimensions")
    whiten = np.linalg.inv(root)
    apart = (whiten @ points.reshape(len(centres), -1))[:, :, None] - (whiten @ centres)[:, None]
    return -0.5 * np.sum(apart**2, 0) - (np.sum(np.log(np.diag(root))) + len(root) * LOG_ROOT_2PI)


def _estimate(points: Any, dataset: Any, bw_method: Any = None, weights: Any = None) -> Any:
    centres, weights, root = _kernels(dataset, bw_method, weights)
    return np.exp(_exponents(points, centres, root)) @ weights


def _log_estimate(points: Any, dataset: Any, bw_method: Any = None, weights: Any = None) -> Any:
    centres, weights, root = _kernels(dataset, bw_method, weights)
    return logsumexp(_exponents(points, centres, root), 1, weights)


def _estimate_between(
    low: Any, high: Any, dataset: Any, bw_method: Any = None, weights: Any = None
) -> Any:
    centres, weights, root = _kernels(dataset, bw_method, weights)
    if len(root) != 1:
        raise ValueError("integrate_box_1d() only handles 1D pdfs")

    def below(x: Any) -> Any:
        inside = sp.ndtr((np.where(np.isinf(x), 0.0, x) - centres[0]) / root[0, 0])
        return np.where(np.isinf(x), fixed(sp.double(x)) > 0, inside)

    return (below(high) - below(low)) @ weights


def _define(name: str, parameters: str, held_as: str, example: Any, **methods: Any) -> None:
    logpdf = methods["logpdf"]
    methods.setdefault("pdf", lambda *args, **keywords: np.exp(logpdf(*args, **keywords)))
    names = tuple(parameters.split()), example, tuple(held_as.split())
    for overlay in methods.values():
        takes_objects(overlay)
    _frozen.define(_frozen.Family(name, methods.__getitem__, tuple(methods), *names))


_define(
    "multivariate_normal",
    "mean cov allow_singular",
    "mean cov allow_singular",
    (),
    logpdf=_normal,
    entropy=_normal_entropy,
    rvs=_normal_draws,
)
_define(
    "multivariate_t",
    "loc shape df allow_singular",
    "loc shape df allow_singular",
    (),
    logpdf=_student,
)
_define(
    "dirichlet",
    "alpha",
    "alpha",
    ([1.0, 1.0],),
    logpdf=_dirichlet,
    mean=_dirichlet_mean,
    var=lambda alpha: np.diag(_dirichlet_cov(alpha)).copy(),
    cov=_dirichlet_cov,
    entropy=_dirichlet_entropy,
    rvs=_dirichlet_draws,
)
_define(
    "gaussian_kde",
    "dataset bw_method weights",
    "dataset factor weights",
    ([0.0, 1.0],),
    logpdf=_log_estimate,
    pdf=_estimate,
    evaluate=_estimate,
    __call__=_estimate,
    integrate_box_1d=_estimate_between,
)

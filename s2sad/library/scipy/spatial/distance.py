"""Distances between the rows of matrices."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, is_known, refuse
from s2sad.library.numpy._arguments import converted
from s2sad.library.numpy._optional import when_needed
from s2sad.library.scipy._solving import following


def _total(terms: Any, w: Any) -> Any:
    return np.sum(terms if w is None else terms * w, -1)


def _cosine(u: Any, v: Any, w: Any = None) -> Any:
    found = 1.0 - _total(u * v, w) / (np.sqrt(_total(u * u, w)) * np.sqrt(_total(v * v, w)))
    return following(np.clip(fixed(found), 0.0, 2.0), found)  # only rounding is cut off


def _centred(u: Any, w: Any) -> Any:
    return u - (_total(u, w) / (u.shape[-1] if w is None else np.sum(w)))[..., None]


def _chebyshev(u: Any, v: Any, w: Any = None) -> Any:
    return np.max(np.abs(u - v) if w is None else np.abs(u - v) * (w > 0), -1)


def _minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    if p <= 0:
        raise ValueError("p must be greater than 0")
    return _chebyshev(u, v, w) if p > 1e300 else _total(np.abs(u - v) ** p, w) ** (1 / p)


def _canberra(u: Any, v: Any, w: Any = None) -> Any:
    size = np.abs(u) + np.abs(v)
    return _total(np.abs(u - v) / np.where(fixed(size) > 0, size, 1.0), w)


_METRICS: dict[str, Any] = {
    "euclidean": lambda u, v, w=None: np.sqrt(_total((u - v) ** 2, w)),
    "sqeuclidean": lambda u, v, w=None: _total((u - v) ** 2, w),
    "seuclidean": lambda u, v, V: np.sqrt(np.sum((u - v) ** 2 / V, -1)),
    "mahalanobis": lambda u, v, VI: np.sqrt(np.sum((u - v) @ VI * (u - v), -1)),
    "cityblock": lambda u, v, w=None: _total(np.abs(u - v), w),
    "braycurtis": lambda u, v, w=None: _total(np.abs(u - v), w) / _total(np.abs(u + v), w),
    "correlation": lambda u, v, w=None: _cosine(_centred(u, w), _centred(v, w), w),
    "cosine": _cosine,
    "chebyshev": _chebyshev,
    "minkowski": _minkowski,
    "canberra": _canberra,
}


def _points(x: Any) -> Any:
    if np.ndim(x) != 2:
        raise ValueError("A 2-dimensional array must be passed.")
    return converted(x, np.float64)


def _measured(metric: str, u: Any, v: Any, sets: Any, options: Any) -> Any:
    """Along the last axis. Some metrics take their scales from all the points in `sets`."""
    name = metric.lower()
    if name not in _METRICS:
        refuse(f"the metric {metric!r} is not supported", "give a function instead")
    given = {key: x if key == "p" else np.asarray(x) for key, x in options.items() if x is not None}
    if name == "seuclidean" and "V" not in given:
        given["V"] = np.var(np.concatenate(sets), 0, ddof=1)
    if name == "mahalanobis" and "VI" not in given:
        points = np.concatenate(sets)
        if len(points) <= points.shape[1]:
            raise ValueError("The number of observations is too small")
        given["VI"] = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
    if "w" in given and (given["w"].shape != u.shape[-1:] or np.any(given["w"] < 0)):
        raise ValueError("there must be one weight for each column, and none may be negative")
    return _METRICS[name](u, v, **given)


@when_needed("spatial.distance.cdist")
def cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = _points(XA), _points(XB)
    if a.shape[1] != b.shape[1]:
        raise ValueError("XA and XB must have the same number of columns")
    if isinstance(metric, str):
        return _measured(metric, a[:, None], b[None], (a, b), options)
    found = np.empty((len(a), len(b)))
    for i in range(len(a)):
        for j in range(len(b)):
            found[i, j] = metric(a[i], b[j], **options)
    return found


@when_needed("spatial.distance.pdist")
def pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = _points(X)
    rows, columns = np.triu_indices(len(x), 1)
    if isinstance(metric, str):
        return _measured(metric, x[rows], x[columns], (x,), options)
    found = np.empty(len(rows))
    for k in range(len(rows)):
        found[k] = metric(x[rows[k]], x[columns[k]], **options)
    return found


@when_needed("spatial.distance.squareform")
def squareform(X: Any, force: Any = "no", checks: Any = True) -> Any:
    x = np.asarray(X)
    if x.ndim not in {"tomatrix": (1,), "tovector": (2,)}.get(force.lower(), (1, 2)):
        raise ValueError("expected a vector of distances or a matrix of them, as `force` says")
    if x.ndim == 2:
        if x.shape[0] != x.shape[1]:
            raise ValueError("The matrix argument must be square.")
        if checks and (np.any(fixed(x) != fixed(x).T) or np.any(np.diag(fixed(x)) != 0)):
            raise ValueError("A distance matrix must be symmetric, with zeros on its diagonal.")
        return x[np.triu_indices(len(x), 1)]
    n = int(np.sqrt(2 * len(x))) + 1
    if n * (n - 1) != 2 * len(x):
        raise ValueError("Incompatible vector size. It must be n choose 2 for some integer n.")
    (rows, columns), whole = np.triu_indices(n, 1), np.zeros((n, n), x.dtype)
    whole[rows, columns] = whole[columns, rows] = x
    return whole


@when_needed("spatial.distance_matrix")
def distance_matrix(x: Any, y: Any, p: Any = 2, threshold: Any = None) -> Any:
    return cdist(x, y) if is_known(p) and p == 2 else cdist(x, y, "minkowski", p=p)

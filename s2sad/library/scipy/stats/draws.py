"""NumPy's draws by their shapes. Each is NumPy's own, and keeps its quantile as the shapes move.

The mean of such a slope is the slope of the mean. It is not the slope with the seed held, which
jumps where a sampler rejects, and whose mean is wrong.
"""

import functools
import inspect
from typing import Any

import numpy as np

from s2sad.frontend.core import host, operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native, takes_objects
from s2sad.library.intrinsics import fixed
from s2sad.library.scipy._solving import following, refuse_unless, varies
from s2sad.library.scipy.special._rows import double
from s2sad.library.scipy.stats._law import LAWS
from s2sad.library.scipy.stats._methods import Given, keeping_level
from s2sad.library.scipy.stats.univariate import given

# NumPy's name: SciPy's, and NumPy's parameters. Those with defaults are a location and a scale.
_DRAWS = {
    "standard_gamma": ("gamma", "shape"),
    "gamma": ("gamma", "shape scale"),
    "beta": ("beta", "a b"),
    "chisquare": ("chi2", "df"),
    "standard_t": ("t", "df"),
    "f": ("f", "dfnum dfden"),
    "weibull": ("weibull_min", "a"),
    "pareto": ("lomax", "a"),
    "power": ("powerlaw", "a"),
    "rayleigh": ("rayleigh", "scale"),
    "laplace": ("laplace", "loc scale"),
    "logistic": ("logistic", "loc scale"),
    "gumbel": ("gumbel_r", "loc scale"),
}
_PLACING = {"loc": 0.0, "scale": 1.0}


@native
def _drawn(cx: Context, rng: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    if rng is None:
        return host.call(cx, getattr(np.random, name), args, keywords)
    return host.call(cx, rng, args, keywords, method=name)


def _placed_draws(rng: Any, name: str, d: Given, placing: Any, size: Any) -> Any:
    if varies(d.scale):
        refuse_unless(np.all(fixed(d.scale) != 0), "a draw has no derivative where its scale is 0")
    standard = {"loc": 0.0 * fixed(d.loc), "scale": np.sign(fixed(d.scale))}
    constants = [fixed(x) for x in d.shapes] + [standard[key] for key in placing]
    z = double(_drawn(rng, name, *constants, size))
    found = (keeping_level(d, z) if d.shapes and varies(*d.shapes) else z) * d.scale + d.loc
    return found if np.ndim(found) else float(found)


def _univariate(name: str, cx: Context, rng: Any, /, *args: Any, **keywords: Any) -> Any:
    law, names = _DRAWS[name][0], _DRAWS[name][1].split()
    defaults = {key: _PLACING.get(key, inspect.Parameter.empty) for key in names} | {"size": None}
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(key, kind, default=x) for key, x in defaults.items()]
    try:
        bound = inspect.Signature(parameters).bind(*args, **keywords)
    except TypeError:
        return _drawn.run(cx, rng, name, *args, **keywords)
    bound.apply_defaults()
    placing = {key: bound.arguments[key] for key in names if key in _PLACING}
    d = given(cx, law, [bound.arguments[key] for key in names if key not in placing], **placing)
    return operations.call(
        cx, _placed_draws, [rng, name, d, tuple(placing), bound.arguments["size"]]
    )


def dirichlet_draws(drawn: Any, alpha: Any) -> Any:
    """Each entry's share of what is left from it on has a beta distribution of its own."""
    left = np.cumsum(drawn[..., ::-1], -1)[..., ::-1]
    shapes = alpha[:-1], np.cumsum(alpha[::-1])[::-1][1:]
    own, rest = drawn[..., :-1] / left[..., :-1], left[..., 1:] / left[..., :-1]
    is_small = own < 0.5  # the smaller share has the digits
    ordered = np.where(is_small, *shapes), np.where(is_small, shapes[1], shapes[0])
    d = Given("beta", LAWS["beta"], ordered, 0.0, 1.0)
    small = keeping_level(d, np.where(is_small, own, rest))
    own, rest = np.where(is_small, small, 1 - small), np.where(is_small, 1 - small, small)
    whole = np.ones_like(drawn[..., :1])
    before = np.concatenate([whole, np.cumprod(rest, -1)], -1)
    return following(drawn, before * np.concatenate([own, whole], -1))


def normal_vectors(drawn: Any, mean: Any, cov: Any) -> Any:
    root = np.linalg.cholesky(cov)
    white = fixed((np.reshape(drawn, (-1, len(mean))) - mean) @ np.linalg.inv(root).T)
    return following(drawn, mean + white @ root.T)


def _dirichlet(rng: Any, alpha: Any, size: Any = None) -> Any:
    alpha = np.asarray(alpha, np.float64)
    return dirichlet_draws(_drawn(rng, "dirichlet", fixed(alpha), size), alpha)


def _multivariate_normal(rng: Any, mean: Any, cov: Any, size: Any = None, **options: Any) -> Any:
    mean, cov = np.asarray(mean, np.float64), np.asarray(cov, np.float64)
    drawn = _drawn(rng, "multivariate_normal", fixed(mean), fixed(cov), size, **options)
    return normal_vectors(drawn, mean, 0.5 * (cov + cov.T)) if varies(cov) else drawn + _moved(mean)


def _moved(mean: Any) -> Any:
    return mean - fixed(mean)


OVERLAYS: dict[str, Any] = {name: native(functools.partial(_univariate, name)) for name in _DRAWS}
OVERLAYS |= {"dirichlet": _dirichlet, "multivariate_normal": _multivariate_normal}
for _overlay in OVERLAYS.values():
    takes_objects(_overlay)

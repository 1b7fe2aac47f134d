"""Minima, which are roots of the gradient in the unknowns that no bound holds."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import refuse, static
from s2sad.library.scipy._implicit import at_root
from s2sad.library.scipy._results import result
from s2sad.library.scipy._solving import VECTOR, derivative, field, following, solver
from s2sad.library.scipy.optimize.roots import FLOAT64, extra, gives_pair, of_number, of_vector

_IGNORE_BOUNDS = ("cg", "bfgs", "newton-cg", "dogleg", "trust-ncg", "trust-exact", "trust-krylov")
_LOOSE = 1e-3  # what a search that does not say if it has converged must be within


def limits(low: Any, high: Any, like: Any) -> Any:
    return np.zeros(len(like)) + np.asarray(low), np.zeros(len(like)) + np.asarray(high)


def _limits_of_pairs(bounds: Any, like: Any) -> Any:
    if bounds is None:
        return None
    if hasattr(bounds, "lb"):
        return limits(bounds.lb, bounds.ub, like)
    low = [-np.inf if pair[0] is None else float(pair[0]) for pair in bounds]
    return limits(low, [np.inf if pair[1] is None else float(pair[1]) for pair in bounds], like)


def _objective(fun: Any, args: Any, like: Any, is_pair: Any = False) -> Any:
    values = of_vector(fun, extra(args), like, is_pair)
    return lambda x: np.sum(values(x))


def _optimum(report: Any, objective: Any, found: Any, bounds: Any) -> Any:
    gradient, has_converged = derivative(objective, "grad"), field(report, "success", "bool")
    x = at_root(gradient, found, has_converged, bounds=bounds, is_separate=np.ndim(found) == 0)
    least = following(field(report, "fun", FLOAT64), objective(x))
    return result("optimize.OptimizeResult", report, x, x=x, fun=least)


@solver("optimize.minimize")
def minimize(
    solve: Any,
    fun: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    **others: Any,
) -> Any:
    if constraints is not None and not (isinstance(constraints, tuple | list) and not constraints):
        refuse("`constraints` of minimize is not supported", "use bounds, or a penalty")
    if callable(method):
        refuse("a `method` of your own is not supported", "name one of SciPy's")
    report = solve("object")
    found = field(report, "x", VECTOR)
    if method is not None and static(method).lower() in _IGNORE_BOUNDS:
        bounds = None
    objective = _objective(fun, args, found, gives_pair(jac))
    return _optimum(report, objective, found, _limits_of_pairs(bounds, found))


@solver("optimize.minimize_scalar")
def minimize_scalar(solve: Any, fun: Any, bounds: Any = None, args: Any = (), **others: Any) -> Any:
    report = solve("object")
    ends = None if bounds is None else (np.float64(bounds[0]), np.float64(bounds[1]))
    return _optimum(report, of_number(fun, extra(args)), field(report, "x", FLOAT64), ends)


def _only_the_point(others: Any) -> None:
    for name in ("full_output", "retall"):
        if static(others.get(name, False)):
            refuse(f"`{name}` is not supported here", "use minimize or minimize_scalar")


@solver("optimize.fmin", "optimize.fmin_powell", "optimize.fmin_bfgs", "optimize.fmin_cg")
def fmin(solve: Any, args: Any = (), **others: Any) -> Any:
    _only_the_point(others)
    found = solve(VECTOR)
    objective = _objective(others["f"] if "f" in others else others["func"], args, found)
    return at_root(derivative(objective, "grad"), found, False, _LOOSE)


@solver("optimize.fminbound", "optimize.brent", "optimize.golden")
def on_a_line(solve: Any, func: Any, args: Any = (), **others: Any) -> Any:
    _only_the_point(others)
    ends = (np.float64(others["x1"]), np.float64(others["x2"])) if "x1" in others else None
    gradient = derivative(of_number(func, extra(args)), "grad")
    return at_root(gradient, solve(FLOAT64), False, _LOOSE, ends, is_separate=True)

"""Fits, whose derivative has the residuals' curvature in it, which Gauss-Newton leaves out."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import refuse, static
from s2sad.library.scipy._implicit import at_root
from s2sad.library.scipy._results import result
from s2sad.library.scipy._solving import (
    MATRIX,
    VECTOR,
    derivative,
    field,
    following,
    quietly,
    solver,
    without_slope,
)
from s2sad.library.scipy.optimize.minima import limits
from s2sad.library.scipy.optimize.roots import FLOAT64, details, extra, of_vector


def _cost(residuals: Any, loss: Any = "linear", f_scale: Any = 1.0) -> Any:
    if callable(loss):
        refuse("a `loss` of your own is not supported", "put it into the residuals")
    name = static(loss)

    def cost(x: Any) -> Any:
        z = (residuals(x) / f_scale) ** 2
        if name == "soft_l1":
            z = 2.0 * (np.sqrt(1.0 + z) - 1.0)
        elif name == "huber":
            z = np.where(z <= 1.0, z, 2.0 * np.sqrt(np.maximum(z, 1.0)) - 1.0)
        elif name != "linear":
            z = np.log1p(z) if name == "cauchy" else np.arctan(z)
        return 0.5 * f_scale**2 * np.sum(z)

    return cost


def _fitted(cost: Any, found: Any, has_converged: Any, bounds: Any = None) -> Any:
    if bounds is not None:
        low, high = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        bounds = limits(low, high, found)
    return at_root(derivative(cost, "grad"), found, has_converged, bounds=bounds)


def _report(
    report: Any, found: Any, residuals: Any, cost: Any, bounds: Any, has_jacobian: bool
) -> Any:
    x = _fitted(cost, found, field(report, "success", "bool"), bounds)
    fields = {
        "x": x,
        "cost": following(field(report, "cost", FLOAT64), cost(x)),
        "fun": following(field(report, "fun", VECTOR), residuals(x)),
    }
    if has_jacobian:
        jacobian, exact = field(report, "jac", MATRIX), derivative(residuals, "jacobian")
        fields["jac"] = without_slope(jacobian, fields["fun"], "jac", lambda: exact(x))
    return result("optimize.OptimizeResult", report, fields["fun"], **fields)


@solver("optimize.least_squares")
def least_squares(
    solve: Any,
    fun: Any,
    bounds: Any = None,
    loss: Any = "linear",
    f_scale: Any = 1.0,
    args: Any = (),
    kwargs: Any = None,
    **others: Any,
) -> Any:
    report = solve("object")
    found = field(report, "x", VECTOR)
    residuals = of_vector(lambda x: fun(x, *args, **(kwargs or {})), (), found)
    cost = _cost(residuals, loss, f_scale)
    is_dense = others.get("jac_sparsity") is None and not callable(others.get("jac"))
    return _report(report, found, residuals, cost, bounds, is_dense and static(loss) == "linear")


@solver("optimize.lsq_linear")
def lsq_linear(solve: Any, A: Any, b: Any, bounds: Any = None, **others: Any) -> Any:  # noqa: N803
    def residuals(x: Any) -> Any:
        return A @ x - np.asarray(b)

    report = solve("object")
    return _report(report, field(report, "x", VECTOR), residuals, _cost(residuals), bounds, False)


@solver("optimize.nnls")
def nnls(solve: Any, A: Any, b: Any, **others: Any) -> Any:  # noqa: N803
    def residuals(x: Any) -> Any:
        return np.asarray(A) @ x - np.ravel(b)

    found, norm = solve(("tuple", VECTOR, "float"))
    x = _fitted(_cost(residuals), found, True, (0.0, np.inf))
    return x, following(norm, np.linalg.norm(residuals(x)))


def _covariance(residuals: Any, x: Any, is_scaled: Any) -> Any:
    jacobian = derivative(residuals, "jacobian")(x)
    variance = np.sum(residuals(x) ** 2) / (len(jacobian) - len(x)) if is_scaled else 1.0
    return np.linalg.inv(jacobian.T @ jacobian) * variance


@solver("optimize.leastsq")
def leastsq(solve: Any, func: Any, args: Any = (), full_output: Any = False, **others: Any) -> Any:
    is_full = static(full_output)
    found = solve(("tuple", VECTOR, *((MATRIX, "object", "object") if is_full else ()), "int"))
    residuals = of_vector(func, extra(args), found[0])
    x = _fitted(_cost(residuals), found[0], 1 <= found[-1] <= 4)
    if not is_full:
        return x, found[1]
    at_x = residuals(x)
    spread = without_slope(found[1], at_x, "cov_x", lambda: _covariance(residuals, x, False))
    return x, spread, details(found[2], at_x), found[3], found[4]


@solver("optimize.curve_fit")
def curve_fit(
    solve: Any,
    f: Any,
    xdata: Any,
    ydata: Any,
    sigma: Any = None,
    absolute_sigma: Any = False,
    bounds: Any = None,
    loss: Any = "linear",
    f_scale: Any = 1.0,
    full_output: Any = False,
    nan_policy: Any = None,
    **others: Any,
) -> Any:
    if static(nan_policy) == "omit":
        refuse('`nan_policy="omit"` is not supported', "mask the data first")
    is_full = static(full_output)
    found = solve(("tuple", VECTOR, MATRIX, *(("object", "object", "int") if is_full else ())))
    count = static(len(found[0]), "the number of parameters")
    at = np.asarray(xdata, float) if isinstance(xdata, list | tuple | np.ndarray) else xdata

    def residuals(x: Any) -> Any:
        misfit = np.ravel(quietly(f, at, *[x[k] for k in tuple(range(count))]) - np.asarray(ydata))
        if sigma is None or np.ndim(sigma) < 2:
            return misfit if sigma is None else misfit / np.asarray(sigma)
        return np.linalg.solve(np.linalg.cholesky(sigma), misfit)

    def covariance() -> Any:
        if static(loss) != "linear":
            refuse("the covariance has no derivative under this `loss`", "use the linear one")
        return _covariance(residuals, x, not static(absolute_sigma))

    x = _fitted(_cost(residuals, loss, f_scale), found[0], True, bounds)
    at_x = residuals(x)
    rest = (details(found[2], at_x), *found[3:]) if is_full else ()
    return x, without_slope(found[1], at_x, "pcov", covariance), *rest

"""Roots and fixed points."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.scipy._implicit import at_root
from s2sad.library.scipy._results import result
from s2sad.library.scipy._solving import VECTOR, field, following, quietly, scipys, solver

FLOAT64 = ("scalar", "float64")


def extra(args: Any) -> Any:
    return args if isinstance(args, tuple) else (args,)


def gives_pair(option: Any) -> Any:
    """Whether `jac=True` or the like says that the function returns its derivative too."""
    return (
        option is not None
        and not callable(option)
        and not isinstance(option, str)
        and static(option)
    )


def of_number(function: Any, args: Any, is_pair: Any = False) -> Any:
    def value(x: Any) -> Any:
        found = quietly(function, x, *args)
        return np.float64(np.sum(found[0] if is_pair else found))

    return value


def of_vector(function: Any, args: Any, like: Any, is_pair: Any = False) -> Any:
    def values(x: Any) -> Any:
        found = quietly(function, x.reshape(np.shape(like)).copy(), *args)
        return np.ravel(found[0] if is_pair else found).astype(np.float64)

    return values


def _scalar_root(f: Any, args: Any, report: Any, is_pair: Any = False) -> Any:
    found, has_converged = field(report, "root", "float"), field(report, "converged", "bool")
    root = at_root(of_number(f, extra(args), is_pair), found, has_converged, is_separate=True)
    return result("optimize.RootResults", report, root, root=root)


@solver(*(f"optimize.{x}" for x in ("bisect", "brentq", "brenth", "ridder", "toms748")))
def bracketed(
    solve: Any, f: Any, args: Any = (), full_output: Any = False, disp: Any = True, **others: Any
) -> Any:
    if static(full_output):
        report = _scalar_root(f, args, solve(("tuple", "float", "object"))[1])
        return report.root, report
    return at_root(of_number(f, extra(args)), solve("float"), bool(disp), is_separate=True)


@solver("optimize.newton")
def newton(
    solve: Any,
    func: Any,
    x0: Any,
    args: Any = (),
    tol: Any = 1.48e-8,
    full_output: Any = False,
    disp: Any = True,
    **others: Any,
) -> Any:
    def residual(x: Any) -> Any:
        return np.float64(quietly(func, x.copy() if np.ndim(x) else x, *args))

    is_array = np.ndim(x0) > 0
    if static(full_output):
        if is_array:
            refuse("`full_output` of newton is not supported for arrays", "leave it out")
        report = _scalar_root(func, tuple(args), solve(("tuple", FLOAT64, "object"))[1])
        return report.root, report
    found = solve(("array", "float64", np.ndim(x0)) if is_array else FLOAT64)
    return at_root(residual, found, bool(disp) and not is_array, fixed(tol), is_separate=True)


@solver("optimize.root_scalar")
def root_scalar(
    solve: Any, f: Any, args: Any = (), fprime: Any = None, fprime2: Any = None, **others: Any
) -> Any:
    return _scalar_root(f, args, solve("object"), gives_pair(fprime) or gives_pair(fprime2))


@solver("optimize.fsolve")
def fsolve(
    solve: Any, func: Any, args: Any = (), full_output: Any = False, xtol: Any = 0.0, **others: Any
) -> Any:
    if not static(full_output):
        found = solve(VECTOR)
        return at_root(of_vector(func, extra(args), found), found, False, fixed(xtol))
    found, report, status, message = solve(("tuple", VECTOR, "object", "int", "object"))
    x = at_root(of_vector(func, extra(args), found), found, status == 1)
    return x, details(report, x), status, message


def details(report: Any, x: Any, **fields: Any) -> Any:
    """A dict of a solver's workings."""
    return result("optimize.OptimizeResult", scipys("optimize.OptimizeResult")(report), x, **fields)


@solver("optimize.root")
def root(solve: Any, fun: Any, args: Any = (), jac: Any = None, **others: Any) -> Any:
    report = solve("object")
    found = field(report, "x", VECTOR)
    residual = of_vector(fun, extra(args), found, gives_pair(jac))
    x = at_root(residual, found, field(report, "success", "bool"))
    at_x = following(field(report, "fun", VECTOR), residual(x))
    return result("optimize.OptimizeResult", report, x, x=x, fun=at_x)


@solver(*(f"optimize.{x}" for x in ("broyden1", "broyden2", "anderson", "newton_krylov")))
def quasi_newton(solve: Any, F: Any, xin: Any, **others: Any) -> Any:  # noqa: N803
    found = solve(("array", "float64", np.ndim(xin)))
    return at_root(of_vector(F, (), found), found, others.get("iter") is None)


@solver("optimize.fixed_point")
def fixed_point(solve: Any, func: Any, x0: Any, args: Any = (), **others: Any) -> Any:
    found = solve(("array", "float64", np.ndim(x0)))
    image = of_vector(func, args, found)
    return at_root(lambda x: image(x) - x, found, True)

"""`solve_ivp` and `odeint`: SciPy's values, with the slopes of the solution."""

from typing import Any

import numpy as np

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import fixed, refuse, static
from s2sad.library.scipy._implicit import at_root
from s2sad.library.scipy._results import result
from s2sad.library.scipy._solving import (
    MATRIX,
    VECTOR,
    aloud,
    following,
    if_solved,
    quietly,
    scipys,
    solver,
)
from s2sad.library.scipy.integrate import _runge_kutta
from s2sad.library.scipy.integrate._sensitivities import Path, path
from s2sad.runtime.common.solvers import odeint_by_steps, solve_ivp_by_steps

_METHODS = ("RK45", "RK23", "DOP853", "Radau", "BDF", "LSODA")
_RK45_OPTIONS = ("max_step", "first_step")
_FINEST, _ODEINT_TOLERANCE = 100 * float(np.finfo(float).eps), 1.49012e-8
_RESULT = "optimize.OptimizeResult"


def _rates(
    call: Any, fun: Any, args: Any, is_vectorized: Any = False, is_swapped: Any = False
) -> Any:
    def rates(t: Any, y: Any) -> Any:
        own = y[:, None].copy() if is_vectorized else y.copy()
        found = call(fun, own, t, *args) if is_swapped else call(fun, t, own, *args)
        found = np.ravel(np.asarray(found, y.dtype))
        if len(found) != len(y):
            found = np.broadcast_to(found, y.shape).copy()
        return found

    return rates


class _Tolerances:
    def __init__(self, rtol: Any, atol: Any, max_step: Any) -> None:
        self.rtol, self.atol, self.max_step = np.maximum(rtol, _FINEST), atol, max_step

    def scale(self, before: Any, after: Any) -> Any:
        return self.atol + self.rtol * np.maximum(np.abs(before), np.abs(after))

    def longest(self, t: Any) -> Any:
        return self.max_step

    def lets_pass(self, room: Any, error: Any) -> bool:
        return False

    def accept(self, state: Any) -> None:
        pass


def _check_times(t_eval: Any, start: Any, stop: Any) -> None:
    if t_eval.ndim != 1:
        raise ValueError("`t_eval` must have one axis")
    if np.any((t_eval < min(start, stop)) | (t_eval > max(start, stop))):
        raise ValueError("`t_eval` must be within `t_span`")
    if start != stop and np.any(np.diff(t_eval) * np.sign(stop - start) <= 0):
        raise ValueError("`t_eval` must be sorted")


def _rk45(
    rates: Any,
    start: Any,
    stop: Any,
    y0: Any,
    t_eval: Any,
    rtol: Any,
    atol: Any,
    max_step: Any = np.inf,
    first_step: Any = None,
) -> Any:
    """The default method is compiled. It takes SciPy's steps, and makes the same calls."""

    def constant_rates(t: Any, y: Any) -> Any:
        return fixed(rates(t, y))

    if t_eval is not None:
        _check_times(t_eval, start, stop)
    if y0.ndim != 1 or not np.all(np.isfinite(y0)):
        raise ValueError("`y0` must be a vector of finite numbers")
    if max_step <= 0 or np.any(atol < 0) or np.ndim(atol) and np.shape(atol) != y0.shape:
        raise ValueError("`max_step` and `atol` must be positive, and `atol` must fit `y0`")
    control = _Tolerances(rtol, atol, fixed(np.float64(max_step)))
    slope, length, count = constant_rates(start, y0), np.float64(0.0), 1
    if first_step is not None:
        if not 0 < first_step <= abs(stop - start):
            raise ValueError("`first_step` must be positive, and within `t_span`")
        length = fixed(np.float64(first_step))
    elif start != stop:
        scale, count = control.scale(y0, y0), 2
        length = _runge_kutta.first_step(constant_rates, start, y0, slope, stop, scale)
    nodes, pieces, tried = _runge_kutta.march(
        constant_rates, start, y0, slope, stop, length, control
    )
    if t_eval is None:
        rows = np.arange(len(nodes)) if start != stop else np.zeros(2, int)
        times, states = nodes[rows], pieces[rows, 0]
    else:
        is_reached = np.sign(stop - start) * (nodes[-1] - t_eval) >= 0
        times = t_eval[is_reached & (len(nodes) > 1)]
        states = Path(nodes, pieces)(times)
    return 0 if nodes[-1] == stop else -1, count + 6 * tried, nodes, times, states.T.copy()


def _slopes(solution: Any, at: Any, is_solved: Any) -> Any:
    """After a failure, `solution` is a short stretch that only shows what the NaN is to reach."""
    return if_solved(solution(at if is_solved else 0 * at + solution.times[-1]), is_solved)


@native
def _message(cx: Context, is_solved: bool) -> Any:
    """In SciPy's own words."""
    empty = scipys.run(cx, "integrate.solve_ivp")(lambda t, y: y, (0, 0), [0.0])
    return empty.message if is_solved else scipys.run(cx, "integrate.OdeSolver").TOO_SMALL_STEP


@native
def _call_on_host(cx: Context, function: Any, at: Any, likely: Any) -> Any:
    return host.solve(cx, function, [at], {}, likely)


def _dense(report: Any, solution: Any, is_solved: Any, source: Any) -> Any:
    def evaluate(t: Any) -> Any:
        found = _call_on_host(report, t, ("array", source.dtype.name, np.ndim(t) + 1))
        return following(found, _slopes(solution, np.ravel(t).astype(float), is_solved).T)

    return result("integrate.OdeSolution", report, source, __call__=evaluate)


def _event(event: Any, args: Any, solution: Any, is_solved: Any, times: Any, states: Any) -> Any:
    def residual(at: Any) -> Any:
        values, along = np.zeros(len(at)), solution(at)
        for k in range(len(at)):
            values[k] = quietly(event, at[k], along[k].copy(), *args)
        return values

    moved = at_root(residual, times, is_solved, is_separate=True)
    moved = following(times, if_solved(moved, is_solved))
    return moved, following(states, _slopes(solution, moved, is_solved))


@solver("integrate.solve_ivp")
def solve_ivp(
    solve: Any,
    fun: Any,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    t_eval: Any = None,
    dense_output: Any = False,
    events: Any = None,
    vectorized: Any = False,
    args: Any = None,
    rtol: Any = 1e-3,
    atol: Any = 1e-6,
    **options: Any,
) -> Any:
    name = method.__name__ if isinstance(method, type) else static(method)
    if (
        name not in _METHODS
        or isinstance(method, type)
        and method is not scipys(f"integrate.{name}")
    ):
        if isinstance(method, type):
            refuse("a `method` of your own is not supported", "name one of SciPy's")
        raise ValueError(f"`method` must be one of {_METHODS}")
    start, stop = t_span
    start, stop, y0 = np.float64(start), np.float64(stop), np.asarray(y0)
    y0 = y0.astype(complex if np.iscomplexobj(y0) else float)
    args, is_vectorized = () if args is None else tuple(args), static(vectorized)
    t_eval = None if t_eval is None else np.asarray(t_eval, float)
    rtol, atol = fixed(np.float64(rtol)), fixed(np.float64(atol))
    watched = () if events is None else (events,) if callable(events) else tuple(events)
    report: Any = None
    found_events: Any = ()
    is_stiff = name in ("Radau", "BDF")
    is_plain = events is None and not static(dense_output)
    if name == "RK45" and is_plain and all(key in _RK45_OPTIONS for key in options):
        constants = fixed(start), fixed(stop), fixed(y0), None if t_eval is None else fixed(t_eval)
        rates = _rates(aloud, fun, args, is_vectorized)
        status, nfev, nodes, times, states = _rk45(rates, *constants, rtol, atol, **options)
    else:
        table = ("array", y0.dtype.name, 2)
        each = ("tuple", *(("tuple", VECTOR, table),) * len(watched))
        likely = ("tuple", "object", "int", "int", VECTOR, VECTOR, table, each)
        answer = solve(likely, solve_ivp_by_steps, scipys(f"integrate.{name}"))
        report, status, jacobians, nodes, times, states, found_events = answer
        is_stiff = jacobians > 0 if name == "LSODA" else is_stiff

    is_solved = status >= 0
    end = (fixed(stop) if status == 0 else fixed(start)) + 0.0
    for at, _ in found_events:
        if status == 1 and len(at) and np.abs(at[-1] - nodes[0]) > np.abs(end - nodes[0]):
            end = at[-1]
    rates = _rates(quietly, fun, args, is_vectorized)
    solution = path(rates, start, y0, end, nodes, rtol, atol, is_stiff)
    pairs = zip(watched, found_events, strict=True)
    moved = [_event(event, args, solution, is_solved, *found) for event, found in pairs]
    if t_eval is None:
        at = times.copy()
        at[0] = start
        if status == 0:
            at[-1] = stop
        for (found, _), (own, _) in zip(found_events, moved, strict=True):
            if status == 1 and len(found) and found[-1] == end:
                at[-1] = own[-1]
    else:
        at = t_eval[: len(times)].copy()
    y = following(states, _slopes(solution, at, is_solved).T)
    fields = {"t": at, "y": y, "sol": None, "t_events": None, "y_events": None}
    if events is not None:
        fields.update(t_events=[x for x, _ in moved], y_events=[x for _, x in moved])
    if static(dense_output):
        fields["sol"] = _dense(report.sol, solution, is_solved, y)
    if report is None:
        message = _message(True) if is_solved else _message(False)
        fields.update(nfev=nfev, njev=0, nlu=0, message=message)
    return result(_RESULT, report, y, **fields, status=status, success=is_solved)


@solver("integrate.odeint")
def odeint(
    solve: Any,
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    full_output: Any = False,
    rtol: Any = None,
    atol: Any = None,
    tfirst: Any = False,
    **others: Any,
) -> Any:
    likely = ("tuple", MATRIX, "object", "bool", "int", VECTOR)
    states, report, is_solved, jacobians, reached = solve(likely, odeint_by_steps)
    rtol, atol = (fixed(np.float64(_ODEINT_TOLERANCE if x is None else x)) for x in (rtol, atol))
    t, y0 = np.asarray(t, float), np.ravel(y0).astype(float)
    nodes = np.concatenate([fixed(t[:1]), reached[: len(reached) * is_solved]])
    rates = _rates(quietly, func, args, is_swapped=not static(tfirst))
    end = fixed(t[-1] if is_solved else t[0])
    solution = path(rates, t[0], y0, end, nodes, rtol, atol, is_solved and jacobians > 0)
    y = following(states, _slopes(solution, t, is_solved))
    return (y, report) if static(full_output) else y

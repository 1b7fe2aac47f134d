"""`check_grad` and `check_jacobian`: derivatives against finite differences of the function."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.transforms.api import Function, grad, jvp, vjp
from s2sad.transforms.checks import entries
from s2sad.transforms.checks.comparison import CheckReport, Comparison, Problem
from s2sad.transforms.checks.entries import Arrays, Entry, fresh, parts
from s2sad.transforms.checks.finite_differences import Measurement

_Argnums = int | str | tuple[int | str, ...]
_Outputs = int | str | Sequence[int | str] | None


def check_grad(
    f: Function,
    *args: Any,
    argnums: _Argnums = 0,
    order: int = 1,
    outputs: _Outputs = None,
    samples: int | None = None,
    step: float | None = None,
    rtol: float | None = None,
    backend: str = "auto",
) -> CheckReport:
    """Check the gradient of `f` at `args` against finite differences taken in float64.

    `order=2` goes on to check the derivative of the gradient, along a fixed random direction.
    If `f` returns a tuple, list or dict, `outputs` gives the positions or keys to sum (order 1).
    At most `samples` entries are checked (100 by default), the same ones on every run. `step`
    fixes the absolute step, which is otherwise chosen per entry. `rtol` defaults to 1e-6, or to
    1e-3 where float32 is involved. Given a derivative, this checks its `primal`.

    Returns a report, or raises `AssertionError` with one that names the worst entry.
    """
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    if order == 2 and outputs is not None:
        raise ValueError("order=2 takes no outputs: check a function that returns only those")
    problem = Problem(f, args, argnums, samples, step, rtol)
    function, chosen = problem.function, problem.argnums
    gradient_of = grad(function, argnums=chosen, backend=backend)
    if outputs is None:
        weights, gradients = None, gradient_of(*fresh(problem.args))
    else:
        out, pullback = vjp(function, *fresh(problem.args), argnums=chosen, backend=backend)
        weights = entries.ones_at(out, _chosen_outputs(out, outputs))
        gradients = pullback(weights)
    comparison = Comparison(problem, gradients)

    def judge(subject: str, claimed: Any, measured: Function, weights: Any) -> CheckReport:
        row = entries.read(problem.by_argument(claimed), comparison.inputs)
        slopes = comparison.slopes(lambda point: _sum_of_entries(measured(*point), weights))
        return comparison.judge(subject, {"reverse": row[None]}, slopes, [_largest(claimed)])

    report = judge("gradient", gradients, function, weights)
    if order == 1:
        return report
    direction = entries.random_like(gradients)
    _, pullback = vjp(gradient_of, *fresh(problem.args), argnums=chosen, backend=backend)
    return judge("second derivative", pullback(direction), gradient_of, direction)


def check_jacobian(
    f: Function,
    *args: Any,
    argnums: _Argnums = 0,
    outputs: _Outputs = None,
    samples: int | None = None,
    step: float | None = None,
    rtol: float | None = None,
    backend: str = "auto",
) -> CheckReport:
    """Check the Jacobian of `f` at `args` against finite differences, entry by entry.

    Both modes are checked, or reverse mode alone where forward mode is refused; the report's
    `modes` says which. At most `samples` rows and as many columns are checked (100 by default).
    The other options, and the outcome, are those of `check_grad`.
    """
    problem = Problem(f, args, argnums, samples, step, rtol)
    function, chosen = problem.function, problem.argnums
    out, pullback = vjp(function, *fresh(problem.args), argnums=chosen, backend=backend)
    results = _chosen_outputs(out, outputs)
    gradients = pullback(entries.unit(out, None))
    comparison = Comparison(problem, gradients)
    rows = _rows_to_check(function, comparison, results, problem.samples)

    reverse, largest, terms = [], [], []
    for row in rows:
        gradient = problem.by_argument(pullback(entries.unit(out, row)))
        reverse.append(entries.read(gradient, comparison.inputs))
        largest.append(_largest(gradient))
        terms.append(_largest_term(gradient, comparison.point))
    claimed = {"reverse": np.array(reverse)}

    def column(entry: Entry) -> Any:
        tangents = entries.unit(problem.by_argument(gradients), entry)
        return entries.read(jvp(function, fresh(problem.args), tangents, backend=backend)[1], rows)

    with contextlib.suppress(UnsupportedError):  # a custom rule may serve reverse mode alone
        claimed["forward"] = np.stack([column(entry) for entry in comparison.inputs], axis=1)

    def measure(point: Any) -> Measurement:
        result = function(*point)
        found = _results_like(results, result)
        values = entries.read(result, rows)
        epsilons = np.array([entries.epsilon_of(found[row.path]) for row in rows])
        # A residual near zero is rounded like the terms that cancel in it.
        return Measurement(values, 10 * epsilons * (np.abs(values) + terms))

    slopes = comparison.slopes(measure)
    return comparison.judge("Jacobian", claimed, slopes, largest, rows, entries.count(results))


def _chosen_outputs(result: Any, outputs: _Outputs) -> Arrays:
    """The floats in the chosen parts of `result`, by their paths in the whole of it."""
    arrays = entries.float_arrays(result)
    if outputs is not None:
        if not isinstance(result, tuple | list | dict):
            kind = type(result).__name__
            raise ValueError(f"outputs chooses from a tuple, list or dict, but f returns {kind}")
        keys = list(result if isinstance(result, dict) else range(len(result)))
        steps = [f".{name}" for name in getattr(result, "_fields", ())]
        steps = steps or [f"[{key!r}]" for key in keys]
        step_of = dict(zip(keys, steps, strict=True))
        if not isinstance(result, dict):
            step_of |= dict(enumerate(steps, start=-len(steps)))
        wanted = [outputs] if isinstance(outputs, int | str) else outputs
        if any(key not in step_of for key in wanted):
            raise ValueError(f"outputs must be some of {keys}, not {outputs!r}")
        first_steps = {step_of[key] for key in wanted}
        arrays = {path: array for path, array in arrays.items() if path[0] in first_steps}
    if not entries.count(arrays):
        raise ValueError("nothing to check: the chosen outputs hold no real floats")
    return arrays


def _rows_to_check(f: Function, comparison: Comparison, results: Arrays, limit: int) -> list[Entry]:
    """Half are outputs that a sampled input moves, or a sparse Jacobian would show only zeros."""
    anywhere = entries.sample(results, limit)
    if entries.count(results) <= limit:
        return anywhere
    rng = np.random.default_rng(2)
    before = _results_like(results, f(*fresh(comparison.point)))
    moving = []
    for entry, start in zip(comparison.inputs, comparison.starts, strict=True):
        point = entries.moved(comparison.point, entry, start + 1e-6 * (abs(start) or 1.0))
        try:
            with np.errstate(all="ignore"):
                after = _results_like(results, f(*point))
        except (ArithmeticError, AssertionError, ValueError):  # it left the function's domain
            continue
        for path in results:
            if (changed := np.flatnonzero(after[path] != before[path])).size:
                moving.append(entries.entry_at(results, path, rng.choice(changed)))
    return entries.deal([moving, anywhere], limit)


def _results_like(expected: Arrays, result: Any) -> Arrays:
    found = {path: np.asarray(x) for path, x in parts(result).items() if path in expected}
    if any(path not in found or found[path].shape != a.shape for path, a in expected.items()):
        raise ValueError("the shape of the function's result changes near these arguments")
    return found


def _largest(tree: Any) -> float:
    arrays = entries.float_arrays(tree).values()
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0.0)) for a in arrays), default=0.0)


def _largest_term(gradient: Any, point: Any) -> float:
    """The size of the largest term in the function's linearisation at `point`."""
    values = parts(point)
    with np.errstate(all="ignore"):
        return _largest([a * values[path] for path, a in entries.float_arrays(gradient).items()])


def _sum_of_entries(result: Any, weights: Any = None) -> Measurement:
    """Given `weights`, a leaf counts only if it has one."""
    weight_of = dict.fromkeys(parts(result), 1.0) if weights is None else parts(weights)
    value = rounding = 0.0
    for path, leaf in parts(result).items():
        if weight_of.get(path) is None:
            continue
        if entries.has_kind(leaf):
            terms = np.asarray(leaf, dtype=np.float64) * weight_of[path]
            value += float(np.sum(terms))
            rounding += 10 * entries.epsilon_of(leaf) * float(np.sum(np.abs(terms)))
    return Measurement(np.array([value]), np.array([rounding]))

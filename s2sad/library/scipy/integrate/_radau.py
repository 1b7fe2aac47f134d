"""Collocation at the three Radau nodes, of order five, for stiff equations.

See Hairer and Wanner, "Solving Ordinary Differential Equations II", section IV.8. The error is
taken from the jump in the slope between one step's cubic and the next, so that the cubics are
accurate between the nodes in the stiff components too.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, orders, rolled
from s2sad.library.scipy._solving import following, linearised
from s2sad.library.scipy.integrate._runge_kutta import size
from s2sad.library.scipy.linalg import lu_factor, lu_solve

_NODES = np.array([(4 - 6**0.5) / 10, (4 + 6**0.5) / 10, 1.0])
_POWERS = np.arange(1.0, 4.0)
_CUBIC = np.linalg.inv(_NODES[:, None] ** _POWERS)  # from the increments to its coefficients
_STAGES = np.linalg.inv(_POWERS * _NODES[:, None] ** (_POWERS - 1) @ _CUBIC)
_MOST_ITERATIONS = 8


def _jacobian(rates: Any, t: Any, y: Any) -> Any:
    found = linearised(lambda y: rates(t, y), y)[1]
    return np.where(np.isfinite(found), found, 0.0)


def _factored(h: Any, jacobians: Any) -> Any:
    """The matrix of Newton's method, given the Jacobian at each stage."""
    count = 3 * jacobians.shape[1]
    blocks = _STAGES[:, None, :, None] * jacobians.transpose(1, 0, 2)
    return lu_factor(np.eye(count) - h * blocks.reshape(count, count), check_finite=False)


def _defect(rates: Any, t: Any, y: Any, h: Any, increments: Any) -> Any:
    slopes = np.zeros_like(increments)
    for stage in rolled(0, 3):
        slopes[stage] = rates(t + _NODES[stage] * h, y + increments[stage])
    return h * (_STAGES @ slopes) - increments


def march(
    rates: Any, plain: Any, count: Any, t: Any, y: Any, slope: Any, stop: Any, control: Any
) -> Any:
    """The times of the steps, and the increments of each.

    `y` is several states of `count` entries, which share the Jacobian of the first under `plain`.
    """
    sign, times, steps = np.sign(stop - t), [t], []
    cubic, last = np.zeros((3, len(y))), np.abs(stop - t)
    length = min(
        last, 0.01 * size(y / control.scale(y, y)) / (size(slope / control.scale(y, y)) + 1e-300)
    )
    length = max(length, 1e-8 * min(last, 1.0))
    while t != stop:
        least = 10 * np.abs(np.nextafter(t, sign * np.inf) - t)
        length = max(min(length, control.longest(t)), least)
        end = stop if sign * (t + sign * length - stop) > 0 else t + sign * length
        h, length = end - t, np.abs(end - t)
        increments = ((1 + _NODES[:, None] * (length / last)) ** _POWERS - 1) @ cubic
        jacobian = _jacobian(plain, t, y[:count])
        factors = _factored(h, np.broadcast_to(jacobian, (3, count, count)))
        change, before, iteration = 1.0, np.inf, fixed(0)
        while iteration < _MOST_ITERATIONS and 1e-3 < change < before:
            columns = _defect(rates, t, y, h, increments).reshape(3, -1, count).transpose(0, 2, 1)
            step = lu_solve(factors, columns.reshape(3 * count, -1), check_finite=False)
            step = step.reshape(3, count, -1).transpose(0, 2, 1).reshape(3, -1)
            increments = increments + step
            before = change if iteration else np.inf
            change, iteration = size(step / control.scale(y, y + increments[2])), iteration + 1
        state, own = y + increments[2], _CUBIC @ increments
        error = 0.1 * size((own[0] - h * slope) / control.scale(y, state))
        error = error if change < 0.03 else np.maximum(error, 10.0)
        if error < 1 or control.lets_pass(length / least, error):
            control.accept(state)
            times.append(end)
            steps.append(increments[:, :count].copy())
            t, y, slope, cubic, last = end, state, _POWERS @ own / h, own, length
        elif length < 2 * least:
            break
        else:
            cubic = cubic * (change < 0.03)
        length *= min(max(0.9 * error**-0.25, 0.2), 6.0) if error == error else 0.2
    steps.append(np.zeros((3, count)))
    return np.array(times), np.array(steps)


def replay(rates: Any, times: Any, y: Any, steps: Any) -> Any:
    """The cubics of these steps. Each is a root, with slopes as in `_implicit`."""
    pieces = np.zeros((len(times) - 1, 4, len(y)))
    for k in range(len(pieces)):
        t, h, found = times[k], times[k + 1] - times[k], steps[k]
        jacobians = np.zeros((3, len(y), len(y)))
        for stage in rolled(0, 3):
            at = fixed(t + _NODES[stage] * h), fixed(y) + found[stage]
            jacobians[stage] = _jacobian(rates, *at)
        factors, increments = _factored(fixed(h), jacobians), found
        for _ in (None,) * orders():
            defect = _defect(rates, t, y, h, increments).ravel()
            step = lu_solve(factors, defect, check_finite=False)
            increments = following(found, increments.ravel() + step)
        pieces[k, 0], pieces[k, 1:] = y, _CUBIC @ increments
        y = y + increments[2]
    return pieces

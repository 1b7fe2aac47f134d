"""The derivative of a solution, to any order, by the implicit function theorem.

With J the Jacobian of the residual at the solution, held constant, each step x -= solve(J, r(x))
makes one more order of x's derivatives right. The value is left as the solver found it.
See Griewank and Walther, "Evaluating Derivatives" (2008), chapter 15.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, orders, refuse
from s2sad.library.scipy._solving import (
    following,
    generic,
    if_solved,
    linearised,
    refuse_unless,
)

_ROUNDING = 4e-9  # a double root is uncertain by more than this
_MOST_DRIFT = 0.2  # of the Jacobian, between points that the solver cannot tell apart
_SINGULAR = "the Jacobian is singular at this solution, which then has no derivative"
_HINT = "tighten the tolerance, or make the solution unique"


class Coupled:
    """A vector of unknowns, with a dense Jacobian."""

    trials = 3

    def linearised(self, residual: Any, x: Any, trial: Any) -> Any:
        r, jacobian = linearised(residual, x)
        refuse_unless(len(r) == len(x), "there must be one equation for each unknown")
        return r, jacobian

    def diagonal(self, jacobian: Any) -> Any:
        return np.diag(jacobian)

    def pinned(self, jacobian: Any, is_held: Any) -> Any:
        return np.where(is_held[:, None], np.eye(len(is_held)), jacobian)

    def inverse(self, jacobian: Any) -> Any:
        """And whether there is one. Neither test depends on the units of the unknowns."""
        unit = np.eye(len(jacobian))
        is_regular = np.all(np.isfinite(jacobian))
        is_regular &= np.linalg.slogdet(np.where(is_regular, jacobian, unit))[0] != 0
        found = np.linalg.inv(np.where(is_regular, jacobian, unit))
        return found, is_regular & (np.sum(np.abs(found * jacobian.T)) < 1e13)

    def times(self, inverse: Any, r: Any) -> Any:
        return inverse @ r

    def drift(self, inverse: Any, jacobian: Any) -> Any:
        change = inverse @ jacobian - np.eye(len(jacobian))
        return np.sqrt(np.sum(np.abs(change * change.T)))

    def size(self, x: Any) -> Any:
        return np.max(np.abs(x), initial=0.0)


class Separate:
    """A number, or an array in which each entry has an equation of its own."""

    def __init__(self, x: Any) -> None:
        self.trials = 4 if np.ndim(x) else 3

    def linearised(self, residual: Any, x: Any, trial: Any) -> Any:
        weights = (generic(x) if trial == 3 else np.ones_like(x)) if np.ndim(x) else 1.0
        r, tangent = linearised(residual, x, weights)
        return r, tangent / weights

    def diagonal(self, slope: Any) -> Any:
        return slope

    def pinned(self, slope: Any, is_held: Any) -> Any:
        return _either(is_held, 1.0, slope)

    def inverse(self, slope: Any) -> Any:
        is_regular = np.isfinite(slope) & (slope != 0)
        return 1.0 / _either(is_regular, slope, 1.0), is_regular

    def times(self, inverse: Any, r: Any) -> Any:
        return inverse * r

    def drift(self, inverse: Any, slope: Any) -> Any:
        return np.abs(inverse * slope - 1.0)

    def size(self, x: Any) -> Any:
        return np.abs(x)


def _either(condition: Any, first: Any, second: Any) -> Any:
    found = np.where(condition, first, second)
    return found if found.ndim else found[()]


def _held(x: Any, gradient: Any, curvature: Any, low: Any, high: Any) -> Any:
    """Where a Newton step in one unknown would take it through a bound that is close by."""
    gap = _either(gradient > 0, x - low, high - x)
    is_close = gap <= 1e-3 * np.maximum(np.abs(x), 1.0)
    return (low == high) | is_close & (gap * curvature < np.abs(gradient)), gradient > 0


def at_root(
    residual: Any,
    found: Any,
    has_converged: Any,
    tolerance: Any = 0.0,
    bounds: Any = None,
    is_separate: bool = False,
) -> Any:
    """`found`, with the slopes of the root near it.

    A solver that has not converged, or does not say, still counts if it is within `tolerance`.
    With `bounds`, the residual is the gradient of something that is minimised within them.
    """
    if np.iscomplexobj(found):
        refuse("a complex solution has no derivative here", "solve for its two parts")
    start = np.float64(found) if is_separate else np.ravel(found).astype(np.float64)
    system: Any = Separate(start) if is_separate else Coupled()
    low, high = (-np.inf, np.inf) if bounds is None else (fixed(bounds[0]), fixed(bounds[1]))
    x = root = start
    is_solved, is_held = system.size(start) < 0, np.abs(start) < 0
    is_low, last_step, trial = is_held, system.size(start), fixed(0)
    inverse = before = np.float64(0.0) * (start if is_separate else np.outer(start, start))
    # At the solver's point; after a Newton step; next to that; and there again, to find coupling.
    while trial < system.trials and (trial == 0 or np.any(is_solved)):
        r, jacobian = system.linearised(residual, x, trial)
        if bounds is not None:
            if trial == 0:
                is_held, is_low = _held(x, r, system.diagonal(jacobian), low, high)
            elif trial == 1:
                slack = 1e-9 * np.abs(x) + 1e-12
                is_inside = (x >= low - slack) & (x <= high + slack)
                is_pushed = (low == high) | ((r > 0) == is_low)
                reason = "it is not clear which bounds hold at this solution"
                refuse_unless(np.all(np.where(is_held, is_pushed, is_inside)), reason, _HINT)
            r = _either(is_held, x - _either(is_low, low, high), r)
            jacobian = system.pinned(jacobian, is_held)
        if trial == 3:
            is_alike = np.abs(jacobian - before) <= 1e-6 * np.abs(before)
            reason = "the equations of this array are coupled"
            refuse_unless(np.all(is_alike | ~is_solved), reason, "use scipy.optimize.root")
        elif trial > 0:
            is_steady = system.drift(inverse, jacobian) < _MOST_DRIFT
            refuse_unless(np.all(is_steady | ~is_solved), _SINGULAR, _HINT)
        if trial < 2:
            inverse, is_regular = system.inverse(jacobian)
            step = system.times(inverse, r)
            size, noise = system.size(step), 1e-6 * system.size(x) + 1e-12
            if trial == 0:
                is_near = is_regular & (size <= noise + tolerance * (1 + system.size(x)))
                is_solved = is_near | (system.size(r) == 0) | has_converged
                x = root = _either(is_solved, x - step, x)
            else:
                is_root = (size <= 0.5 * last_step + noise) | ~is_solved
                refuse_unless(np.all(is_root), "the function jumps here, and has no root", _HINT)
                x = x * (1.0 + _ROUNDING)
            refuse_unless(np.all(is_regular | ~is_solved), _SINGULAR, _HINT)
            last_step = size
        before, trial = jacobian, trial + 1
    x = root
    for _ in (None,) * orders():
        r = residual(x)
        if bounds is not None:
            r = _either(is_held, x - _either(is_low, bounds[0], bounds[1]), r)
        x = following(root, x - if_solved(system.times(inverse, r), is_solved))
    return following(found, x)

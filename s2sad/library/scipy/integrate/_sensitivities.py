"""The slopes of the solution of an initial value problem.

A solver's own steps resolve its solution but not its slopes: at rest, it takes huge ones. So
steps are chosen again for the solution together with one generic tangent, and then taken once more
with their lengths held, as ordinary code that is differentiated to any order.
"""

from typing import Any

import numpy as np

from s2sad.frontend.core import operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import native
from s2sad.library.intrinsics import fixed, rolled, when_reached
from s2sad.library.scipy._solving import (
    direction,
    may_jump,
    nudged,
    refuse_unless,
    varies,
    with_tangent,
)
from s2sad.library.scipy.integrate import _radau, _runge_kutta

_NUDGE, _MOST_FORCED = 1e-6, 1000


class Path:
    """A polynomial for each step."""

    def __init__(self, times: Any, pieces: Any) -> None:
        self.times, self.pieces = times, pieces

    def __call__(self, at: Any) -> Any:
        """A row for each of these times."""
        times, pieces = self.times, self.pieces
        places, wanted = fixed(times), fixed(at)
        sign = np.sign(places[-1] - places[0])
        steps = np.searchsorted(sign * places[1:-1], sign * wanted)
        states = np.zeros((len(at), pieces.shape[2]), pieces.dtype)
        for row in range(len(at)):
            k, factor = steps[row], 1.0
            x = (at[row] - times[k]) / (times[k + 1] - times[k])
            for power in rolled(0, pieces.shape[1]):
                states[row] += factor * pieces[k, power]
                factor *= x
        return states


class _Control:
    """For a state that is followed by its tangent, and perhaps by a neighbouring state."""

    def __init__(
        self, count: Any, is_checked: bool, rtol: Any, atol: Any, nodes: Any, reach: int
    ) -> None:
        tight = np.minimum(0.1 * np.min(rtol), 1e-11 if is_checked else 1e-4)
        self.rtol = np.maximum(tight, 1e-13 if reach == 1 else 1e-11)
        least = np.zeros(count) + atol * (self.rtol / np.maximum(np.min(rtol), 1e-14))
        self.atol = np.tile(np.maximum(least, 1e-300), 2 + is_checked)
        self.count, self.is_checked = count, is_checked
        self.sign = np.sign(nodes[-1] - nodes[0])
        self.nodes, self.reach = self.sign * nodes, reach
        self.peaks, self.forced = np.zeros(len(self.atol)), np.zeros(1)

    def scale(self, before: Any, after: Any) -> Any:
        return self.atol + self.rtol * np.maximum(np.abs(before), np.abs(after))

    def longest(self, t: Any) -> Any:
        """A pulse that the solver has seen is not to be stepped over."""
        k = np.searchsorted(self.nodes, self.sign * t, "right") + self.reach
        return self.nodes[k] - self.sign * t if k < len(self.nodes) else np.inf

    def lets_pass(self, room: Any, error: Any) -> Any:
        """At a jump, the shortest step that there is may still be too long."""
        self.forced[0] += room < 6
        return room < 6 and np.isfinite(error) and self.forced[0] < _MOST_FORCED

    def accept(self, state: Any) -> None:
        if self.is_checked:
            self.peaks[:] = np.maximum(self.peaks, np.abs(state))
            (y, tangent, near), peaks = state.reshape(3, -1), self.peaks.reshape(3, -1)
            allowed = 1e-3 * peaks[1] + 1e-4 * peaks[0] + 10 * self.atol[: self.count] / _NUDGE
            refuse_unless(
                np.all(np.abs((near - y) / _NUDGE - tangent) <= allowed),
                "these rates jump at a time that moves with a differentiated value",
                "stop there, with an event or the end of the span, and solve again from there",
            )


@native
def _by_stiffness(cx: Context, is_stiff: Any, implicit: Any, explicit: Any) -> Any:
    """Only a method that some run needs is compiled."""
    first, second = (lambda own=own: operations.call(cx, own) for own in (implicit, explicit))
    return when_reached(cx, is_stiff, first, second, "stiff")


def path(
    rates: Any, start: Any, y0: Any, stop: Any, nodes: Any, rtol: Any, atol: Any, is_stiff: Any
) -> Any:
    """`nodes` are times that the solver has stepped to, from `start` on."""
    count, t0 = len(y0), fixed(start)
    stop = stop if stop != t0 else t0 + 1e-8 * max(np.abs(t0), 1.0)
    is_checked = may_jump(lambda y: rates(t0, y), fixed(y0))

    def widened(t: Any, state: Any) -> Any:
        now = fixed(t)
        slope, tangent = with_tangent(
            lambda y: rates(now, y), state[:count], state[count : 2 * count]
        )
        parts = [slope, np.where(np.isfinite(tangent), tangent, 0.0)]
        if is_checked:
            parts.append(nudged(lambda y: rates(now, y), state[2 * count :], _NUDGE))
        return fixed(np.concatenate(parts))

    change = direction(y0) if varies(y0, start) else np.zeros_like(y0)
    first = np.concatenate([fixed(y0), change, fixed(y0) + _NUDGE * change][: 2 + is_checked])
    slope = widened(t0, first)

    def live(times: Any) -> Any:
        refuse_unless(times[-1] == stop, "the derivative of this solution cannot be integrated")
        return np.concatenate([[start], times[1:]])

    def implicit() -> Any:
        control = _Control(count, is_checked, rtol, atol, nodes, 4)
        times, steps = _radau.march(widened, rates, count, t0, first, slope, stop, control)
        return (times := live(times)), _radau.replay(rates, times, y0, steps)

    def explicit() -> Any:
        control = _Control(count, is_checked, rtol, atol, nodes, 1)
        length = 0.01 * np.abs(stop - t0)
        times = live(_runge_kutta.march(widened, t0, first, slope, stop, length, control)[0])
        return times, _runge_kutta.replay(rates, times, y0)

    return Path(*_by_stiffness(is_stiff, implicit, explicit))

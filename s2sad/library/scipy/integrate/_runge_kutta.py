"""The explicit pair of Dormand and Prince (1980), with Shampine's interpolant (1986).

Steps are chosen as in Hairer, Norsett and Wanner, "Solving Ordinary Differential Equations I",
section II.4, which is what makes RK45's steps SciPy's.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import rolled

_NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_STAGES = np.zeros((7, 7))
_STAGES[np.tril_indices(7, -1)] = [
    *[1 / 5],
    *[3 / 40, 9 / 40],
    *[44 / 45, -56 / 15, 32 / 9],
    *[19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    *[9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    *[35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
]
_ERROR = np.array([-71 / 57600, 0, 71 / 16695, -71 / 1920, 17253 / 339200, -22 / 525, 1 / 40])
_QUARTIC = np.array(
    [
        *[-12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072],
        *[701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423],
    ]
)
_FIRST, _LAST = np.eye(7)[[0, 6]]
# The coefficients of x to x**4: Hermite's cubic, and a multiple of (x * (1 - x)) ** 2.
_INTERPOLANT = np.array(
    [
        _FIRST,
        3 * _STAGES[6] - 2 * _FIRST - _LAST + _QUARTIC,
        _FIRST + _LAST - 2 * _STAGES[6] - 2 * _QUARTIC,
        _QUARTIC,
    ]
)


def size(x: Any) -> Any:
    return np.sqrt(np.sum(np.abs(x) ** 2) / np.size(x))


def first_step(rates: Any, t: Any, y: Any, slope: Any, stop: Any, scale: Any) -> Any:
    span, state, speed = abs(stop - t), size(y / scale), size(slope / scale)
    trial = min(1e-6 if min(state, speed) < 1e-5 else 0.01 * state / speed, span)
    ahead = trial * np.sign(stop - t)
    change = max(speed, size((rates(t + ahead, y + ahead * slope) - slope) / scale) / trial)
    wanted = max(1e-6, 1e-3 * trial) if change <= 1e-15 else (0.01 / change) ** 0.2
    return min(100 * trial, wanted, span)


def _fill(rates: Any, t: Any, y: Any, h: Any, slopes: Any, start: int) -> Any:
    """Work out the slopes from that of stage `start` on. The last stage is the new state."""
    state = y
    for stage in rolled(start, len(slopes)):
        change = np.zeros_like(y)
        for earlier in range(stage):
            change += _STAGES[stage, earlier] * slopes[earlier]
        state = y + h * change
        slopes[stage] = rates(t + _NODES[stage] * h, state)
    return state


def _piece(y: Any, h: Any, slopes: Any) -> Any:
    piece = np.zeros((5, len(y)), y.dtype)
    piece[0] = y
    piece[1:] = h * (_INTERPOLANT @ slopes)
    return piece


def march(rates: Any, t: Any, y: Any, slope: Any, stop: Any, length: Any, control: Any) -> Any:
    """The times of the steps, the polynomial of each, the last state, and how many were tried."""
    sign, times, pieces = np.sign(stop - t), [t], []
    slopes, tried, was_rejected = np.zeros((7, len(y)), y.dtype), 0, False
    slopes[0] = slope
    while t != stop:
        least = 10 * np.abs(np.nextafter(t, sign * np.inf) - t)
        if not was_rejected:
            length = max(min(length, control.longest(t)), least)
        elif not length >= least:
            break
        end = stop if sign * (t + sign * length - stop) > 0 else t + sign * length
        state = _fill(rates, t, y, end - t, slopes, 1)
        error = size((end - t) * (_ERROR @ slopes) / control.scale(y, state))
        factor = 0.9 * error**-0.2 if error == error else 0.0
        tried, length = tried + 1, np.abs(end - t)
        if error < 1 or control.lets_pass(length / least, error):
            control.accept(state)
            times.append(end)
            pieces.append(_piece(y, end - t, slopes))
            length *= min(factor, 1.0 if was_rejected else 10.0)
            t, y, was_rejected = end, state, False
            slopes[0] = slopes[6]
        else:
            length, was_rejected = length * max(factor, 0.2), True
    pieces.append(_piece(y, 0.0, np.zeros_like(slopes)))
    return np.array(times), np.array(pieces), tried


def replay(rates: Any, times: Any, y: Any) -> Any:
    """The polynomials of these steps, as functions of all that is differentiated."""
    pieces = np.zeros((len(times) - 1, 5, len(y)), y.dtype)
    for k in range(len(pieces)):
        h, slopes = times[k + 1] - times[k], np.zeros((7, len(y)), y.dtype)
        state = _fill(rates, times[k], y, h, slopes, 0)
        pieces[k] = _piece(y, h, slopes)
        y = state
    return pieces

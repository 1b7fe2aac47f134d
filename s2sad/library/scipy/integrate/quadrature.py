"""Integrals. The derivative is that of a rule whose panels resolve the integrand's slope too.

The limits move the nodes, which is Leibniz's rule, and holds at a singular end as well.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, refuse, rolled, static
from s2sad.library.scipy._solving import (
    following,
    may_jump,
    nudged,
    quietly,
    refuse_unless,
    solver,
    varies,
    with_tangent,
    without_slope,
)
from s2sad.library.scipy.optimize.roots import extra

_GAUSS, _WEIGHTS = np.polynomial.legendre.leggauss(14)
_GAUSS, _WEIGHTS = (_GAUSS + 1) / 2, _WEIGHTS / 2
_NODES = np.array([*_GAUSS, 0.0, 1.0])
# What the polynomial through the Gauss nodes misses at each end of a panel measures its error.
_TO_ENDS = np.array(
    [
        [
            np.prod((end - np.delete(_GAUSS, k)) / np.delete(x - _GAUSS, k))
            for k, x in enumerate(_GAUSS)
        ]
        for end in (0.0, 1.0)
    ]
)
_TOLERANCE, _TOLERABLE, _MOST_PANELS, _NUDGE = 1e-9, 1e-6, 2000, 1e-5


def _substituted(function: Any, ends: Any, piece: Any, u: Any) -> Any:
    """The integrand for u in (0, 1), by a map that flattens a singularity at either end."""
    a, b = ends[piece], ends[piece + 1]
    near, far, weight = u * u * (3 - 2 * u), (1 - u) ** 2 * (1 + 2 * u), 6 * u * (1 - u)
    first, last = fixed(a), fixed(b)
    if np.isinf(first) and np.isinf(last):
        x, stretch = (1 / far - 1 / near), 1 / far**2 + 1 / near**2
        x, stretch = x * np.sign(last), stretch * (np.sign(last) - np.sign(first)) / 2
    elif np.isinf(last):
        x, stretch = a + np.sign(last) * near / far, np.sign(last) / far**2
    elif np.isinf(first):
        x, stretch = b + np.sign(first) * far / near, -np.sign(first) / near**2
    else:
        x, stretch = a + (b - a) * near if u < 0.5 else b - (b - a) * far, b - a
    inside = fixed(x)
    if inside in (first, last):  # rounded onto an end, where it may be infinite
        inside = np.nextafter(inside, last if inside == first else first)
    return function(float(following(inside, x))) * (stretch * weight)


def _panels(function: Any, ends: Any, size: Any, count: Any, is_damped: Any) -> Any:
    """Halve the worst until the value and a generic slope have converged. Also gives the value.

    That slope moves the limits apart from the integrand, which makes a singularity at a limit one
    power worse. `is_damped` takes that power off again.
    """

    def at(piece: Any, u: Any) -> Any:
        return lambda unused: _substituted(function, ends, piece, u)

    is_checked = may_jump(at(0, 0.5), 0.0)

    def sampled(piece: Any, u: Any) -> Any:
        value, slope = with_tangent(at(piece, u), 0.0, 0.0)
        weight = (4 * u * (1 - u)) ** 2 if is_damped else 1.0
        if is_checked:
            near = value + weight * (nudged(at(piece, u), 0.0, _NUDGE) - value)
            return fixed(np.concatenate([value, weight * slope, near]))
        return fixed(np.concatenate([value, weight * slope]))

    width, used = size * (2 + is_checked), count * (len(ends) - 1)
    room = used + _MOST_PANELS
    pieces = np.arange(room) // count
    starts, lengths = np.arange(room) % count / count, np.full(room, 1 / count)
    sums, errors = np.zeros((room, width)), np.zeros((room, width))
    samples, k, excess = np.zeros((len(_NODES), width)), fixed(0), np.inf
    while True:
        for node in rolled(0, len(_NODES)):
            u = starts[k] + lengths[k] * _NODES[node]
            samples[node] = 0.0
            if 0 < u < 1:
                samples[node] = sampled(pieces[k], u)
        missed = np.abs(_TO_ENDS @ samples[:-2] - samples[-2:])
        missed = missed[0] * (starts[k] > 0) + missed[1] * (starts[k] + lengths[k] < 1)
        sums[k], errors[k] = lengths[k] * (_WEIGHTS @ samples[:-2]), 0.05 * lengths[k] * missed
        if k < used - 1:  # the first panels come in order; of two halves, the new one comes last
            k = k + 1 if excess == np.inf else used - 1
            continue
        scale = np.sum(np.abs(sums[:used]), axis=0)
        scale = np.maximum(scale, 1e-3 * np.max(scale[:size])) + 1e-300
        shares = np.sum(errors[:used] / scale, axis=1)
        excess, k = min(np.sum(shares), 1e300), np.argmax(shares)
        if not excess > _TOLERANCE or used == room or lengths[k] < 1e-14:
            break
        lengths[k] *= 0.5
        pieces[used], starts[used], lengths[used] = pieces[k], starts[k] + lengths[k], lengths[k]
        used += 1
    has_converged = excess <= _TOLERABLE
    total = np.sum(sums[:used], axis=0)
    if is_checked:
        gap = (total[2 * size :] - total[:size]) / _NUDGE - total[size : 2 * size]
        is_smooth = np.all(np.abs(gap) <= 1e-3 * scale[size : 2 * size] + 1e-4 * scale[:size])
        reason = "this integrand jumps at a place that moves with a differentiated value"
        refuse_unless(
            is_smooth or not has_converged,
            reason,
            "give that place in `points`, or split the integral there",
        )
    return pieces[:used], starts[:used], lengths[:used], total[:size], scale[:size], has_converged


def _integral(function: Any, ends: Any, size: Any, found: Any = None, error: Any = 0.0) -> Any:
    """Of `size` values. Where SciPy has `found` it, more panels are tried until the two agree."""
    count, is_damped = fixed(4), False
    while True:
        pieces, starts, lengths, total, scale, has_converged = _panels(
            function, ends, size, count, is_damped
        )
        if not has_converged:
            reason = "this integral or its derivative does not converge"
            refuse_unless(varies(ends) and not is_damped, reason, "remove the singularity")
            is_damped = True
            continue
        if found is None or np.all(np.abs(total - np.ravel(found)) <= 10 * error + 1e-5 * scale):
            break
        reason = "SciPy's value of this integral is not confirmed, so a peak may have been missed"
        refuse_unless(count == 4, reason, "narrow the limits, or give the peak in `points`")
        count = 256
    total = np.zeros(size)
    for k in range(len(pieces) * len(_GAUSS)):
        panel, node = k // len(_GAUSS), k % len(_GAUSS)
        u = starts[panel] + lengths[panel] * _GAUSS[node]
        total += lengths[panel] * _WEIGHTS[node] * _substituted(function, ends, pieces[panel], u)
    return total


def _ends(a: Any, b: Any, points: Any = None) -> Any:
    if points is None:
        return np.array([a, b], float)
    inner = np.sort(np.asarray(points, float))
    places, first, last = fixed(inner), fixed(a), fixed(b)
    inner = inner[(places > min(first, last)) & (places < max(first, last))]
    return np.concatenate([[a], inner if first < last else inner[::-1], [b]])


def _vector(value: Any) -> Any:
    return np.ravel(value).astype(np.float64)


def _solution(answer: Any, total: Any) -> Any:
    value = following(answer[0], total)
    return value, without_slope(answer[1], value, "abserr"), *answer[2:]


def _weight(name: Any, given: Any, a: Any, b: Any, x: Any) -> Any:
    if name in ("cos", "sin"):
        return np.cos(given * x) if name == "cos" else np.sin(given * x)
    if name not in ("alg", "alg-loga", "alg-logb", "alg-log"):
        refuse(f"`weight={name!r}` of quad is not supported", "put it into the integrand")
    weight = (x - a) ** given[0] * (b - x) ** given[1]
    weight = weight * np.log(x - a) if name in ("alg-loga", "alg-log") else weight
    return weight * np.log(b - x) if name in ("alg-logb", "alg-log") else weight


@solver("integrate.quad")
def quad(
    solve: Any,
    func: Any,
    a: Any,
    b: Any,
    args: Any = (),
    points: Any = None,
    weight: Any = None,
    wvar: Any = None,
    **others: Any,
) -> Any:
    for name in ("complex_func", "full_output"):
        if static(others.get(name, False)):
            refuse(f"`{name}` of quad is not supported", "leave it out")

    def integrand(x: Any) -> Any:
        value = quietly(func, x, *extra(args))
        return _vector(value if weight is None else value * _weight(static(weight), wvar, a, b, x))

    answer = solve(("tuple", "float", "float"))
    return _solution(answer, _integral(integrand, _ends(a, b, points), 1, *answer))


@solver("integrate.quad_vec")
def quad_vec(
    solve: Any, f: Any, a: Any, b: Any, args: Any = (), points: Any = None, **others: Any
) -> Any:
    if static(others.get("full_output", False)):
        refuse("`full_output` of quad_vec is not supported", "leave it out")
    answer = solve()
    if np.iscomplexobj(answer[0]):
        refuse("a complex integrand is not supported", "integrate its two parts")

    def integrand(x: Any) -> Any:
        return _vector(quietly(f, x, *extra(args)))

    return _solution(answer, _integral(integrand, _ends(a, b, points), np.size(answer[0]), *answer))


def _nested(function: Any, ranges: Any, outer: Any, *found: Any) -> Any:
    """`ranges` starts with the innermost. Each takes the variables outside it, inner ones first."""
    if not ranges:
        return _vector(function(*outer))
    ends = _ends(*ranges[-1](*outer))
    return _integral(lambda x: _nested(function, ranges[:-1], (x, *outer)), ends, 1, *found)


def _between(low: Any, high: Any) -> Any:
    return lambda *outer: [quietly(x, *outer[::-1]) if callable(x) else x for x in (low, high)]


@solver("integrate.dblquad", "integrate.tplquad")
def multiple(solve: Any, func: Any, args: Any = (), **others: Any) -> Any:
    names = (("qfun", "rfun"), ("gfun", "hfun"), ("a", "b"))[0 if "qfun" in others else 1 :]
    ranges = tuple(_between(others[low], others[high]) for low, high in names)
    answer = solve(("tuple", "float", "float"))
    return _solution(answer, _nested(lambda *x: quietly(func, *x, *args), ranges, (), *answer))


@solver("integrate.nquad")
def nquad(solve: Any, func: Any, ranges: Any, args: Any = None, **others: Any) -> Any:
    if others.get("opts") is not None or static(others.get("full_output", False)):
        refuse("`opts` and `full_output` of nquad are not supported", "nest calls of quad")
    rest = () if args is None else tuple(args)

    def limits(given: Any) -> Any:
        return lambda *outer: quietly(given, *outer, *rest) if callable(given) else given

    answer, own = solve(("tuple", "float", "float")), tuple(limits(x) for x in tuple(ranges))
    return _solution(answer, _nested(lambda *x: quietly(func, *x, *rest), own, (), *answer))

"""Recursive filters, by the signal, the coefficients and the initial state; and smoothing."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, primitive, refuse, rolled
from s2sad.library.numpy._arguments import converted, inexact, one_axis, with_rank
from s2sad.library.numpy._axes import as_rows, from_rows, with_length
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import array_like, corrected, on_constants
from s2sad.library.scipy._solving import scipys
from s2sad.library.scipy.ndimage._conventions import along_axis
from s2sad.primitives import routines, structured

_PADDINGS: Any = {"odd": "reflect", "even": "reflect", "constant": "edge"}


def _normalised(b: Any, a: Any, dtype: Any) -> Any:
    b, a = converted(with_rank(b, 1), dtype), converted(with_rank(a, 1), dtype)
    if b.ndim != 1 or a.ndim != 1 or len(b) == 0 or len(a) == 0 or fixed(a[0]) == 0:
        raise ValueError("the coefficients must be vectors, and a[0] cannot be zero")
    return b / a[0], a / a[0]


def _convolved(rows: Any, kernel: Any, length: Any) -> Any:
    """The start of each row's convolution with `kernel`."""
    found = np.empty((len(rows), length), rows.dtype)
    for k in range(len(rows)):
        given = rows[k], kernel[::-1], 1 - len(kernel), length
        found[k] = primitive(routines.correlation, *given, careful=False)
    return found


def _filtered(b: Any, a: Any, rows: Any, state: Any) -> Any:
    """The output, and the last state. The state is what the past adds to the next outputs."""
    n, order = rows.shape[1], max(len(a), len(b)) - 1
    driven = _convolved(rows, b, n + order)
    if state is not None:
        driven[:, :order] += state
    start, poles = driven[:, :n].copy(), fixed(a).copy()
    y = corrected(
        primitive(structured.recursion, fixed(start).copy(), poles),
        lambda y: primitive(structured.recursion, (_convolved(y, a, n) - start).copy(), poles),
    )
    if state is None:
        return y, None
    recent = y[:, max(n - order, 0) :]
    fed_back = _convolved(recent, a, recent.shape[1] + order)[:, recent.shape[1] :]
    return y, driven[:, n:] - fed_back


def _signal(x: Any, axis: Any, *others: Any) -> Any:
    x = np.asarray(x)
    if x.ndim == 0:
        raise ValueError("the signal must have an axis")
    dtype = np.result_type(x, *[np.asarray(other) for other in others if other is not None])
    return converted(x, dtype if dtype.kind in "fc" else np.float64), one_axis(axis, x.ndim)


@when_needed("signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    x, axis = _signal(x, axis, b, a, zi)
    b, a = _normalised(b, a, x.dtype)
    if zi is None:
        return from_rows(_filtered(b, a, as_rows(x, axis), None)[0], x, axis)
    zi, order = np.asarray(zi), max(len(a), len(b)) - 1
    if zi.ndim != x.ndim or zi.shape[axis] != order:
        raise ValueError("Unexpected shape for zi")
    zi = np.broadcast_to(zi, with_length(x.shape, axis, order)).copy()
    y, state = _filtered(b, a, as_rows(x, axis), as_rows(zi, axis))
    return from_rows(y, x, axis), from_rows(state, zi, axis)


def _sections(sos: Any) -> Any:
    sos = with_rank(inexact(sos), 2)
    if sos.ndim != 2 or sos.shape[1] != 6 or not np.all(fixed(sos[:, 3]) == 1):
        raise ValueError("sos must have shape (n_sections, 6), with ones in column 3")
    return sos


@when_needed("signal.sosfilt")
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    sos = _sections(sos)
    x, axis = _signal(x, axis, sos, zi)
    sos, y = sos.astype(x.dtype), as_rows(x, axis).copy()
    sos[:, 3] = 1
    last: Any = None if zi is None else np.array(zi, x.dtype)
    if last is not None and last.shape != (len(sos), *with_length(x.shape, axis, 2)):
        raise ValueError("Invalid zi shape")
    for k in rolled(0, len(sos)):
        state = None if last is None else as_rows(last[k].copy(), axis)
        y, state = _filtered(sos[k, :3], sos[k, 3:], y, state)
        if last is not None:
            last[k] = from_rows(state, last[k], axis)
    return from_rows(y, x, axis) if last is None else (from_rows(y, x, axis), last)


@when_needed("signal.lfilter_zi")
def lfilter_zi(b: Any, a: Any) -> Any:
    b, a = _normalised(b, a, np.result_type(inexact(b), inexact(a)))
    excess = np.zeros(max(len(a), len(b)), b.dtype)
    excess[: len(b)] += b
    excess[: len(a)] -= np.sum(b) / np.sum(a) * a
    return np.cumsum(excess[:0:-1])[::-1].copy()


@when_needed("signal.sosfilt_zi")
def sosfilt_zi(sos: Any) -> Any:
    sos = with_rank(inexact(sos), 2)
    states, gain = np.empty((len(sos), 2), sos.dtype), sos.dtype.type(1)
    for k in rolled(0, len(sos)):
        states[k] = gain * lfilter_zi(sos[k, :3], sos[k, 3:])
        gain = gain * np.sum(sos[k, :3]) / np.sum(sos[k, 3:])
    return states


def _both_ways(run: Any, steady: Any, x: Any, axis: int, padtype: Any, edge: Any) -> Any:
    """`run(rows, state)` filters, and `steady` is its state under an input of 1."""
    if padtype is not None and padtype not in _PADDINGS:
        raise ValueError("padtype must be 'even', 'odd', 'constant', or None.")
    y, edge = as_rows(x, axis).copy(), 0 if padtype is None else max(edge, 0)
    if y.shape[1] <= edge:
        raise ValueError("The length of the input vector x must be greater than padlen")
    if padtype is not None:
        options = {} if padtype == "constant" else {"reflect_type": padtype}
        y = np.pad(y, ((0, 0), (edge, edge)), _PADDINGS[padtype], **options).copy()
    for _ in rolled(0, 2):
        y = run(y, steady[..., None, :] * y[:, :1])[0][:, ::-1].copy()
    return from_rows(y[:, edge : y.shape[1] - edge].copy(), x, axis)


@when_needed("signal.filtfilt")
def filtfilt(
    b: Any,
    a: Any,
    x: Any,
    axis: Any = -1,
    padtype: Any = "odd",
    padlen: Any = None,
    method: Any = "pad",
    irlen: Any = None,
) -> Any:
    if method != "pad":
        refuse("only `method='pad'` is supported")
    x, axis = _signal(x, axis, b, a)
    b, a = _normalised(b, a, x.dtype)
    edge = 3 * max(len(a), len(b)) if padlen is None else padlen
    return _both_ways(lambda y, z: _filtered(b, a, y, z), lfilter_zi(b, a), x, axis, padtype, edge)


@when_needed("signal.sosfiltfilt")
def sosfiltfilt(sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    sos = _sections(sos)
    x, axis = _signal(x, axis, sos)
    unused = min(np.sum(fixed(sos[:, 2]) == 0), np.sum(fixed(sos[:, 5]) == 0))
    edge = 3 * (2 * len(sos) + 1 - int(unused)) if padlen is None else padlen
    return _both_ways(lambda y, z: sosfilt(sos, y, -1, z), sosfilt_zi(sos), x, axis, padtype, edge)


@when_needed("signal.savgol_filter")
def savgol_filter(
    x: Any,
    window_length: Any,
    polyorder: Any,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: Any = "interp",
    cval: Any = 0.0,
) -> Any:
    if mode not in ("mirror", "constant", "nearest", "interp", "wrap"):
        raise ValueError("mode must be 'mirror', 'constant', 'nearest' 'wrap' or 'interp'.")
    x, n, half = inexact(x), window_length, window_length // 2
    rows, one = as_rows(x, axis), np.eye(n)
    # SciPy's filter of a window's unit vectors has the weights, for the middle and for the ends.
    given = one, n, polyorder, deriv
    weights = on_constants(array_like(one), scipys("signal.savgol_filter"), *given)
    middle = on_constants(array_like(one[0]), scipys("signal.savgol_coeffs"), *given[1:])
    y = along_axis(rows, middle[::-1], 1, "constant" if mode == "interp" else mode, cval, n % 2 - 1)
    if mode == "interp":
        if n > rows.shape[1]:
            raise ValueError("If mode is 'interp', window_length must be at most the size of x.")
        y[:, :half] = rows[:, :n] @ weights[:, :half]
        y[:, y.shape[1] - half :] = rows[:, -n:] @ weights[:, n - half :]
    return from_rows((y / delta**deriv).astype(x.dtype), x, axis)

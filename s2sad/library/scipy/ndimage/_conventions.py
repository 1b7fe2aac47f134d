"""How `scipy.ndimage` takes its options, continues an image, and gives its result."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import primitive, refuse, static
from s2sad.library.numpy._arguments import converted
from s2sad.library.numpy._axes import as_rows, from_rows, on_axis
from s2sad.library.numpy._memory import entries
from s2sad.library.scipy._sampling import slid
from s2sad.primitives import routines

# As `np.pad` calls them.
PADDINGS = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}
PADDINGS |= {"constant": "constant", "grid-constant": "constant"}
PADDINGS |= {"grid-mirror": "symmetric", "grid-wrap": "wrap"}


def padding(mode: Any) -> Any:
    if mode not in PADDINGS:
        raise RuntimeError("boundary mode not supported")
    return PADDINGS[mode]


def for_each(option: Any, count: int) -> Any:
    """One for each axis, from one for all or a sequence."""
    if option is None or isinstance(option, str) or np.isscalar(option):
        return (option,) * count
    if isinstance(option, np.ndarray) and option.ndim == 0:
        return (option[()],) * count
    if len(option) != count:
        raise RuntimeError("sequence argument must have length equal to input rank")
    return tuple([option[k] for k in tuple(range(count))])


def delivered(found: Any, image: Any, output: Any, *others: Any) -> Any:
    """`output` is None, a dtype, or an array to fill."""
    dtype = output.dtype if isinstance(output, np.ndarray) else static(output)
    if dtype is None:
        is_paired = any(np.iscomplexobj(other) for other in others)
        dtype = np.promote_types(image.dtype, np.complex64) if is_paired else image.dtype
    if np.dtype(dtype).kind not in "fc":
        refuse("a result of integers has no derivative", "convert the input, or give output=float")
    if not isinstance(output, np.ndarray):
        return found.astype(dtype)
    if output.shape != found.shape:
        raise RuntimeError("output shape not correct")
    output[...] = found
    return output


def widened(a: Any) -> Any:
    a = np.asarray(a)
    return converted(a, np.promote_types(a.dtype, np.float64))


def padded(a: Any, widths: Any, mode: str, cval: Any) -> Any:
    if padding(mode) == "constant":
        return np.pad(a, widths, constant_values=cval)
    return np.pad(a, widths, padding(mode))


def _margins(length: Any, origin: Any) -> Any:
    before = length // 2 + origin
    if not 0 <= before < length:
        raise ValueError("Invalid origin; it must lie within the weights")
    return before, length - 1 - before


def correlated(image: Any, weights: Any, origins: Any, mode: str, cval: Any) -> Any:
    """In double precision. The weights have an axis for each of the image's."""
    widths = [_margins(weights.shape[axis], origin) for axis, origin in enumerate(origins)]
    return slid(padded(widened(image), tuple(widths), mode, cval), widened(weights))


def along_axis(image: Any, weights: Any, axis: int, mode: str, cval: Any, origin: Any = 0) -> Any:
    """A tuple of weights is a short stencil, which is written out."""
    if isinstance(weights, tuple) or image.ndim == 1:
        origins = [origin if k == axis else 0 for k in range(image.ndim)]
        weights = on_axis(np.asarray(weights), axis, image.ndim)
        return correlated(image, weights, origins, mode, cval)
    # The padded rows, end to end, make one signal.
    rows = padded(
        widened(as_rows(image, axis)), ((0, 0), _margins(len(weights), origin)), mode, cval
    )
    given = entries(rows), converted(weights, rows.dtype), 0, rows.size
    sums = primitive(routines.correlation, *given, careful=False).reshape(rows.shape)
    return from_rows(sums[:, : image.shape[axis]].copy(), image, axis)

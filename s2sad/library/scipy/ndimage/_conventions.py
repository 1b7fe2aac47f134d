"""How `scipy.ndimage` takes its options, continues an image, and gives its result."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import refuse, static
from s2sad.library.numpy._arguments import converted
from s2sad.library.numpy._axes import on_axis
from s2sad.library.scipy._sampling import slid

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


def correlated(image: Any, weights: Any, origins: Any, mode: str, cval: Any) -> Any:
    """In double precision. The weights have an axis for each of the image's."""
    widths = []
    for axis, origin in enumerate(origins):
        before = weights.shape[axis] // 2 + origin
        if not 0 <= before < weights.shape[axis]:
            raise ValueError("Invalid origin; it must lie within the weights")
        widths.append((before, weights.shape[axis] - 1 - before))
    return slid(padded(widened(image), tuple(widths), mode, cval), widened(weights))


def along_axis(image: Any, weights: Any, axis: int, mode: str, cval: Any, origin: Any = 0) -> Any:
    origins = [origin if k == axis else 0 for k in range(image.ndim)]
    return correlated(image, on_axis(np.asarray(weights), axis, image.ndim), origins, mode, cval)

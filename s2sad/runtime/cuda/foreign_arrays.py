"""What can be told of another library's array on a GPU without touching its memory."""

import types
from typing import Any

import numpy as np


def library_of(array: Any) -> str:
    """Which of "torch" and "cupy" the array's class comes from, if it does from either."""
    for cls in type(array).__mro__:
        if (name := str(cls.__module__).partition(".")[0]) in ("torch", "cupy"):
            return name
    return ""


def is_on_device(array: Any) -> bool:
    if library_of(array) == "torch":
        return getattr(array, "is_cuda", False) is True
    is_numbas = hasattr(type(array), "__cuda_ndarray__")
    return is_numbas or (
        hasattr(type(array), "__cuda_array_interface__")
        and hasattr(array, "__cuda_array_interface__")
    )


def interface_of(array: Any) -> Any:
    """The `__cuda_array_interface__` of an array on the device; None in the simulator."""
    if library_of(array) == "torch":  # it does not share a tensor that requires a gradient
        array = array.detach()
        if any(getattr(array, name, bool)() for name in ("is_conj", "is_neg")):
            raise ValueError("a tensor's memory has other signs than it; pass `tensor.clone()`")
    interface = getattr(array, "__cuda_array_interface__", None)
    if interface and hasattr(array, "__cuda_ndarray__"):  # Numba calls a broadcast contiguous
        return {**interface, "strides": array.strides}
    return interface


def outline(array: Any) -> Any:
    """A NumPy array with the same dtype, layout and address. Its entries must never be read."""
    interface = is_on_device(array) and interface_of(array)
    if not interface:
        return np.asarray(array)
    if 0 in interface["shape"]:
        return np.empty(interface["shape"], interface["typestr"])
    described = {key: interface.get(key) for key in ("shape", "typestr", "strides", "data")}
    return np.asarray(types.SimpleNamespace(__array_interface__={**described, "version": 3}))


def overlap(first: Any, second: Any) -> bool:
    return bool(np.shares_memory(outline(first), outline(second)))

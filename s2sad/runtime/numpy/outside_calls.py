"""Calls of code that the compiler cannot read, and checks of what they return."""

from typing import Any

import numpy as np

from s2sad.runtime.common.interface import UnsupportedError


def outside(site: int | None, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call code that has no derivative; nothing that it is given has one either."""
    return function(*args, **keywords)


def holding(container: Any, *arrays: Any) -> Any:
    """An argument for outside code, which can reach `arrays` through it."""
    return container


def call_method(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(owner, name)(*args, **keywords)


class UnexpectedResult(TypeError):  # noqa: N818
    """A call to outside code returned another kind of thing than this source was written for."""


def form_of(value: Any, leaves: list[Any]) -> Any:
    if type(value) is tuple:
        return ("tuple", *(form_of(item, leaves) for item in value))
    if value is None:
        return "None"
    leaves.append(value)
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return ("array", value.dtype.name, value.ndim)
    if isinstance(value, np.number | np.bool_):
        return ("scalar", value.dtype.name)
    return type(value).__name__ if type(value) in (bool, int, float, complex) else "object"


def refuse_views(arrays: Any, given: Any) -> None:
    if any(np.may_share_memory(array, other) for array in arrays for other in given):
        raise UnsupportedError("this call returns a view of an array, and one of them is written")


def expect(value: Any, form: Any, site: int, *given: Any) -> list[Any]:
    """The numbers and arrays in `value`, which must not be views of the arrays `given`."""
    leaves: list[Any] = []
    if (found := form_of(value, leaves)) != form:
        raise UnexpectedResult(f"expected {form}, got {found}", site, found)
    if given:
        refuse_views([leaf for leaf in leaves if type(leaf) is np.ndarray], given)
    return [leaf.copy() if type(leaf) is np.ndarray else leaf for leaf in leaves]

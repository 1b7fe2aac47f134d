"""Calls of code that the compiler cannot read, and checks of what they return."""

from typing import Any

import numpy as np

from s2sad.runtime.common.interface import UnsupportedError


def outside(site: int, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call code that has no derivative; nothing that it is given has one either."""
    return function(*args, **keywords)


def holding(container: Any, *arrays: Any) -> Any:
    """An argument for outside code, which can reach `arrays` through it."""
    return container


def call_method(owner: Any, name: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(owner, name)(*args, **keywords)


def position_among(keys: Any, key: Any) -> int:
    """Past the end, if it is none of them."""
    return {own: k for k, own in enumerate(keys)}.get(key, len(keys))


def seeing(updates: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call it with the globals and attributes that this function has set, but not yet stored."""

    def now(holder: Any, name: str) -> Any:
        return holder.get(name, seeing) if type(holder) is dict else getattr(holder, name, seeing)

    def is_same(found: Any, value: Any) -> bool:
        return found is value or type(found) is type(value) in (str, int, float) and found == value

    before = [now(holder, name) for _, holder, name, _ in updates]
    try:
        for setter, holder, name, value in updates:
            setter(holder, name, value)
        result = function(*args, **keywords)
        if not all(is_same(now(holder, name), value) for _, holder, name, value in updates):
            raise UnsupportedError("outside code changed a global or an attribute that is set here")
        return result
    finally:
        for (setter, holder, name, _), old in zip(updates, before, strict=True):
            if old is not seeing:
                setter(holder, name, old)
            else:
                holder.pop(name) if type(holder) is dict else delattr(holder, name)


class Caught(tuple):  # type: ignore[type-arg]
    """In place of a result: the position of an exception's class, and the exception."""


def catching(classes: Any, call: Any, /, *args: Any, **keywords: Any) -> Any:
    try:
        return call(*args, **keywords)
    except classes as error:
        if type(error) not in classes:
            raise
        return Caught((classes.index(type(error)), error))


class UnexpectedResult(TypeError):  # noqa: N818
    """A call to outside code returned another kind of thing than this source was written for."""


class Unexplored(UnsupportedError):  # noqa: N818
    """The run has come to a branch that could not be differentiated, and was left out."""

    def __str__(self) -> str:
        return str(self.args[0])


PYTHON_NUMBERS = {bool: "bool", int: "int", float: "float", complex: "complex"}


def form_of(value: Any) -> Any:
    if type(value) is tuple:
        return ("tuple", *map(form_of, value))
    if type(value) is np.ndarray and value.dtype.kind in "biufc":
        return ("array", value.dtype.name, value.ndim)
    if isinstance(value, np.number | np.bool_):
        return ("scalar", value.dtype.name)
    return "None" if value is None else PYTHON_NUMBERS.get(type(value), "object")


def has_form(value: Any, form: Any, leaves: list[Any]) -> bool:
    """Those parts of `value` that `form` leaves open are added to `leaves`."""
    match form:
        case "ignored" | "None":
            return form == "ignored" or value is None
        case ("is", wanted):
            return type(value) is type(wanted) and (value is wanted or value == wanted)
        case ("tuple", *parts):
            pairs = zip(value, parts, strict=True) if type(value) is tuple else ()
            is_alike = type(value) is tuple and len(value) == len(parts)
            return is_alike and all(has_form(item, part, leaves) for item, part in pairs)
        case ("either", *options):
            fits = [k for k, option in enumerate(options) if has_form(value, option, [])][:1]
            leaves += fits
            for k, option in enumerate(options):
                has_form(value, option, leaves) if k in fits else leaves.extend(blanks(option))
            return bool(fits)
        case ("or caught", usual) if type(value) is Caught:
            leaves += (*value, *blanks(usual))
            return True
        case ("or caught", usual):
            leaves += (-1, None)
            return has_form(value, usual, leaves)
    leaves.append(value)
    match form:
        case ("instance", cls):
            return type(value) is cls
        case ("array", dtype, tuple(shape)):
            return bool(form_of(value) == ("array", dtype, len(shape)) and value.shape == shape)
    return bool(form_of(value) == form)


def blanks(form: Any) -> list[Any]:
    """Leaves for a result that there is none of."""
    match form:
        case None | "ignored" | "None" | ("is", _):
            return []
        case ("tuple" | "either" as kind, *parts):
            return [0] * (kind == "either") + [leaf for part in parts for leaf in blanks(part)]
        case ("array", dtype, shape):
            return [np.zeros(shape if type(shape) is tuple else (0,) * shape, dtype)]
    return [0]


def refuse_views(arrays: Any, given: Any) -> None:
    if any(np.may_share_memory(array, other) for array in arrays for other in given):
        raise UnsupportedError("this call returns a view of an array, and one of them is written")


def expect(value: Any, form: Any, site: int, *given: Any) -> list[Any]:
    """The numbers and arrays in `value`, which must not be views of the arrays `given`."""
    if PYTHON_NUMBERS.get(type(value), "") == form:
        return [value]
    leaves: list[Any] = []
    if not has_form(value, form, leaves):
        raise UnexpectedResult(f"expected {form}, got {form_of(value)}", site, value)
    if given:
        refuse_views([leaf for leaf in leaves if type(leaf) is np.ndarray], given)
    is_copied = [type(leaf) is np.ndarray and leaf.dtype.kind in "biufc" for leaf in leaves]
    pairs = zip(leaves, is_copied, strict=True)
    return [np.array(leaf, leaf.dtype.name, order="C") if copy else leaf for leaf, copy in pairs]

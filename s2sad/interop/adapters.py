"""Functions made from the user's. The compiler reads these as it reads the user's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from s2sad.transforms.api import vjp

Function = Callable[..., Any]


def by_position(f: Function, names: tuple[str, ...]) -> Function:
    """`f`, taking the keyword arguments `names` after its positional ones."""

    def positional(*args: Any) -> Any:
        keywords = {name: args[k - len(names)] for k, name in enumerate(names)}
        return f(*args[: len(args) - len(names)], **keywords)

    return positional


def pulled_back(f: Function, argnums: tuple[int, ...]) -> Function:
    """The pullback of `f`, as a function of the arguments too, so that it has a derivative."""

    def pullback(cotangent: Any, _outputs: Any, *args: Any) -> Any:
        return vjp(f, *args, argnums=argnums)[1](cotangent)

    return pullback

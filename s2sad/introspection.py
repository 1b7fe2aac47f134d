"""Reads what a function takes, whatever its annotations name."""

from __future__ import annotations

import inspect
import sys
from typing import Any

# From Python 3.14, a signature evaluates annotations, which may name what only a type checker sees.
if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature(function: Any, follow_wrapped: bool = True) -> inspect.Signature:
        try:
            return inspect.signature(function, follow_wrapped=follow_wrapped)
        except Exception:  # an annotation may raise anything; any other error comes again
            return inspect.signature(
                function, follow_wrapped=follow_wrapped, annotation_format=Format.STRING
            )

else:
    signature = inspect.signature


def default_code(function: Any, name: str) -> str | None:
    """Code that fetches a parameter's default, given or not, from the Python function `{}`."""
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    if name in positional:
        return f"{{}}.__defaults__[{positional.index(name) - len(positional)}]"
    return f"{{}}.__kwdefaults__[{name!r}]" if name in (function.__kwdefaults__ or ()) else None

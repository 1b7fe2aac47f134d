"""Helpers that act on the world outside a call and return nothing, as `print` does."""

import logging
import warnings
from typing import Any

_already_warned = dict[str, dict[object, object]]()


def log_to(logger: str | None, method: str, /, *args: Any, **keywords: Any) -> None:
    getattr(logging if logger is None else logging.getLogger(logger), method)(*args, **keywords)


def warn_at(file: str, line: int, module: str, message: Any, category: Any = None) -> None:
    shown: Any = _already_warned.setdefault(file, {})
    warnings.warn_explicit(message, category or UserWarning, file, line, module, shown)


def extend_history(history: list[Any], items: Any) -> None:
    history.extend(items)


def store_any(setter: Any, holder: Any, name: str, values: Any) -> None:
    """For state that only some paths set: `values` is empty on the others."""
    for value in values:
        setter(holder, name, value)


def refill(container: Any, contents: Any) -> None:
    """Give one of the caller's containers the contents that the function left in it."""
    if isinstance(container, list):
        container[:] = contents
    elif isinstance(container, dict):
        container.clear()
        container.update(contents)
    else:
        names = vars(contents) if hasattr(contents, "__dict__") else contents.__dataclass_fields__
        for name in names:
            object.__setattr__(container, name, getattr(contents, name))

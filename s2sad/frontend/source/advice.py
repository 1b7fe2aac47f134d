"""Names a callee as its user would import it, and says how to give it a derivative."""

from __future__ import annotations

import contextlib
import inspect
import sys
from typing import Any

from s2sad import introspection
from s2sad.frontend.source.packages import is_installed


def _find(module: str, path: str) -> Any:
    found = sys.modules.get(module)
    for part in path.split("."):
        found = inspect.getattr_static(found, part, None)
    return getattr(found, "__func__", found)


def full_name(thing: Any) -> str:
    """Under the outermost module that exports it. An instance goes by its class."""
    thing = getattr(thing, "__func__", thing)
    if (path := getattr(thing, "__qualname__", getattr(thing, "__name__", None))) is None:
        return f"{full_name(type(thing))}.__call__"
    home = getattr(thing, "__module__", None)
    if home and _find(home.lstrip("_"), path) is thing:  # the standard library's parts in C
        home = home.lstrip("_")
    if home in ("builtins", "__main__"):
        return str(path)
    parts = (home or "").split(".")
    outer = [".".join(parts[:k]) for k in range(1, len(parts) + 1)]
    names = outer if home else sorted((x for x in sys.modules if "._" not in x), key=len)
    exporters = (name for name in names if (own := _find(name, path)) and _wraps(own, thing))
    return ".".join(filter(None, (next(exporters, home), path)))


def _wraps(outer: Any, thing: Any) -> bool:
    return outer is thing or (inspect.isroutine(outer) and inspect.unwrap(outer) is thing)


def rule_for(function: Any, count: int) -> str:
    """A hint with a skeleton to fill in, for a call with this many arguments."""
    names = [f"x{k}" for k in range(1, count + 1)]
    with contextlib.suppress(TypeError, ValueError):  # it has no signature
        own = introspection.signature(function).parameters.values()
        given = [p.name for p in own if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        names[: len(given)] = given[:count]
    name, slopes = full_name(function), "".join(f"d_{x}, " for x in names).rstrip()
    is_theirs = not inspect.isfunction(function) or is_installed(function)
    wrapped = f"s2sad.custom_vjp({name}, backward)"
    return "\n      ".join(
        [
            "give it a rule, or register an implementation in plain NumPy:",
            f"def backward({', '.join(['cotangent', 'out', *names])}):",
            f"    return ({slopes.rstrip(',') if count > 1 else slopes})  # None for a constant",
            f"s2sad.register({name}, {wrapped})" if is_theirs else f"with_rule = {wrapped}",
        ]
    )

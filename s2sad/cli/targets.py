"""From `model.py:loss` or `package.module:loss` to the functions that it names."""

from __future__ import annotations

import difflib
import importlib
import importlib.util
import inspect
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from s2sad.cli.errors import UsageError, describe
from s2sad.transforms.derivative import Derivative


def find_functions(target: str) -> list[Callable[..., Any]]:
    """The function that `target` names, or with no name, every derivative that it defines."""
    # Not simply the first colon: a Windows path has one of its own.
    named = re.fullmatch(r"(.+):([^:/\\]*)", target)
    place, name = named.groups() if named else (target, "")
    module = _import_file(place) if place.endswith(".py") else _import_module(place)
    if name:
        return [_look_up(module, place, name)]
    derivatives = {
        id(value): value
        for value in vars(module).values()
        if isinstance(value, Derivative) and not _is_imported(value, module)
    }
    if not derivatives:
        advice = f"name a function, as in {place}:NAME{_suggestions(module, '')}"
        raise UsageError(f"{place} defines no derivatives; {advice}")
    return list(derivatives.values())


def _import_file(place: str) -> ModuleType:
    path = Path(place).resolve()
    if not path.is_file():
        raise UsageError(f"no such file: {place}")
    # As for a script, its neighbours can be imported; unlike one, its main block does not run.
    sys.path.insert(0, str(path.parent))
    name = path.stem
    while name in sys.modules:
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {place}: {describe(error, str(path))}") from error
    return module


def _import_module(place: str) -> ModuleType:
    if not all(part.isidentifier() for part in place.split(".")):
        raise UsageError(f"{place} is neither a .py file nor the name of a module")
    sys.path.insert(0, os.getcwd())  # as `python -m s2sad` has it
    try:
        return importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot import {place}: {describe(error, None)}") from error


def _look_up(module: ModuleType, place: str, name: str) -> Callable[..., Any]:
    found: Any = module
    for part in name.split("."):
        if not hasattr(found, part):
            raise UsageError(f"{place} has no function {name}{_suggestions(module, name)}")
        found = getattr(found, part)
    if not callable(found) or inspect.isclass(found):
        raise UsageError(f"{name} in {place} is not a function")
    function: Callable[..., Any] = found
    return function


def _suggestions(module: ModuleType, wanted: str) -> str:
    names = [
        name
        for name, value in vars(module).items()
        if isinstance(value, Derivative)
        or (inspect.isfunction(value) and value.__module__ == module.__name__)
    ]
    if closest := difflib.get_close_matches(wanted, names, n=1):
        return f"; did you mean {closest[0]}?"
    return f"; it has {', '.join(names)}" if names else ""


def _is_imported(derivative: Derivative, module: ModuleType) -> bool:
    home = inspect.getmodule(derivative.primal) or module
    return home is not module and any(value is derivative for value in vars(home).values())

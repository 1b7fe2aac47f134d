"""What the library has said that functions, methods, modules and objects mean.

An overlay takes the place of a library's function. It is either Python that is lowered like the
user's own code, or `native`: it runs while lowering, and is given the front end's values.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from s2sad.frontend.core.context import Context
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.inputs import Origin

Overlay = Callable[..., Any]
Importer = Callable[[Context, Any, Origin], PyValue]
_Function = TypeVar("_Function", bound=Overlay)
_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# Keyed by the function itself, or by its dotted name if its module is not to be imported here.
FUNCTIONS: dict[Any, Overlay] = {}
# Keyed by (type, name). The type np.ndarray covers NumPy's scalars as well.
METHODS: dict[tuple[type, str], Overlay] = {}
ATTRIBUTES: dict[tuple[type, str], Overlay] = {}
MODULES: dict[str, Overlay] = {}  # each is given the name of the attribute that is read
MEMBERS: dict[Overlay, dict[str, Overlay]] = {}  # the methods of an object that has this overlay
IMPORTERS: list[tuple[Callable[[Any], bool], Importer]] = []
# By the name of a library's module: what loads its overlays, once the program has imported it.
WAITING: dict[str, Callable[[], None]] = {}
# By a class's dotted name: what stands for a host's object of it, once that meets a derivative.
OPENERS: dict[str, Callable[[Context, PyValue], PyValue]] = {}
TAKE_CHOICES: set[Overlay] = set()
TAKE_OBJECTS: set[Overlay] = set()
# Each is given the class of one of the host's objects and a method's name: its overlay, or None.
HOST_METHODS: list[Callable[[type, str], Overlay | None]] = []


class native(Generic[_Parameters, _Result]):  # noqa: N801
    """Lowered code calls it without the context. Other native code calls its `run`."""

    def __init__(self, run: Callable[Concatenate[Context, _Parameters], _Result]) -> None:
        self.run = run

    def __call__(self, *args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        raise TypeError(f"{self.run} is native, and needs a context")


def takes_choices(function: _Function) -> _Function:
    """It is lowered once for an argument that is one of several kinds, not once for each kind."""
    TAKE_CHOICES.add(function)
    return function


def takes_objects(function: _Function) -> _Function:
    """It still applies when an argument is something of which only the interpreter knows."""
    TAKE_OBJECTS.add(function)
    return function


def _register(table: dict[Any, Overlay], keys: Any) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        for key in keys:
            assert key not in table, key
            table[key] = function
        return function

    return register


def implements(*originals: Any) -> Callable[[_Function], _Function]:
    return _register(FUNCTIONS, originals)


def method(owner: type, *names: str) -> Callable[[_Function], _Function]:
    return _register(METHODS, [(owner, name) for name in names])


def attribute(owner: type, *names: str) -> Callable[[_Function], _Function]:
    return _register(ATTRIBUTES, [(owner, name) for name in names])


def module(name: str) -> Callable[[_Function], _Function]:
    return _register(MODULES, [name])


def imports(applies: Callable[[Any], bool]) -> Callable[[Importer], Importer]:
    """How an object from outside for which this holds comes into a program."""

    def register(importer: Importer) -> Importer:
        IMPORTERS.append((applies, importer))
        return importer

    return register


def _load_waiting() -> None:
    for name in [name for name in WAITING if name in sys.modules]:
        WAITING.pop(name)()
        _dotted_names.cache_clear()


def importer_of(thing: Any) -> Importer | None:
    _load_waiting()
    return next((importer for applies, importer in IMPORTERS if applies(thing)), None)


@functools.cache
def _dotted_names() -> list[tuple[str, str, str]]:
    parts = [(key, key.rpartition(".")) for key in FUNCTIONS if isinstance(key, str)]
    return [(key, home, name) for key, (home, _, name) in parts]


def overlay_of(function: Any) -> Overlay | None:
    _load_waiting()
    try:
        if function in FUNCTIONS:
            return FUNCTIONS[function]
    except TypeError:
        return None
    for key, home, name in _dotted_names():
        if home in sys.modules and getattr(sys.modules[home], name, key) is function:
            return FUNCTIONS[key]
    if inspect.ismethod(function) and (own := overlay_of(function.__self__)) in MEMBERS:
        return MEMBERS[own].get(function.__name__)
    return _static_method_overlay(function)


def _static_method_overlay(function: Any) -> Overlay | None:
    """One that is registered as `module.Class.name`."""
    own = function.__qualname__ if isinstance(function, FunctionType) else ""
    for key, home, name in _dotted_names() if "." in own else ():
        if key.endswith(f".{own}"):
            module, _, cls = home.rpartition(".")
            if getattr(getattr(sys.modules.get(module), cls, None), name, None) is function:
                return FUNCTIONS[key]
    return None

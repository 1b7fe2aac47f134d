"""Writes the function that tests a program's guards on a call, and makes the call if they hold."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from inspect import Parameter
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad import introspection
from s2sad.ir.types import layout_of
from s2sad.markers import MISS, Ruled, Transformed

if TYPE_CHECKING:  # a recalled program does without the front end
    from s2sad.frontend.guards.inputs import Origin
    from s2sad.frontend.program import Call, Program

_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_HELPERS = {f.__name__: f for f in (type, len, tuple, set, map, getattr, layout_of)}
_TOKEN = re.compile(rf"{_STRING}|\bo\[(\d+)\]|(?<![.\w])({'|'.join(_HELPERS)})\b")
_PASSED_AS: dict[Any, str] = {
    Parameter.VAR_POSITIONAL: "*{0}",
    Parameter.VAR_KEYWORD: "**{0}",
    Parameter.KEYWORD_ONLY: "{0}={0}",
}


def guarded(
    program: Program, call: Call, run: Callable[..., Any], passing: list[Origin] | None = None
) -> Callable[..., Any]:
    """A function with the signature of `call` that returns MISS, or else calls `run`.

    That is given the program's arguments, or else the values of `passing`.
    """
    source, objects = guard_source(program, call, passing), program.inputs.objects
    return defined(source, program.interface.name, call.function, call.signature, objects, run)


def guard_source(
    program: Program,
    call: Call,
    passing: list[Origin] | None = None,
    remarks: Mapping[Origin, Sequence[str]] = {},  # noqa: B006
) -> str:
    """`remarks` are statements that follow the fetching of an origin, which is `{}` in them."""
    inputs, parameters = program.inputs, call.signature.parameters
    optional = [name for name, p in parameters.items() if p.default is not p.empty]
    places = default_places(call.function, call.signature)
    lines = [line for name, _, code in places for line in _filling_in(call, name, code)]
    variables: dict[Origin, str] = {}
    for origin in inputs.tests:
        is_parameter = origin.is_argument and origin.parent is None
        code = origin.code if is_parameter else _private(origin.code)
        code = code.replace("{}", variables[origin.parent], 1) if origin.parent else code
        variable = variables[origin] = code if code.isidentifier() else f"_s2_v{len(variables)}"
        lines += [] if variable == code else [f"{variable} = {code}"]
        lines += [_private(line).replace("{}", variable) for line in remarks.get(origin, ())]
        for test in inputs.tests[origin]:
            lines.append(f"if not ({_private(test).replace('{}', variable)}): return _s2_miss")

    if passing is None:
        wanted = {p.name for p in program.interface.parameters} - program.hidden.keys()
        given = (p for p in parameters.values() if p.name in wanted)
        passed = [_PASSED_AS.get(p.kind, "{0}").format(p.name) for p in given]
        passed += [f"{name}={variables[origin]}" for name, origin in program.hidden.items()]
    else:
        passed = [variables[origin] for origin in passing]
    declared = [
        Parameter(name, p.kind, default=_Name("_s2_omitted") if name in optional else p.empty)
        for name, p in parameters.items()
    ]
    body = "".join(f"        {line}\n" for line in lines or ["pass"])
    return (
        f"def dispatch{inspect.Signature(declared)}:\n    try:\n{body}"
        f"    except _s2_errors:\n        return _s2_miss\n"
        f"    return _s2_run({', '.join(passed)})\n"
    )


def defined(
    source: str,
    name: str,
    function: Any,
    signature: inspect.Signature,
    objects: Sequence[Any],
    run: Callable[..., Any],
) -> Callable[..., Any]:
    """The dispatcher of this `source`, for calls of `function`."""
    errors = LookupError, AttributeError, ValueError, TypeError
    own = {"run": run, "miss": MISS, "errors": errors, "omitted": object(), **_HELPERS}
    own |= {f"o{k}": thing for k, thing in enumerate(objects)}
    own |= {f"holder_{key}": holder for key, holder, _ in default_places(function, signature)}
    namespace: dict[str, Any] = {f"_s2_{key}": thing for key, thing in own.items()}
    exec(compile(source, "<s2sad dispatch>", "exec"), namespace)
    dispatcher: Callable[..., Any] = namespace["dispatch"]
    dispatcher.__name__ = dispatcher.__qualname__ = name
    return dispatcher


class _Name(str):
    __repr__ = str.__str__


def _private(code: str) -> str:
    """`code` with names that the user's parameters cannot hide."""
    return _TOKEN.sub(lambda m: f"_s2_o{m[1]}" if m[1] else f"_s2_{m[2]}" if m[2] else m[0], code)


def default_places(function: Any, signature: inspect.Signature) -> Iterator[tuple[str, Any, str]]:
    """For each optional parameter: its name, and what `_place_of_default` gives."""
    for name, parameter in signature.parameters.items():
        if parameter.default is not parameter.empty:
            yield name, *(_place_of_default(function, name) or (parameter.default, "{}"))


def _filling_in(call: Call, name: str, code: str) -> list[str]:
    """Statements that give an omitted parameter its present default, as Python would."""
    filling = f"if {name} is _s2_omitted: {name} = {code.format(f'_s2_holder_{name}')}"
    if not is_mutable(call.arguments[name]):
        return [filling]
    # The function's changes to its own default last, and those to the caller's argument do not.
    unlike = "is not" if name in call.omitted else "is"
    return [f"if {name} {unlike} _s2_omitted: return _s2_miss", filling]


def is_mutable(value: Any) -> bool:
    """Whether `value` is or holds what a derivative would copy, were it given as an argument."""
    if isinstance(value, tuple):
        return any(map(is_mutable, value))
    return isinstance(value, list | dict | np.ndarray) or dataclasses.is_dataclass(value)


def _place_of_default(thing: Any, name: str) -> tuple[Any, str] | None:
    """What holds the default of a parameter, and code that fetches it from that, which is `{}`."""
    while thing is not None:
        if isinstance(thing, functools.partial) and name in thing.keywords:
            return thing, f"{{}}.keywords[{name!r}]"
        if inspect.isfunction(thing) and (code := introspection.default_code(thing, name)):
            return thing, code
        thing = _called_by(thing)
    return None


def _called_by(thing: Any) -> Any:
    """The callable to which `thing` hands its arguments, as its signature has it."""
    if isinstance(thing, Transformed | Ruled):
        return thing.function
    if isinstance(thing, functools.partial):
        return thing.func
    if inspect.ismethod(thing):
        return thing.__func__
    if inspect.isclass(thing):
        return thing.__init__
    if inspect.isroutine(thing):
        return getattr(thing, "__wrapped__", None)
    call = type(thing).__call__
    if target := getattr(call, "__delegates_to__", None):
        return getattr(thing, target)
    return getattr(thing, "py_func", call)

"""Writes the function that tests whether a call fits a program, and if so makes it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from s2sad.driver import defaults
from s2sad.frontend.program import Call, Program
from s2sad.frontend.values import Origin
from s2sad.ir.types import layout_of
from s2sad.markers import MISS

Parameter = inspect.Parameter
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_HELPERS = {f.__name__: f for f in (type, len, tuple, set, map, getattr, layout_of)}
_TOKEN = re.compile(rf"{_STRING}|\bo\[(\d+)\]|(?<![.\w])({'|'.join(_HELPERS)})\b")


def _private(code: str) -> str:
    """`code` with names that the user's parameters cannot hide."""
    return _TOKEN.sub(lambda m: f"_s2_o{m[1]}" if m[1] else f"_s2_{m[2]}" if m[2] else m[0], code)


def _filling_in(call: Call, name: str, namespace: dict[str, Any]) -> list[str]:
    """Statements that give a parameter that was left out the default that it has now."""
    parameter = call.signature.parameters[name]
    holder, code = defaults.place_of(call.function, name) or (parameter.default, "{}")
    namespace[f"_s2_holder_{name}"] = holder
    filling = f"if {name} is _s2_omitted: {name} = {code.format(f'_s2_holder_{name}')}"
    if not defaults.is_mutable(call.arguments[name]):
        return [filling]
    # The function's changes to its own default last, and those to the caller's argument do not.
    unlike = "is not" if name in call.omitted else "is"
    return [f"if {name} {unlike} _s2_omitted: return _s2_miss", filling]


def guarded(
    program: Program, call: Call, run: Callable[..., Any], passing: list[Origin] | None = None
) -> Callable[..., Any]:
    """A function with the signature of `call` that returns MISS, or else calls `run`.

    That is given the program's arguments, or else the values of `passing`.
    """
    inputs, signature = program.inputs, call.signature
    namespace: dict[str, Any] = {f"_s2_o{k}": thing for k, thing in enumerate(inputs.objects)}
    namespace |= {f"_s2_{name}": helper for name, helper in _HELPERS.items()}
    namespace |= {
        "_s2_run": run,
        "_s2_miss": MISS,
        "_s2_errors": (LookupError, AttributeError, ValueError, TypeError),
        "_s2_omitted": object(),
    }
    variables: dict[Origin, str] = {}
    optional = [name for name, p in signature.parameters.items() if p.default is not p.empty]
    lines = [line for name in optional for line in _filling_in(call, name, namespace)]
    for origin in inputs.fetched:
        is_parameter = origin.is_argument and origin.parent is None
        code = origin.code if is_parameter else _private(origin.code)
        code = code.replace("{}", variables[origin.parent], 1) if origin.parent else code
        variables[origin] = code if code.isidentifier() else f"_s2_v{len(variables)}"
        lines += [] if code.isidentifier() else [f"{variables[origin]} = {code}"]
        for test in inputs.tests[origin]:
            lines.append(
                f"if not ({_private(test).replace('{}', variables[origin])}): return _s2_miss"
            )

    declared, passed = [], []
    wanted = {parameter.name for parameter in program.interface.parameters} - program.hidden.keys()
    for name, parameter in signature.parameters.items():
        default = _Name("_s2_omitted") if name in optional else Parameter.empty
        declared.append(Parameter(name, parameter.kind, default=default))
        spelling = {
            Parameter.VAR_POSITIONAL: "*{0}",
            Parameter.VAR_KEYWORD: "**{0}",
            Parameter.KEYWORD_ONLY: "{0}={0}",
        }
        passed += [spelling.get(parameter.kind, "{0}").format(name)] if name in wanted else []  # type: ignore[call-overload]
    passed += [f"{name}={variables[origin]}" for name, origin in program.hidden.items()]
    passed = passed if passing is None else [variables[origin] for origin in passing]
    body = "".join(f"        {line}\n" for line in lines or ["pass"])
    source = (
        f"def dispatch{inspect.Signature(declared)}:\n    try:\n{body}"
        f"    except _s2_errors:\n        return _s2_miss\n"
        f"    return _s2_run({', '.join(passed)})\n"
    )
    exec(compile(source, "<s2sad dispatch>", "exec"), namespace)
    function: Callable[..., Any] = namespace["dispatch"]
    function.__name__ = function.__qualname__ = program.interface.name
    return function


class _Name(str):
    def __repr__(self) -> str:
        return str(self)

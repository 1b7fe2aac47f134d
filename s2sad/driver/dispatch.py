"""Writes the function that tests whether a call fits a program, and if so makes it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from s2sad.frontend.program import Program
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


def guarded(
    program: Program, signature: inspect.Signature, run: Callable[..., Any]
) -> Callable[..., Any]:
    """A function with `signature` that returns MISS, or else calls `run` for the program."""
    inputs = program.inputs
    namespace: dict[str, Any] = {f"_s2_o{k}": thing for k, thing in enumerate(inputs.objects)}
    namespace |= {f"_s2_{name}": helper for name, helper in _HELPERS.items()}
    namespace |= {
        "_s2_run": run,
        "_s2_miss": MISS,
        "_s2_errors": (LookupError, AttributeError, ValueError),
    }
    variables: dict[Origin, str] = {}
    lines = []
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
        namespace[f"_s2_default_{name}"] = parameter.default
        default = (
            Parameter.empty
            if parameter.default is Parameter.empty
            else _Name(f"_s2_default_{name}")
        )
        declared.append(Parameter(name, parameter.kind, default=default))
        spelling = {
            Parameter.VAR_POSITIONAL: "*{0}",
            Parameter.VAR_KEYWORD: "**{0}",
            Parameter.KEYWORD_ONLY: "{0}={0}",
        }
        passed += [spelling.get(parameter.kind, "{0}").format(name)] if name in wanted else []  # type: ignore[call-overload]
    passed += [f"{name}={variables[origin]}" for name, origin in program.hidden.items()]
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

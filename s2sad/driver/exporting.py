"""Source that stands alone. With no dispatcher and no journal, it makes their checks itself."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad.driver.loading import generate
from s2sad.driver.outside_calls.returned_arrays import Usage, usages
from s2sad.emit import support
from s2sad.emit.interface import Path
from s2sad.emit.module import spelled
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.program import Call, Program


def exported_source(program: Program, call: Call, backend: str) -> str:
    program.interface.outline = list(_assumptions(program, call))
    return _with_array_checks(generate(program, backend).text, call.name, usages(program.entry))


def _path_to(origin: Origin) -> Path | None:
    if origin.parent is None:
        return Path(origin.name) if origin.is_argument else None
    above = _path_to(origin.parent)
    return above.step(*origin.step) if above and origin.step and origin.is_argument else None


def _assumptions(program: Program, call: Call) -> Iterator[tuple[str, Path, Any]]:
    """About the arguments: code for something about `_0`, the path to that, and its value."""
    inputs, interface = program.inputs, program.interface
    given = {parameter.name: parameter for parameter in interface.parameters}
    arrays = (p.origin.key for p in inputs.parameters if p.var.type.is_array)
    read_whole = program.facts.append_only.union(arrays)
    fixed = {origin.key for origin, _ in inputs.fixed}
    for origin in inputs.tests:
        path, value = _path_to(origin), inputs.taken.get(origin.key)
        value = value if origin.parent else call.arguments.get(origin.name)
        if path is None or path.parameter not in given or origin.key in read_whole:
            continue
        if isinstance(value, dict) and spelled(tuple(value)):
            yield "tuple(_0)", path, tuple(value)
        elif isinstance(value, tuple | list | dict):
            yield "len(_0)", path, len(value)
        elif inspect.isroutine(value) or isinstance(value, np.ufunc):
            yield "_0.__name__", path, value.__name__
        elif origin.key in fixed and type(value) is float and value == value:
            yield "_0", path, value
    for param, source in zip(program.entry.params, interface.inputs, strict=True):
        path = source.path
        if not param.type.is_object and all(kind in ("item", "attr") for kind, _ in path.steps):
            yield "np.ndim(_0)", path, param.type.rank
            if not path.steps and given[path.parameter].default is None:
                yield "_0 is None", path, False


def _with_array_checks(source: str, name: str, found: dict[int, Usage]) -> str:
    """Only if its copy of an array from outside code might act unlike the original."""
    last = max(found, default=0)
    is_at_risk = (
        usage.in_use or (not usage.is_private and (usage.is_written or site != last))
        for site, usage in found.items()
    )
    if not any(is_at_risk):
        return source
    helpers = [h for h in support.required("numpy", ["watch_borrowed"]) if h.source not in source]
    imports = "\n".join(helper.source for helper in helpers if helper.is_import)
    table = {site: (u.is_written, u.is_private, sorted(u.in_use)) for site, u in found.items()}
    wrapped = f"{name}, outside, expect"
    parts = [source.rstrip(), imports, *(h.source for h in helpers if not h.is_import)]
    return "\n\n\n".join([*parts, f"{wrapped} = watch_borrowed({wrapped}, {table})\n"])

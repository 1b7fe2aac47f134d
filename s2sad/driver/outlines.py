"""What exported source checks of its arguments, since it has no dispatcher to do that."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from s2sad.emit.interface import Path
from s2sad.emit.module import spelled
from s2sad.frontend.program import Call, Program
from s2sad.frontend.values import Origin


def _path_to(origin: Origin) -> Path | None:
    if origin.parent is None:
        return Path(origin.name) if origin.is_argument else None
    above = _path_to(origin.parent)
    return above.step(*origin.step) if above and origin.step and origin.is_argument else None


def outline(program: Program, call: Call) -> Iterator[tuple[str, Path, Any]]:
    """Each is code for something about `_0`, the path to that, and what it must come to."""
    inputs, interface = program.inputs, program.interface
    given = {parameter.name: parameter for parameter in interface.parameters}
    arrays = (p.origin.key for p in inputs.parameters if p.var.type.is_array)
    read_whole = inputs.uses.histories.union(arrays)
    fixed = {origin.key for origin, _ in inputs.fixed}
    for origin in inputs.fetched:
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

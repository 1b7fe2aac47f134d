"""Copies of what a run starts from: for its pullback, and for undoing it."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import numpy as np

from s2sad.driver import gpu
from s2sad.frontend.program import Program
from s2sad.ir.types import GENERATOR
from s2sad.runtime.cuda.foreign_arrays import is_on_device


def _snapshot(value: Any) -> Any:
    """A copy of an input that later changes do not reach."""
    if is_on_device(value):
        return gpu.copy_on_device(value)
    if isinstance(value, np.random.Generator):
        return copy.deepcopy(value)
    if type(value) in (list, tuple):  # one that is read as an array, perhaps with rows
        return type(value)(row[:] if type(row) is list else row for row in value)
    return value.copy(order="K") if isinstance(value, np.ndarray) else value


def of_inputs(program: Program, inputs: dict[str, Any], arrays: bool = True) -> dict[str, Any]:
    """The lists and arrays in which hooks keep records stay themselves."""
    assert program.pullback is not None
    interface, streamed = program.pullback.interface, program.facts.streamed
    records = {interface.inputs[k].path.parameter for k in interface.shared}
    records |= {name for name, origin in program.hidden.items() if origin.key in streamed}
    if not arrays:
        records |= {k for k, x in inputs.items() if isinstance(x, np.ndarray) or is_on_device(x)}
    return {name: x if name in records else _snapshot(x) for name, x in inputs.items()}


def of_state(program: Program, args: Any, keywords: Any) -> list[tuple[Any, Any]]:
    """What of the caller's the program may change as it runs, each with its present contents."""
    interface, params = program.interface, program.entry.params
    drawn = [k for k, x in enumerate(params) if x.type == GENERATOR]
    if not (positions := [*interface.shared, *drawn]):
        return []
    parameters = sorted(interface.parameters, key=lambda parameter: parameter.kind)
    given = inspect.Signature(parameters).bind(*args, **keywords).arguments
    things = [interface.inputs[k].path.follow(given) for k in positions]
    bits = [x.bit_generator for x in things if isinstance(x, np.random.Generator)]
    arrays = [x for x in things if isinstance(x, np.ndarray) and x.flags.writeable]
    return [*((x, x.state) for x in bits), *((x, x.copy()) for x in arrays)]


def restore(state: list[tuple[Any, Any]]) -> None:
    for thing, before in state:
        if isinstance(thing, np.ndarray):
            thing[...] = before
        else:
            thing.state = before

"""A compiled derivative as a function that the user's own Numba code can call."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from s2sad.driver import cache, cuda_pipeline, gpu, pipeline
from s2sad.driver.loading import load
from s2sad.driver.module_globals import own_globals
from s2sad.driver.tracebacks import add_users_lines
from s2sad.emit import syntax
from s2sad.emit.interface import Facade
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import numpy_name
from s2sad.emit.unparse import unparse
from s2sad.emit.wrapper import HOST_CALLS
from s2sad.errors import UnsupportedError
from s2sad.frontend.program import Program
from s2sad.ir import templates
from s2sad.ir.types import OBJECT
from s2sad.lowering.loops import refuse_uncompilable

# The caller may have threads of its own, and may not hold the GIL.
_SETTINGS = {"recursion_limit": 100_000, "threads": 1, "watcher": 0}
_FAILURE = "_s2_failure"
_KEPT: list[object] = []  # machine code has their addresses, and may outlive any object


def native_entry(program: Program) -> Any:
    """Captured values are frozen into it, and errors arrive as the kernel's `Failure`."""
    import numba

    _require_plain(program)
    refuse_uncompilable(program.entry)
    generated = pipeline.generate(program, "numba", has_python=False)
    namespace = load(generated, program).__globals__
    objects = [None for param in program.entry.params if param.type == OBJECT]
    held = [None, *objects, *namespace.get(HOST_CALLS, ())]  # for printing
    settings = [id(held) if name == "held" else _SETTINGS[name] for name in generated.settings]
    caller = _caller(program, namespace["kernel"], settings, on_device=False)
    _KEPT.append(held)
    return numba.njit(caller)


def device_entry(program: Program) -> Any:
    """The same as a device function, which returns NaN for an error that it can `explain`."""
    _require_plain(program)
    if any(of.is_array for of in program.entry.result_types) or not program.entry.result_types:
        reason = "a device function must return numbers, since it cannot make an array"
        hint = "take the chosen argument as a tuple of numbers"
        raise UnsupportedError(reason, program.entry.loc, hint)
    generated, count = cuda_pipeline.generate_device_function(program)
    gpu.require_numba_cuda(program.entry.loc)
    namespace = vars(cache.load_plain(generated.main.text, generated.objects))
    namespace.update(own_globals(generated.main.place_of))
    kernel, jit = namespace["kernel"], namespace["cuda"].jit
    settings = [_SETTINGS["recursion_limit"]] * count
    caller = _caller(program, kernel, [*settings, None], on_device=True)
    probe = jit(_caller(program, kernel, [*settings, _FAILURE], on_device=True))

    def explain(*args: Any, **keywords: Any) -> None:
        """Runs it once on the device, and raises the error for which it would return NaN."""
        bound = inspect.signature(caller).bind(*args, **keywords)
        bound.apply_defaults()
        try:
            namespace["ask"](probe, *bound.arguments.values())
        except Exception as error:
            add_users_lines(error, program.entry.loc)
            raise

    function = jit(caller, device=True)
    function.explain = explain
    return function


def _require_plain(program: Program) -> None:
    interface, loc = program.interface, program.entry.loc
    plain = all(value in (tuple, None) for value in templates.literals(interface.result))
    if interface.updates or interface.passed or not plain:
        reason = "a function for Numba can return only numbers, arrays and tuples, and set no state"
        raise UnsupportedError(reason, loc)


def _caller(program: Program, kernel: Any, settings: list[Any], on_device: bool) -> Any:
    """A plain function with the user's signature, which calls `kernel`.

    With `_FAILURE` among the settings it takes that first, has no defaults, and returns nothing.
    """
    interface, loc = program.interface, program.entry.loc
    facade = Facade(interface, Module("numba"))
    namespace: dict[str, Any] = {"np": np, "kernel": kernel}
    lines, args = [], []
    for k, given in enumerate(program.inputs.parameters):
        path, of = interface.inputs[k].path, given.var.type
        code, dtype = unparse(facade.fetch(path)), numpy_name(of)
        if is_frozen := path.parameter in program.hidden:
            namespace[code] = np.array(given.example, of.dtype) if of.is_array else given.example
        shape = [f"{code}.shape[{axis}]" for axis in range(of.rank)]
        if of.is_scalar:
            args.append(f"{dtype}({code})")
        elif of.is_array and on_device and is_frozen:
            args += [code, *map(str, given.example.shape)]
            namespace[code] = namespace[code].ravel()
        elif of.is_array and on_device:
            args += [code if of.rank == 1 else f"{code}.flat", *shape]
        elif of.is_array:
            lines.append(f"assert {code}.ndim == {of.rank}")
            if k in interface.shared and not is_frozen:
                if of.layout != "C":
                    reason = "a function for Numba can write only into contiguous arrays"
                    raise UnsupportedError(reason, loc)
                args += [f"{code}.reshape(-1)", *shape]
            elif given.convert or is_frozen:
                args += [f"{code}.flatten().astype({dtype})", *shape]
            else:
                args += [f"np.ascontiguousarray({code}).ravel()", *shape]
    args += map(str, settings)
    targets, results = [], []
    for k, of in enumerate(program.entry.result_types):
        lengths = [f"_s2_r{k}_{axis}" for axis in range(of.rank if of.rank > 1 else 0)]
        targets += [f"_s2_r{k}", *lengths]
        shaped = f".reshape(({', '.join(lengths)}))" if of.is_array and of.rank != 1 else ""
        results.append(syntax.expression(f"_s2_r{k}{shaped}"))
    lines.append(f"{', '.join(targets) or '_'} = kernel({', '.join(args)})")
    if not (is_probe := _FAILURE in settings):
        lines.append(f"return {unparse(facade.module.render(interface.result, results))}")
    params, read = [_FAILURE] * is_probe, {source.path.parameter for source in interface.inputs}
    for p in interface.parameters:
        if p.name not in program.hidden and (p.kind is not p.VAR_KEYWORD or p.name in read):
            namespace[f"_s2_{p.name}"] = p.default
            name = "*" * (p.kind is p.VAR_POSITIONAL and not is_probe) + facade.names[p.name]
            params.append(name if p.default is p.empty or is_probe else f"{name}=_s2_{p.name}")
    text = "\n    ".join([f"def {interface.name}({', '.join(params)}):", *lines]) + "\n"
    return getattr(cache.load_plain(text, namespace), interface.name)

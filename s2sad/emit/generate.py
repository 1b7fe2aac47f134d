"""Assembles whole modules for the backends that run on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import gast

from s2sad.emit import support, syntax
from s2sad.emit.dialect import Dialect
from s2sad.emit.host_calls import callback
from s2sad.emit.interface import Boundary, Facade, Interface
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import (
    NumbaDialect,
    converted,
    error_of,
    numba_type,
)
from s2sad.emit.numpy_dialect import NumPyDialect
from s2sad.emit.readable.naming import Temporaries
from s2sad.emit.readable.rewrites import name_tapes, separate_zeros
from s2sad.emit.readable.writer import ReadableWriter
from s2sad.emit.schedule import Schedule
from s2sad.emit.syntax import Node
from s2sad.emit.unparse import Source, print_source, quote
from s2sad.emit.wrapper import HOST_CALLS, Wrapper
from s2sad.emit.writer import FunctionWriter
from s2sad.errors import Location
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Function, Value, constant
from s2sad.ir.types import OBJECT
from s2sad.primitives.effects import HostStep, call_host, check, limit_memory
from s2sad.primitives.functions import chain

_OPTIONS = 'error_model="numpy", no_cfunc_wrapper=True'
_ENTRY_OPTIONS = f"cache=True, {_OPTIONS}"


@dataclass(frozen=True)
class Generated:
    """A module in parts. Exported, they are one file.

    Run here, `kernels` goes through the cache by itself, since it does not change with captured
    values. Its `helpers` are imported, and `objects` take the place of the `bindings`.
    """

    name: str
    bindings: str
    main: Source
    objects: dict[str, Any]
    loc: Location | None
    kernels: Source | None = None
    helpers: Sequence[support.Helper] = ()
    settings: tuple[str, ...] = ()  # what the kernel takes after the program's own inputs
    launched: tuple[tuple[str, str], ...] = ()  # for a GPU: each kernel's name and signature
    in_order: tuple[Location, ...] = ()  # and the `prange` loops that threads cannot share

    @property
    def text(self) -> str:
        preamble = [f"{text}\n" for part in support.paragraphs(self.helpers) for text in part]
        kernels = self.kernels.text if self.kernels else ""
        parts = *preamble, kernels, self.bindings, self.main.text
        return "\n\n".join(filter(None, parts))


def write_function(function: Function, dialect: Dialect, extra: Sequence[str] = ()) -> Node:
    return FunctionWriter(function, Schedule(function, dialect)).definition(extra)


def numpy_module(entry: Function, interface: Interface) -> Generated:
    module = Module("numpy")
    places = [function.loc for function in entry.reachable()]  # an adjoint follows its function
    callees = sorted(entry.reachable()[1:], key=lambda function: places.index(function.loc))
    module.functions = {function: module.claim(function.name) for function in callees}
    dialect, facade = NumPyDialect(module, entry), Facade(interface, module)
    module.claim_objects(entry, [interface.result, *interface.updates])
    for block in entry.all_blocks():
        dialect.omit_checks(block)
    name_tapes(entry, dialect.aliases)
    separate_zeros(entry, dialect.aliases)
    is_careful = any(op.prim is chain or op.attrs.get("careful") for op in entry.all_ops())
    quiet = [syntax.expression('np.errstate(all="ignore")')] if is_careful else []

    temporaries = Temporaries(module, dialect.aliases)
    definitions = facade.define(
        _entry_body(ReadableWriter(entry, dialect, temporaries), facade), quiet
    )
    definitions += (ReadableWriter(f, dialect, temporaries).definition() for f in module.functions)
    for definition in definitions:
        temporaries.name_those_in(definition)
    source = module.source(definitions)
    return Generated(interface.name, module.bindings(), source, module.objects, entry.loc)


def _entry_body(writer: FunctionWriter, facade: Facade) -> list[Node]:
    params, interface = writer.function.params, facade.interface
    body = facade.guards([k for k, param in enumerate(params) if param.type.is_array])
    writer.hold(facade.names.values())
    for param, source in zip(params, interface.inputs, strict=True):
        node = facade.fetch(source.path)
        if not source.path.steps:
            writer.names[param] = node.id
        elif writer.schedule.used[param]:
            writer.declare(param)
        if writer.schedule.used[param] and (source.path.steps or source.convert):
            value = converted(node, param.type) if source.convert else node
            body.append(syntax.assign(syntax.name(writer.names[param]), value))
    facade.module.taken.update(facade.names[path.parameter] for path in interface.passed)
    writer.holders = {writer.names[param]: param for param in params if param in writer.names}
    return body + writer.body(facade.finish)


def numba_module(
    lowered: Function, original: Function, interface: Interface, boundary: Boundary
) -> Generated:
    """`lowered` is `original` on flat buffers."""
    module = Module("numba")
    kernel, explain = module.claim("kernel"), module.claim("explain")
    module.taken.update(("held", HOST_CALLS))
    module.functions = {f: module.claim(f.name) for f in lowered.reachable()[1:]} | {
        lowered: kernel
    }
    dialect = NumbaDialect(module, lowered)
    functions = _kernels(lowered, dialect)
    kernels, helpers = print_source(gast.Module(functions, []), False), module.helpers_of(functions)

    facade = Facade(interface, module)
    run = module.claim("run")
    steps = {op.attrs["of"] for op in lowered.all_ops() if op.prim is call_host}
    wrapper = Wrapper(facade, original, boundary, bool(steps))
    body = facade.guards([k for k, param in enumerate(boundary.params) if param.type.is_array])
    if any(part.prim is limit_memory for site in dialect.sites.values() for part in site.parts):
        body += syntax.statements("apply_memory_limit()")
    count = sum(1 + param.type.rank for param in original.params if param.type != OBJECT)
    settings = tuple(str(param.name) for param in lowered.params[count:])
    body += wrapper.call(run, explain if dialect.can_fail else None, settings)
    definitions = [
        # Skips Numba's dispatch on types, which the conversions below make needless.
        *syntax.statements(f"{run} = {kernel}.get_overload({kernel}.signatures[0])"),
        *([explainer(explain, dialect)] if dialect.can_fail else []),
        *_callbacks(module, steps, original),
        *facade.define(body),
    ]
    main, bindings = module.source(definitions, helpers), module.bindings()
    return Generated(
        interface.name, bindings, main, module.objects, original.loc, kernels, helpers, settings
    )


def _callbacks(module: Module, steps: set[HostStep], original: Function) -> list[Node]:
    """Each step's function, and a tuple of them all. A step that was dead code leaves a gap."""
    first = 1 + sum(param.type == OBJECT for param in original.params)
    ordered = sorted(steps, key=lambda step: step.position)
    names = {step.position: module.claim("host_call") for step in ordered}
    listed = "".join(f"{names.get(k)}, " for k in range(first, max(names, default=0) + 1))
    functions = [callback(module, names[step.position], step) for step in ordered]
    return [*functions, *syntax.statements(f"{HOST_CALLS} = ({listed})")] if steps else []


def _has_buffers_apart(function: Function, aliases: Aliases) -> bool:
    buffers = [param for param in function.params if param.type.in_memory]
    changed = [aliases.of(param) for param in buffers if aliases.is_written(param)]
    is_plain = not any(group.is_aliased for group in changed)
    return is_plain and 0 < len(changed) == len(set(changed))


def _kernels(entry: Function, dialect: NumbaDialect) -> list[Node]:
    ordered: list[Function] = []

    def visit(function: Function) -> None:
        if function not in ordered:
            for callee in function.callees():
                visit(callee)
            ordered.append(function)

    visit(entry)
    aliases, written = Aliases(entry), []
    for function in ordered:
        dialect.current = function
        extra = [dialect.failure] if function in dialect.fallible else []
        node = write_function(function, dialect, extra)
        if function is entry:
            types = "".join(f"{numba_type(param.type)}, " for param in function.params).rstrip()
            node.decorator_list = [syntax.expression(f'njit("({types})", {_ENTRY_OPTIONS})')]
            _pass_tapes_sealed(function, node, dialect)
            if dialect.fallible:
                made = f"_0 = empty({dialect.width + 1}, np.float64)\nclear(_0)"
                node.body[:0] = syntax.statements(made, syntax.name(dialect.failure))
        else:
            if _has_buffers_apart(function, aliases):
                node.body[:0] = syntax.statements("buffers_are_apart()")
            node.decorator_list = [syntax.expression(f"njit({_OPTIONS}, no_cpython_wrapper=True)")]
        written.append(node)
    return written


def _pass_tapes_sealed(entry: Function, kernel: Node, dialect: NumbaDialect) -> None:
    for param, arg in zip(entry.params, kernel.args.args, strict=False):
        if param.type.is_list:
            own, arg.id = syntax.name(arg.id), dialect.module.claim(f"sealed_{arg.id}")
            parts = own, syntax.name(arg.id), dialect.placeholder(param.type)
            kernel.body[:0] = syntax.statements("_0 = opened_tape(_1, _2)", *parts)
    for position, of in enumerate(entry.result_types):
        if of.is_list:
            results = kernel.body[-1].value.elts
            results[position] = syntax.call("sealed_tape", [results[position]])


def explainer(name: str, dialect: NumbaDialect) -> Node:
    """The function that raises what plain Python would have, given a `Failure`'s arguments."""
    module = dialect.module
    body = syntax.statements("if site < 0: raise_interruption()") if dialect.is_polled else []
    for op, site in dialect.sites.items():
        known: dict[Value, Node] = {
            var: dialect.reported(var.type, syntax.expression(f"shown[{k}]"))
            for k, var in enumerate(site.shown)
        }
        # The memory limit is blamed only if nothing else has failed.
        parts = sorted(site.parts, key=lambda part: part.prim is limit_memory)
        cases: list[Node] = []
        for part in parts:
            holes = [known.get(arg) or module.refer(constant(arg)) for arg in part.args]
            raising = syntax.statements("raise _0 from None", module.render(error_of(part), holes))
            cases += [quote(part.loc)] if part.loc else []
            if part is parts[-1] or part.prim is limit_memory:
                cases += raising
                break
            wrong = "not _0" if part.prim is check else "not -_1 <= _0 < _1"
            cases.append(syntax.conditional(syntax.expression(wrong, *holes), raising))
        body.append(syntax.conditional(syntax.expression(f"site == {dialect.numbers[op]}"), cases))
    return syntax.function(name, ["site", "*shown"], body)

"""Assembles a module for a GPU: its kernels, the host's program, and the public function."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.cuda_dialect import CudaDialect
from s2sad.emit.generate import Generated, explainer, write_function
from s2sad.emit.host_dialect import HostDialect
from s2sad.emit.interface import Facade, Interface
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import converted, numba_type, numpy_name
from s2sad.emit.syntax import Node
from s2sad.emit.wrapper import received_results
from s2sad.ir.nodes import Function, Var
from s2sad.ir.types import GENERATOR, INT, OBJECT, Type, array
from s2sad.primitives import reductions, writes
from s2sad.primitives.device import Launch
from s2sad.primitives.device import launch as launching

_QUIET = 'np.errstate(all="ignore")'
_NAMES = {"grid": "kernel", "single": "in_order", "given": "kernel"}


def cuda_module(host: Function, original: Function, interface: Interface) -> Generated:
    """`host` is `original` on flat buffers, with its kernels cut out."""
    module = Module("cuda")
    device, explain, run = map(module.claim, ("device", "explain", "run"))
    launches: list[Launch] = [op.attrs["of"] for op in host.body.walk() if op.prim is launching]
    for number, launch in enumerate(launches, 1):
        module.functions[launch.kernel] = module.claim(f"{_NAMES[launch.kind]}_{number}")
        if launch.counter:
            module.functions[launch.counter] = module.claim(f"count_{number}")
    kernels = list(module.functions)
    dialect = CudaDialect(module, *kernels or [Function("none")])
    module.functions[host] = run
    module.claim_objects(host, [interface.result, *interface.updates])
    definitions = []
    for launch in launches:
        definitions += [_kernel(f, launch, dialect) for f in (launch.counter, launch.kernel) if f]
    program = write_function(host, HostDialect(module, host, device, bool(dialect.sites)), [device])
    program.decorator_list = [syntax.expression(_QUIET)]
    definitions += [explainer(explain, dialect), program] if dialect.sites else [program]

    facade = Facade(interface, module)
    options = [syntax.name(explain), syntax.literal(dialect.width + 1)] if dialect.sites else []
    body = _wrapper(facade, host, original, device, options)
    signatures = [(module.functions[f], _signature(f.params)) for f in kernels]
    return Generated(
        interface.name,
        module.bindings(),
        module.source([*definitions, *facade.define(body)]),
        module.objects,
        original.loc,
        launched=(*signatures, *_library_kernels(host)),
    )


def _kernel(function: Function, launch: Launch, dialect: CudaDialect) -> Node:
    dialect.current = function
    position = len(function.params) - sum(1 + len(each.dtypes) for each in launch.scratch)
    node = write_function(function, dialect)
    if dialect.sites:
        node.args.args.insert(position, gast.Name(dialect.failure, gast.Param(), None, None))
        node.body[:0] = syntax.statements(f"if {dialect.failure}[0]: return")
        function.params.insert(position, Var(array(INT.dtype, 1)))
    _declare_shared(function, launch, node, dialect.module)
    node.decorator_list = [syntax.expression("cuda.jit")]
    return node


def _declare_shared(function: Function, launch: Launch, kernel: Node, module: Module) -> None:
    """The host passes buffers that only keep their places."""
    declared, first = [], function is launch.counter
    for position, size in launch.shared:
        arg = kernel.args.args[first + position]
        dtype = numpy_name(function.params[first + position].type)
        own, arg.id = syntax.name(arg.id), module.claim("unused")
        declared += syntax.statements(
            f"_0 = cuda.shared.array({size}, {dtype})\nclear_shared(_0)", own
        )
    kernel.body[:0] = [*declared, *syntax.statements("cuda.syncthreads()")] if declared else []


def _signature(params: Sequence[Var]) -> str:
    return "".join(f"{numba_type(param.type)}, " for param in params)


def _library_kernels(host: Function) -> list[tuple[str, str]]:
    found: dict[tuple[str, str], None] = {}
    for op in host.body.walk():
        if op.prim is writes.assign:
            of = op.args[0].type
            found["fill_entries", f"{numba_type(of)}, {numba_type(of.element)}"] = None
        elif op.prim is reductions.matrix_product:
            matrix = f"{numba_type(op.args[0].type)}, UniTuple(int64, 3), "
            found["tiled_product", f"{3 * matrix}UniTuple(int64, 3), UniTuple(boolean, 2), "] = None
    return list(found)


def _wrapper(
    facade: Facade, host: Function, original: Function, device: str, options: list[Node]
) -> list[Node]:
    interface, module = facade.interface, facade.module
    inputs = [
        (position, param.type, facade.fetch(source.path))
        for position, (param, source) in enumerate(
            zip(original.params, interface.inputs, strict=True)
        )
        if param.type != OBJECT
    ]
    body = facade.guards([position for position, of, _ in inputs if of.is_array])
    given = syntax.tuple_of([node for _, of, node in inputs if of.is_array])
    grid = [("grid", facade.fetch(interface.grid))] if interface.grid else []
    body.append(syntax.assign(syntax.name(device), syntax.call("Device", [given, *options], grid)))
    args: list[Node] = []
    for position, of, node in inputs:
        is_written = position in interface.written and position in interface.shared
        args += _handed_over(device, of, node, is_written)
    if len(host.params) > sum(1 + of.rank for _, of, _ in inputs):
        args.append(syntax.expression("sys.getrecursionlimit()"))

    def delivered(buffer: Node, shape: Node | None) -> Node:
        return syntax.call(f"{device}.deliver", [buffer, shape or syntax.literal(None)])

    targets, results = received_results(original, module, delivered)
    call = syntax.call(module.functions[host], [*args, syntax.name(device)])
    body.append(syntax.assign(syntax.one_or_tuple(targets), call) if targets else gast.Expr(call))
    return [*body, *syntax.statements(f"{device}.finish()"), *facade.finish(results)]


def _handed_over(device: str, of: Type, node: Node, is_written: bool) -> list[Node]:
    if of == GENERATOR:
        return [node]
    if not of.is_array:
        return [converted(node, of)]
    flag = ", is_written=True" if is_written else ""
    buffer = syntax.expression(f"{device}.receive(_0, np.{of.dtype.name}{flag})", node)
    return [buffer, gast.Starred(syntax.expression("outline(_0).shape", node), gast.Load())]


def device_function_module(function: Function) -> Generated:
    """Defines `kernel`, a device function that takes and returns what `function` does.

    Last it takes a buffer in which to report a failure, or None. `ask` launches a kernel that
    takes such a buffer first, and raises what it reports.
    """
    module = Module("cuda")
    module.functions[function], explain, ask = map(module.claim, ("kernel", "explain", "ask"))
    module.claim_objects(function, [])
    dialect = CudaDialect(module, function)
    node = write_function(function, dialect, [dialect.failure])
    node.decorator_list = [syntax.expression("cuda.jit(device=True)")]
    asking = syntax.statements(
        f"device = Device([], {explain}, {dialect.width + 1})\n"
        "device.launch(probe, ONE_THREAD, device.failure, *args)\n"
        "device.settle()"
    )
    body = [node, explainer(explain, dialect), syntax.function(ask, ["probe", "*args"], asking)]
    return Generated("kernel", module.bindings(), module.source(body), module.objects, function.loc)

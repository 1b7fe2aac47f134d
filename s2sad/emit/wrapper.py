"""The Python that hands a call's arguments to a compiled kernel, and takes its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.interface import Boundary, Facade
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import RAISED_BY_HOST, boxed, converted, numpy_name
from s2sad.emit.syntax import Node
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Function, Op, Value, constant
from s2sad.ir.types import GENERATOR, OBJECT
from s2sad.primitives import tables

HOST_CALLS = "HOST_CALLS"
_SETTINGS = {
    "recursion_limit": "sys.getrecursionlimit()",
    "threads": "thread_count()",
    "watcher": "WATCHER",
    "held": "id(held)",
}


class Wrapper:
    """The body of the public function of a Numba module."""

    def __init__(
        self, facade: Facade, original: Function, boundary: Boundary, calls_host: bool
    ) -> None:
        self.facade, self.original, self.calls_host = facade, original, calls_host
        self.aliases = Aliases(original)
        self.local, self.boundary = facade.module.claim, boundary
        self.positions = {param: k for k, param in enumerate(boundary.params)}
        self.tables = {op.result: op for op in boundary.before}

    def _input(self, value: Value) -> Node:
        if value in self.tables:
            return self._table(self.tables[value])
        if value not in self.positions:
            return self.facade.module.refer(constant(value))
        return self.facade.fetch(self.facade.interface.inputs[self.positions[value]].path)

    def _table(self, op: Op) -> Node:
        parts, dtype = list(map(self._input, op.args)), numpy_name(op.result.type)
        if op.prim is tables.places:
            return syntax.call("places_of", parts)
        if op.args[0].type.is_array:
            return syntax.expression(
                f"np.concatenate(_0, None, dtype={dtype})", syntax.tuple_of(parts)
            )
        shaped = f".reshape({op.attrs['shape']})" if op.result.type.rank > 1 else ""
        return syntax.expression(f"np.array(_0, {dtype}){shaped}", syntax.tuple_of(parts))

    def _results(self, given: list[Node]) -> tuple[list[Node], list[Node]]:
        """Statements, and then the results of the whole, in terms of the kernel's."""
        boundary, written = self.boundary, []
        if not boundary.after:
            return [], given
        nodes = dict(zip(boundary.given, given, strict=True))
        for op in boundary.after:
            name, whole, of = syntax.name(self.local("pieces")), nodes[op.args[0]], op.result.type
            if of.is_array:
                whole = syntax.call("pieces_of", [whole, *map(self._input, op.args[1:])])
            written.append(
                syntax.assign(name, syntax.expression("_0" + ".tolist()" * of.weak, whole))
            )
            for k, var in enumerate(op.results):
                nodes[var] = gast.Subscript(name, syntax.literal(k), gast.Load())
        return written, [nodes[value] for value in boundary.results]

    def call(self, run: str, explain: str | None, settings: Sequence[str]) -> list[Node]:
        setup, args, cleanup = self._arguments()
        args += [syntax.expression(_SETTINGS[name]) for name in settings]
        targets, results = received_results(self.original, self.facade.module, _reshaped)
        call = syntax.call(run, args)
        step = [syntax.assign(syntax.one_or_tuple(targets), call) if targets else gast.Expr(call)]
        failure, raising = self.local("failed"), []
        if self.calls_host:
            given = [self._input(param) for param in self.boundary.taken if param.type == OBJECT]
            held = syntax.expression(f"[None, *{HOST_CALLS}]")
            held.elts[1:1] = given
            setup.append(syntax.assign(syntax.name("held"), held))
            raising += [f"if {failure}.report[0] == {RAISED_BY_HOST}: raise_from_host(held)"]
        raising += [f"{explain}(*{failure}.report)"] if explain else []
        handling = "\n    ".join([f"try: pass\nexcept Failure as {failure}:", *raising])
        handlers = syntax.statements(handling)[0].handlers if raising else []
        if handlers or cleanup:
            step = [gast.Try(step, handlers, [], cleanup)]
        cutting, results = self._results(results)
        return [*setup, *step, *cutting, *self.facade.finish(results)]

    def _arguments(self) -> tuple[list[Node], list[Node], list[Node]]:
        interface = self.facade.interface
        setup, args, cleanup = [], [], []
        for param, taken in zip(self.original.params, self.boundary.taken, strict=True):
            node, position = self._input(taken), self.positions.get(taken)
            if param.type.is_scalar or param.type.is_list or param.type == GENERATOR:
                args.append(node)
            elif param.type.is_array:
                array = syntax.name(self.local(f"{param.name}_array"))
                is_changed = position in interface.written and position in interface.shared
                # The host is given a read-only array as such, and may well only read it.
                is_lent = not any(op.prim.writes for op in self.aliases.of(param).writes)
                if param.type.rank == 1 and not is_changed:  # one call, since each costs latency
                    packed = f"np.asarray(_0, np.{param.type.dtype.name}, 'C')"
                    setup.append(syntax.assign(array, syntax.expression(packed, node)))
                    flat = array
                else:
                    setup.append(syntax.assign(array, converted(node, param.type)))
                    flat = syntax.expression("_0.ravel()", array)
                if is_changed:
                    name = syntax.name(self.local(f"{param.name}_flat"))
                    refusal = 'if not _0.flags.writeable: raise ValueError("array is read-only")'
                    setup += [] if is_lent else syntax.statements(refusal, array)
                    setup.append(syntax.assign(name, flat))
                    is_copy = "_0.flags.writeable and " * is_lent + "not _0.flags.c_contiguous"
                    back = f"if {is_copy}: _0[...] = _1.reshape(_0.shape)"
                    cleanup += syntax.statements(back, array, name)
                    flat = name
                lengths = "len(_0)" if param.type.rank == 1 else "*_0.shape"
                args += [flat, *syntax.expression(f"({lengths},)", array).elts]
        return setup, args, cleanup


def received_results(
    original: Function, module: Module, shaped: Callable[[Node, Node | None], Node]
) -> tuple[list[Node], list[Node]]:
    """Names for a lowered function's results, and the original's results in terms of those.

    `shaped` is given each buffer, with its shape unless it is a vector.
    """
    targets, results = [], []
    for value in original.body.results:
        name = syntax.name(module.claim(value.name or "result"))
        rank = value.type.rank
        lengths = [
            syntax.name(module.claim(f"{name.id}_len{k}")) for k in range(rank if rank > 1 else 0)
        ]
        targets += [name, *lengths]
        if value.type.is_array:
            name = shaped(name, None if rank == 1 else syntax.tuple_of(lengths))
        is_object = value.type == OBJECT
        results.append(
            syntax.expression("held[_0]", name) if is_object else boxed(value.type, name)
        )
    return targets, results


def _reshaped(buffer: Node, shape: Node | None) -> Node:
    return buffer if shape is None else syntax.expression("_0.reshape(_1)", buffer, shape)

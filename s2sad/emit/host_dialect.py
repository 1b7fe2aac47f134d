"""The spelling for the host's part of a program for a GPU: plain Python around `device`."""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.dialect import product_arguments
from s2sad.emit.module import Module
from s2sad.emit.numba_dialect import numpy_name
from s2sad.emit.numpy_dialect import NumPyDialect
from s2sad.emit.syntax import Node
from s2sad.ir.nodes import Function, Op
from s2sad.ir.types import scalar
from s2sad.primitives import arrays, draws, effects, extents, fourier, functions, reductions, writes
from s2sad.primitives.device import (
    Launch,
    are_distinct,
    call_library,
    fetch,
    has_cupy,
    launch,
    settle,
    shared_array,
)

_EXPRESSIONS = {
    are_distinct: "_0 is not _1",
    functions.chain: "np.where((_0 == 0) | (_1 == 0), 0, _0 * _1)[()]",
    extents.address: "_0.address()",
    fetch: "{device}.fetch(_0, _1)",
    has_cupy: "installed_cupy() is not None",
    writes.assign: "{device}.fill(_0, _1)",
    settle: "{device}.settle()",
}


class HostDialect(NumPyDialect):
    def __init__(self, module: Module, entry: Function, device: str, can_fail: bool) -> None:
        super().__init__(module, entry)
        self.device, self.can_fail = device, can_fail

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        if op.prim in _EXPRESSIONS:
            return syntax.expression(_EXPRESSIONS[op.prim].format(device=self.device), *operands)
        if op.prim is arrays.allocate:
            made = f"{self.device}.empty(_0, {numpy_name(op.result.type)})"
            return syntax.expression(made, *operands)
        if op.prim is draws.draw and op.attrs["sized"]:
            sent = f"{self.device}.receive(_0, {numpy_name(op.result.type)})"
            return syntax.expression(sent, super().expression(op, operands))
        if op.prim is shared_array:  # the kernel declares the real one
            return syntax.expression(f"{self.device}.empty(1, {numpy_name(op.result.type)})")
        if op.prim is effects.overflows:
            operation = effects.overflows.operation(op)
            first, second = (syntax.call("int", [node]) for node in operands)
            if operation is functions.power:
                second = syntax.expression("min(max(_0, 0), 64)", second)
            exact = syntax.expression(str(operation.operator), first, second)
            return syntax.expression("not -(2**63) <= _0 < 2**63", exact)
        return super().expression(op, operands)

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        if op.prim is launch:
            return [gast.Expr(self._launch(op.attrs["of"], operands))]
        if op.prim is reductions.matrix_product:
            args = [syntax.name(self.device), *product_arguments(op, operands)]
            return [gast.Expr(syntax.call(op.name, args))]
        if op.prim is call_library:
            return self._call_library(op.attrs["of"], operands)
        if op.prim in (writes.assign, settle):
            return [gast.Expr(self.expression(op, operands))]
        return super().statement(op, operands, targets)

    def _call_library(self, routine: Op, operands: Sequence[Node]) -> list[Node]:
        count = len(routine.results)
        rest = iter(operands[count:])
        args = [
            syntax.call("cupy_view", [next(rest) for _ in range(1 + arg.type.rank)])
            if arg.type.is_array
            else next(rest)
            for arg in routine.args
        ]
        if routine.prim is fourier.transform:
            spelling = "fourier_transform({kind!r}, _0, _1, {axis}, {norm!r})"
            call = syntax.expression(spelling.format(**routine.attrs), *args)
        else:
            call = super().expression(routine, args)
        parts = syntax.tuple_of(operands[:count]), call if count > 1 else syntax.tuple_of([call])
        return syntax.statements(f"with cupy_on({self.device}):\n    put_results(_0, _1)", *parts)

    def _launch(self, launch: Launch, operands: Sequence[Node]) -> Node:
        names = self.module.functions
        fixed = {"single": "ONE_THREAD", "given": f"{self.device}.given"}.get(launch.kind)
        threads = syntax.expression(fixed) if fixed else operands[0]
        split = len(operands) - len(launch.scratch)
        args = [*operands[1:split], *[syntax.expression(f"{self.device}.failure")] * self.can_fail]
        kernel = syntax.name(names[launch.kernel])
        if not launch.scratch:
            return syntax.call(f"{self.device}.launch", [kernel, threads, *args])
        areas = [
            syntax.expression(
                f"_0, [{', '.join(numpy_name(scalar(d)) for d in scratch.dtypes)}]", room
            )
            for scratch, room in zip(launch.scratch, operands[split:], strict=True)
        ]
        given = [syntax.name(self.device), kernel, threads, *map(syntax.tuple_of, (args, areas))]
        if launch.counter:
            read = [k for k, scratch in enumerate(launch.scratch) if scratch.is_counted_with]
            given.append(syntax.expression(f"{names[launch.counter]}, {[*launch.changed]}, {read}"))
        return syntax.call("launch_with_scratch", given)

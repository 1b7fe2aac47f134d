"""Turns each step that needs the interpreter into one `call_host`.

An object becomes an integer, its position among those that the run holds: see `runtime.numba`.
"""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Const, Function, Op, Value, Var
from s2sad.ir.types import INT, OBJECT, Type, array
from s2sad.lowering.operands import Operands, length_named
from s2sad.lowering.strided import Strided
from s2sad.primitives import effects


def needs_host(op: Op) -> bool:
    is_raised = op.prim is effects.fail and any(arg.type == OBJECT for arg in op.args)
    return is_raised or op.prim in (effects.show, effects.opaque, effects.expect)


def _returned_as(of: Type) -> list[Type]:
    return [array(of.dtype, 1), *[INT] * of.rank] if of.is_array else [INT if of == OBJECT else of]


class HostCalls:
    def __init__(self, entry: Function, operands: Operands) -> None:
        self.operands, self.held, self.count = operands, Var(INT, "held"), 0
        self.objects = [param for param in entry.params if param.type == OBJECT]

    def handle(self, param: Var) -> Value:
        return Const(1 + self.objects.index(param))

    def lower(self, op: Op) -> None:
        """An `opaque` waits for the `expect` that follows it."""
        if op.prim is effects.opaque:
            return
        first = op.args[0].op if op.prim is effects.expect else op
        assert first is not None
        given = list(dict.fromkeys(arg for arg in first.args if isinstance(arg, Var)))
        types = [arg.type.with_layout("A") for arg in given]  # so that each has its strides
        gives = tuple(part for var in op.results for part in _returned_as(var.type))
        self.count += 1
        step = effects.HostStep(len(self.objects) + self.count, first, op, given)
        flat = [self.held, *self.operands.flatten(given, types)]
        results = iter(b.emit(effects.call_host, flat, {"types": gives, "of": step}))
        for var in op.results:
            made = self.operands.values[var] = b.named(next(results), var.name)
            if var.type.is_array:
                lengths = [length_named(next(results), "result", k) for k in range(var.type.rank)]
                self.operands.values[var] = Strided.contiguous(made, lengths)

    def pass_held(self, entry: Function) -> None:
        """If there are any such steps, `entry` gains a last parameter."""
        if self.count:
            entry.params.append(self.held)
            close_over(entry)

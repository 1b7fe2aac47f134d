"""Values whose derivative the user has written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Function, Op, Value
from s2sad.ir.primitive import Adjoint, Primitive, Tangents
from s2sad.ir.rewriter import clone
from s2sad.ir.shapes import Shape
from s2sad.ir.types import Type
from s2sad.primitives import arrays
from s2sad.primitives.effects import Marker
from s2sad.primitives.functions import conjugated


class Rule(Protocol):
    """Each direction takes its derivatives, then all the operands of the operation."""

    outputs: int
    inputs: int

    @property
    def is_linear(self) -> bool:
        """Whether `forward` is known to be linear code with no effects on its tangents."""

    def forward(self) -> Function | None:
        """From the inputs' tangents to the outputs'. None stands for the identity."""

    def reverse(self) -> Function:
        """From the outputs' cotangents to the inputs'."""


def _apply(
    rule: Function, linear: Sequence[Value], operands: Sequence[Value], is_linear: bool = False
) -> list[Value]:
    """Lanes and sparsity patterns go through linear code; other code runs once for each lane."""
    own = clone(rule)
    own.is_rule = not is_linear
    given = [*linear, *operands]
    # A derivative may be a view that only stands for its zeros.
    pairs = zip(given, own.params, strict=True)
    args = [
        arrays.copy(v) if p.type.layout == "C" != v.type.layout else b.convert(v, p.type)
        for v, p in pairs
    ]
    return b.call(own, args)


class _Custom(Primitive):
    """Copies of the outputs. Operands: the outputs, the inputs, then what else the `rule` reads."""

    family, selects = Family.MARKER, True

    def infer(self, op: Op) -> Sequence[Type]:
        return [arg.type.with_layout("C") for arg in op.args[: op.attrs["rule"].outputs]]

    def shapes(self, op: Op) -> Sequence[Shape]:
        return [arg.shape for arg in op.args[: op.attrs["rule"].outputs]]

    def differentiable(self, op: Op) -> Sequence[int]:
        rule = op.attrs["rule"]
        return range(rule.outputs, rule.outputs + rule.inputs)

    def _operands(self, op: Op) -> list[Value]:
        """With the results for the outputs, so that a higher derivative meets the rule again."""
        return [*op.results, *op.args[len(op.results) :]]

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        given = [tangents[k] or arrays.zeros_like(op.args[k]) for k in self.differentiable(op)]
        rule: Rule = op.attrs["rule"]
        if (forward := rule.forward()) is None:
            return given
        return _apply(forward, given, self._operands(op), rule.is_linear)

    def pull_back(self, op: Op, cotangents: Tangents, adjoint: Adjoint) -> None:
        given = [g or arrays.zeros_like(v) for g, v in zip(cotangents, op.results, strict=True)]
        operands = list(map(adjoint.primal, self._operands(op)))
        results = _apply(op.attrs["rule"].reverse(), list(map(conjugated, given)), operands)
        for position, cotangent in zip(self.differentiable(op), results, strict=True):
            value = op.args[position]
            sized = arrays.sized(cotangent, *b.dims(value)) if value.type.rank else cotangent
            adjoint.add(value, conjugated(sized))


custom = _Custom("custom")


class _WithoutRule(Marker):
    """A copy of its first operand, which depends on the others in a way that is not known."""

    def differentiable(self, op: Op) -> Sequence[int]:
        return range(1, len(op.args))

    def tangent(self, op: Op, tangents: Tangents, careful: bool) -> Tangents:
        raise op.attrs["refusal"]

    def pull_back(self, op: Op, cotangents: Tangents, adjoint: Adjoint) -> None:
        raise op.attrs["refusal"]


without_rule = _WithoutRule("without_rule")

"""Gives a loop over complex entries a second version, for when all its steps through memory are 1.

LLVM does so by itself for real entries. For pairs it would gather them one float at a time.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from s2sad.ir import builder as b
from s2sad.ir.nodes import Const, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.primitives.functions import multiply

_FEW_ENTRIES, _MOST_OPS = 16, 200


def _factors(position: Value, local: set[Var]) -> Iterator[Var]:
    """The numbers from outside the loop by which its counter is multiplied."""
    for term in local.intersection(b.affine(position)[0]):
        for factor in term.op.args if term.op and term.op.prim is multiply else ():
            if factor in local:
                yield from _factors(factor, local)
            elif isinstance(factor, Var):
                yield factor


def _strides(loop: Op) -> list[Var]:
    ops = loop.body.ops if loop.is_for and loop.limits[1].bounds[1] > _FEW_ENTRIES else []
    accesses = [op for op in ops if op.prim.accesses_entry]
    is_plain = len(ops) <= _MOST_OPS and not any(op.is_region for op in ops)
    if not is_plain or all(op.args[0].type.kind != "c" for op in accesses):
        return []
    local = set(loop.body.defined())
    found = {factor for op in accesses for factor in _factors(op.args[-1], local)}
    return sorted(found, key=lambda var: var.serial)


class _Versioner(Rewriter):
    def rewrite(self, op: Op) -> Sequence[Value]:
        if not (strides := _strides(op)):
            return super().rewrite(op)
        given, are_ones = {var: self.get(var) for var in strides}, b.as_value(True)
        for stride in given.values():
            are_ones &= stride.eq(1)

        def with_ones() -> list[Value]:
            self.values.update(dict.fromkeys(strides, Const(1)))
            results = self.loop(op)
            self.values.update(given)
            return results

        return b.branch(are_ones, with_ones, lambda: self.loop(op))


def version_unit_strides(entry: Function) -> Function:
    return _Versioner().run(entry) if any(map(_strides, entry.all_ops())) else entry

"""Which values of NumPy source may be Python's own numbers at run time, whatever their type says.

Conversions between Python's floats and NumPy's float64 are not written out, as they would
clutter every line. But only Python's raise when they are divided by zero.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from s2sad.emit.dialect import operator_of
from s2sad.ir.aliases import Aliases, flows
from s2sad.ir.nodes import Const, Function, Op, Value
from s2sad.primitives.functions import chain, where


class PythonNumbers:
    def __init__(self, entry: Function, aliases: Aliases) -> None:
        self._found: set[Hashable] = set()
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        operators: dict[Hashable, list[Op]] = defaultdict(list)
        for op in entry.all_ops():
            for flow in flows(op):
                onward[flow.source].append(flow.target)
            for position, value in enumerate(op.prim.record(op)):
                field = aliases.field(op.args[0], position)
                onward[field if op.results else value].append(value if op.results else field)
            for arg in op.args:
                if op.prim in (where, chain) or op.prim.is_relabelling(op):
                    onward[arg].append(op.result)
                elif operator_of(op.prim):
                    operators[arg].append(op)
        waiting: list[Hashable] = [
            v for v in (*onward, *operators) if isinstance(v, Value) and v in self
        ]
        while waiting:
            node = waiting.pop()
            reached = [op.result for op in operators[node] if all(arg in self for arg in op.args)]
            for target in {*onward[node], *reached} - self._found:
                self._found.add(target)
                waiting.append(target)

    def __contains__(self, value: Value) -> bool:
        is_plain = value.type.weak or isinstance(value, Const) or value in self._found
        return is_plain and value.type.is_scalar

"""Which values of NumPy source may be Python's own numbers at run time, whatever their type says.

Conversions between Python's floats and NumPy's float64 are not written out, as they would
clutter every line. But only Python's raise when they are divided by zero.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from s2sad.emit.dialect import OPERATORS
from s2sad.ir.aliases import Aliases, flows, list_entries
from s2sad.ir.builder import is_relabelling
from s2sad.ir.nodes import Const, Function, Op, Value

_PASS_THROUGH = ("where", "chain")


class PythonNumbers:
    def __init__(self, entry: Function, aliases: Aliases) -> None:
        self._found: set[Hashable] = set()
        onward: dict[Hashable, list[Hashable]] = defaultdict(list)
        operators: dict[Hashable, list[Op]] = defaultdict(list)
        for op in entry.all_ops():
            for flow in flows(op):
                onward[flow.source].append(flow.target)
            for position, value in enumerate(list_entries(op)):
                field = aliases.field(op.args[0], position)
                onward[field if op.results else value].append(value if op.results else field)
            for arg in op.args:
                if op.name in _PASS_THROUGH or is_relabelling(op):
                    onward[arg].append(op.result)
                elif op.name in OPERATORS:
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

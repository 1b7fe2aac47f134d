"""The IR as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from s2sad.ir.nodes import Block, Function, Op, Value, Var


def format_program(entry: Function) -> str:
    return "\n".join(_Printer().function(function) for function in entry.reachable())


def _attribute(value: Any) -> str:
    if isinstance(value, Function):
        return value.name
    return repr(value) if isinstance(value, str) else getattr(value, "__name__", None) or str(value)


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Var, str] = {}
        self.taken: Counter[str] = Counter()
        self.lines: list[str] = []

    def name(self, value: Value) -> str:
        if not isinstance(value, Var):
            return repr(value)
        if value not in self.names:
            stem = value.name or ""
            count = self.taken[stem]
            self.taken[stem] += 1
            self.names[value] = f"%{stem}.{count}" if stem and count else f"%{stem or count}"
        return self.names[value]

    def uses(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.name, values))

    def definitions(self, variables: Iterable[Var]) -> str:
        return ", ".join(f"{self.name(var)}: {var.type}" for var in variables)

    def function(self, function: Function) -> str:
        results = ", ".join(map(str, function.result_types))
        params = self.definitions(function.params)
        self.lines.append(f"function {function.name}({params}) -> ({results}):")
        self.block(function.body, "    ", "return")
        return "\n".join(self.lines) + "\n"

    def block(self, block: Block, indent: str, ending: str = "yield") -> None:
        for op in block.ops:
            self.op(op, indent)
        self.lines.append(f"{indent}{ending} {self.uses(block.results)}".rstrip())

    def op(self, op: Op, indent: str) -> None:
        left = f"{self.definitions(op.results)} = " if op.results else ""
        shown = {key: v for key, v in op.attrs.items() if v is not None and v is not False}
        attrs = "".join(f" {key}={_attribute(value)}" for key, value in shown.items())
        self.lines.append(f"{indent}{left}{op.name}({self.uses(op.args)}){attrs}")
        labels = ("then", "else") if op.is_if else ("test", "body")[-len(op.blocks) :]
        for label, block in zip(labels, op.blocks, strict=False):
            params = op.body.params
            self.lines.append(f"{indent}  {label}({self.definitions(params)}):".replace("():", ":"))
            self.block(block, indent + "    ")

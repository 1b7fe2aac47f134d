"""Decides which operations of a function become statements, and when each variable dies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from s2sad.ir.nodes import Block, Function, Op, Value, Var

_LARGEST_EXPRESSION = 9
_REPEAT_OPERANDS = ("check_index", "checks", "expect")
_MAY_SKIP_OPERANDS = ("where", "logical_and", "logical_or")


def line_of(op: Op) -> tuple[str, int] | None:
    return (op.loc.file, op.loc.line) if op.loc else None


@dataclass
class Schedule:
    """`raises` has the operations that stand in for their checks, which are in `omitted`."""

    function: Function
    omitted: set[Op]
    raises: set[Op]
    is_free: Callable[[Op], bool]  # whether to repeat an operation wherever its result is used
    is_transparent: Callable[[Op], bool]

    inlined: set[Value] = field(default_factory=set)
    statements: dict[Block, list[Op]] = field(default_factory=dict)
    dying: dict[Op, set[Var]] = field(default_factory=dict)
    live_in: dict[Block, set[Var]] = field(default_factory=dict)
    used: Counter[Value] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        body = self.function.body
        self._keep(body)
        for block in self.statements:
            self._inline(block, block.results if block is body or self._is_test(block) else [])
        self._find_deaths(body, set())

    def _is_test(self, block: Block) -> bool:
        return block in self._tests

    def _keep(self, body: Block) -> None:
        """Drop omitted checks, and the arithmetic that only they needed."""
        self._tests = {op.blocks[0] for op in body.walk() if op.name == "while"}

        def sweep(block: Block) -> None:
            self.used.update(block.results)
            kept = []
            for op in reversed(block.ops):
                idle = not (op.blocks or op.prim.effect or op.prim.writes or op.name == "call")
                if op in self.omitted or (
                    idle and op not in self.raises and not any(self.used[v] for v in op.results)
                ):
                    continue
                for inner in reversed(op.blocks):
                    sweep(inner)
                self.used.update(op.args)
                kept.append(op)
            self.statements[block] = kept[::-1]

        sweep(body)

    def _inline(self, block: Block, final_uses: list[Value]) -> None:
        # Results that could still move to their one use: their size, and whether order matters.
        waiting: dict[Value, tuple[int, bool]] = {}

        def absorb(args: list[Value], line: object) -> tuple[int, bool]:
            size, ordered = 1, False
            for arg in args:
                if arg in waiting and isinstance(arg, Var) and arg.op:
                    inner, fixed = waiting.pop(arg)
                    if size + inner <= _LARGEST_EXPRESSION and (
                        not fixed or line in (None, line_of(arg.op))
                    ):
                        self.inlined.add(arg)
                        size, ordered = size + inner, ordered or fixed
            return size, ordered

        for op in self.statements[block]:
            is_alias = self.is_transparent(op) and (
                op.result.name or self.used[op.result] > 1 or op.result in block.results
            )
            if self.is_free(op) or is_alias:
                self.inlined.add(op.result)
                continue
            size, ordered = 1, False
            if op.name not in _REPEAT_OPERANDS:
                line = object() if op.name in _MAY_SKIP_OPERANDS and self.raises else line_of(op)
                size, ordered = absorb(op.args[: 2 if op.name == "for" else None], line)
            if op.blocks or op.prim.effect or op.prim.writes or op.name == "call":
                waiting = {v: state for v, state in waiting.items() if not state[1]}
            elif len(op.results) == 1 and self._can_move(op):
                ordered = ordered or op in self.raises or bool(op.prim.reads(op))
                waiting[op.result] = size, ordered
        raising = any(op in self.raises for op in self.statements[block])
        absorb(final_uses, object() if raising and not self._is_test(block) else None)
        self.statements[block] = [
            op for op in self.statements[block] if not (op.results and op.result in self.inlined)
        ]

    def _can_move(self, op: Op) -> bool:
        is_record = op.name in ("list_new", "list_get")
        return op.result.name is None and self.used[op.result] == 1 and not is_record

    def behind(self, value: Value) -> Value:
        """The variable that `value` is merely another view of, or else itself."""
        while (
            isinstance(value, Var)
            and value.op
            and value in self.inlined
            and self.is_transparent(value.op)
        ):
            value = value.op.args[0]
        return value

    def leaves(self, values: Iterable[Value]) -> Iterator[Var]:
        """The named variables that the expressions for `values` mention."""
        for value in values:
            if isinstance(value, Var):
                yield from (
                    self.leaves(value.op.args) if value.op and value in self.inlined else (value,)
                )

    def _find_deaths(self, block: Block, live_out: set[Var]) -> set[Var]:
        live = live_out | set(self.leaves(block.results))
        for op in reversed(self.statements[block]):
            unused = {var for var in op.results if var not in live}
            live.difference_update(op.results)
            needed = set(self.leaves(op.args))
            if op.is_loop:
                inside = set().union(*(self._outer_uses(inner) for inner in op.blocks))
                inside.difference_update(op.body.params)
                self._find_deaths(op.body, live | inside)
                if op.name == "while":
                    self._find_deaths(op.blocks[0], live | inside | set(op.carried))
                needed |= inside
            else:
                for inner in op.blocks:
                    needed |= self._find_deaths(inner, live)
            self.dying[op] = (needed - live) | unused
            live |= needed
        self.live_in[block] = live
        return live

    def _outer_uses(self, block: Block) -> set[Var]:
        used = set(self.leaves(block.results))
        for op in self.statements[block]:
            used.update(self.leaves(op.args), *map(self._outer_uses, op.blocks))
        return used.difference(block.defined())

"""Writes one function of the IR as Python statements, under the user's names and lines."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.dialect import Dialect
from s2sad.emit.schedule import Schedule, line_of
from s2sad.emit.syntax import Node
from s2sad.emit.unparse import quote
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.types import INT, OBJECT


def returning(results: Sequence[Node]) -> list[Node]:
    return [gast.Return(syntax.one_or_tuple(results))] if results else []


class FunctionWriter:
    def __init__(self, function: Function, schedule: Schedule) -> None:
        self.function, self.schedule = function, schedule
        self.dialect: Dialect = schedule.dialect
        self.names: dict[Var, str] = {}
        self.holders: dict[str, Var] = {}  # the names whose values are still needed
        self._spent: set[str] = set()
        self._unspent: dict[str, Iterator[str]] = {}  # by stem
        self._wishes: dict[Value, Var] = {}  # the variable that a value is about to be copied into
        self._line: object = None

    def definition(self, extra: Sequence[str] = ()) -> Node:
        params = [*map(self.declare, self.function.params), *extra]
        name = self.dialect.module.functions[self.function]
        summary = [syntax.docstring(self.function.summary)] if self.function.summary else []
        return syntax.function(name, params, summary + self.body(returning))

    def declare(self, var: Var, wanted: str | None = None) -> str:
        """Give `var` a name that no live value has."""
        target = self._wishes.get(var)
        if wanted is None and target in self.names and var.name in (None, target.name):
            wanted = self.names[target]
        if wanted is None or wanted in self.holders:
            stem = syntax.as_name(var.name) if var.name and var.name.isidentifier() else ""
            wanted = self._fresh(var, "iteration" if stem == "_" else stem)  # nothing reads a `_`
        self.names[var], self.holders[wanted] = wanted, var
        return wanted

    def hold(self, names: Iterable[str]) -> None:
        """Keep `names` from being given out until the body starts."""
        self.holders.update(dict.fromkeys(names, Var(OBJECT)))

    def _fresh(self, var: Var, stem: str) -> str:
        """No name is used twice, since each reassignment slows Numba's own conversion to SSA."""
        numbered = (f"{stem}_{k}" if stem else f"t{k}" for k in itertools.count(1))
        names = self._unspent.setdefault(stem, itertools.chain([stem] if stem else [], numbered))
        is_reserved = self.dialect.module.is_reserved
        name = next(name for name in names if name not in self._spent and not is_reserved(name))
        self._spent.add(name)
        return name

    def _spare(self, var: Var) -> str:
        """For what nothing reads. In compiled code, a name has one type."""
        return "_" if var.type == INT else self._fresh(var, "unused")

    def _release(self, variables: set[Var]) -> None:
        for var in variables:
            if self.holders.get(self.names.get(var, "")) is var:
                del self.holders[self.names[var]]

    def expression(self, value: Value) -> Node:
        if isinstance(value, Const):
            return self.dialect.constant(value)
        assert isinstance(value, Var)
        if value not in self.schedule.inlined:
            return syntax.name(self.names[value])
        assert value.op is not None
        return self.dialect.expression(value.op, self.operands(value.op))

    def operands(self, op: Op) -> list[Node]:
        return self._expressions(op.args)

    def _expressions(self, values: Sequence[Value]) -> list[Node]:
        return [self.expression(value) for value in values]

    def body(self, finish: Callable[[list[Node]], list[Node]]) -> list[Node]:
        """The statements; the parameters have been declared. `finish` is given the results."""
        block = self.function.body
        written = self._block(block)
        if written and isinstance(written[-1], gast.Raise):
            return written
        return written + finish(self._expressions(block.results))

    def _block(self, block: Block) -> list[Node]:
        live = self.schedule.live_in[block]
        self.holders = {name: var for name, var in self.holders.items() if var in live}
        written: list[Node] = []
        for op in self.schedule.statements[block]:
            written += self._quote(op, gap=block is self.function.body)
            written += (self._if if op.is_if else self._loop if op.is_loop else self._plain)(op)
            self._release(self.schedule.dying[op])
        return written

    def _quote(self, op: Op, gap: bool, is_shown: bool = True) -> list[Node]:
        if op.loc is None or not op.loc.end_column or line_of(op) == self._line:
            return []
        self._line = line_of(op)
        return [quote(op.loc, gap, is_shown)]

    def _plain(self, op: Op) -> list[Node]:
        operands = self.operands(op)
        self._release(self.schedule.dying[op])
        used = self.schedule.used
        targets = [syntax.name(self.declare(x) if used[x] else self._spare(x)) for x in op.results]
        return self.dialect.statement(op, operands, targets)

    def _copies(self, targets: Sequence[Var], sources: Sequence[Node]) -> list[Node]:
        """Assign all at once, but one to a line wherever the order allows it."""
        moves = [
            (self.names[target], source, syntax.names_in(source))
            for target, source in zip(targets, sources, strict=True)
            if getattr(source, "id", None) != self.names[target]
        ]
        written: list[Node] = []
        while moves:
            readers = Counter(name for target, _, read in moves for name in read - {target})
            ready = [move for move in moves if not readers[move[0]]]
            if not ready:
                left = syntax.tuple_of([syntax.name(target) for target, _, _ in moves])
                return [*written, syntax.assign(left, syntax.tuple_of([move[1] for move in moves]))]
            written += [syntax.assign(syntax.name(target), source) for target, source, _ in ready]
            moves = [move for move in moves if readers[move[0]]]
        return written

    def _yielding(
        self, block: Block, targets: Sequence[Var], holders: dict[str, Var]
    ) -> list[Node]:
        self.holders = dict(holders)
        for value, target in zip(block.results, targets, strict=True):
            self._wishes[self.schedule.behind(value)] = target
        written = self._block(block)
        if written and isinstance(written[-1], gast.Raise):
            return written
        return written + self._copies(targets, self._expressions(block.results))

    def _inherited(self, var: Var, sources: Sequence[Value]) -> str | None:
        """The name of a value that `var` takes over from, which saves a copy."""
        for source in map(self.schedule.behind, () if var in self._wishes else sources):
            is_heir = isinstance(source, Var) and self._may_succeed(var, source)
            if is_heir and source in self.names and self.names[source] not in self.holders:
                return self.names[source]
        return None

    def _may_succeed(self, var: Var, source: Var) -> bool:
        return var.name in (None, source.name)

    def _if(self, op: Op) -> list[Node]:
        condition, before = self.expression(op.args[0]), dict(self.holders)
        self._release(self.schedule.dying[op])
        for var, *sources in zip(op.results, *(side.results for side in op.blocks), strict=True):
            self.declare(var, self._inherited(var, sources))
        after = self.holders
        sides, last_lines = [], set()
        for side in op.blocks:
            self._line = line_of(op)
            sides.append(self._yielding(side, op.results, before))
            last_lines.add(self._line)
        self.holders, self._line = after, line_of(op) if last_lines == {line_of(op)} else None
        if not sides[0]:
            return [syntax.conditional(syntax.negated(condition), sides[1])]
        return [syntax.conditional(condition, *sides)]

    def _loop(self, op: Op) -> list[Node]:
        schedule, body = self.schedule, op.body
        limits, inits = self._expressions(op.limits), self._expressions(op.inits)
        needed = set(schedule.leaves(op.limits)).union(*(schedule.live_in[b] for b in op.blocks))
        self._release(schedule.dying[op] - needed)
        for param, init, result in zip(op.carried, op.inits, op.results, strict=True):
            if result in self._wishes:
                self._wishes[param] = self._wishes[result]
            self.names[result] = self.declare(param, self._inherited(param, [init]))
        written = self._copies(op.carried, self.dialect.initial(op, inits))
        after = {**self.holders, **{self.names[var]: var for var in op.results}}

        if op.is_for:
            index = body.params[0]
            index.name = index.name or "i"
            counter = syntax.name(self.declare(index) if schedule.used[index] else "_")
            loop = gast.For(counter, self.dialect.range(op, *limits), [], [], None)
        else:
            holders = dict(self.holders)
            tests = self._block(op.blocks[0])
            condition, self.holders = self.expression(op.blocks[0].results[0]), holders
            loop = gast.While(syntax.literal(True) if tests else condition, tests, [])
            if tests:
                loop.body.append(syntax.conditional(syntax.negated(condition), [gast.Break()]))
        loop.body += self._yielding(body, op.carried, self.holders)
        if op.attrs["until"] is not None:
            flag = syntax.name(self.names[op.carried[op.attrs["until"]]])
            loop.body.append(syntax.conditional(flag, [gast.Break()]))
        loop.body = loop.body or [gast.Pass()]
        self.holders, self._line = after, None
        return [*written, loop]

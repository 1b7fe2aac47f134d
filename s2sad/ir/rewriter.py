"""Copies a program through the builder. Passes override what becomes of each operation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from s2sad.ir import builder as b
from s2sad.ir.nodes import Axis, Block, Bounds, Const, Function, Op, Value, Var, parameter_like


class Rewriter:
    def __init__(self) -> None:
        self.values: dict[Var, Value] = {}
        self.functions: dict[Function, Function] = {}
        self._waiting: list[Function] = []

    def run(self, entry: Function) -> Function:
        result = self.function(entry)
        self.fill_callees()
        return result

    def fill_callees(self) -> None:
        while self._waiting:
            old = self._waiting.pop()
            with b.function_body(self.functions[old]), b.located(old.loc), b.immutable(False):
                self.fill(old, self.functions[old])

    def function(self, old: Function) -> Function:
        if old not in self.functions:
            self.functions[old] = self.declare(old)
            self._waiting.append(old)
        return self.functions[old]

    def declare(self, old: Function) -> Function:
        body = Block([parameter_like(x) if x.shape else x.clone() for x in old.params])
        return replace(old, body=body, result_types=list(old.result_types), is_rule=False)

    def fill(self, old: Function, new: Function) -> None:
        new.body.results = self.inline(old.body, new.params)

    def get(self, value: Value) -> Value:
        return b.known(self.values.get(value, value)) if isinstance(value, Var) else value

    def get_all(self, values: Iterable[Value]) -> list[Value]:
        return [self.get(value) for value in values]

    def bind(self, olds: Sequence[Var], news: Sequence[Value]) -> None:
        for old, new in zip(olds, news, strict=True):
            self.values[old] = b.named(new, old.name)

    def inline(self, block: Block, args: Sequence[Value] = ()) -> list[Value]:
        """Emit the operations of `block` here, and return its results."""
        self.bind(block.params, args)
        with b.located(None):
            for op in block.ops:
                b.cursor.loc = op.loc
                self.bind(op.results, self.rewrite(op))
        return self.get_all(block.results)

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.is_if:
            then, otherwise = op.blocks
            condition = self.get(op.args[0])
            return b.branch(condition, lambda: self.inline(then), lambda: self.inline(otherwise))
        if op.is_loop:
            return self.loop(op)
        if op.is_call:
            return b.call(self.function(op.callee), self.get_all(op.args), op.attrs.get("summed"))
        return b.emit(op.prim, self.get_all(op.args), op.attrs)

    def loop(self, op: Op) -> list[Value]:
        inits = self.get_all(op.inits)
        steady = b.steady_axes(op)
        carried = [Var(param.type, param.name) for param in op.carried]
        rows = zip(op.carried, carried, inits, op.inits, op.body.results, strict=True)
        for old, new, init, first, update in rows:
            new.bounds = self.carried_bounds(old, init, update)
            for_good = (
                Axis(old, k) in steady or n == first.shape[k] for k, n in enumerate(old.shape)
            )
            lengths = zip(init.shape, new.shape, for_good, strict=True)
            new.shape = tuple(given if is_kept else own for given, own, is_kept in lengths)
        self.bind(op.carried, carried)
        return self._rebuild_loop(op, inits, carried)

    def carried_bounds(self, param: Var, init: Value, update: Value) -> Bounds:
        return param.bounds

    def _loop_body(self, op: Op) -> list[Value]:
        """The updates of the carried values; the body's parameters are already bound."""
        return self.inline(Block([], op.body.ops, op.body.results))

    def _rebuild_loop(self, op: Op, inits: Sequence[Value], carried: Sequence[Var]) -> list[Value]:
        until = op.until
        if op.is_while:
            with b.nested() as test:
                test.results = self.inline(op.blocks[0])
            with b.nested(carried) as body:
                body.results = self._loop_body(op)
            return b.finish_while(inits, test, body, _needed(until, body))
        start, stop = self.get_all(op.limits)
        step = op.step
        index = b.loop_index(start, stop, step)
        self.bind(op.body.params[:1], [index])
        with b.nested([index, *carried]) as body:
            body.results = self._loop_body(op)
        attrs: dict[str, Any] = {key: op.attrs[key] for key in ("step", "reverse", "mark")}
        return b.finish_for(start, stop, inits, body, until=_needed(until, body), **attrs)


def _needed(until: int | None, body: Block) -> int | None:
    if until is not None and isinstance(flag := body.results[until], Const) and not flag.value:
        return None
    return until


def clone(entry: Function) -> Function:
    return Rewriter().run(entry)


def replace_ops(
    entry: Function,
    is_chosen: Callable[[Op], bool],
    rule: Callable[[Op, list[Value]], Sequence[Value]],
) -> Function:
    """`rule` emits what takes the place of each chosen operation, given the new operands."""

    class Replacer(Rewriter):
        def rewrite(self, op: Op) -> Sequence[Value]:
            return rule(op, self.get_all(op.args)) if is_chosen(op) else super().rewrite(op)

    return Replacer().run(entry) if any(map(is_chosen, entry.all_ops())) else entry

"""Cuts a reverse derivative into its two sweeps, with the residuals as a value between them.

    y = sin(x)                       def forward(x): c = cos(x); return sin(x), [(c,)]
    c = cos(x)                ->
    turn                             def backward(x, residuals, d_y):
    d_x = c * d_y                        (c,) = residuals[0]; return c * d_y

The backward sweep may run many times. So it pops from tapes that it has borrowed, works on copies
of the other things that it changes, and first clears the shadows that the forward sweep has made.
The three values are those of Radul et al., "You only linearize once" (2023).
"""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import dataclass
from typing import Any

from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Memory
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import (
    Axis,
    Block,
    Function,
    Op,
    Sliced,
    Stretch,
    Value,
    Var,
    free_in,
    parameter_like,
)
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import BOOL, INT, Type, list_of
from s2sad.optimize.simplify import simplify
from s2sad.primitives import arrays, effects, extents, lists, writes


@dataclass(frozen=True)
class Sweeps:
    forward: Function  # (*params) -> (*results, *residuals)
    backward: Function  # (*params, *residuals, *cotangents of outputs) -> (*cotangents of wrt)


class _InseparableError(Exception):
    pass


class _Record:
    """A list with one record, which the forward sweep fills and the backward one reads."""

    def __init__(self, name: str) -> None:
        self.param, self.kept = Var(list_of([BOOL]), name), list[Value]()
        self.fetch = Op(lists.get, [self.param, b.as_value(0)])
        self.add(b.as_value(False))  # a record has at least one field

    def add(self, value: Value) -> Var:
        self.kept.append(value)
        self.param.type = list_of(x.type for x in self.kept)
        return self.fetch.add_result(value.type, value.name)

    def filled(self) -> Value:
        made = b.named(lists.new(fields=self.param.type.fields), self.param.name)
        lists.push(made, *self.kept)
        return made


class _Separator(Rewriter):
    """Rewrites the backward sweep, and fetches what it needs of the forward one."""

    def __init__(self, whole: Function, before: Block, after: Block) -> None:
        super().__init__()
        self.memory, self.before = Memory(whole), before
        self.given = [param for param in before.params if param.type.in_memory]
        self.late = {*after.walk(), *(x for op in after.regions() if op.is_call for x in _in(op))}
        self.used_early = Counter(before.operands())
        # Memory in the second may be shared between its fields: see `Aliases`.
        self.plain, self.shadows = _Record("residuals"), _Record("shadows")
        self.copied: dict[AliasClass, Value] = {}
        self.shared: set[AliasClass] = set()  # what the backward sweep finds where it was left
        self.length = functools.cache(self._length)

    def _length(self, extent: Any) -> Value:
        match extent:
            case Axis(array, axis) if array.op is None:
                return b.dims(self.values[array])[axis]
            case Axis():
                with b.extending(self.before):
                    measured = b.measure(extent)
                return extents.bounded(self.plain.add(measured), bounds=(0, extents.LONGEST))
            case Stretch(parts):
                return extents.stretch(*map(self.length, parts))
            case Sliced(whole, start, stop, step):
                return extents.slice_length(*map(self.length, (whole, start, stop, step)))
        return self.bring(b.as_value(extent))

    def _changes(self, group: AliasClass, is_late: bool) -> list[Op]:
        return [op for op in group.writes if (op in self.late) == is_late]

    def bring(self, value: Value) -> Value:
        if isinstance(value, Var) and value not in self.values:
            self.bind([value], [self._brought(value)])
        return self.get(value)

    def _brought(self, var: Var) -> Value:
        op = var.op
        if op is not None and op.prim is extents.dim:
            return self.length(op.args[0].shape[op.attrs["axis"]])
        if op is not None and self._can_repeat(op):
            return b.emit(op.prim, list(map(self.bring, op.args)), op.attrs)[op.results.index(var)]
        if _holds_objects(var.type):
            raise _InseparableError
        if not var.type.in_memory:
            number = self.plain.add(var)
            return extents.bounded(number, bounds=var.bounds) if var.type == INT else number
        return self._in_memory(var)

    def _can_repeat(self, op: Op) -> bool:
        if op.prim in (lists.new, arrays.allocate):
            return not self.used_early[op.result]
        is_view = op.prim.is_view(op) or op.prim is arrays.broadcast
        is_index = op.result.type == INT and not any(arg.type.in_memory for arg in op.args)
        return is_view or (is_index and op.prim.is_cheap(op))

    def _in_memory(self, var: Var) -> Value:
        group, *inside = groups = self.memory.reached_from([var])
        changes = self._changes(group, is_late=True)
        is_shadow = group.is_aliased and var.type.is_array and bool(changes)
        if changes and not is_shadow:
            if self.copied.setdefault(group, var) is not var:
                raise _InseparableError
            self.shared.update(inside)
        else:
            self.shared.update(groups)
        has_shadows = is_shadow or any(self._changes(inner, is_late=True) for inner in inside)
        fetched: Value = (self.shadows if has_shadows else self.plain).add(var)
        if var.type.is_array:
            fetched = arrays.sized(fetched, *map(self.length, var.shape))
            return arrays.copy_in_order(fetched) if changes and not is_shadow else fetched
        if all(op.prim is lists.pop for op in changes):
            return lists.borrow(fetched) if changes else fetched
        own = lists.new(fields=var.type.fields)

        def copy_record(k: Value, _: list[Value]) -> list[Value]:
            lists.push(own, *b.emit(lists.get, [fetched, k]))
            return []

        b.for_range(0, lists.length(fetched), [], copy_record)
        return own

    def take_params(self, old: list[Var], new: list[Var]) -> None:
        """One that the forward sweep writes is needed as that has left it."""
        self.values.update(zip(old, new, strict=True))
        for param in self.given:
            if self._changes(self.memory.of(param), is_late=False):
                with b.extending(self.before):
                    last = arrays.copy_in_order(param)
                if self._changes(self.memory.of(param), is_late=True):
                    raise _InseparableError
                self.values[param] = arrays.sized(self.plain.add(last), *b.dims(self.values[param]))

    def clear_shadows(self, forward: Function) -> None:
        """All memory that is both shared and changed must be theirs."""
        changed = [group for group in self.shared if self._changes(group, is_late=True)]
        for param in self.given:
            group = self.memory.of(param)
            if group.writes and (group in self.shared or group in self.copied):
                raise _InseparableError
        if not self.shared.isdisjoint(self.copied):
            raise _InseparableError
        registers: dict[Type, Value] = {}
        for block in forward.all_blocks():
            ops, block.ops = block.ops, []
            for op in ops:
                block.ops.append(op)
                made = [x for x in op.results if x.type.in_memory and op.prim.allocates(op)]
                for var in (x for x in made if self.memory.of(x) in changed):
                    if not op.attrs.get("is_shadow"):
                        raise _InseparableError
                    op.amend(is_handed_on=True)
                    if var.type not in registers:
                        with b.detached():
                            registers[var.type] = lists.new(fields=(var.type,))
                    with b.extending(block):
                        lists.push(registers[var.type], var)
        for register in registers.values():
            assert register.op is not None
            self.before.ops.insert(0, register.op)
            _clear_each(self.shadows.add(register))


def _clear_each(shadows: Value) -> None:
    def clear(k: Value, _: list[Value]) -> list[Value]:
        shadow = lists.get(shadows, k)
        writes.assign(shadow, b.placeholder(shadow.type.element), add=False)
        return []

    b.for_range(0, lists.length(shadows), [], clear)


def _in(call: Op) -> list[Op]:
    return list(call.callee.all_ops())


def _holds_objects(of: Type) -> bool:
    return of.is_object or any(map(_holds_objects, of.fields or ()))


def separate(whole: Function, params: int, results: int) -> Sweeps | None:
    """`whole` is used up. None if its backward sweep needs what only the same run can give it."""
    if not any(op.prim is effects.turn for op in whole.body.ops):
        whole = simplify(whole)  # which inlines the call that has it
    body = whole.body
    turn = next(k for k, op in enumerate(body.ops) if op.prim is effects.turn)
    before = Block(whole.params[:params], body.ops[:turn], body.results[:results])
    after = Block([], body.ops[turn + 1 :], body.results[results:])
    separator = _Separator(whole, before, after)
    if any(op.prim is effects.opaque for op in separator.late):
        return None  # the journal counts a rule's calls together with the function's
    forward = Function(f"{whole.name}_forward", before, loc=whole.loc, is_derived=True)
    own = list(map(parameter_like, whole.params))
    backward = Function(f"{whole.name}_backward", Block(own), loc=whole.loc, is_derived=True)
    records = separator.plain, separator.shadows
    try:
        with b.function_body(backward), b.located(whole.loc), b.immutable(False):
            separator.bind(whole.params[params:], own[params:])
            separator.take_params(whole.params[:params], own[:params])
            for var in free_in(after):
                separator.bring(var)
            separator.clear_shadows(forward)
            backward.body.results = separator.inline(after)
    except _InseparableError:
        return None
    separator.fill_callees()
    backward.body.ops[:0] = [record.fetch for record in records]
    backward.params[params:params] = [record.param for record in records]
    with b.extending(before, whole.loc):
        before.results += [record.filled() for record in records]
    for function in (forward, backward):
        function.result_types = [value.type for value in function.body.results]
    close_over(forward)
    return Sweeps(forward, backward)

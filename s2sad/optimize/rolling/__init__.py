"""For compiled code: turns what is written out many times back into a loop.

    h = tanh(h @ w0)                  for k in range(50):
    h = tanh(h @ w1)         ->           h = tanh(h @ weights[k])
    ...

The front end unrolls a loop over layers, or over a dict, since its items might differ in kind.
Where they do not, the time to compile need not grow with their number. The parameters that such a
loop takes in turn come in as one vector, which `boundary` leaves to Python to make.
"""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from s2sad.ir import builder as b
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var, users_in
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import INT, Type, array, refines
from s2sad.optimize.rolling.runs import Run, defined, operands, runs_in
from s2sad.optimize.rolling.tables import Column, Table
from s2sad.primitives import tables

# What runs many times gains more from being written out: its numbers stay in registers.
_LEAST_SAVED, _LEAST_SAVED_IF_HOT = 300, 3000
_TAKE_TABLES = ("gradient", "reverse", "forward", "primal")


class _Unfit(Exception):  # noqa: N818
    """In a loop, less is known of the layout of an array than later operations count on."""


def _columns(run: Run) -> list[tuple[Value, ...]]:
    """For each operand of a round, what it is in every round."""
    return list(zip(*map(operands, run.rounds), strict=True))


def _differing(run: Run) -> Iterator[tuple[Value, ...]]:
    for column, source in zip(_columns(run), run.sources, strict=True):
        if source is None and len({value.key for value in column}) > 1:
            yield column


def _with_operands(ops: list[Op], values: Iterator[Value]) -> Block:
    """A copy that takes `values`, in the order of `operands`."""

    def copied(block: Block) -> Block:
        own = [dataclasses.replace(op, blocks=list(map(copied, op.blocks))) for op in block.ops]
        return Block(block.params, own, block.results)

    copy = copied(Block([], ops))
    for block in copy.blocks():
        for op in block.ops:
            op.args = [next(values) for _ in op.args]
        block.results = [next(values) for _ in block.results]
    return copy


def _members(run: Run) -> set[Op | Block]:
    inside = [op for ops in run.rounds for op in Block([], ops).walk()]
    return {*inside, *(block for op in inside for block in op.blocks)}


class _Roller(Rewriter):
    def __init__(self, entry: Function, runs: list[Run], groups: list[list[int]]) -> None:
        super().__init__()
        self.entry, self.groups = entry, groups
        self.runs = {run.rounds[0][0]: run for run in runs}
        self.rolled = {op for run in runs for ops in run.rounds for op in ops}
        self.users = users_in(entry.all_blocks())
        self.homes: dict[Value, tuple[Table, int]] = {}
        joined = {position for group in groups for position in group}
        self.single = [k for k in range(len(entry.params)) if k not in joined]

    def declare(self, old: Function) -> Function:
        """The entry takes its single parameters, then a vector for each group, then `places`."""
        new = super().declare(old)
        if old is self.entry:
            kinds = [old.params[group[0]].type for group in self.groups]
            new.body.params = [new.params[k] for k in self.single]
            new.params.extend(Var(array(of.dtype, 1), "joined") for of in kinds)
            new.params.extend(Var(array(INT.dtype, 2), "places") for of in kinds if of.is_array)
        return new

    def fill(self, old: Function, new: Function) -> None:
        if old is not self.entry:
            return super().fill(old, new)
        vectors = new.params[len(self.single) :]
        places = iter(vectors[len(self.groups) :])
        for group, vector in zip(self.groups, vectors, strict=False):
            of = old.params[group[0]].type
            table = Table(of, vector, next(places) if of.is_array else None)
            self.homes.update((old.params[at], (table, k)) for k, at in enumerate(group))
        body = Block([old.params[k] for k in self.single], old.body.ops, old.body.results)
        new.body.results = self.inline(body, new.params[: len(self.single)])

    def get(self, value: Value) -> Value:
        if value not in self.homes:
            return super().get(value)
        table, position = self.homes[value]
        return table.item(Const(position))

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op not in self.rolled:
            return super().rewrite(op)
        if op in self.runs:
            self._roll(self.runs[op])
        return [self.values.get(var, var) for var in op.results]

    def _fetcher(self, column: Sequence[Value]) -> Callable[[Value], Value]:
        """Emits what the loop needs beforehand to have each round's operand."""
        if all(isinstance(value, Const) for value in column):
            return Column(column).item
        homes = [self.homes.get(value, (None, 0)) for value in column]
        table, positions = homes[0][0], [position for _, position in homes]
        if table is None or any(other is not table for other, _ in homes):
            distinct = {value.key: value for value in column}
            values = [_fitted(self.get(value), value.type) for value in distinct.values()]
            table = Table.holding(column[0].type, values)
            order = {key: k for k, key in enumerate(distinct)}
            positions = [order[value.key] for value in column]
        rows = Column(list(map(Const, positions)))
        return lambda index: table.item(rows.item(index))

    def _roll(self, run: Run) -> None:
        count, made = len(run.rounds), [defined(ops) for ops in run.rounds]
        members = _members(run)
        # Each operand of the loop's body: one of the last round's own, or a new variable.
        given: list[Value] = []
        fetched: dict[tuple[object, ...], tuple[Var, Callable[[Value], Value]]] = {}
        carried: dict[tuple[int, object], tuple[Var, Value]] = {}
        for column, source in zip(_columns(run), run.sources, strict=True):
            keys = tuple(value.key for value in column)
            if source and source.is_earlier:
                if (key := (source.position, keys[0])) not in carried:
                    carried[key] = Var(column[0].type, column[-1].name), self.get(column[0])
                given.append(carried[key][0])
            elif source or len(set(keys)) == 1:
                given.append(column[-1])
            else:
                if keys not in fetched:
                    fetched[keys] = Var(column[0].type), self._fetcher(column)
                given.append(fetched[keys][0])
        kept: dict[int, Table] = {}
        for position, var in enumerate(made[-1]):
            uses = [not members.issuperset(self.users[each[position]]) for each in made]
            if any(uses[:-1]):
                kept[position] = Table.empty(var.type, count)
            elif uses[-1] and not any(key[0] == position for key in carried):
                carried[position, None] = Var(var.type, var.name), b.placeholder(var.type)

        index = b.loop_index(Const(0), Const(count), 1, "turn")
        params = [Var(var.type, var.name) for var, _ in carried.values()]
        with b.nested([index, *params]) as body:
            self.bind([var for var, _ in carried.values()], params)
            for var, fetch in fetched.values():
                self.bind([var], [fetch(index)])
            self.inline(_with_operands(run.rounds[-1], iter(given)))
            last = [made[-1][position] for position, _ in carried]
            body.results = [_fitted(self.get(var), var.type) for var in last]
            for position, table in kept.items():
                table.add(index, _fitted(self.get(made[-1][position]), table.of))
        inits = [_fitted(init, var.type) for var, init in carried.values()]
        self.bind(last, b.finish_for(Const(0), Const(count), inits, body))
        for position, table in kept.items():
            self.homes.update((each[position], (table, k)) for k, each in enumerate(made))


def _fitted(value: Value, of: Type) -> Value:
    if not refines(value.type.layout, of.layout):
        raise _Unfit
    return value


@dataclasses.dataclass
class Rolled:
    """A program and its derivation, which may take groups of the original's parameters as one."""

    program: Function
    derivation: Derivation
    params: Sequence[Var] = ()  # the original's
    wrt: Sequence[int] = ()
    single: Sequence[int] = ()
    groups: Sequence[list[int]] = ()

    def restored(self, derived: Function) -> Function:
        """The derivative of the original, given that of `program`."""
        if not self.groups:
            return derived
        outer = Function(derived.name, Block([x.clone() for x in self.params]), loc=derived.loc)
        places = [*([k] for k in self.single), *self.groups]  # by parameter of `program`
        varied = [places[k] for k in self.derivation.wrt]
        given, mode = list(outer.params), self.derivation.mode

        def joined(place: list[int], values: Sequence[Value] | dict[int, Var]) -> Value:
            return tables.join(*(values[k] for k in place)) if place[1:] else values[place[0]]

        with b.function_body(outer), b.located(derived.loc):
            args = [joined(place, given) for place in places]
            args += [
                tables.places(*(given[k] for k in group))
                for group in self.groups
                if given[group[0]].type.is_array
            ]
            if mode == "forward":
                tangents = {k: Var(given[k].type.with_layout("C")) for k in self.wrt}
                outer.params.extend(tangents.values())
                args += [joined(place, tangents) for place in varied]
            else:
                outer.params.extend(seed.clone() for seed in derived.params[len(args) :])
                args += outer.params[len(given) :]
            results = b.call(derived, args)
            if mode in ("gradient", "reverse"):
                first, found = len(results) - len(varied), dict[int, Value]()
                for place, whole in zip(varied, results[first:], strict=True):
                    likes = [given[k] for k in place]
                    parts = b.emit(tables.split, [whole, *likes]) if place[1:] else [whole]
                    found.update(zip(place, parts, strict=True))
                results[first:] = [found[k] for k in self.wrt]
        outer.body.results, outer.result_types = results, [value.type for value in results]
        return outer


def _runs(entry: Function) -> list[Run]:
    found: list[Run] = []

    def search(block: Block, least: int) -> None:
        runs = list(runs_in(block, least))
        found.extend(runs)
        rolled = {op for run in runs for ops in run.rounds for op in ops}
        for op in (op for op in block.ops if op not in rolled):
            for inner in op.blocks:
                search(inner, _LEAST_SAVED_IF_HOT if op.is_loop else least)

    for function in entry.reachable():
        search(function.body, _LEAST_SAVED if function is entry else _LEAST_SAVED_IF_HOT)
    return found


def _is_safe(run: Run, aliases: Aliases, users: dict[Value, list[Op | Block]]) -> bool:
    """What goes through a table must be a number, or an array that is never written."""
    members = _members(run)
    made = (var for ops in run.rounds for op in ops for var in op.results)
    leaving = [var for var in made if not members.issuperset(users[var])]
    last = {var for op in run.rounds[-1] for var in op.results}
    listed = [x for x in leaving if x not in last] + [x for xs in _differing(run) for x in xs]
    return not any(x.type.is_list or x.type.is_object or aliases.is_written(x) for x in listed)


def roll_loops(entry: Function, derivation: Derivation) -> Rolled:
    if runs := _runs(entry):
        aliases, users = Aliases(entry), users_in(entry.all_blocks())
        runs = [run for run in runs if _is_safe(run, aliases, users)]
    if not runs:
        return Rolled(entry, derivation)
    kinds: dict[tuple[Type, bool], list[int]] = defaultdict(list)
    if derivation.mode in _TAKE_TABLES and not (derivation.lanes or derivation.is_nested):
        taken, wrt = {x for run in runs for xs in _differing(run) for x in xs}, set(derivation.wrt)
        for position, param in enumerate(entry.params):
            if param in taken and param.type.layout == "C":
                kinds[param.type, position in wrt].append(position)
    groups = [group for group in kinds.values() if group[1:]]
    roller = _Roller(entry, runs, groups)
    try:
        program = roller.run(entry)
    except _Unfit:
        return Rolled(entry, derivation)
    firsts = {at: k for k, at in enumerate([*roller.single, *(group[0] for group in groups)])}
    varied = sorted(firsts[k] for k in derivation.wrt if k in firsts)
    own = dataclasses.replace(derivation, wrt=tuple(varied))
    return Rolled(program, own, entry.params, derivation.wrt, roller.single, groups)

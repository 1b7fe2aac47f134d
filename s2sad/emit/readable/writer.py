"""Writes a function with the names and the idioms that a person would use."""

from __future__ import annotations

import itertools
from collections.abc import Callable

import gast

from s2sad.emit import syntax
from s2sad.emit.numpy_dialect import NumPyDialect
from s2sad.emit.readable.folding import ReadableSchedule
from s2sad.emit.readable.naming import Temporaries
from s2sad.emit.schedule import line_of
from s2sad.emit.syntax import Node
from s2sad.emit.writer import FunctionWriter
from s2sad.ir.nodes import Const, Function, Op, Var
from s2sad.primitives import extents, lists, reductions
from s2sad.primitives.elementwise import Elementwise


class ReadableWriter(FunctionWriter):
    """A variable's name is used again for its later values. A temporary is named afterwards."""

    dialect: NumPyDialect
    schedule: ReadableSchedule

    def __init__(self, function: Function, dialect: NumPyDialect, temporaries: Temporaries) -> None:
        super().__init__(function, ReadableSchedule(function, dialect))
        self.temporaries = temporaries
        self._own = {var.name for var in function.body.all_defined()}
        self._shown: object = None
        self._regions: list[Op] = []  # around the statement being written

    def _fresh(self, var: Var, stem: str) -> str:
        if not stem:
            return self.temporaries.add(self.schedule.users)

        def is_free(name: str) -> bool:
            return name not in self.holders and not self.dialect.module.is_reserved(name)

        if is_free(stem):
            return stem
        numbered = (f"{stem}_{number}" for number in itertools.count(2))
        others = itertools.chain(self._variants(var, stem), numbered)
        return next(name for name in others if is_free(name) and name not in self._own)

    def _spare(self, var: Var) -> str:
        return "_"

    def _variants(self, var: Var, stem: str) -> list[str]:
        """Names for `var`, given that another value has its own."""
        if self.dialect.module.is_reserved(stem):
            return [f"{stem}_"]
        if var.op is None:
            loop = self._regions[-1] if self._regions else None
            if loop and var in loop.indexes:
                return [*"jkm"] if stem == "i" else []
            is_start = loop and self.holders.get(stem) in [*map(self.schedule.behind, loop.inits)]
            return [f"current_{stem}"] if is_start else []
        if var.made_by(lists.pop):
            return [f"previous_{stem}"]
        is_update = self.holders.get(stem) in set(self.schedule.leaves(var.op.free_variables()))
        return [f"new_{stem}"] if is_update or var in self._wishes else []

    def declare(self, var: Var, wanted: str | None = None) -> str:
        name = super().declare(var, wanted)
        self.temporaries.note_value(name, var)
        return name

    def _may_succeed(self, var: Var, source: Var) -> bool:
        return var.name == source.name

    def _quote(self, op: Op, gap: bool, is_shown: bool = True) -> list[Node]:
        """Not one that is still the latest quote, nor the head of a block from within it."""
        is_shown = line_of(op) not in (self._shown, *map(line_of, self._regions))
        written = super()._quote(op, gap, is_shown)
        self._shown = line_of(op) if written and is_shown else self._shown
        return written

    def operands(self, op: Op) -> list[Node]:
        nodes = super().operands(op)
        if op.is_call or op.prim is lists.push:
            self.temporaries.note_operands(op, nodes)
        return nodes

    def body(self, finish: Callable[[list[Node]], list[Node]]) -> list[Node]:
        written = super().body(finish)
        if written[1:] and isinstance(written[-1], gast.Return):
            name = getattr(written[-1].value, "id", "result")
            if not name.isidentifier() and (value := _assigned(written[-2], name)):
                written[-2:] = [gast.Return(value)]  # so that it stays below its line's quote
        return written

    def _plain(self, op: Op) -> list[Node]:
        written = super()._plain(op)
        match written:
            case [gast.Assign(targets=[gast.Name() as target], value=gast.BinOp() as value)]:
                if getattr(value.left, "id", None) == target.id and self._can_overwrite(op):
                    return [gast.AugAssign(target, value.op, value.right)]
            case [gast.AugAssign(target=target) as update] if op.results and _is_spelled_out(op):
                return [syntax.assign(target, gast.BinOp(target, update.op, update.value))]
        return written

    def _can_overwrite(self, op: Op) -> bool:
        """Whether the first operand is an array like the result, which nothing else has seen."""
        old, made = op.args[0], op.args[0].op
        is_new = made and (isinstance(made.prim, Elementwise) or made.prim is reductions.matmul)
        is_alike = (old.type, old.shape) == (op.result.type, op.result.shape)
        is_private = self.schedule.used[old] == 1 and old not in self.schedule.inlined
        return bool(op.prim.signs and is_new and is_alike and is_private)

    def _if(self, op: Op) -> list[Node]:
        self._regions.append(op)
        (branch,) = super()._if(op)
        self._regions.pop()
        match branch.body, branch.orelse:
            case [gast.Assign(targets=[gast.Name() as target]) as first], [gast.Assign() as second]:
                if getattr(second.targets[0], "id", None) == target.id:
                    chosen = syntax.choice(branch.test, first.value, second.value)
                    return [syntax.assign(target, chosen)]
        return [branch]

    def _loop(self, op: Op) -> list[Node]:
        self._regions.append(op)
        written = super()._loop(op)
        self._regions.pop()
        if op.is_for and op.args[1].made_by(extents.dim) and self.schedule.used[op.indexes[0]]:
            _iterate_directly(written[-1])
        for position, pair in enumerate(zip(op.carried, op.results, strict=True)):
            if not any(map(self.schedule.used.get, pair)) and isinstance(op.inits[position], Const):
                name = self.names[pair[0]]
                written = [x for x in written if _assigned(x, name) is None]
                if position == op.attrs["until"]:
                    written[-1].body = _breaking(written[-1].body[:-1], name) or written[-1].body
        return written


def _is_spelled_out(op: Op) -> bool:
    """Whether the user wrote `x = x * y`, and not `x *= y`."""
    return op.loc is not None and op.loc.text.lstrip().startswith(f"{op.result.name} = ")


def _assigned(statement: Node, name: str) -> Node | None:
    is_set = isinstance(statement, gast.Assign) and getattr(statement.targets[0], "id", "") == name
    return statement.value if is_set else None


def _breaking(body: list[Node], flag: str) -> list[Node] | None:
    """`body`, with a `break` in the place of `flag`, if setting that is the last thing it does."""
    *before, last = body or [gast.Pass()]
    if any(flag in syntax.names_in(statement) for statement in before):
        return None
    if isinstance(last, gast.If) and flag not in syntax.names_in(last.test):
        then, otherwise = _breaking(last.body, flag), _breaking(last.orelse, flag)
        if then is None or otherwise is None:
            return None
        if not then:
            return [*before, syntax.conditional(syntax.negated(last.test), otherwise)]
        return [*before, syntax.conditional(last.test, then, otherwise)]
    match _assigned(last, flag):
        case None:
            return None
        case gast.Constant(value=is_set):
            return [*before, gast.Break()] if is_set else before
    return [*before, syntax.conditional(last.value, [gast.Break()])]


def _iterate_directly(loop: Node) -> None:
    """`for row in rows`, where the index serves only to fetch the row."""
    forwards = loop.iter if loop.iter.func.id == "range" else loop.iter.args[0]
    fetch = next((statement for statement in loop.body if not _is_preamble(statement)), None)
    match forwards.args, getattr(fetch, "targets", None), getattr(fetch, "value", None):
        case [gast.Call(args=[array])], [gast.Name() as item], gast.Subscript() as entry:
            rest = [statement for statement in loop.body if statement is not fetch]
            is_needed = any(loop.target.id in syntax.names_in(statement) for statement in rest)
            wanted = gast.Subscript(array, loop.target, gast.Load())
            if (
                not is_needed
                and isinstance(array, gast.Name)
                and gast.dump(entry) == gast.dump(wanted)
            ):
                loop.target, loop.body = item, rest
                loop.iter = array if forwards is loop.iter else syntax.call("reversed", [array])


def _is_preamble(statement: Node) -> bool:
    """A quote, or the fetching of what an iteration has saved."""
    match getattr(statement, "value", None):
        case gast.Call(func=gast.Attribute(attr="pop")):
            return True
    return isinstance(statement, gast.Expr) and isinstance(statement.value, gast.Constant)

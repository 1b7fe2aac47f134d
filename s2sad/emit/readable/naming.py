"""Names the values that the user did not, each for what it is.

    np.exp(scores)    exp_scores        y - seen    y_minus_seen        x[i]    x_i

An expression with no such short name is called after the variable that its line sets: the sum
within `error = ...` is `error_sum`. A derivative has `d_` before the name of its primal.
Two values share a name only if they are the same expression, computed again or saved.
"""

from __future__ import annotations

import ast
import builtins
import itertools
import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import cast

import gast

from s2sad.emit import syntax
from s2sad.emit.module import Module
from s2sad.emit.readable.descriptions import descriptions, short_name
from s2sad.emit.readable.folding import is_derivative
from s2sad.emit.syntax import Node
from s2sad.errors import Location
from s2sad.gast_conversion import gast_to_ast
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, Var
from s2sad.primitives import functions, lists

_ASSIGNED = re.compile(r"\s*(?:\w+\.)*(\w+)[^=(]*?(?<![<>!=])=(?!=)")
_STATEMENTS = {"if": "test", "elif": "test", "while": "test", "assert": "test", "for": "loop"}


@dataclass
class _Temporary:
    var: Var
    users: Sequence[Op | Block]
    mentions: list[Node] = field(default_factory=list)
    definition: Node | None = None
    start: int = 0  # the statements over which it is in use
    end: int = 0
    defined_at: int = 0
    name: str | None = None


class Temporaries:
    """Those of one module. Until its function is written, each has a name that Python rejects."""

    def __init__(self, module: Module, aliases: Aliases) -> None:
        self.module, self.aliases = module, aliases
        self._all: dict[str, _Temporary] = {}
        self._records: dict[Hashable, tuple[Op, list[Node]]] = {}  # what is pushed on each list
        self._meanings: dict[str, Hashable] = {}

    def add(self, var: Var, users: Sequence[Op | Block]) -> str:
        placeholder = f"<{len(self._all)}>"
        self._all[placeholder] = _Temporary(var, users)
        return placeholder

    def note_record(self, push: Op, fields: list[Node]) -> None:
        self._records.setdefault(self.aliases.of(push.args[0]), (push, fields))

    def name_those_in(self, definition: Node) -> None:
        found: dict[str, _Temporary] = {}
        taken = self._scan([definition], found, itertools.count(1))
        holders: dict[str, tuple[Hashable, int]] = {}  # what a name means, and until when
        for temporary in sorted(found.values(), key=lambda each: each.defined_at):
            meaning, stems = self._describe(temporary)

            def is_open(name: str, meaning: Hashable = meaning) -> bool:
                is_taken = name in taken or self.module.is_reserved(name) or hasattr(builtins, name)
                return not is_taken and holders.get(name, (meaning,))[0] == meaning

            stem = next(filter(is_open, map(syntax.as_name, stems)), syntax.as_name(stems[0]))
            numbered = itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2)))
            name = next(
                x
                for x in filter(is_open, numbered)
                if x not in holders or holders[x][1] < temporary.start
            )
            holders[name], self._meanings[name] = (meaning, temporary.end), meaning
            temporary.name = name
            for node in temporary.mentions:
                node.id = name

    def _scan(
        self, body: list[Node], found: dict[str, _Temporary], clock: Iterator[int]
    ) -> set[str]:
        """Note where each temporary is mentioned. Returns all the names that are."""
        names: set[str] = set()
        for statement in body:
            now, inside = next(clock), set[str]()
            blocks = [getattr(statement, part, []) for part in ("body", "orelse")]
            parts = (x for x in gast.iter_child_nodes(statement) if not isinstance(x, gast.stmt))
            for node in (n for part in parts for n in gast.walk(part) if isinstance(n, gast.Name)):
                inside.add(node.id)
                if temporary := self._all.get(node.id):
                    found[node.id], temporary.start = temporary, temporary.start or now
                    temporary.end = now
                    temporary.mentions.append(node)
            if isinstance(statement, gast.Assign):
                self._note_definition(statement.targets[0], statement.value, now)
            elif isinstance(statement, gast.For):
                self._note_definition(
                    statement.target, syntax.expression("_0[...]", statement.iter), now
                )
            inside = inside.union(*(self._scan(block, found, clock) for block in blocks))
            if isinstance(statement, gast.For | gast.While):  # what it reads lasts to its end
                end = next(clock)
                for temporary in (found[name] for name in inside & found.keys()):
                    temporary.end = end if temporary.start <= now else temporary.end
            names |= inside
        return names

    def _note_definition(self, target: Node, value: Node, now: int) -> None:
        """Of those on several paths, the first that is not a constant says the most."""
        targets = getattr(target, "elts", [target])
        values = value.elts if isinstance(value, gast.Tuple) else [value] * len(targets)
        for name, node in zip(targets, values, strict=False):
            temporary = self._all.get(getattr(name, "id", ""))
            if temporary and isinstance(temporary.definition, gast.Constant | None):
                temporary.definition, temporary.defined_at = node, now

    def _describe(self, temporary: _Temporary) -> tuple[Hashable, list[str]]:
        """What it means, and names for that, the best first."""
        var, node, users = temporary.var, temporary.definition, temporary.users
        made = var.op
        if made and made.prim in (lists.pop, lists.get):
            push, fields = self._records.get(self.aliases.of(made.args[0]), (None, []))
            if push is None:
                return var, ["saved_value"]
            position = made.results.index(var)
            node, made, users = fields[position], push.args[1 + position].op, []
        if node is None:
            return var, ["items" if var.type.is_list else "array" if var.type.rank else "number"]
        tree, names = cast(ast.expr, gast_to_ast(node)), []
        for name in (part for part in ast.walk(tree) if isinstance(part, ast.Name)):
            name.id = name.id in self._all and self._all[name.id].name or name.id
            names.append(name.id)
        if made is not var.op and isinstance(tree, ast.Name) and tree.id.isidentifier():
            return self._meanings.get(tree.id, var), [tree.id, f"previous_{tree.id}"]
        place = made.loc if made else next((x.loc for x in users if isinstance(x, Op)), None)
        stems, is_linear = descriptions(tree, _owner(place)), any(map(is_derivative, names))
        if written := _as_written(place, users, is_linear):
            if is_linear:
                stems = [*(f"d_{stem}" for stem in descriptions(*written)), *stems]
            elif not short_name(tree):
                stems = [descriptions(*written)[0], *stems]
        is_one_of_many = made is not None and made is var.op and not made.blocks
        return (ast.dump(tree), made.results.index(var) if made and is_one_of_many else 0), stems


def _owner(place: Location | None) -> str:
    """The variable that the line sets, or else the function that it is in."""
    if place is None:
        return "result"
    if role := _STATEMENTS.get(place.text.split()[0] if place.text.split() else ""):
        return role
    assigned = None if place.text.split()[:1] == ["return"] else _ASSIGNED.match(place.text)
    name = assigned[1] if assigned else place.function
    return name.strip("_") or "result" if name.isidentifier() else "result"


def _as_written(
    own: Location | None, users: Sequence[Op | Block], is_derivative: bool
) -> tuple[ast.expr, str] | None:
    """The user's expression whose value, or whose derivative, a temporary holds, and its owner.

    A value goes on into a larger expression. A cotangent goes the other way, into the reverse of
    the expression that it belongs to.
    """

    def contains(outer: Location, inner: Location) -> bool:
        is_within = outer.column <= inner.column and inner.end_column <= outer.end_column
        return is_within and (outer.file, outer.line) == (inner.file, inner.line)

    steps = [x for x in users if isinstance(x, Op) and not x.prim.writes]
    places = [
        x.loc
        for x in steps
        if x.loc and not (own and contains(own, x.loc) and contains(x.loc, own))
    ]
    if own and any(contains(place, own) for place in places):
        places = [own]
    else:
        places = [x.loc for x in steps if x.loc in places and x.prim is not functions.add and x.loc]
        if not is_derivative or len({(place.file, place.line) for place in places}) != 1:
            return None
    start, end = min(x.column for x in places), max(x.end_column for x in places)
    try:
        return ast.parse(places[0].text[start:end], mode="eval").body, _owner(places[0])
    except (SyntaxError, ValueError, RecursionError):  # it goes on to another line
        return None


def name_tapes(entry: Function, aliases: Aliases) -> None:
    """Where there are several, call each after what it holds."""
    tapes: list[Value] = [
        var for block in entry.all_blocks() for var in block.defined() if var.type.is_list
    ]
    tapes = [tape for tape in tapes if tape.name == "saved"]
    for tape in tapes if len(set(map(aliases.of, tapes))) > 1 else ():
        pushes = (op for op in aliases.of(tape).writes if op.prim is lists.push)
        record = next(pushes).args[1:]
        if names := [value.name for value in record if value.name]:
            is_pair = len(names) == len(record) == 2
            tape.name = f"saved_{names[0]}_" + (f"and_{names[1]}" if is_pair else "etc")

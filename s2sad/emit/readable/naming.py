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
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import gast

from s2sad.emit import syntax
from s2sad.emit.module import Module
from s2sad.emit.readable.descriptions import Span, descriptions, short_name, written_expression
from s2sad.emit.readable.rewrites import is_derivative
from s2sad.emit.syntax import Node
from s2sad.gast_conversion import gast_to_ast
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Op, Value, Var
from s2sad.primitives import decompositions, extents, linalg, lists

_RESULTS = {
    linalg.lu: "lu pivots is_regular",
    linalg.slogdet: "det_sign log_det",
    decompositions.cholesky: "cholesky is_definite",
    decompositions.eigh: "eigenvalues eigenvectors has_converged",
    decompositions.scipy_eigh: "eigenvalues eigenvectors has_converged",
    decompositions.svd: "left_vectors singular_values right_vectors has_converged",
    decompositions.qr: "qr_q qr_r",
    extents.slice_length: "slice_length",
    extents.placement: "distance first_stride second_stride",
}

Users = Mapping[Value, Sequence[Op | Block]]


@dataclass
class _Temporary:
    users: Users
    values: list[Var] = field(default_factory=list)  # more than one, if a loop or a branch sets it
    mentions: list[Node] = field(default_factory=list)
    definitions: list[tuple[int, Node]] = field(default_factory=list)  # each with its statement
    start: int = 0  # the statements over which it is in use
    end: int = 0
    name: str | None = None
    meaning: Hashable = None
    span: Span | None = None  # what it is computed for
    holds: Span | None = None  # what it is the value of

    @property
    def definition(self) -> tuple[int, Node]:
        """The one that says the most."""
        plainness = {gast.Name: 1, gast.Constant: 2}
        return min(self.definitions, key=lambda x: plainness.get(type(x[1]), 0), default=(0, None))


class Temporaries:
    """Those of one module. Until its function is written, each has a name that Python rejects."""

    def __init__(self, module: Module, aliases: Aliases) -> None:
        self.module, self.aliases = module, aliases
        self._all: dict[str, _Temporary] = {}
        self._stems: dict[Span | None, str] = {}
        # What goes into each field of a list, and into each parameter of a function.
        self._sources: dict[Hashable, tuple[Value, Node, _Temporary | None]] = {}

    def add(self, users: Users) -> str:
        placeholder = f"<{len(self._all)}>"
        self._all[placeholder] = _Temporary(users)
        return placeholder

    def note_value(self, name: str, var: Var) -> None:
        if name in self._all:
            self._all[name].values.append(var)

    def note_operands(self, op: Op, nodes: list[Node]) -> None:
        """`op` is a call or a push. What comes out at the other end is named for what goes in."""
        fields = ((self.aliases.of(op.args[0]), k - 1) for k in itertools.count())
        for key, value, node in zip(
            op.callee.params if op.is_call else fields, op.args, nodes, strict=False
        ):
            self._sources.setdefault(key, (value, node, self._all.get(getattr(node, "id", ""))))

    def name_those_in(self, function: Node) -> None:
        found: dict[str, _Temporary] = {}
        taken = self._scan([function], found, itertools.count(1))
        holders: dict[str, _Temporary] = {}

        def is_unused(name: str) -> bool:
            return not (name in taken or self.module.is_reserved(name) or hasattr(builtins, name))

        def choose(new: _Temporary) -> str:
            described = list(map(syntax.as_name, self._describe(new)))
            stems = list(filter(is_unused, described)) or [f"{described[0]}_value"]
            # The copies of one line are numbered. Other values look for a name of their own.
            rivals = ((name, holders.get(name, new)) for name in stems)
            stem = next(
                (x for x, old in rivals if old.span == new.span or old.meaning == new.meaning),
                stems[0],
            )
            for name in itertools.chain([stem], (f"{stem}_{k}" for k in itertools.count(2))):
                old = holders.get(name)
                if is_unused(name) and (
                    not old or (old.meaning == new.meaning and old.end < new.start)
                ):
                    break
            holders[name], self._stems[new.holds] = new, stem
            return name

        for temporary in sorted(found.values(), key=lambda each: each.definition[0]):
            temporary.name = choose(temporary)
            for node in temporary.mentions:
                node.id = temporary.name

    def _scan(
        self, body: list[Node], found: dict[str, _Temporary], clock: Iterator[int]
    ) -> set[str]:
        """Note where each temporary is mentioned. Returns all the names that are."""
        names: set[str] = set()
        for statement in body:
            now, inside = next(clock), set[str]()
            parts = (x for x in gast.iter_child_nodes(statement) if not isinstance(x, gast.stmt))
            for node in (n for part in parts for n in gast.walk(part) if isinstance(n, gast.Name)):
                inside.add(node.id)
                if temporary := self._all.get(node.id):
                    found[node.id], temporary.start = temporary, temporary.start or now
                    temporary.end = now
                    temporary.mentions.append(node)
            for target, value in _assignments(statement):
                if temporary := self._all.get(getattr(target, "id", "")):
                    temporary.definitions.append((now, value))
            blocks = [getattr(statement, part, []) for part in ("body", "orelse")]
            inside = inside.union(*(self._scan(block, found, clock) for block in blocks))
            if isinstance(statement, gast.For | gast.While):  # what it reads lasts to its end
                end = next(clock)
                for temporary in (found[name] for name in inside & found.keys()):
                    temporary.end = end if temporary.start <= now else temporary.end
            names |= inside
        return names

    def _describe(self, temporary: _Temporary) -> list[str]:
        """Names for it, the best first. This notes what it means, and where it comes from."""
        values, node = temporary.values, temporary.definition[1]
        var = next((x for x in values if x.op and not x.op.blocks), values[0])
        temporary.meaning = var
        fetch = var.made_by(lists.pop, lists.get)
        key = (self.aliases.of(fetch.args[0]), fetch.results.index(var)) if fetch else var
        if key in self._sources:
            value, node, source = self._sources[key]
            if source and source.name:
                temporary.meaning = source.meaning
                return [source.name, f"previous_{source.name}"]
            if isinstance(node, gast.Name) and node.id.isidentifier():
                return [node.id, f"previous_{node.id}"]
            var = value if isinstance(value, Var) else var
        if node is None:
            return ["items" if var.type.is_list else "array" if var.type.rank else "number"]
        tree = cast(ast.expr, gast_to_ast(node))
        names = [part for part in ast.walk(tree) if isinstance(part, ast.Name)]
        for name in (name for name in names if name.id in self._all):
            name.id = self._all[name.id].name or name.id
        made = var.op
        temporary.meaning = ast.dump(tree), made and not made.blocks and made.results.index(var)
        is_linear = any(is_derivative(name.id) for name in names)
        temporary.span = own = Span.of(made.loc) if made and made.loc else None
        users = [x for v in values for x in temporary.users.get(v, ()) if isinstance(x, Op)]
        stems = descriptions(tree, own)
        if made and made.attrs.get("is_shadow"):
            is_linear, stems = True, ["array"]
        if made and made.prim in _RESULTS:
            return [_RESULTS[made.prim].split()[made.results.index(var)]]
        if made and made.is_call and made.results[1:]:
            result = made.callee.body.results[made.results.index(var)]
            inside = Span.of(result.op.loc).names() if result.op and result.op.loc else []
            return [result.name] if result.name else [*inside, *stems]
        written = written_expression(own, users, is_linear)
        if not is_linear:
            temporary.holds = written
            return [*written.names(), *stems] if written and not short_name(tree) else stems
        primal = self._stems.get(written) if written else None
        stems = [*filter(None, [primal]), *(written.names() if written else ()), *stems]
        return [stem if re.search("(^|_)d_", stem) else f"d_{stem}" for stem in stems]


def _assignments(statement: Node) -> Iterable[tuple[Node, Node]]:
    match statement:
        case gast.For():
            return [(statement.target, syntax.expression("_0[...]", statement.iter))]
        case gast.AugAssign():
            return [(statement.target, gast.BinOp(statement.target, statement.op, statement.value))]
        case gast.Assign(targets=[gast.Tuple(elts=targets)], value=value):
            is_parallel = isinstance(value, gast.Tuple)
            return zip(
                targets, value.elts if is_parallel else itertools.repeat(value), strict=False
            )
        case gast.Assign():
            return [(statement.targets[0], statement.value)]
    return []

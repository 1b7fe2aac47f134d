"""Finds which inputs each output depends on, along the path taken.

    d_u = y * d_x + x * d_y    ->    d_u = a new node, with edges to d_x and d_y
    d_a[i] = d_u                     d_a[i] = d_u

The forward derivative is rewritten with a set of inputs for each tangent: the index domains of
Griewank and Walther, "Evaluating Derivatives" (2008). A set is a node of a graph: 0 is the empty
one, the seeds name the single inputs, and each sum makes a new node with an edge to each of its
terms. The function takes the first free node, and returns the edges.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.autodiff.seeds import SeedFollower
from s2sad.ir import builder as b
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.nodes import Const, Function, Op, Value, Var
from s2sad.ir.shapes import broadcast_shapes
from s2sad.ir.types import INT, Type, array
from s2sad.primitives import arrays, effects, extents, lists, reductions, routines, writes
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import maximum, minimum, where

_NODE, _NODES = Type(INT.dtype), array(INT.dtype, 1)
_MOVES = (Family.COPY, Family.REARRANGEMENT)


def _common_lengths(values: Sequence[Value]) -> list[Value]:
    return list(map(b.measure, broadcast_shapes([value.shape for value in values])))


class Log:
    """Rows of integers, noted one at a time or in batches."""

    def __init__(self, width: int, name: str) -> None:
        self.single = b.named(lists.new(fields=(_NODE,) * width), name)
        self.batches = b.named(lists.new(fields=(_NODES,) * width), f"batches_of_{name}")

    def add(self, *row: Value) -> None:
        """Numbers, or vectors of one length."""
        lists.push(self.batches if row[0].type.is_array else self.single, *row)

    def columns(self) -> list[Value]:
        def count(position: Value, state: list[Value]) -> list[Value]:
            return [state[0] + b.dims(b.emit(lists.get, [self.batches, position])[0])[0]]

        def single(position: Value, _: list[Value]) -> list[Value]:
            for end, node in zip(ends, b.emit(lists.get, [self.single, position]), strict=True):
                writes.store(end, node, position, add=False)
            return []

        def batch(position: Value, state: list[Value]) -> list[Value]:
            vectors = b.emit(lists.get, [self.batches, position])
            stop = state[0] + b.dims(vectors[0])[0]
            for end, nodes in zip(ends, vectors, strict=True):
                writes.assign(arrays.view(end, [(state[0], stop, Const(None))]), nodes, add=False)
            return [stop]

        singles, batches = lists.length(self.single), lists.length(self.batches)
        (total,) = b.for_range(0, batches, [singles], count)
        ends = [arrays.new([total], INT.dtype, None) for _ in self.single.type.fields or ()]
        b.for_range(0, singles, [], single)
        b.for_range(0, batches, [singles], batch)
        return ends


class _Graph:
    def __init__(self, first: Value) -> None:
        self.counts = arrays.new([1], INT.dtype, "nodes")
        writes.store(self.counts, first, 0, add=False)
        self.edges = Log(2, "edges")

    def nodes(self, lengths: Sequence[Value]) -> Value:
        first, size = arrays.load(self.counts, 0), extents.product(lengths)
        writes.store(self.counts, size, 0, add=True)
        return arrays.reshape(first + arrays.arange(size), *lengths) if lengths else first

    def link(self, parents: Value, children: Value) -> None:
        lengths = _common_lengths([parents, children])
        if not lengths:
            pair = (arrays.load(v) if v.type.is_array else v for v in (parents, children))
            self.edges.add(*(b.convert(v, _NODE) for v in pair))
            return
        size = extents.product(lengths)
        flat = [
            arrays.reshape(arrays.copy(arrays.broadcast(v, *lengths)), size)
            for v in (parents, children)
        ]
        kept = routines.flatnonzero(flat[1].ne(0))
        self.edges.add(*(arrays.take(v, kept, unique=True) for v in flat))

    def union(self, lengths: Sequence[Value], *sets: Value) -> Value:
        joint = self.nodes(lengths)
        for part in sets:
            self.link(joint, part)
        return joint

    def results(self) -> list[Value]:
        """The number of nodes, then the two ends of the edges."""
        return [arrays.load(self.counts, 0), *self.edges.columns()]


class _Patterns(SeedFollower):
    graph: _Graph

    def new_type(self, of: Type) -> Type:
        return array(INT.dtype, of.rank, "C" if of.layout == "C" else "A") if of.is_array else _NODE

    def lift(self, value: Value, like: Type) -> Value:
        if not like.is_array:
            return b.placeholder(_NODE)
        return arrays.allocate(*b.dims(value), dtype=INT.dtype, zeroed=True)

    def follow(self, op: Op) -> Sequence[Value]:
        args = self.get_all(op.args)
        if op.prim.writes:
            self._write(op, args[0], self.marked(op.args[1]), args[2:])
            return []
        if op.family in _MOVES or op.prim is effects.stop_gradient:
            return b.emit(op.prim, args, op.attrs)
        if op.prim in (arrays.allocate, arrays.pack):
            entries = args if op.prim is arrays.allocate else list(map(self.marked, op.args))
            zeroed = {"zeroed": True} if op.prim is arrays.allocate else {}
            return b.emit(op.prim, entries, {**op.attrs, "dtype": INT.dtype, **zeroed})
        nodes = self._computed(op, args)
        results = self._dense(op, args) if nodes is None else [nodes]
        pairs = zip(op.results, results, strict=True)
        return [arrays.copy(new) if old.type.is_array else new for old, new in pairs]

    def _write(self, op: Op, target: Value, source: Value, index: list[Value]) -> None:
        attrs = {**op.attrs, "add": False}
        if op.attrs["add"] and op.prim is writes.scatter:
            # Where an entry is named twice, the last node stays, and gathers both terms.
            old = arrays.take(target, *index, unique=False)
            writes.scatter(target, self.graph.nodes(b.dims(old)), *index, **attrs)
            now = arrays.take(target, *index, unique=False)
            self.graph.link(now, old)
            self.graph.link(now, source)
            return
        if op.attrs["add"]:
            old = arrays.load(target, *index) if op.prim is writes.store else target
            source = self.graph.union(b.dims(old), old, source)
        b.emit(op.prim, [target, source, *index], attrs)

    def _computed(self, op: Op, args: list[Value]) -> Value | None:
        graph = self.graph
        if op.prim is where:
            return where(args[0], *map(self.marked, op.args[1:]))
        if isinstance(op.prim, Elementwise):
            sets = [self.get(v) for v in op.args if self.is_marked(v)]
            lengths = _common_lengths(args)
            if len(sets) > 1:
                return graph.union(lengths, *sets)
            if op.result.type.is_array:
                return arrays.broadcast(sets[0], *lengths)
            return arrays.load(sets[0]) if sets[0].type.is_array else sets[0]
        if op.prim is reductions.sum_to:
            return graph.union(args[1:], args[0])
        if op.prim is reductions.total:
            joint = graph.nodes(
                [n for k, n in enumerate(b.dims(args[0])) if k not in op.attrs["axes"]]
            )
            graph.link(arrays.expand(joint, op.attrs["axes"]), args[0])
            return joint
        if op.prim is reductions.matmul:
            return self._product(op, *args)
        if op.prim is routines.correlation and self.is_marked(op.args[0]):
            signal, kernel, offset, count = args
            (length,), (width,) = b.dims(signal), b.dims(kernel)
            places = arrays.expand(arrays.arange(count), [1]) + arrays.arange(width) + offset
            window = arrays.take(signal, minimum(maximum(places, 0), length - 1), unique=False)
            joint = graph.nodes([count])
            graph.link(
                arrays.expand(joint, [1]), where((places >= 0) & (places < length), window, 0)
            )
            return joint
        return None

    def _product(self, op: Op, left: Value, right: Value) -> Value:
        """A matrix that is written out in full may still be sparse, so its zeros count."""
        is_matrix = right.type.rank > 1
        joint = self.graph.nodes([*b.dims(left)[:-1], *b.dims(right)[-1:][:is_matrix]])
        inner = left.type.rank - 1
        left = arrays.expand(left, [inner + 1]) if is_matrix else left
        right = arrays.expand(right, [1]) if right.type.rank == 3 else right
        sets, factors = (left, right) if self.is_marked(op.args[0]) else (right, left)
        self.graph.link(arrays.expand(joint, [inner]), where(factors.ne(0), sets, 0))
        return joint

    def _dense(self, op: Op, args: list[Value]) -> list[Value]:
        """Every result depends on every operand. Running `op` on zeros shows the shapes."""
        hub = self.graph.union([], *(self.get(v) for v in op.args if self.is_marked(v)))

        def operand(old: Value, new: Value) -> Value:
            if not self.is_marked(old):
                return new
            return (
                arrays.allocate(*b.dims(new), dtype=old.type.dtype, zeroed=True)
                if old.type.is_array
                else b.placeholder(old.type)
            )

        results = self.unmarked_run(op, list(map(operand, op.args, args)))
        return [arrays.broadcast(hub, *b.dims(v)) if v.type.is_array else hub for v in results]


def with_sparsity(entry: Function, seeds: Sequence[Var], outputs: int) -> Function:
    follower, first = _Patterns(entry, seeds), Var(INT, "first_node")
    with b.detached(entry.loc) as prologue:
        follower.graph = _Graph(first)
    new = follower.transform(entry, outputs)
    new.body.ops[:0] = prologue.ops
    with b.extending(new.body, entry.loc):
        graph = follower.graph.results()
    new.body.results += graph
    new.result_types += [value.type for value in graph]
    new.params.append(first)
    close_over(new)
    return new

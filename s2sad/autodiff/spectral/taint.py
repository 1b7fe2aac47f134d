"""Refuses, at run time, a result that depends on vectors which are an arbitrary choice.

    w, v = eigh(a)           mark_v = where(is_repeated(w), nan, 1.0)
    y = sum(v * c)     ->    mark_y = sum(chain(mark_v, c != 0))
                             check(not isnan(mark_y))

This is dynamic taint analysis (Schwartz, Avgerinos and Brumley, IEEE Symposium on Security and
Privacy, 2010), entry by entry. A mark is NaN if the entry depends on such vectors, 0 if it is zero
all around this point, and otherwise positive. Marks move as the entries do, and zero wins in their
products. The derivative's own zeros could not tell as much: in `(v * log(w)) @ v.T` at the
identity, no cotangent reaches `v`, and yet its turning matters.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.companions import Companions
from s2sad.autodiff.forward import conform
from s2sad.autodiff.spectral.markers import overridden, tainted, without
from s2sad.autodiff.spectral.ties import kind_of
from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Derivation, Function, Op, Value
from s2sad.primitives import arrays, effects, reductions
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.functions import chain, divide, isnan, maximum, minimum, where
from s2sad.primitives.linalg import MatrixRoutine, resized, swapped

_OF_VECTORS = (
    "the result depends on {} that are not unique here, or nearly so, and have no derivative"
)
_AS_FUNCTION = "write a function of the matrix, such as {}, or move off this point"


class _Dependence(Activity):
    """Of the values themselves, whatever overrides their derivatives."""

    def _edges(self, op: Op) -> Iterator[tuple[Hashable, Hashable]]:
        if op.prim is overridden and len(op.args) > 1:
            yield self.memory.node(op.args[0]), self.memory.node(op.result)
        else:
            yield from super()._edges(op)


def _summed(mark: Value, kept: int = 0) -> Value:
    axes = tuple(range(kept, mark.type.rank))
    if axes:
        return reductions.total(mark, axes=axes)
    return arrays.load(mark) if mark.type.is_array and not kept else mark


def _of_product(left: Value, right: Value) -> Value:
    """Of a matrix product, by whole rows and columns, which is cheaper than a second product."""
    if right.type.rank == 1:
        return reductions.total(chain(left, right), axes=(left.type.rank - 1,))
    last = right.type.rank - 1
    if left.type.rank == 1:
        return reductions.total(chain(arrays.expand(left, [1]), right), axes=(0,))
    across = arrays.expand(reductions.total(right, axes=(last,)), [last - 1])
    down = arrays.expand(reductions.total(left, axes=(last - 1,)), [last])
    rows = reductions.total(chain(left, where(across.eq(0), 0.0, 1.0)), axes=(last,))
    columns = reductions.total(chain(where(down.eq(0), 0.0, 1.0), right), axes=(last - 1,))
    return chain(arrays.expand(rows, [last]), arrays.expand(columns, [last - 1]))


class _Marks(Companions):
    """For the `flags` of one line."""

    def __init__(self, entry: Function, derivation: Derivation, flags: Sequence[Op]) -> None:
        self.flags, self.varying = set(flags), _Dependence(entry, derivation)
        # What is made of the eigenvalues has marks too, for its zeros.
        origins = {op.attrs["site"].loc for op in flags}
        sites = (op for op in entry.all_ops() if op.loc in origins and "order" in op.attrs)
        made = [x for op in sites for x in op.results]
        sources = [x for x in (*made, *(op.result for op in flags)) if x.type.is_inexact]
        activity = _Dependence(entry, derivation, sources)
        super().__init__(activity, activity.split_off_passive_calls())

    def has_companion(self, value: Value) -> bool:
        return self.activity.is_active(value)

    def companion(self, value: Value) -> Value:
        if value in self.companions:
            return self.companions[value]
        if self.varying.is_active(value):
            return conform(b.as_value(1.0), value, own=False)
        return conform(value.ne(0), value, own=False)

    def follow(self, op: Op) -> None:
        marks = [self.companion(x) if x.type.is_inexact else None for x in op.args]
        if op.prim.writes:
            marks[1] = marks[1] or op.args[1].ne(0)
            op.prim.tangent(op, marks, False)
        b.append(op)
        if op.prim.is_view(op):
            self.companions[op.result] = b.emit(op.prim, [marks[0], *op.args[1:]], op.attrs)[0]
        elif op.prim is arrays.allocate:
            self.companions[op.result] = b.emit(op.prim, op.args, op.attrs | {"zeroed": True})[0]
        else:
            for result in filter(self.has_companion, op.results):
                own = any(map(self.memory.is_shared, (result, *op.args)))
                self.companions[result] = conform(self._mark(op, marks, result), result, own)

    def _mark(self, op: Op, marks: Sequence[Value | None], result: Value) -> Value | None:
        given = [mark or x.ne(0) for mark, x in zip(marks, op.args, strict=True) if _is_data(x)]
        if op in self.flags:
            return chain(given[0], op.args[1])
        if op.prim is tainted or (op.prim is overridden and len(op.args) > 1):
            return given[0]
        if (op.prim.linear or op.prim in (swapped, resized)) and any(marks):
            return op.prim.tangent(op, marks, False)[0]
        if op.prim is where:
            return where(op.args[0], *given[1:])
        if op.prim is reductions.matmul:
            return minimum(_of_product(*given), 1.0)
        if isinstance(op.prim, Elementwise):
            return minimum(_elementwise(op, given), 1.0)
        operands = (op.args[k] for k in op.prim.differentiable(op))
        flowing = [self.companions[x] for x in operands if x in self.companions]
        if op.family is Family.REDUCTION and flowing:
            return reductions.total(flowing[0], axes=op.attrs["axes"])
        kept = int(isinstance(op.prim, MatrixRoutine) and result.type.rank > 0)
        total = sum((_summed(mark, kept) for mark in flowing), b.as_value(1.0))
        return arrays.expand(minimum(total, 1.0), range(1, result.type.rank))


def _is_data(value: Value) -> bool:
    return value.type.is_array or value.type.is_scalar


def _elementwise(op: Op, marks: Sequence[Value]) -> Value:
    first, last = (b.convert(mark, op.result.type) for mark in (marks[0], marks[-1]))
    if op.family is Family.PRODUCT:
        return chain(first, last)
    if op.prim is divide:
        return chain(first, last + 1.0)
    if op.prim in (maximum, minimum):
        p, q = op.args if op.prim is maximum else op.args[::-1]
        return where(p > q, first, where(q > p, last, first + last))
    return sum(marks, b.convert(op.result.ne(0), op.result.type))


def _refusal(site: Op) -> str:
    what, form = kind_of(site).arbitrary
    error = UnsupportedError(_OF_VECTORS.format(what), site.loc, _AS_FUNCTION.format(form))
    return error.for_a_check()


def _by_line(entry: Function) -> dict[Hashable, list[Op]]:
    found: dict[Hashable, list[Op]] = {}
    for op in entry.all_ops():
        if op.prim is tainted:
            site = op.attrs["site"]
            found.setdefault((site.prim, str(site.loc)), []).append(op)
    return found


def refuse_ambiguous_results(entry: Function, derivation: Derivation) -> Function:
    for line in _by_line(entry):
        flags = _by_line(entry)[line]  # calls may have been pointed at copies since
        marks, site = _Marks(entry, derivation, flags), flags[0].attrs["site"]
        with b.detached(None) as prologue:
            for param in filter(marks.has_companion, entry.params):
                marks.companions[param] = conform(marks.companion(param), param, own=True)
        marks.run(prologue)
        with b.extending(entry.body, site.loc):
            for output in filter(marks.has_companion, marks.activity.outputs):
                is_sound = ~isnan(_summed(marks.companions[output]))
                effects.require(is_sound, UnsupportedError, _refusal(site))
    return without(tainted, entry)

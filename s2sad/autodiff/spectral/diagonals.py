"""Recognises diagonal matrices, and choices of columns, in the forms that they take in the IR.

    np.diag(s)          is  zeros((n, n)), then an assignment to reshape(n * n)[0 :: n + 1]  ->  s
    np.eye(n) * s       is  cast(arange(n)[:, None] == arange(n)) * s                        ->  s
    v[:, argsort(w)]    is  a take                                          ->  distinct columns

This is plain pattern matching, from no paper. It lets `invariance` see `v @ diag(s)` as `v * s`.
"""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory, root
from s2sad.ir.nodes import Const, Extent, Op, Sliced, Value, Var, constant
from s2sad.ir.shapes import extent_of
from s2sad.primitives import arrays, decompositions, functions, linalg, routines, writes

UNIT_STEPS = (Const(None).key, Const(1).key)


def is_single(extent: Extent) -> bool:
    """Whether an axis has at most one place, as after `[:1]` or `[-1:]`."""
    if isinstance(extent, Sliced):
        return (extent.start or 0, extent.stop, extent.step) in ((0, 1, 1), (-1, None, 1))
    return extent == 1


def subscripts_of(op: Op, site: Op) -> list[arrays.Subscript] | None:
    """One for each axis of the first operand, if `op` only indexes it."""
    source = op.args[0]
    if op.prim is arrays.view:
        return list(arrays.subscripts(op))
    if op.prim is arrays.take and len(op.args) == 2:
        return [op.args[1], *[arrays.WHOLE] * (source.type.rank - 1)]
    if op.prim is linalg.resized and extent_of(op.args[1]) == source.shape[1]:
        # How the rule of a full SVD leaves out the columns that only complete a basis.
        is_cut = site.prim is decompositions.svd and op.args[2].key == site.args[1].key
        if is_cut and source.shape[2] == source.shape[1]:
            return [arrays.WHOLE, arrays.WHOLE, (Const(None), op.args[2], Const(None))]
    return None


def are_distinct(indexes: Value, user: Op) -> bool:
    """Whether `indexes` is a vector that names no place twice."""
    if indexes.type.rank != 1:
        return False
    order = root(indexes).made_by(routines.argsort, routines.unstable_argsort)
    return user.attrs["unique"] or (order is not None and order.result.shape[0] == 1)


def diagonal_of(matrix: Value, user: Op, memory: Memory) -> Value | tuple[Value, ...] | None:
    """The diagonal, as a vector or its entries, if the rest of `matrix` is known to be zero."""
    if not isinstance(matrix, Var) or matrix.op is None or matrix.type.rank != 2:
        return None
    if matrix.shape[0] != matrix.shape[1]:
        return None
    if matrix.op.prim is arrays.allocate:
        found = _assigned(matrix.op, user, memory)
    elif memory.is_written(matrix):
        return None
    elif matrix.op.prim is arrays.pack:
        return _packed(matrix.op, memory)
    else:
        found = _masked(matrix.op, memory)
    is_sound = found and found.type.rank == 1 and not memory.is_written(found)
    return found if is_sound else None


def _assigned(made: Op, user: Op, memory: Memory) -> Value | None:
    """`np.diag(vector)`."""
    changes = memory.of(made.result).writes
    if not made.attrs["zeroed"] or len(changes) != 1 or changes[0].prim is not writes.assign:
        return None
    (target, vector), size = changes[0].args, made.args[0]
    window = target.made_by(arrays.view)
    if not window or window.attrs["pattern"] != "s" or vector.shape != made.result.shape[:1]:
        return None
    flat, start, _, step = window.args
    if not flat.made_by(arrays.reshape) or root(flat) is not made.result or constant(start) != 0:
        return None
    terms, shift = b.affine(size)
    is_diagonal = step.type == size.type and b.affine(step) == (terms, shift + 1)
    home = next(block for block in memory.entry.all_blocks() if made in block.ops)
    is_ready = changes[0] in home.ops and not memory.written_after(made.result, user)
    return vector if is_diagonal and is_ready else None


def _packed(made: Op, memory: Memory) -> Value | tuple[Value, ...] | None:
    """The same, for a small one whose size is known."""
    step = made.attrs["shape"][0] + 1
    if any(constant(entry) != 0 for k, entry in enumerate(made.args) if k % step):
        return None
    entries = tuple(made.args[::step])
    loads = [entry.made_by(arrays.load) for entry in entries]
    vector = loads[0].args[0] if loads and loads[0] else None
    if vector is None or vector.type.rank != 1 or memory.is_written(vector):
        return entries
    in_order = (
        op is not None and op.args[0] is vector and constant(op.args[1]) == k
        for k, op in enumerate(loads)
    )
    return vector if vector.shape == (len(entries),) and all(in_order) else entries


def _masked(made: Op, memory: Memory) -> Value | None:
    """`np.eye(n) * vector`."""
    for mask, vector in (made.args, made.args[::-1]) if made.prim is functions.multiply else ():
        if (small := mask.made_by(arrays.pack)) and small.attrs["shape"] == made.result.shape:
            step = small.attrs["shape"][0] + 1
            if all(constant(entry) == (k % step == 0) for k, entry in enumerate(small.args)):
                return None if memory.is_written(mask) else vector
        cast = mask.made_by(functions.cast)
        test = cast and cast.args[0].made_by(functions.equal)
        column = test and test.args[0].made_by(arrays.view)
        if test and column and column.attrs["pattern"] == "sn":
            is_whole = arrays.is_whole(next(arrays.subscripts(column)))
            if is_whole and column.args[0] is test.args[1] and test.args[1].made_by(arrays.arange):
                return None if memory.is_written(mask) else vector
    return None

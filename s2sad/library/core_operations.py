"""Reductions, products, selection and scatter: the NumPy functions that are primitives."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend import arithmetic, calls, demands, subscripts
from s2sad.frontend import values as v
from s2sad.frontend.registry import implements, method, native
from s2sad.frontend.state import fail, require
from s2sad.ir import builder as b
from s2sad.ir import shapes, types
from s2sad.ir.nodes import Value
from s2sad.ir.primitive import Primitive
from s2sad.library.support import as_array, as_dtype, as_strong, some_axes
from s2sad.primitives import arrays, extents, reductions
from s2sad.primitives import functions as f


def _reduced(prim: Primitive, source: Value, axis: Any, keepdims: Any) -> Any:
    is_lenient = not source.type.rank and demands.static(axis, "this axis") in (0, -1)
    axes = () if is_lenient else tuple(sorted(some_axes(axis, source.type.rank)))
    if not axes:
        return f.cast(source, to=source.type.element) if source.type.rank else v.known(source)
    with b.one_step():
        if prim is not reductions.total:
            size = extents.product([b.dims(source)[k] for k in axes])
            require(
                size > 0,
                ValueError,
                f"zero-size array to reduction operation {prim.name}",
                native=prim.name,
            )
        result = prim(source, axes=axes)
    if not demands.static(keepdims, "keepdims"):
        return result
    return arrays.expand(result if result.type.is_array else arrays.copy(result), axes)


@method(np.ndarray, "sum")
@implements(np.sum)
@native
def total(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    source = as_strong(a)
    wanted = np.zeros(0, source.type.dtype).sum().dtype if dtype is None else as_dtype(dtype)
    source = b.convert(source, types.scalar(wanted))
    if where is not True:
        source = arithmetic.elementwise(f.where, where, source, wanted.type(0))
    result = _reduced(reductions.total, source, axis, keepdims)
    return (
        result
        if initial is None
        else arithmetic.binary("add", result, b.convert(as_strong(initial), source.type))
    )


def _extreme(prim: Primitive, pairwise: Any, name: str, *originals: Any) -> None:
    @method(np.ndarray, name)
    @implements(*originals)
    @native
    def extreme(a: Any, axis: Any = None, *, keepdims: Any = False, initial: Any = None) -> Any:
        source = as_strong(a)
        if initial is None:
            return _reduced(prim, source, axis, keepdims)
        return calls.call(_with_initial, [extreme, pairwise, source, axis, keepdims, initial])


def _with_initial(
    extreme: Any, pairwise: Any, a: Any, axis: Any, keepdims: Any, initial: Any
) -> Any:
    start = a.dtype.type(initial)
    if a.size == 0:
        return np.sum(a, axis, a.dtype, keepdims=keepdims) + start
    return pairwise(extreme(a, axis, keepdims=keepdims), start)


_extreme(reductions.largest, np.maximum, "max", np.max, np.amax)
_extreme(reductions.smallest, np.minimum, "min", np.min, np.amin)


@implements(np.where)
@native
def where(condition: Any, /, *sides: Any) -> Any:
    if not sides:
        return nonzero(condition)
    if len(sides) != 2:
        fail(ValueError("either both or neither of x and y should be given"))
    test = arithmetic.operand(condition)
    chosen = arithmetic.elementwise(f.where, test if test.type.kind == "b" else test.ne(0), *sides)
    return chosen if chosen.type.is_array else arrays.copy(arithmetic.strong(chosen))


@method(np.ndarray, "nonzero")
@implements(np.nonzero)
@native
def nonzero(a: Any) -> tuple[Any, ...]:
    source = as_array(a)
    require(source.type.rank > 0, ValueError, "Calling nonzero on 0d arrays is not allowed")
    return tuple(subscripts.true_positions(source if source.type.kind == "b" else source.ne(0)))


@implements(np.add.at)
@native
def add_at(a: Any, indices: Any, b: Any, /) -> None:
    subscripts.add_at(a, indices, b)


@implements(np.matmul)
@native
def matmul(x1: Any, x2: Any, /) -> Any:
    left, right = as_strong(x1), as_strong(x2)
    require(
        left.type.rank > 0 and right.type.rank > 0,
        ValueError,
        "matmul: an operand has no dimensions",
    )
    element = types.scalar(types.promote(left.type, right.type))
    if element.kind == "b":
        return b.as_value(matmul(b.convert(left, types.INT), b.convert(right, types.INT))).ne(0)
    left, right = b.convert(left, element), b.convert(right, element)
    with b.one_step():
        m, n = b.dims(left)[-1], b.dims(right)[-min(2, right.type.rank)]
        require(
            m.eq(n),
            ValueError,
            "matmul: the inner dimensions differ: {} and {}",
            m,
            n,
            native="matmul",
        )
        if max(left.type.rank, right.type.rank) <= 2:
            return reductions.matmul(left, right, careful=False)
    return _stacked_matmul(left, right)


def _stacked_matmul(left: Value, right: Value) -> Any:
    if right.type.rank <= 2:
        *stack, inner = b.dims(left)
        rows = arrays.reshape(arrays.contiguous(left), extents.product(stack), inner)
        return arrays.reshape(
            reductions.matmul(rows, right, careful=False), *stack, *b.dims(right)[1:]
        )
    if left.type.rank == 1:
        return subscripts.read(
            _stacked_matmul(arrays.expand(left, [0]), right), (..., 0, slice(None))
        )
    stand_ins = [arrays.broadcast(0, *b.dims(side)[:-2]) for side in (left, right)]
    arithmetic.check_broadcast(stand_ins)
    stack = [b.measure(n) for n in shapes.broadcast_shapes([side.shape for side in stand_ins])]

    def layers(side: Value) -> Value:
        matrix = b.dims(side)[-2:]
        return arrays.reshape(
            arrays.copy(arrays.broadcast(side, *stack, *matrix)), extents.product(stack), *matrix
        )

    product = reductions.matmul(layers(left), layers(right), careful=False)
    return arrays.reshape(product, *stack, *b.dims(product)[1:])

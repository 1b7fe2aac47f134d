"""Products with few columns, for Numba source. BLAS spends most of such a one on packing.

A block of the result stays in twelve vector registers while it runs along the inner axis.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from s2sad.runtime.numba.llvm import WORD, call_c

BLOCK_ROWS = 4
BLOCK_VECTORS = 3
PANEL_DEPTH = 256


def narrow_width(number: Any) -> int:
    return BLOCK_VECTORS * (4 if str(number) == "double" else 8)


def at_most(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed("<", first, second), first, second)


def multiply_block(builder: Any, factors: Any, panel: Any, depth: Any, tile: Any) -> None:
    """tile = factors(row, k) @ panel"""
    vector = panel.type.pointee
    totals = [
        cgutils.alloca_once_value(builder, vector(None)) for _ in range(BLOCK_ROWS * BLOCK_VECTORS)
    ]
    fused = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
    with cgutils.for_range(builder, depth) as k:
        line = builder.gep(panel, [builder.mul(k.index, WORD(BLOCK_VECTORS))])
        parts = [builder.load(builder.gep(line, [WORD(j)])) for j in range(BLOCK_VECTORS)]
        for row in range(BLOCK_ROWS):
            first = builder.insert_element(vector(None), factors(row, k.index), WORD(0))
            lanes = ir.VectorType(ir.IntType(32), vector.count)(None)
            factor = builder.shuffle_vector(first, first, lanes)
            for part, total in zip(parts, totals[row * BLOCK_VECTORS :], strict=False):
                builder.store(
                    call_c(builder, fused, vector, factor, part, builder.load(total)), total
                )
    for position, total in enumerate(totals):
        builder.store(builder.load(total), builder.gep(tile, [WORD(position)]))


def multiply_narrow(builder: Any, matrices: Any, sizes: Any, add: Any) -> None:
    (c, a, b), (rows, inner, columns), number = matrices, sizes, matrices[0].start.type.pointee
    width = narrow_width(number)
    vector = ir.VectorType(number, width // BLOCK_VECTORS)
    panel, tile = (
        cgutils.alloca_once(builder, vector, size=count * BLOCK_VECTORS)
        for count in (PANEL_DEPTH, BLOCK_ROWS)
    )

    def entry(vectors: Any, i: Any, j: Any) -> Any:
        numbers = builder.bitcast(vectors, number.as_pointer())
        return builder.gep(numbers, [builder.add(builder.mul(i, WORD(width)), j)])

    with cgutils.for_range_slice(builder, WORD(0), inner, WORD(PANEL_DEPTH)) as (start, _):
        depth = at_most(builder, builder.sub(inner, start), WORD(PANEL_DEPTH))
        adds = builder.or_(add, cgutils.is_not_null(builder, start))
        with cgutils.for_range(builder, depth) as k:
            for j in range(width):  # the last column fills the rest, so the length is fixed
                own = at_most(builder, WORD(j), builder.sub(columns, WORD(1)))
                value = builder.load(b.entry(builder.add(start, k.index), own))
                builder.store(value, entry(panel, k.index, WORD(j)))
        with cgutils.for_range_slice(builder, WORD(0), rows, WORD(BLOCK_ROWS)) as (top, _):
            count = at_most(builder, builder.sub(rows, top), WORD(BLOCK_ROWS))

            def factor(row: int, k: Any) -> Any:
                own = at_most(builder, WORD(row), builder.sub(count, WORD(1)))
                return builder.load(a.entry(builder.add(top, own), builder.add(start, k)))

            multiply_block(builder, factor, panel, depth, tile)
            with cgutils.for_range(builder, count) as i, cgutils.for_range(builder, columns) as j:
                target = c.entry(builder.add(top, i.index), j.index)
                value = builder.load(entry(tile, i.index, j.index))
                total = builder.fadd(builder.load(target), value)
                builder.store(builder.select(adds, total, value), target)

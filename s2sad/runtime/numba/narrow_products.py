"""Products with few columns, for Numba source. BLAS spends most of such a one on packing.

A block of the result stays in twelve vector registers while it runs along the inner axis.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from s2sad.runtime.numba.llvm import WORD, call_c

HAS_WIDE_VECTORS = "+avx512f" in get_host_cpu_features()
VECTOR_BYTES = 64 if HAS_WIDE_VECTORS else 32
BLOCK_ROWS = 6 if HAS_WIDE_VECTORS else 4
BLOCK_VECTORS = 2 if HAS_WIDE_VECTORS else 3
PANEL_DEPTH = 256


def narrow_width(number: Any) -> int:
    return BLOCK_VECTORS * VECTOR_BYTES // (8 if str(number) == "double" else 4)


def at_most(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.icmp_signed("<", first, second), first, second)


def in_each_lane(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), count)(None))


def multiply_block(builder: Any, factors: Any, panel: Any, depth: Any) -> Any:
    """The vectors of factors(row, k) @ panel, row by row."""
    vector = panel.type.pointee
    totals = [
        cgutils.alloca_once_value(builder, vector(None)) for _ in range(BLOCK_ROWS * BLOCK_VECTORS)
    ]
    fused = f"llvm.fmuladd.v{vector.count}{vector.element.intrinsic_name}"
    with cgutils.for_range(builder, depth) as k:
        line = builder.gep(panel, [builder.mul(k.index, WORD(BLOCK_VECTORS))])
        parts = [builder.load(builder.gep(line, [WORD(j)])) for j in range(BLOCK_VECTORS)]
        for row in range(BLOCK_ROWS):
            factor = in_each_lane(builder, factors(row, k.index), vector.count)
            for part, total in zip(parts, totals[row * BLOCK_VECTORS :], strict=False):
                builder.store(
                    call_c(builder, fused, vector, factor, part, builder.load(total)), total
                )
    return [builder.load(total) for total in totals]


def write_tile(builder: Any, tile: Any, c: Any, part: Any, add: Any) -> None:
    (top, count, columns), width = part, WORD(narrow_width(tile.type.pointee))
    with cgutils.for_range(builder, count) as i, cgutils.for_range(builder, columns) as j:
        target = c.entry(builder.add(top, i.index), j.index)
        value = builder.load(builder.gep(tile, [builder.add(builder.mul(i.index, width), j.index)]))
        builder.store(builder.select(add, builder.fadd(builder.load(target), value), value), target)


def multiply_narrow(builder: Any, matrices: Any, sizes: Any, add: Any) -> None:
    """Each row of the result is contiguous."""
    (c, a, b), (rows, inner, columns), number = matrices, sizes, matrices[0].start.type.pointee
    width = narrow_width(number)
    vector = ir.VectorType(number, width // BLOCK_VECTORS)
    panel = cgutils.alloca_once(builder, vector, size=PANEL_DEPTH * BLOCK_VECTORS)
    tile = cgutils.alloca_once(builder, vector, size=BLOCK_ROWS * BLOCK_VECTORS)
    numbers, entries = (builder.bitcast(x, number.as_pointer()) for x in (panel, tile))
    with cgutils.for_range_slice(builder, WORD(0), inner, WORD(PANEL_DEPTH)) as (start, _):
        depth = at_most(builder, builder.sub(inner, start), WORD(PANEL_DEPTH))
        adds = builder.or_(add, cgutils.is_not_null(builder, start))
        with cgutils.for_range(builder, depth) as k:
            line = builder.gep(numbers, [builder.mul(k.index, WORD(width))])
            for j in range(width):  # the last column fills the rest, so the length is fixed
                own = at_most(builder, WORD(j), builder.sub(columns, WORD(1)))
                value = builder.load(b.entry(builder.add(start, k.index), own))
                builder.store(value, builder.gep(line, [WORD(j)]))
        with cgutils.for_range_slice(builder, WORD(0), rows, WORD(BLOCK_ROWS)) as (top, _):
            last = builder.sub(rows, WORD(1))
            lines = [at_most(builder, builder.add(top, WORD(k)), last) for k in range(BLOCK_ROWS)]

            def factor(row: int, k: Any) -> Any:
                return builder.load(a.entry(lines[row], builder.add(start, k)))

            totals = multiply_block(builder, factor, panel, depth)
            # Whole vectors run over the end of a row, which is harmless if later rows follow it.
            after = builder.mul(builder.sub(rows, builder.add(top, WORD(BLOCK_ROWS))), columns)
            has_room = builder.icmp_signed(">=", after, WORD(width))
            is_dense = builder.icmp_signed("==", c.down, columns)
            is_direct = builder.and_(builder.not_(adds), builder.and_(has_room, is_dense))
            with builder.if_else(is_direct) as (directly, by_tile):
                with directly:
                    for position, total in enumerate(totals):
                        row, part = divmod(position, BLOCK_VECTORS)
                        target = c.entry(lines[row], WORD(0))
                        target = builder.gep(target, [WORD(part * vector.count)])
                        builder.store(total, builder.bitcast(target, panel.type), align=1)
                with by_tile:
                    for position, total in enumerate(totals):
                        builder.store(total, builder.gep(tile, [WORD(position)]))
                    count = at_most(builder, builder.sub(rows, top), WORD(BLOCK_ROWS))
                    write_tile(builder, entries, c, (top, count, columns), adds)

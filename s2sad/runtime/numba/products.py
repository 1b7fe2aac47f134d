"""Matrix products for Numba source. BLAS is called directly: `np.dot` takes seconds to compile."""

import itertools
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

from s2sad.runtime.numba.llvm import WORD, call_c, parts_of, subroutine, sum_of
from s2sad.runtime.numba.narrow_products import at_most, multiply_narrow, narrow_width


def blas_symbol(name: str) -> str:
    # An address in the machine code would keep it out of the disk cache; a symbol does not.
    binding.add_symbol(
        f"s2sad_{name}", get_cython_function_address("scipy.linalg.cython_blas", name)
    )
    return f"s2sad_{name}"


GEMM = {
    "double": blas_symbol("dgemm"),
    "float": blas_symbol("sgemm"),
    "{double, double}": blas_symbol("zgemm"),
    "{float, float}": blas_symbol("cgemm"),
}
LONGEST_SUM = 4096


class MatrixAt:
    def __init__(self, builder: Any, place: Any, rows: Any, columns: Any) -> None:
        start, down, across = place
        self.builder, self.start, self.down, self.across = builder, start, down, across
        self.by_rows = builder.and_(
            builder.icmp_signed("==", across, WORD(1)), builder.icmp_signed(">=", down, columns)
        )
        self.lines, self.width, self.pitch, step = (
            builder.select(self.by_rows, *pair)
            for pair in ((rows, columns), (columns, rows), (down, across), (across, down))
        )
        is_narrow = builder.icmp_unsigned("<", builder.or_(self.pitch, self.lines), WORD(2**31))
        is_spaced = builder.and_(is_narrow, builder.icmp_signed(">=", self.pitch, self.width))
        self.suits_blas = builder.and_(is_spaced, builder.icmp_signed("==", step, WORD(1)))

    def entry(self, i: Any, j: Any) -> Any:
        builder = self.builder
        return builder.gep(
            self.start, [builder.add(builder.mul(i, self.down), builder.mul(j, self.across))]
        )

    def require_finite(self, verdict: Any) -> None:
        builder = self.builder
        is_dense = builder.icmp_signed("==", self.pitch, self.width)
        width = builder.select(is_dense, builder.mul(self.lines, self.width), self.width)
        with (
            cgutils.for_range(builder, builder.select(is_dense, WORD(1), self.lines)) as i,
            cgutils.for_range(builder, width) as j,
        ):
            x = builder.load(
                builder.gep(self.start, [builder.add(builder.mul(i.index, self.pitch), j.index)])
            )
            for part in parts_of(builder, x):
                is_finite = builder.fcmp_ordered("==", builder.fsub(part, part), part.type(0))
                builder.store(builder.and_(builder.load(verdict), is_finite), verdict)


def call_gemm(builder: Any, matrices: Any, sizes: Any, add: Any) -> None:
    (c, a, b), (rows, inner, columns), number = matrices, sizes, matrices[0].start.type.pointee
    letter, narrow = ir.IntType(8), ir.IntType(32)
    one = number([1, 0] if isinstance(number, ir.LiteralStructType) else 1)
    # BLAS is column-major, so it is asked for the transpose: b.T @ a.T.
    operands = [
        *(builder.select(m.by_rows, letter(ord("N")), letter(ord("T"))) for m in (b, a)),
        *(builder.trunc(n, narrow) for n in (columns, rows, inner)),
        one,
        *(part for m in (b, a) for part in (m.start, builder.trunc(m.pitch, narrow))),
        builder.select(add, one, number(None)),
        c.start,
        builder.trunc(c.pitch, narrow),
    ]
    pointers = [
        x if x.type == c.start.type else cgutils.alloca_once_value(builder, x) for x in operands
    ]
    call_c(builder, GEMM[str(number)], ir.VoidType(), *pointers)


def try_gemm(builder: Any, matrices: Any, sizes: Any, add: Any, careful: Any) -> None:
    """Returns from the function being written if BLAS, or the like, can make the product."""
    (c, a, b), (rows, inner, columns), number = matrices, sizes, matrices[0].start.type.pointee
    few = WORD(63 if isinstance(number, ir.LiteralStructType) else 512)
    is_large = builder.icmp_signed(">", builder.mul(builder.mul(rows, inner), columns), few)
    suits = builder.and_(
        builder.and_(a.suits_blas, b.suits_blas), builder.and_(c.suits_blas, c.by_rows)
    )
    verdict = cgutils.alloca_once_value(builder, builder.and_(is_large, suits))
    # A product that is added cannot be taken back, so then it is the factors that are looked at.
    with builder.if_then(builder.and_(builder.load(verdict), builder.and_(careful, add))):
        a.require_finite(verdict)
        b.require_finite(verdict)
    with builder.if_then(builder.load(verdict)):
        if isinstance(number, ir.LiteralStructType):
            call_gemm(builder, matrices, sizes, add)
        else:
            is_narrow = builder.icmp_signed("<=", columns, WORD(narrow_width(number)))
            with builder.if_else(is_narrow) as (narrow, wide):
                with narrow:
                    multiply_narrow(builder, matrices, sizes, add)
                with wide:
                    call_gemm(builder, matrices, sizes, add)
        with builder.if_then(builder.and_(careful, builder.not_(add))):
            c.require_finite(verdict)
        with builder.if_then(builder.load(verdict)):
            builder.ret_void()


def product_of(builder: Any, p: Any, q: Any, careful: Any) -> Any:
    """Of real or complex floats."""
    terms = []
    for x, y in itertools.product(parts_of(builder, p), parts_of(builder, q)):
        zero = x.type(0)
        vanishes = builder.or_(*(builder.fcmp_ordered("==", factor, zero) for factor in (x, y)))
        terms.append(builder.select(builder.and_(careful, vanishes), zero, builder.fmul(x, y)))
    if len(terms) == 1:
        return terms[0]
    parts = [builder.fsub(terms[0], terms[3]), builder.fadd(terms[1], terms[2])]
    return cgutils.make_anonymous_struct(builder, parts)


def define_product(
    builder: Any, rows: Any, inner: Any, columns: Any, add: Any, careful: Any, *places: Any
) -> None:
    shapes = ((rows, columns), (rows, inner), (inner, columns))
    c, a, b = (
        MatrixAt(builder, places[3 * k : 3 * k + 3], *shape) for k, shape in enumerate(shapes)
    )
    zero, are_floats = c.start.type.pointee(None), str(c.start.type.pointee) in GEMM
    if are_floats:
        try_gemm(builder, (c, a, b), (rows, inner, columns), add, careful)
    total = cgutils.alloca_once(builder, zero.type)
    with cgutils.for_range(builder, rows) as i, cgutils.for_range(builder, columns) as j:
        builder.store(builder.select(add, builder.load(c.entry(i.index, j.index)), zero), total)
        with cgutils.for_range(builder, inner) as k:
            p, q = builder.load(a.entry(i.index, k.index)), builder.load(b.entry(k.index, j.index))
            term = product_of(builder, p, q, careful) if are_floats else builder.mul(p, q)
            builder.store(sum_of(builder, builder.load(total), term), total)
        builder.store(builder.load(total), c.entry(i.index, j.index))
    builder.ret_void()


def define_long_product(
    builder: Any, rows: Any, inner: Any, columns: Any, add: Any, careful: Any, *places: Any
) -> None:
    """For float32: a long sum is cut into blocks, which are added up in double precision."""
    double, single, one, zero = ir.DoubleType(), ir.FloatType(), WORD(1), WORD(0)
    given = [rows, inner, columns, add, careful, *places]
    short = subroutine(
        builder, "block.float32", ir.VoidType(), [x.type for x in given], define_product
    )
    c, a, b = (MatrixAt(builder, places[k : k + 3], rows, columns) for k in (0, 3, 6))
    size = builder.mul(rows, columns)
    with builder.if_then(builder.icmp_signed(">", inner, WORD(LONGEST_SUM)), likely=False):
        scratch = call_c(builder, "calloc", cgutils.voidptr_t, size, WORD(12))
        with builder.if_then(cgutils.is_not_null(builder, scratch)):
            totals = builder.bitcast(scratch, double.as_pointer())
            part = builder.bitcast(builder.gep(totals, [size]), single.as_pointer())
            with cgutils.for_range_slice(builder, zero, inner, WORD(LONGEST_SUM)) as (start, _):
                depth = at_most(builder, builder.sub(inner, start), WORD(LONGEST_SUM))
                left, right = a.entry(zero, start), b.entry(start, zero)
                factors = [left, a.down, a.across, right, b.down, b.across]
                builder.call(
                    short,
                    [rows, depth, columns, add.type(0), careful, part, columns, one, *factors],
                )
                with cgutils.for_range(builder, size) as k:
                    total, term = (builder.gep(x, [k.index]) for x in (totals, part))
                    term = builder.fpext(builder.load(term), double)
                    builder.store(builder.fadd(builder.load(total), term), total)
            with cgutils.for_range(builder, rows) as i, cgutils.for_range(builder, columns) as j:
                total = builder.gep(totals, [builder.add(builder.mul(i.index, columns), j.index)])
                new, target = (
                    builder.fptrunc(builder.load(total), single),
                    c.entry(i.index, j.index),
                )
                builder.store(
                    builder.select(add, builder.fadd(builder.load(target), new), new), target
                )
            call_c(builder, "free", ir.VoidType(), scratch)
            builder.ret_void()
    builder.call(short, given)
    builder.ret_void()


@intrinsic
def matrix_product(typer: Any, c: Any, a: Any, b: Any, sizes: Any, add: Any, careful: Any) -> Any:
    """c = a @ b, or with `add`, c += a @ b. With `careful`, zero times anything is zero.

    A matrix is (buffer, first entry, step down, step across); `sizes` is (rows, inner, columns).
    """
    matrix = types.Tuple((c[0], types.int64, types.int64, types.int64))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = [*cgutils.unpack_tuple(builder, args[3]), *args[4:]]
        for buffer, first, down, across in (cgutils.unpack_tuple(builder, m) for m in args[:3]):
            data = context.make_array(c[0])(context, builder, buffer).data
            operands += [builder.gep(data, [first]), down, across]
        params = [x.type for x in operands]
        define = define_long_product if c[0].dtype == types.float32 else define_product
        builder.call(
            subroutine(builder, f"product.{c[0].dtype}", ir.VoidType(), params, define),
            operands,
        )

    return types.void(
        matrix, matrix, matrix, types.UniTuple(types.int64, 3), types.boolean, types.boolean
    ), generate

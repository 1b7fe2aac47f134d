"""Memory for Numba source.

The system takes large blocks back when they are freed, and mapping them again costs more than
most loops over them. So one pool for the whole process keeps a reference to each, and hands a
block out again once that reference is the only one.
"""

import sys
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from s2sad.runtime.numba.llvm import WORD, call_c, subroutine, word_at

POOL_BLOCKS = 64
POOL_BYTES = 256 << 20


def process_words(symbol: str, count: int) -> Any:
    """Words that every generated module in this process shares, under one symbol."""
    words = vars(binding).setdefault(symbol, np.zeros(count, np.int64))
    binding.add_symbol(symbol, words.ctypes.data)

    def find(builder: Any) -> Any:
        found = builder.module.globals.get(symbol)
        return found or ir.GlobalVariable(builder.module, ir.ArrayType(WORD, count), symbol)

    return find


buffer_pool = process_words("s2sad_buffer_pool", POOL_BLOCKS + 3)


def use_huge_pages(builder: Any, data: Any, size: Any) -> None:
    """Ask Linux to map a large new block in few page faults, as NumPy does for its own."""
    if sys.platform == "linux":
        with builder.if_then(builder.icmp_signed(">=", size, WORD(1 << 22))):
            start = builder.ptrtoint(data, WORD)
            page = builder.and_(start, WORD(-4096))
            length = builder.sub(builder.add(start, size), page)
            call_c(builder, "madvise", ir.IntType(32), page, length, ir.IntType(32)(14))


def define_obtain(context: Any, builder: Any, size: Any, owner: Any) -> None:
    """Returns `size` bytes, or null. `owner` receives a reference to their MemInfo."""
    pool, pointer = buffer_pool(builder), types.MemInfoPointer(types.uint8)
    lock, count, held = (word_at(builder, pool, POOL_BLOCKS + k) for k in range(3))
    block = cgutils.alloca_once_value(builder, cgutils.voidptr_t(None))
    is_pooled = cgutils.alloca_once_value(builder, cgutils.false_bit)

    def kept(loop: Any) -> Any:
        return builder.inttoptr(builder.load(word_at(builder, pool, loop.index)), cgutils.voidptr_t)

    is_suitable = builder.icmp_unsigned("<", builder.sub(size, WORD(1 << 15)), WORD(POOL_BYTES))
    with builder.if_then(is_suitable):  # a pool that another thread is using is done without
        builder.store(
            builder.extract_value(builder.cmpxchg(lock, WORD(0), WORD(1), "acquire"), 1), is_pooled
        )
    with (
        builder.if_then(builder.load(is_pooled)),
        cgutils.for_range(builder, builder.load(count)) as loop,
    ):
        references = builder.load_atomic(word_at(builder, kept(loop), 0), "acquire", 8)
        excess = builder.sub(builder.load(word_at(builder, kept(loop), 4)), size)
        fits = builder.icmp_unsigned("<=", excess, builder.lshr(size, WORD(2)))
        with builder.if_then(builder.and_(fits, builder.icmp_signed("==", references, WORD(1)))):
            context.nrt.incref(builder, pointer, kept(loop))
            builder.store(kept(loop), block)
            loop.do_break()
    with builder.if_then(cgutils.is_null(builder, builder.load(block))):
        with builder.if_then(builder.load(is_pooled)):
            too_many = builder.icmp_signed("==", builder.load(count), WORD(POOL_BLOCKS))
            too_much = builder.icmp_signed(
                ">", builder.add(builder.load(held), size), WORD(POOL_BYTES)
            )
            with builder.if_then(builder.or_(too_many, too_much)):
                with cgutils.for_range(builder, builder.load(count)) as loop:
                    context.nrt.decref(builder, pointer, kept(loop))
                builder.store(WORD(0), count)
                builder.store(WORD(0), held)
        new = context.nrt.meminfo_alloc_aligned_unchecked(builder, size, 64)
        builder.store(new, block)
        with builder.if_then(cgutils.is_not_null(builder, new)):
            use_huge_pages(builder, context.nrt.meminfo_data(builder, new), size)
            with builder.if_then(builder.load(is_pooled)):
                context.nrt.incref(builder, pointer, new)
                builder.store(
                    builder.ptrtoint(new, WORD), word_at(builder, pool, builder.load(count))
                )
                builder.store(builder.add(builder.load(count), WORD(1)), count)
                builder.store(builder.add(builder.load(held), size), held)
    with builder.if_then(builder.load(is_pooled)):
        builder.store_atomic(WORD(0), lock, "release", 8)
    builder.store(builder.load(block), owner)
    with builder.if_then(cgutils.is_null(builder, builder.load(block))):
        builder.ret(cgutils.voidptr_t(None))
    builder.ret(context.nrt.meminfo_data(builder, builder.load(block)))


def as_buffer(context: Any, builder: Any, kind: Any, data: Any, count: Any, owner: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    step = WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))
    context.populate_array(
        array,
        data=builder.bitcast(data, array.data.type),
        shape=[count],
        strides=[step],
        itemsize=step,
        meminfo=owner,
    )
    return array._getvalue()


def new_buffer(context: Any, builder: Any, kind: Any, count: Any, must: bool = True) -> Any:
    step = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    is_possible = builder.icmp_unsigned("<", count, WORD(2**62 // step))
    size = builder.select(is_possible, builder.mul(count, WORD(step)), WORD(2**62))
    owner = cgutils.alloca_once(builder, cgutils.voidptr_t)
    obtain = subroutine(
        builder,
        "obtain",
        cgutils.voidptr_t,
        [WORD, owner.type],
        lambda *args: define_obtain(context, *args),
    )
    # Told that no other buffer overlaps this one, LLVM vectorises without tests. It must also
    # be told that the MemInfo leads here, or it could move a load past the release.
    obtain.return_value.add_attribute("noalias")
    data = builder.call(obtain, [size, owner])
    if must:
        cgutils.guard_memory_error(
            context, builder, data, "there is not enough memory for an array"
        )
    is_made = cgutils.is_not_null(builder, data)
    with builder.if_then(is_made, likely=True):
        builder.store(builder.ptrtoint(data, WORD), word_at(builder, builder.load(owner), 3))
    count = count if must else builder.select(is_made, count, WORD(0))
    return as_buffer(context, builder, kind, data, count, builder.load(owner))


@intrinsic
def empty(typer: Any, count: Any, dtype: Any) -> Any:
    """np.empty(count, dtype)"""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return new_buffer(context, builder, kind, args[0])

    return kind(types.int64, dtype), generate


@intrinsic
def try_empty(typer: Any, count: Any, dtype: Any) -> Any:
    """The same, but with no entries if there is no room for them."""
    kind = types.Array(dtype.instance_type, 1, "C")
    return kind(types.int64, dtype), lambda context, builder, _, args: new_buffer(
        context, builder, kind, args[0], must=False
    )


@intrinsic(prefer_literal=True)
def on_stack(typer: Any, count: Any, dtype: Any) -> Any:
    """The same for a few entries, in memory that lasts only as long as the call."""
    kind = types.Array(dtype.instance_type, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        with builder.goto_entry_block():
            data = builder.alloca(
                ir.ArrayType(context.get_data_type(kind.dtype), count.literal_value)
            )
            data.align = 64 if count.literal_value > 32 else None
        return as_buffer(context, builder, kind, data, args[0], None)

    return kind(count, dtype), generate


@intrinsic
def buffers_are_apart(typer: Any) -> Any:
    """Tells LLVM that no buffer which the caller writes overlaps another that it takes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        for param in builder.function.args:
            if isinstance(param.type, ir.PointerType) and param.type != cgutils.voidptr_t:
                param.add_attribute("noalias")

    return types.void(), generate


@intrinsic
def clear(typer: Any, buffer: Any) -> Any:
    """buffer[:] = 0"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(buffer)(context, builder, args[0])
        cgutils.memset(builder, array.data, builder.mul(array.nitems, array.itemsize), 0)

    return types.void(buffer), generate

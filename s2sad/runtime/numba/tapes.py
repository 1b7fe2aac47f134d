"""Lists of records for Numba source. They compile faster than its own, and count their bytes.

A tape passes for an array of records, but points to five words: the address of the records,
how many there are, how many there is room for, the bytes that are counted for the tape, and those
that it has. The memory of a few large tapes is kept for later ones, which spares its page faults.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from s2sad.runtime.common.memory_limit import memory_limit
from s2sad.runtime.numba.buffers import as_buffer, process_words, use_huge_pages
from s2sad.runtime.numba.llvm import WORD, call_c, subroutine, word_at

tape_account = process_words("s2sad_tape_account", 2)  # the bytes on all tapes, and their limit

SPARE_TAPES = 4
SMALLEST_SPARE = 1 << 15
LARGEST_SPARE = 1 << 25
spare_tapes = process_words("s2sad_spare_tapes", SPARE_TAPES)  # each starts with its size


def apply_memory_limit() -> None:
    vars(binding)["s2sad_tape_account"][1] = memory_limit()


class TapeAt:
    def __init__(self, context: Any, builder: Any, kind: Any, header: Any) -> None:
        if not isinstance(header.type, ir.PointerType):
            header = context.make_array(kind)(context, builder, header).data
        self.context, self.builder, self.kind = context, builder, kind
        self.header, self.record = (
            builder.bitcast(header, cgutils.voidptr_t),
            context.get_value_type(kind.dtype),
        )
        self.start, self.count, self.room, self.held, self.size = (
            word_at(builder, header, k) for k in range(5)
        )

    def entry(self, position: Any) -> Any:
        start = self.builder.inttoptr(self.builder.load(self.start), self.record.as_pointer())
        return self.builder.gep(start, [position])

    def indexed(self, index: Any) -> Any:
        builder = self.builder
        from_end = builder.add(index, builder.load(self.count))
        return self.entry(builder.select(builder.icmp_signed("<", index, WORD(0)), from_end, index))

    def charge(self, size: Any) -> None:
        self.builder.store(self.builder.add(self.builder.load(self.held), size), self.held)
        self.builder.atomic_rmw(
            "add", word_at(self.builder, tape_account(self.builder), 0), size, "monotonic"
        )

    def charge_arrays(self, record: Any, sign: int) -> None:
        builder = self.builder
        for position, field in enumerate(self.kind.dtype):
            if isinstance(field, types.Array) and not isinstance(field.dtype, types.BaseTuple):
                array = self.context.make_array(field)(
                    self.context, builder, builder.extract_value(record, position)
                )
                with builder.if_then(cgutils.is_not_null(builder, array.meminfo)):
                    # One that many records share must not count for each.
                    references = builder.load(word_at(builder, array.meminfo, 0))
                    with builder.if_then(builder.icmp_signed("<", references, WORD(8))):
                        self.charge(
                            builder.mul(builder.mul(array.nitems, array.itemsize), WORD(sign))
                        )

    def grow(self) -> None:
        builder, step = self.builder, WORD(self.context.get_abi_sizeof(self.record))
        room = builder.load(self.room)
        is_large = builder.icmp_signed(">", room, WORD(1 << 17))
        more = builder.select(is_large, builder.lshr(room, WORD(2)), builder.add(room, WORD(32)))
        size = builder.mul(builder.add(room, more), step)
        is_small = builder.icmp_signed("<", builder.load(self.size), WORD(SMALLEST_SPARE))
        with builder.if_then(
            builder.and_(is_small, builder.icmp_signed(">=", size, WORD(SMALLEST_SPARE)))
        ):
            self.take_spare()
        with builder.if_then(builder.icmp_signed(">", size, builder.load(self.size))):
            new = call_c(builder, "realloc", cgutils.voidptr_t, self.block(), size)
            with builder.if_then(cgutils.is_null(builder, new)):
                builder.ret(new)
            use_huge_pages(builder, new, size)
            builder.store(builder.ptrtoint(new, WORD), self.start)
            builder.store(size, self.size)
        builder.store(builder.add(room, more), self.room)
        self.charge(builder.mul(more, step))
        builder.ret(self.block())

    def block(self) -> Any:
        return self.builder.inttoptr(self.builder.load(self.start), cgutils.voidptr_t)

    def take_spare(self) -> None:
        builder = self.builder
        with cgutils.for_range(builder, WORD(SPARE_TAPES)) as loop:
            slot = word_at(builder, spare_tapes(builder), loop.index)
            spare = builder.atomic_rmw("xchg", slot, WORD(0), "acquire")
            with builder.if_then(cgutils.is_not_null(builder, spare)):
                size, old = builder.load(word_at(builder, spare, 0)), self.block()
                new = builder.inttoptr(spare, cgutils.voidptr_t)
                cgutils.raw_memcpy(builder, new, old, builder.load(self.size), 1)
                call_c(builder, "free", ir.VoidType(), old)
                builder.store(spare, self.start)
                builder.store(size, self.size)
                loop.do_break()

    def release(self) -> None:
        """One that is borrowed has no bytes of its own."""
        builder = self.builder
        with cgutils.for_range(builder, builder.load(self.count)) as loop:
            self.context.nrt.decref(builder, self.kind.dtype, builder.load(self.entry(loop.index)))
        self.charge(builder.neg(builder.load(self.held)))
        with builder.if_then(cgutils.is_null(builder, builder.load(self.size))):
            builder.ret_void()
        size, start = builder.load(self.size), builder.load(self.start)
        excess = builder.sub(size, WORD(SMALLEST_SPARE))
        with builder.if_then(builder.icmp_unsigned("<", excess, WORD(LARGEST_SPARE))):
            builder.store(size, word_at(builder, start, 0))
            with cgutils.for_range(builder, WORD(SPARE_TAPES)) as loop:
                slot = word_at(builder, spare_tapes(builder), loop.index)
                swap = builder.cmpxchg(slot, WORD(0), start, "release", "monotonic")
                with builder.if_then(builder.extract_value(swap, 1)):
                    builder.ret_void()
        call_c(builder, "free", ir.VoidType(), self.block())
        builder.ret_void()


def tape_routine(context: Any, builder: Any, kind: Any, method: Any, returns: Any) -> Any:
    def define(inner: Any, header: Any) -> None:
        method(TapeAt(context, inner, kind, header))

    return subroutine(
        builder, f"{method.__name__}.{kind.dtype}", returns, [cgutils.voidptr_t], define
    )


def empty_tape(context: Any, builder: Any, kind: Any) -> Any:
    release = tape_routine(context, builder, kind, TapeAt.release, ir.VoidType())
    owner = context.nrt.meminfo_alloc_dtor(builder, WORD(40), release)
    header = context.nrt.meminfo_data(builder, owner)
    cgutils.memset(builder, header, WORD(40), 0)
    return as_buffer(context, builder, kind, header, WORD(0), owner)


@intrinsic
def new_tape(typer: Any, example: Any) -> Any:
    """An empty list for tuples like `example`."""
    kind = types.Array(example, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return empty_tape(context, builder, kind)

    return kind(example), generate


def retyped(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    old = context.make_array(signature.args[0])(context, builder, args[0])
    context.nrt.incref(builder, signature.args[0], args[0])
    return as_buffer(context, builder, signature.return_type, old.data, WORD(1), old.meminfo)


@intrinsic
def sealed_tape(typer: Any, tape: Any) -> Any:
    """An array that Python can hold. It owns `tape`."""
    return types.uint8[::1](tape), retyped


@intrinsic
def opened_tape(typer: Any, sealed: Any, example: Any) -> Any:
    return example(sealed, example), retyped


@intrinsic
def borrowed_tape(typer: Any, tape: Any) -> Any:
    """tape.copy(), for popping only. The records stay where they are, and are not counted again."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        made = empty_tape(context, builder, tape)
        old, new = (TapeAt(context, builder, tape, x) for x in (args[0], made))
        builder.store(builder.load(old.start), new.start)
        builder.store(builder.load(old.count), new.count)
        with cgutils.for_range(builder, builder.load(new.count)) as loop:
            context.nrt.incref(builder, tape.dtype, builder.load(new.entry(loop.index)))
        return made

    return tape(tape), generate


@intrinsic
def push(typer: Any, tape: Any, record: Any) -> Any:
    """tape.append(record)"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = TapeAt(context, builder, tape, args[0])
        count = builder.load(at.count)
        with cgutils.if_unlikely(builder, builder.icmp_signed("==", count, builder.load(at.room))):
            grow = tape_routine(context, builder, tape, TapeAt.grow, cgutils.voidptr_t)
            cgutils.guard_memory_error(
                context, builder, builder.call(grow, [at.header]), "a tape cannot grow"
            )
        context.nrt.incref(builder, tape.dtype, args[1])
        builder.store(args[1], at.entry(count))
        builder.store(builder.add(count, WORD(1)), at.count)
        at.charge_arrays(args[1], 1)

    return types.void(tape, tape.dtype), generate


@intrinsic
def pop(typer: Any, tape: Any) -> Any:
    """tape.pop()"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = TapeAt(context, builder, tape, args[0])
        count = builder.sub(builder.load(at.count), WORD(1))
        builder.store(count, at.count)
        record = builder.load(at.entry(count))
        at.charge_arrays(record, -1)
        return record

    return tape.dtype(tape), generate


@intrinsic
def record_at(typer: Any, tape: Any, index: Any) -> Any:
    """tape[index]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        record = builder.load(TapeAt(context, builder, tape, args[0]).indexed(args[1]))
        context.nrt.incref(builder, tape.dtype, record)
        return record

    return tape.dtype(tape, types.int64), generate


@intrinsic
def replace_record(typer: Any, tape: Any, index: Any, record: Any) -> Any:
    """tape[index] = record"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = TapeAt(context, builder, tape, args[0])
        old = builder.load(at.indexed(args[1]))
        context.nrt.incref(builder, tape.dtype, args[2])
        builder.store(args[2], at.indexed(args[1]))
        at.charge_arrays(args[2], 1)
        at.charge_arrays(old, -1)
        context.nrt.decref(builder, tape.dtype, old)

    return types.void(tape, types.int64, tape.dtype), generate


@intrinsic
def tape_length(typer: Any, tape: Any) -> Any:
    """len(tape)"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(TapeAt(context, builder, tape, args[0]).count)

    return types.int64(tape), generate


@intrinsic
def rewind(typer: Any, tape: Any) -> Any:
    """tape.clear(), for records of numbers."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(WORD(0), TapeAt(context, builder, tape, args[0]).count)

    return types.void(tape), generate


@intrinsic
def over_memory_limit(typer: Any, more: Any) -> Any:
    """Whether the tapes of this process, with `more` bytes, are past a limit that is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held, limit = (
            builder.load_atomic(word_at(builder, tape_account(builder), k), "monotonic", 8)
            for k in (0, 1)
        )
        room = builder.sitofp(builder.sub(limit, held), args[0].type)
        return builder.and_(
            cgutils.is_not_null(builder, limit), builder.fcmp_ordered(">", args[0], room)
        )

    return types.boolean(types.float64), generate

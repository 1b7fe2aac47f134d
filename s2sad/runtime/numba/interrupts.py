"""Lets the interpreter act while Numba source runs: on Ctrl-C, or for its other threads.

A kernel's `watcher` says what its polls do. If it is positive, it is the address of a Python
function to call, so the GIL must be held. If it is negative, it is minus the address of a word
that tells the kernel to stop. If it is 0, they do nothing.

An exception that crossed the kernel would leak its arrays. So it is set aside, the kernel fails
as it would for a check, and the wrapper raises it again.
"""

import ctypes
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from s2sad.runtime.numba.buffers import process_words
from s2sad.runtime.numba.llvm import WORD, call_c, subroutine, word_at

WORK_BETWEEN_TURNS = 1 << 22

interruption = process_words("s2sad_interruption", 3)  # as PyErr_Fetch gives it


def take_turn() -> None:
    """As any function starts, Python runs signal handlers and hands the GIL to those who wait."""


WATCHER = id(take_turn)


def raise_interruption() -> None:
    words = vars(binding)["s2sad_interruption"]
    parts, words[:] = words.tolist(), 0
    try:
        ctypes.pythonapi.PyErr_Restore(*map(ctypes.c_void_p, parts))  # ctypes then raises it
    except SystemError as error:  # a signal came just as Numba entered the interpreter
        raise error.__cause__ or error from None
    raise KeyboardInterrupt


def set_exception_aside(builder: Any) -> None:
    words = [word_at(builder, interruption(builder), k) for k in range(3)]
    call_c(builder, "PyErr_Fetch", ir.VoidType(), *words)


def define_must_stop(builder: Any, watcher: Any) -> None:
    with builder.if_then(builder.icmp_signed("<", watcher, WORD(0))):
        flag = builder.load_atomic(word_at(builder, builder.neg(watcher), 0), "monotonic", 8)
        builder.ret(cgutils.is_not_null(builder, flag))
    with builder.if_then(cgutils.is_not_null(builder, watcher)):
        function = builder.inttoptr(watcher, cgutils.voidptr_t)
        result = call_c(builder, "PyObject_CallNoArgs", cgutils.voidptr_t, function)
        with builder.if_then(cgutils.is_null(builder, result)):
            set_exception_aside(builder)
            builder.ret(cgutils.true_bit)
        call_c(builder, "Py_DecRef", ir.VoidType(), result)
    builder.ret(cgutils.false_bit)


def must_stop(builder: Any, watcher: Any) -> Any:
    function = subroutine(builder, "must_stop", ir.IntType(1), [WORD], define_must_stop)
    # The usual calling convention, with spills in the cold block. ARM has no `coldcc`, and under
    # `preserve_allcc` x86 clears the upper halves of the registers that it has just restored.
    for attribute in ("cold", "inaccessiblememonly", "nounwind"):
        function.attributes.add(attribute)
    return builder.call(function, [watcher])


@intrinsic
def interrupted(typer: Any, watcher: Any, work: Any) -> Any:
    """Counts `work`. Once there has been enough, asks the watcher whether to stop."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if not hasattr(builder.function, "work_left"):
            with builder.goto_entry_block():
                builder.function.work_left = builder.alloca(WORD)
                builder.store(WORD(WORK_BETWEEN_TURNS), builder.function.work_left)
        slot, stops = builder.function.work_left, cgutils.alloca_once(builder, ir.IntType(1))
        amount = builder.select(builder.icmp_signed(">", args[1], WORD(0)), args[1], WORD(1))
        left = builder.sub(builder.load(slot), amount)
        builder.store(left, slot)
        builder.store(cgutils.false_bit, stops)
        with cgutils.if_unlikely(builder, builder.icmp_signed("<", left, WORD(0))):
            builder.store(WORD(WORK_BETWEEN_TURNS), slot)
            builder.store(must_stop(builder, args[0]), stops)
        return builder.load(stops)

    return types.boolean(types.int64, types.int64), generate

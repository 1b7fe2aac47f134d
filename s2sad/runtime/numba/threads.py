"""Threads for Numba source.

Each parallel loop starts its own and joins them. With no pool to inherit or to share, that is
safe after a fork and from any of the caller's threads, which Numba's own layers are not.
"""

import sys
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from s2sad.runtime.numba.buffers import new_buffer
from s2sad.runtime.numba.interrupts import must_stop
from s2sad.runtime.numba.llvm import WORD, call_c, subroutine, sum_of, word_at


def thread_count() -> int:
    """Numba's setting. Asking for it starts Numba's pool, so that is done only if it runs."""
    pool = sys.modules.get("numba.np.ufunc.parallel")
    is_running = getattr(pool, "_is_initialized", False)
    count: int = numba.get_num_threads() if is_running else numba.config.NUMBA_NUM_THREADS
    return 1 if sys.platform == "win32" else count


def add_buffer(context: Any, builder: Any, kind: Any, total: Any, share: Any) -> None:
    total, share = (context.make_array(kind)(context, builder, x) for x in (total, share))
    with cgutils.for_range(builder, total.nitems) as loop:
        mine, theirs = (builder.gep(array.data, [loop.index]) for array in (total, share))
        builder.store(sum_of(builder, builder.load(mine), builder.load(theirs)), mine)


def join_thread(builder: Any, handle: Any, meanwhile: Any) -> None:
    """Where the system allows it, `meanwhile()` happens once in each second of the wait."""
    status, null = ir.IntType(32), cgutils.voidptr_t(None)
    if sys.platform == "linux":
        deadline = cgutils.alloca_once(builder, ir.ArrayType(WORD, 2))
        with cgutils.for_range(builder, WORD(2**62)) as wait:
            now = call_c(builder, "time", WORD, null)
            builder.store(builder.add(now, WORD(1)), word_at(builder, deadline, 0))
            code = call_c(builder, "pthread_timedjoin_np", status, handle, null, deadline)
            with builder.if_then(cgutils.is_null(builder, code)):
                wait.do_break()
            meanwhile()
    elif sys.platform != "win32":
        call_c(builder, "pthread_join", status, handle, null)


@intrinsic
def in_threads(
    typer: Any, function: Any, threads: Any, summed: Any, shared: Any, watchers: Any, report: Any
) -> Any:
    """Calls function(thread, threads, *summed, *shared, *watchers, report) in all threads at once.

    Each thread but the first gets zeros for the buffers `summed`, which are then added up in
    order. So it is with the `report` of a failure, except that the first one stands.
    There is one watcher or none. Only the first thread gets it; the others are told when to stop.
    """
    shared = types.Tuple([types.unliteral(kind) for kind in shared])
    kinds = (types.int64, types.int64, *summed, *shared, *watchers, report)
    compiled = function.dispatcher.overloads[typer.resolve_function_type(function, kinds, {}).args]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([compiled.library])
        given = [
            args[1],
            *(x for group in args[2:5] for x in cgutils.unpack_tuple(builder, group)),
            args[5],
        ]
        # A task is the function's arguments, then its status, its thread, and whether that started.
        task_type = ir.LiteralStructType([WORD, *(x.type for x in given), WORD, WORD, WORD])
        status, handle, started = range(len(kinds), len(kinds) + 3)
        copies = [*enumerate(summed, 2), (len(kinds) - 1, report)]

        def field(builder: Any, task: Any, position: int) -> Any:
            return cgutils.gep_inbounds(
                builder, builder.bitcast(task, task_type.as_pointer()), 0, position
            )

        def define_worker(builder: Any, task: Any) -> None:
            operands = [builder.load(field(builder, task, k)) for k in range(len(kinds))]
            with builder.if_then(cgutils.is_not_null(builder, operands[0])):
                for position, kind in copies:
                    copy = context.make_array(kind)(context, builder, operands[position])
                    cgutils.memset(builder, copy.data, builder.mul(copy.nitems, copy.itemsize), 0)
            callee = context.declare_function(builder.module, compiled.fndesc)
            outcome, _ = context.call_conv.call_function(
                builder, callee, compiled.fndesc.restype, kinds, operands
            )
            builder.store(builder.zext(outcome.is_error, WORD), field(builder, task, status))
            builder.ret(task)

        pointer, name = cgutils.voidptr_t, f"worker.{compiled.fndesc.mangled_name}"
        worker = subroutine(builder, name, pointer, [pointer], define_worker)
        size = WORD(context.get_abi_sizeof(task_type))
        tasks = context.nrt.allocate(builder, builder.mul(args[1], size))
        errors, stop = (cgutils.alloca_once_value(builder, WORD(0)) for _ in range(2))

        def first_entry(buffer: Any) -> Any:
            return context.make_array(report)(context, builder, buffer).data

        def watch() -> None:
            if len(watchers):
                with (
                    builder.if_then(cgutils.is_null(builder, builder.load(stop))),
                    builder.if_then(must_stop(builder, given[-2])),
                ):
                    builder.store(ir.DoubleType()(-1), first_entry(args[5]))
                    builder.store_atomic(WORD(1), stop, "monotonic", 8)

        def task_of(loop: Any) -> Any:
            return builder.gep(tasks, [builder.mul(loop.index, size)])

        with cgutils.for_range(builder, args[1]) as loop:
            for position, value in enumerate([loop.index, *given, WORD(0), WORD(0), WORD(0)]):
                builder.store(value, field(builder, task_of(loop), position))
            with builder.if_then(cgutils.is_not_null(builder, loop.index)):
                if len(watchers):
                    flag = builder.neg(builder.ptrtoint(stop, WORD))
                    builder.store(flag, field(builder, task_of(loop), len(kinds) - 2))
                for position, kind in copies:
                    count = context.make_array(kind)(context, builder, given[position - 1]).nitems
                    builder.store(
                        new_buffer(context, builder, kind, count),
                        field(builder, task_of(loop), position),
                    )
        with cgutils.for_range(builder, args[1], start=WORD(1)) as loop:
            if sys.platform != "win32":
                task = task_of(loop)
                code = call_c(
                    builder,
                    "pthread_create",
                    ir.IntType(32),
                    field(builder, task, handle),
                    pointer(None),
                    worker,
                    task,
                )
                builder.store(
                    builder.zext(cgutils.is_null(builder, code), WORD),
                    field(builder, task, started),
                )
        with cgutils.for_range(builder, args[1]) as loop:
            task = task_of(loop)
            with builder.if_else(
                cgutils.is_null(builder, builder.load(field(builder, task, started)))
            ) as (here, elsewhere):
                with here:
                    builder.call(worker, [task])
                with elsewhere:
                    join_thread(builder, builder.load(field(builder, task, handle)), watch)
            site = builder.load(first_entry(builder.load(field(builder, task, len(kinds) - 1))))
            with builder.if_then(builder.not_(cgutils.is_scalar_zero(builder, site))):
                builder.store_atomic(WORD(1), stop, "monotonic", 8)
            builder.store(
                builder.or_(builder.load(errors), builder.load(field(builder, task, status))),
                errors,
            )
        failure = first_entry(args[5])
        with cgutils.for_range(builder, args[1], start=WORD(1)) as loop:
            is_sound = cgutils.is_scalar_zero(builder, builder.load(failure))
            for position, kind in copies:
                copy = builder.load(field(builder, task_of(loop), position))
                with builder.if_then(is_sound):
                    add_buffer(context, builder, kind, given[position - 1], copy)
                context.nrt.decref(builder, kind, copy)
        context.nrt.free(builder, tasks)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.load(errors))):
            context.call_conv.return_user_exc(builder, MemoryError, ("a thread ran out of memory",))

    return types.void(function, types.int64, summed, shared, watchers, report), generate

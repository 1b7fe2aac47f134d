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


def define_add(builder: Any, total: Any, share: Any, count: Any) -> None:
    with cgutils.for_range(builder, count) as loop:
        mine, theirs = (builder.gep(data, [loop.index]) for data in (total, share))
        builder.store(sum_of(builder, builder.load(mine), builder.load(theirs)), mine)
    builder.ret_void()


def add_buffer(context: Any, builder: Any, kind: Any, total: Any, share: Any) -> None:
    total, share = (context.make_array(kind)(context, builder, x) for x in (total, share))
    given = [total.data, share.data, total.nitems]
    params = [x.type for x in given]
    builder.call(subroutine(builder, f"add.{kind.dtype}", ir.VoidType(), params, define_add), given)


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


def define_run_tasks(
    builder: Any, worker: Any, tasks: Any, size: Any, count: Any, watcher: Any, stop: Any
) -> None:
    """Runs `worker` on each of `count` tasks of `size` words, the first in this thread.

    A task starts with its thread, whether that has started, its status, and its report's address.
    Returns whether any has a status.
    """
    errors, null = cgutils.alloca_once_value(builder, WORD(0)), cgutils.voidptr_t(None)

    def word(task: Any, position: int) -> Any:
        return word_at(builder, tasks, builder.add(builder.mul(task, size), WORD(position)))

    def site_of(task: Any) -> Any:
        return builder.inttoptr(builder.load(word(task, 3)), ir.DoubleType().as_pointer())

    def watch() -> None:
        with (
            builder.if_then(cgutils.is_null(builder, builder.load(stop))),
            builder.if_then(must_stop(builder, watcher)),
        ):
            builder.store(ir.DoubleType()(-1), site_of(WORD(0)))
            builder.store_atomic(WORD(1), stop, "monotonic", 8)

    with cgutils.for_range(builder, count, start=WORD(1)) as loop:
        if sys.platform != "win32":
            task = word(loop.index, 0)
            code = call_c(builder, "pthread_create", ir.IntType(32), task, null, worker, task)
            builder.store(builder.zext(cgutils.is_null(builder, code), WORD), word(loop.index, 1))
    with cgutils.for_range(builder, count) as loop:
        is_idle = cgutils.is_null(builder, builder.load(word(loop.index, 1)))
        with builder.if_else(is_idle) as (here, elsewhere):
            with here:
                builder.call(worker, [word(loop.index, 0)])
            with elsewhere:
                join_thread(builder, builder.load(word(loop.index, 0)), watch)
        is_sound = cgutils.is_scalar_zero(builder, builder.load(site_of(loop.index)))
        with builder.if_then(builder.not_(is_sound)):
            builder.store_atomic(WORD(1), stop, "monotonic", 8)
        builder.store(builder.or_(builder.load(errors), builder.load(word(loop.index, 2))), errors)
    builder.ret(cgutils.is_not_null(builder, builder.load(errors)))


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
    copied = [*summed, report]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([compiled.library])
        count, originals = args[1], [*cgutils.unpack_tuple(builder, args[2]), args[5]]
        watcher = builder.extract_value(args[4], 0) if len(watchers) else WORD(0)
        # What `define_run_tasks` reads, the thread's number, the count, its watcher, the address
        # of the shared arguments, and its own buffers.
        place = cgutils.alloca_once_value(builder, args[3])
        task_type = ir.LiteralStructType([*[WORD] * 7, place.type, *(x.type for x in originals)])

        def field(builder: Any, task: Any, position: int) -> Any:
            typed = builder.bitcast(task, task_type.as_pointer())
            return cgutils.gep_inbounds(builder, typed, 0, position)

        def define_worker(builder: Any, task: Any) -> None:
            positions = range(4, len(task_type))
            number, count, watcher, place, *own = (
                builder.load(field(builder, task, k)) for k in positions
            )
            with builder.if_then(cgutils.is_not_null(builder, number)):
                for kind, buffer in zip(copied, own, strict=True):
                    copy = context.make_array(kind)(context, builder, buffer)
                    cgutils.memset(builder, copy.data, builder.mul(copy.nitems, copy.itemsize), 0)
            given = cgutils.unpack_tuple(builder, builder.load(place))
            operands = [number, count, *own[:-1], *given, *[watcher] * len(watchers), own[-1]]
            callee = context.declare_function(builder.module, compiled.fndesc)
            outcome, _ = context.call_conv.call_function(
                builder, callee, compiled.fndesc.restype, kinds, operands
            )
            builder.store(builder.zext(outcome.is_error, WORD), field(builder, task, 2))
            builder.ret(task)

        pointer, name = WORD.as_pointer(), f"worker.{compiled.fndesc.mangled_name}"
        worker = subroutine(builder, name, pointer, [pointer], define_worker)
        size, stop = context.get_abi_sizeof(task_type), cgutils.alloca_once_value(builder, WORD(0))
        tasks = context.nrt.allocate(builder, builder.mul(count, WORD(size)))

        def task_of(number: Any) -> Any:
            return builder.gep(tasks, [builder.mul(number, WORD(size))])

        def entries_of(buffer: Any) -> Any:
            return context.make_array(report)(context, builder, buffer).data

        def fill(number: Any, watcher: Any, own: Any) -> None:
            site = builder.ptrtoint(entries_of(own[-1]), WORD)
            for k, value in enumerate([*[WORD(0)] * 3, site, number, count, watcher, place, *own]):
                builder.store(value, field(builder, task_of(number), k))

        fill(WORD(0), watcher, originals)
        with cgutils.for_range(builder, count, start=WORD(1)) as loop:
            pairs = zip(copied, originals, strict=True)
            lengths = [
                (kind, context.make_array(kind)(context, builder, x).nitems) for kind, x in pairs
            ]
            own = [new_buffer(context, builder, *pair) for pair in lengths]
            fill(loop.index, builder.neg(builder.ptrtoint(stop, WORD)), own)
        given = [worker, tasks, WORD(size // 8), count, watcher, stop]
        params = [x.type for x in given]
        run = subroutine(builder, "run_tasks", ir.IntType(1), params, define_run_tasks)
        has_error = builder.call(run, given)
        with cgutils.for_range(builder, count, start=WORD(1)) as loop:
            is_sound = cgutils.is_scalar_zero(builder, builder.load(entries_of(args[5])))
            for k, (kind, total) in enumerate(zip(copied, originals, strict=True), 8):
                copy = builder.load(field(builder, task_of(loop.index), k))
                with builder.if_then(is_sound):
                    add_buffer(context, builder, kind, total, copy)
                context.nrt.decref(builder, kind, copy)
        context.nrt.free(builder, tasks)
        with cgutils.if_unlikely(builder, has_error):
            context.call_conv.return_user_exc(builder, MemoryError, ("a thread ran out of memory",))

    return types.void(function, types.int64, summed, shared, watchers, report), generate

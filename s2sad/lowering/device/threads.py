"""Turns the derivative of one thread of a user's kernel into that of the whole launch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.nodes import Block, Const, Function, Value, Var
from s2sad.ir.types import INT, array
from s2sad.primitives import arrays, device, effects, writes

_TELLING = {
    "grid": ("blockIdx", "threadIdx"),
    "blockIdx": ("blockIdx",),
    "threadIdx": ("threadIdx",),
}
LAUNCH = [(of, axis) for of in ("blockIdx", "threadIdx") for axis in range(3)]


def launch_of(
    thread: Function,
    primal: Function,
    chosen: Sequence[int],
    carrying: Sequence[int],
    mode: str,
    shared: int,
) -> Function:
    """Takes the arguments, a companion for each of `chosen`, and the lengths along `LAUNCH`.

    `thread` is the derivative by `carrying`. Those that are not chosen get companions here.
    The last `shared` parameters of `primal` are its shared arrays.
    """
    count = len(primal.params) - shared
    params: list[Any] = [param.clone() for param in primal.params[:count]]
    companions = {k: _companion_for(params[k], mode) for k in chosen}
    lengths = [
        Var(INT, f"{'blocks' if of == 'blockIdx' else 'threads'}_{device.AXES[axis]}")
        for of, axis in LAUNCH
    ]
    entry = Function(primal.name, Block([*params, *companions.values(), *lengths]), loc=primal.loc)
    asked = {
        (of, op.attrs["axis"])
        for op in primal.all_ops()
        if op.prim is device.thread_index
        for of in _TELLING.get(op.attrs["of"], ())
    }
    axes = sorted({axis for _, axis in asked})
    with b.function_body(entry), b.located(primal.loc):
        for (of, axis), length in zip(LAUNCH, lengths, strict=True):
            if (of, axis) not in asked:
                reason = f"threads would repeat each other: none reads {of}.{device.AXES[axis]}"
                effects.require(length.eq(1), UnsupportedError, reason)
        given = {k: _fitted(params[k], companions.get(k)) for k in carrying if k < count}
        params += (_shared_like(param, param.name) for param in primal.params[count:])
        given |= {k: _shared_like(params[k], f"d_{params[k].name}") for k in carrying if k >= count}
        numbers = [k for k in carrying if mode == "reverse" and not params[k].type.is_array]
        passed = [k for k in carrying if k not in numbers]
        types = {k: sums.widened(given[k].type) for k in numbers}
        types |= {k: v.type for k, v in zip(passed, thread.params[len(params) :], strict=True)}
        # What many threads add to gathers widely, and joins the caller's shadow at the end.
        narrow = {k: given[k] for k in carrying if types[k].dtype != given[k].type.dtype}
        for k, shadow in narrow.items():
            totals = arrays.allocate(*b.dims(shadow), dtype=types[k].dtype, zeroed=True)
            given[k] = b.named(totals, f"d_{params[k].name}_total")
        # One iteration stands for every thread; its end is a variable so that it is not unrolled.
        with b.nested([b.loop_index(Const(0), lengths[0], 1)]) as body:
            for axis in axes:
                device.thread_index(of="grid", axis=axis)
            results = b.call(thread, [*params, *(given[k] for k in passed)])
            for k, slope in zip(numbers, results[len(results) - len(numbers) :], strict=True):
                writes.store(given[k], b.convert(slope, given[k].type), 0, add=True)
        mark = "launch " + "".join(device.AXES[axis] for axis in axes)
        b.finish_for(Const(0), lengths[0], [], body, mark=mark)
        for k, shadow in narrow.items():
            writes.assign(shadow, b.convert(given[k], shadow.type), add=True)
    return entry


def _shared_like(array: Value, name: str | None) -> Value:
    return b.named(device.shared_array(shape=array.shape, dtype=array.type.dtype), name)


def _companion_for(param: Var, mode: str) -> Var:
    is_summed = mode == "reverse" and not param.type.is_array
    return Var(array(param.type.dtype, 1) if is_summed else param.type, f"d_{param.name}")


def _fitted(param: Var, companion: Value | None) -> Value:
    if companion is None:
        return b.named(arrays.new_zeros_like(param), f"d_{param.name}")
    if not companion.type.is_array:
        return companion
    wanted = b.dims(param) if param.type.is_array else [Const(1)]
    for length, own in zip(wanted, b.dims(companion), strict=True):
        message = f"an axis of the shadow of {param.name} has length {{}}, and should have {{}}"
        effects.require(own.eq(length), ValueError, message, own, length)
    return arrays.sized(companion, *wanted)

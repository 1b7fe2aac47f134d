"""A gradient by a few numbers, in forward mode, for a thread that has no room for a long tape.

grad f(x, y)    ->    for k in range(2): slopes[k] = tangent of f, along the k-th axis
"""

from __future__ import annotations

import math

from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Derivation, Function, Op, Value, parameter_like
from s2sad.lowering.device.storage import LARGEST_LOCAL, repeats
from s2sad.primitives import arrays, lists
from s2sad.primitives.custom import custom
from s2sad.primitives.functions import where

_MOST_SWEEPS = 32


def can_go_forwards(primal: Function, derivation: Derivation, written: set[int]) -> bool:
    """A user's rule may be for reverse mode alone, and an effect must happen once."""
    ends = [primal.params[k].type for k in derivation.wrt]
    ends += (primal.result_types[k] for k in derivation.outputs)
    return (
        0 < len(derivation.wrt) <= _MOST_SWEEPS
        and not written
        and all(of.is_scalar and of.kind == "f" for of in ends)
        and all(of.is_scalar for of in primal.result_types)
        and not any(op.prim.acts or op.prim is custom for op in primal.all_ops())
    )


def _records(op: Op, times: float) -> float:
    if op.prim is arrays.allocate and op.attrs.get("saved"):
        return math.prod(length.bounds[1] for length in op.args)
    return times if op.prim is lists.push else 0


def has_long_tape(gradient: Function) -> bool:
    return any(_records(*each) > LARGEST_LOCAL for each in repeats(gradient.body))


def by_tangents(forward: Function, like: Function, derivation: Derivation) -> Function:
    """What takes and gives the same as the gradient `like`, by calls of `forward`."""
    params = [parameter_like(param) for param in like.params]
    entry = Function(like.name, Block(params), like.result_types, like.loc)
    seeds, count = forward.params[len(params) :], len(like.result_types) - len(derivation.wrt)

    def sweep(k: Value, so_far: list[Value]) -> list[Value]:
        units = [b.convert(k.eq(axis), seed.type) for axis, seed in enumerate(seeds)]
        results = b.call(forward, [*params, *units])
        slope = sum(results[count:], b.as_value(0.0))
        slopes = [where(k.eq(axis), slope, old) for axis, old in enumerate(so_far[count:])]
        return list(map(b.convert, [*results[:count], *slopes], like.result_types))

    with b.function_body(entry), b.located(like.loc):
        starts = [b.placeholder(of) for of in like.result_types]
        entry.body.results = b.for_range(0, len(seeds), starts, sweep, "axis")
    entry.is_derived = True
    return entry

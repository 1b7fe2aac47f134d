"""For NumPy source: copies an array result only if it may not be new memory of its own."""

from __future__ import annotations

from s2sad.ir import builder as b
from s2sad.ir.aliases import Memory, flows
from s2sad.ir.nodes import Function, Op, Value
from s2sad.primitives import arrays, effects

_Origin = tuple[Value, Op | None]  # an array, and the call in which it is made


def _origins(value: Value, sources: dict[Value, list[Value]]) -> set[_Origin]:
    """What `value` may have come from, through branches and loops, and out of calls."""
    waiting: list[_Origin] = [(value, None)]
    for var, call in waiting:
        call = call or (var.op if var.op and var.op.is_call else None)
        waiting += [
            (v, call) for v in dict.fromkeys(sources.get(var, ())) if (v, call) not in waiting
        ]
    return {origin for origin in waiting if origin[0] not in sources}


def copy_shared_results(entry: Function) -> None:
    memory, taken = Memory(entry), set[_Origin]()
    sources: dict[Value, list[Value]] = {}
    for flow in (flow for op in entry.all_ops() for flow in flows(op) if not flow.is_argument):
        sources.setdefault(flow.target, []).append(flow.source)
    lent = {memory.of(v) for op in entry.all_ops() for v in op.args if op.prim is effects.opaque}

    def claim(array: Value, layouts: str) -> bool:
        origins = _origins(array, sources)
        is_own = taken.isdisjoint(origins) and all(
            v.op and v.op.prim.allocates(v.op) and v.op.prim is not arrays.broadcast
            for v, _ in origins
        )
        if not is_own or any(v.type.layout not in layouts for v, _ in origins):
            return False
        taken.update(origins)
        return True

    with b.extending(entry.body, None):
        for position, value in enumerate(entry.body.results):
            copy = value.made_by(arrays.copy)
            if copy and (source := copy.args[0]).type.is_array and not memory.is_written(value):
                is_same = not memory.written_after(source, copy) and memory.of(source) not in lent
                if is_same and claim(source, "C"):
                    entry.body.results[position] = b.named(source, value.name)
                    continue
            if value.type.is_array and not claim(value, "CRFGA"):
                entry.body.results[position] = b.named(arrays.copy(value), value.name)
    entry.result_types = [value.type for value in entry.body.results]

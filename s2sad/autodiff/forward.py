"""Forward mode: every active value gets a tangent, computed right beside it.

    u = x * y      ->    u = x * y;   d_u = y * d_x + x * d_y
    a[i] = u             d_a[i] = d_u; a[i] = u

See Wengert, "A simple automatic derivative evaluation program" (1964).
"""

from __future__ import annotations

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.companions import Companions, derivative_name
from s2sad.autodiff.zero_wins import tangents_at_risk
from s2sad.ir import builder as b
from s2sad.ir.nodes import Derivation, Function, Op, Value, Var
from s2sad.primitives import arrays


class Tangents(Companions):
    def __init__(self, activity: Activity) -> None:
        self.at_risk = tangents_at_risk(activity)
        super().__init__(activity, activity.split_off_passive_calls())

    def has_companion(self, value: Value) -> bool:
        return self.activity.is_active(value)

    def follow(self, op: Op) -> None:
        incoming = [self.companions.get(arg) for arg in op.args]
        if op.prim.writes:
            op.prim.tangent(op, incoming, False)
        b.append(op)
        if op.prim.is_view(op):
            self.set(op.result, b.emit(op.prim, [incoming[0], *op.args[1:]], op.attrs)[0])
        elif op.prim is arrays.allocate:  # a tape's entries are written before they are read
            zeroed = not op.attrs.get("saved")
            self.set(op.result, b.emit(op.prim, op.args, {**op.attrs, "zeroed": zeroed})[0])
        elif op.results:
            self._compute(op, incoming)

    def _compute(self, op: Op, incoming: list[Value | None]) -> None:
        flowing = any(incoming[k] for k in op.prim.differentiable(op))
        tangents = [None] * len(op.results)
        if flowing and not self.activity.is_stopped(op):
            tangents = op.prim.tangent(op, incoming, op in self.at_risk)  # type: ignore[assignment]
        for result, tangent in zip(op.results, tangents, strict=True):
            if self.has_companion(result):
                # A rule may hand back an operand's tangent, which must not be shared.
                own = any(map(self.memory.is_shared, (result, *op.args)))
                self.set(result, conform(tangent, result, own))

    def set(self, primal: Value, tangent: Value) -> None:
        self.companions[primal] = b.named(tangent, derivative_name(primal))


def conform(tangent: Value | None, primal: Value, own: bool) -> Value:
    """`tangent` in the dtype and shape of `primal`; with `own`, in memory of its own."""
    tangent = b.convert(tangent, primal.type) if tangent else arrays.zeros_like(primal)
    if not primal.type.is_array:
        return tangent
    if tangent.shape != primal.shape or not tangent.type.is_array:
        tangent = arrays.broadcast(tangent, *b.dims(primal))
    return arrays.copy(tangent) if own else tangent


def forward_mode(entry: Function, derivation: Derivation) -> None:
    activity = Activity(entry, derivation)
    tangents = Tangents(activity)
    primals = list(entry.params)
    with b.detached(entry.loc) as prologue:
        for position, param in enumerate(primals):
            seed = None
            if position in derivation.wrt:
                of = param.type if derivation.in_place else param.type.with_layout("C")
                seed = Var(of, derivative_name(param))
                entry.params.append(seed)
            if tangents.has_companion(param):
                if derivation.in_place and seed and seed.type.is_array:
                    tangents.set(param, arrays.sized(seed, *b.dims(param)))
                else:
                    tangents.set(param, conform(seed, param, tangents.memory.is_shared(param)))
    tangents.run(prologue)
    for function in tangents.calls:
        function.name += "_tangent" if function.is_helper else ""
    with b.extending(entry.body, entry.loc):
        results = [conform(tangents.companions.get(v), v, own=True) for v in activity.outputs]
    entry.body.results += results
    entry.result_types += [value.type for value in results]

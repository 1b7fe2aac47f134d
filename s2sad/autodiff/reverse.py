"""Reverse mode.

The primal stays in place as the forward sweep. The reverse sweep is written after it as though
every forward value were still in reach; `residuals` then makes that true, once dead code is gone.
"""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from s2sad.autodiff import checkpoints
from s2sad.autodiff.activity import Activity
from s2sad.autodiff.cotangents import Cotangents, Frame
from s2sad.autodiff.gathering import Gathering, is_short
from s2sad.autodiff.merging import localise_tapes, merge_sweeps
from s2sad.autodiff.mirror import derivative_name, shared_type
from s2sad.autodiff.residuals import Sweep, keep_residuals
from s2sad.autodiff.twins import Twins
from s2sad.autodiff.undo import restored_arrays
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.aliases import AliasClass
from s2sad.ir.closures import close_over
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var, free_in
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays
from s2sad.primitives.custom import custom


@dataclasses.dataclass
class _Backward:
    """The reverse half of a callee, and the positions in the forward half that it deals with."""

    function: Function
    results: list[int]  # it takes their cotangents,
    arrays: list[int]  # then these arguments,
    shadows: list[int]  # then the shadows of these,
    scalars: list[int]  # and returns the cotangents of these


def reverse_mode(entry: Function, derivation: Derivation, target: str) -> None:
    compiled = target != "numpy"
    checkpoints.separate_callees(entry)
    activity = Activity(entry, derivation)
    at_risk = activity.cotangents_at_risk()
    restored = restored_arrays(activity) if target == "numba" else set()
    gathering = Gathering(activity)
    with b.at(b.Scope(Block())) as prologue:
        given = _given_shadows(entry, derivation, gathering)
    reverser = _Reverser(gathering, at_risk, restored, given)
    entry.body.ops[:0] = prologue.ops
    reverser.entry(entry, derivation)
    for callee in reverser.backward:
        reverser.callee(callee)
    remove_dead_code(entry, keep_calls=True)
    if compiled:
        merge_sweeps(entry, reverser.sweeps)
    checkpoints.replay_segments(entry, reverser.sweeps, activity, reverser.twins, compiled)
    tapes = keep_residuals(entry, reverser.sweeps, activity.memory, restored, compiled)
    close_over(entry)
    localise_tapes(entry, reverser.sweeps, tapes)


def _given_shadows(
    entry: Function, derivation: Derivation, gathering: Gathering
) -> dict[Value, Value]:
    given: dict[Value, Value] = {}
    for param in [entry.params[k] for k in derivation.wrt if derivation.in_place]:
        if param.type.is_array:
            of = gathering.type_of(param)
            of = of if of == param.type else of.with_layout("C")
            entry.params.append(Var(of, derivative_name(param)))
            given[param] = arrays.sized(entry.params[-1], *b.dims(param))
    return given


class _Reverser:
    def __init__(
        self,
        gathering: Gathering,
        at_risk: set[Op],
        restored: set[AliasClass],
        given: dict[Value, Value],
    ) -> None:
        self.gathering = gathering
        self.activity = activity = gathering.activity
        calls = activity.split_off_idle_calls()
        self.busy = {op for f in calls for op in f.body.walk() if activity.is_busy(op)}
        self.by_value = {
            var
            for function in calls
            for block in function.body.blocks()
            for var in block.defined()
            if activity.is_active(var)
            and not (var.type.in_memory and activity.memory.of(var).is_aliased)
        }
        self.backward = {f: self._declare(f, sites) for f, sites in list(calls.items())[1:]}
        self.twins = Twins(self.gathering, calls, given)
        self.adjoint = Cotangents(activity, self.twins, at_risk, restored)
        self.adjoint.shadows.update(given)
        self.sweeps: list[Sweep] = []
        self._open: list[Sweep] = []

    def _declare(self, function: Function, sites: list[Op]) -> _Backward:
        params, active = function.params, self.activity.is_active
        results = sorted(
            {k for op in sites for k, v in enumerate(op.results) if v in self.by_value}
        )
        held = [k for k, param in enumerate(params) if param.type.is_array]
        shadows = [k for k, param in enumerate(params) if param.type.in_memory and active(param)]
        scalars = [k for k, param in enumerate(params) if param.type.is_scalar and active(param)]
        inputs = [
            *(Var(function.result_types[k].with_layout("A"), "d_result") for k in results),
            *(Var(params[k].type, params[k].name) for k in held),
            *(Var(self._shadow_type(params[k]), derivative_name(params[k])) for k in shadows),
        ]
        types = [params[k].type for k in scalars]
        backward = Function(f"{function.name}_reverse", Block(inputs), types, function.loc)
        function.name += "_forward"
        return _Backward(backward, results, held, shadows, scalars)

    def _shadow_type(self, value: Value) -> Type:
        return shared_type(self.gathering.type_of(value))

    @contextlib.contextmanager
    def _reversing(self, forward: Block, owner: Op | Function) -> Iterator[Sweep]:
        """Make the block being built the reverse of `forward`."""
        frame = Frame(b.cursor.scope)
        sweep = Sweep(forward, frame.scope.block, owner, self._open[-1] if self._open else None)
        if sweep.parent:
            sweep.parent.inner.append(sweep)
        self.adjoint.home.update(dict.fromkeys(forward.defined(), frame))
        self.adjoint.frames.append(frame)
        self._open.append(sweep)
        yield sweep
        self.adjoint.frames.pop()
        self.sweeps.append(self._open.pop())

    def entry(self, entry: Function, derivation: Derivation) -> None:
        adjoint = self.adjoint
        with b.at(b.Scope(Block())) as block, b.located(None), self._reversing(entry.body, entry):
            for output in () if derivation.in_place else self.activity.outputs:
                if derivation.mode == "gradient":
                    seed: Value = b.convert(Const(1.0), output.type)
                else:
                    entry.params.append(Var(output.type.with_layout("C"), "d_result"))
                    seed = entry.params[-1]
                    if output.type.rank:
                        seed = arrays.reshape(seed, *b.dims(output))
                adjoint.add(output, seed)
            self._reverse_ops(entry.body)
            chosen = [entry.params[k] for k in derivation.wrt]
            gradients = [
                adjoint.take_or_zero(param)
                for param in chosen
                if not (derivation.in_place and param.type.is_array)
            ]
            gradients = [arrays.copy(g) if g.type.is_array else g for g in gradients]
        self.sweeps.pop()  # at the top, forward values are simply in scope
        entry.body.ops += block.ops
        entry.body.results += gradients
        entry.result_types += [gradient.type for gradient in gradients]

    def callee(self, forward: Function) -> None:
        backward, adjoint = self.backward[forward], self.adjoint
        inputs = iter(backward.function.params)
        with (
            b.function_body(backward.function) as block,
            b.located(None),
            self._reversing(forward.body, forward) as sweep,
        ):
            seeds = [(forward.body.results[k], next(inputs)) for k in backward.results]
            sweep.in_reach = {forward.params[k]: next(inputs) for k in backward.arrays}
            adjoint.shadows.update({forward.params[k]: next(inputs) for k in backward.shadows})
            for result, seed in seeds:
                adjoint.add(result, seed)
            self._reverse_ops(forward.body)
            block.results = [adjoint.take_or_zero(forward.params[k]) for k in backward.scalars]

    def _reverse_ops(self, block: Block) -> None:
        with_snapshots: list[Op] = []
        for op in reversed(block.ops):
            if op in self.busy:
                with b.located(op.loc), b.one_step():
                    self.adjoint.current = op
                    self._reverse(op)
            before, after = self.adjoint.snapshots(op)
            with_snapshots += [*after, op, *before]
        block.ops = with_snapshots[::-1]

    def _reverse(self, op: Op) -> None:
        adjoint = self.adjoint
        if op.name == "if":
            self._branch(op)
        elif op.is_loop:
            self._loop(op)
        elif op.name == "call":
            self._call(op)
        elif op.name.startswith("list_"):
            numbers = [adjoint.take(v) if v.type.is_scalar else None for v in op.results]
            self.twins.reverse_list(op, numbers, adjoint)
        elif op.prim.writes:
            op.prim.transpose(op, adjoint.shadow(op.args[0]), adjoint)
            adjoint.undo(op)
        else:
            cotangents = [adjoint.take(v) if adjoint.wants(v) else None for v in op.results]
            wanted = any(adjoint.wants(op.args[k]) for k in op.prim.differentiable(op))
            if not wanted or not any(cotangents) or self.activity.is_stopped(op):
                return
            if op.prim is custom:
                custom.pull_back(op, cotangents, adjoint)
            elif op.prim.has_transpose:
                assert cotangents[0] is not None
                op.prim.transpose(op, cotangents[0], adjoint)
            else:
                self._transpose_tangent(op, cotangents)

    def _transpose_tangent(self, op: Op, cotangents: Sequence[Value | None]) -> None:
        """Write out the forward rule for unknown tangents, and reverse its linear part."""
        adjoint = self.adjoint
        unknowns: list[Var | None] = [None] * len(op.args)
        for position in op.prim.differentiable(op):
            if adjoint.wants(arg := op.args[position]):
                unknown = unknowns[position] = Var(arg.type.with_layout("A"))
                unknown.shape = arg.shape
        saved = Op(op.prim, list(map(adjoint.primal, op.args)), op.attrs)
        saved.results = [v for v in map(adjoint.primal, op.results) if isinstance(v, Var)]
        with b.nested() as rule:
            tangents = op.prim.tangent(saved, unknowns, adjoint.needs_care(op))
        outer, linear = adjoint.linear, set[Value](filter(None, unknowns))
        linear_ops = []
        for step in rule.ops:
            if any(arg in linear for arg in step.args):
                linear_ops.append(step)
                linear.update(step.results)
            else:
                b.append(step)
        adjoint.home.update(
            dict.fromkeys([*rule.defined(), *filter(None, unknowns)], adjoint.frame)
        )
        adjoint.linear = linear
        for tangent, cotangent, result in zip(tangents, cotangents, op.results, strict=True):
            if tangent and cotangent:
                adjoint.add(
                    tangent,
                    cotangent,
                    like=result if tangent.type.rank < result.type.rank else None,
                )
        for step in reversed(linear_ops):
            self._reverse(step)
        adjoint.linear = outer
        for arg, solved in zip(op.args, unknowns, strict=True):
            if solved and (cotangent := adjoint.take(solved)):
                adjoint.add(arg, cotangent)

    def _outer_numbers(self, op: Op) -> list[Var]:
        """The active numbers from outside that the blocks of `op` use."""
        return [v for v in free_in(*op.blocks) if v.type.is_scalar and self.adjoint.wants(v)]

    def _whole(self, value: Value, of: Type) -> Value:
        """The cotangent of `value`, to pass through a branch or a loop in the type `of`."""
        if value in self.gathering.handed:
            return self.adjoint.take_shadow(value)
        return self.adjoint.take_or_zero(value, of)

    def _passing_type(self, value: Value) -> Type:
        if value in self.gathering.handed:
            return self.gathering.type_of(value).with_layout("C")
        return value.type.with_layout("A") if value.type.is_array else self.gathering.type_of(value)

    def _branch(self, op: Op) -> None:
        adjoint, handed = self.adjoint, self.gathering.handed
        seeds = [
            adjoint.take_shadow(v)
            if v in handed
            else adjoint.take(v)
            if v in self.by_value
            else None
            for v in op.results
        ]
        outer = {v: adjoint.type_so_far(v) for v in self._outer_numbers(op)}
        before: dict[Value, Value] = {
            v: adjoint.frame.pending[v] for v in outer if v in adjoint.frame.pending
        }
        # The shadows of these come out of the branch, so that a side need not copy a seed.
        lent = [] if handed.isdisjoint(op.results) else free_in(*op.blocks)
        lent = list(filter(adjoint.can_adopt, lent))
        outer |= {v: self._passing_type(v) for v in lent}
        sides = []
        for truth, side in zip((True, False), op.blocks, strict=True):
            with b.nested() as block, self._reversing(side, op):
                b.assume(op.args[0], truth)
                adjoint.frame.pending.update(before)
                adjoint.home.update(dict.fromkeys(lent, adjoint.frame))
                for value, seed, result in zip(side.results, seeds, op.results, strict=True):
                    if seed is not None:
                        adjoint.hand_back(value, seed, result)
                self._reverse_ops(side)
                block.results = [self._whole(v, of) for v, of in outer.items()]
            sides.append(block)
        adjoint.home.update(dict.fromkeys(lent, adjoint.frame))
        # Not `finish_if`: a forward value that both sides yield would escape its block.
        reverse = Op(op.prim, [op.args[0]], blocks=sides, loc=b.cursor.loc)
        b.append(reverse)
        for value, of in outer.items():
            cotangent = reverse.add_result(of, derivative_name(value))
            if value in handed:
                adjoint.hand_back(value, cotangent, value)
            else:
                adjoint.frame.pending[value] = cotangent

    def _loop(self, op: Op) -> None:
        adjoint = self.adjoint
        chosen = [k for k, param in enumerate(op.carried) if param in self.by_value]
        outer = self._outer_numbers(op)
        primals = [*(op.carried[k] for k in chosen), *outer]
        types = [
            *(self._passing_type(op.carried[k]) for k in chosen),
            *(adjoint.type_so_far(v) if is_short(op) else sums.widened(v.type) for v in outer),
        ]
        ends = [*(op.results[k] for k in chosen), *outer]
        inits = list(map(self._whole, ends, types))
        carried = [Var(of, derivative_name(v)) for v, of in zip(primals, types, strict=True)]
        start, stop, step = self._trips(op)
        index = b.loop_index(
            start, stop, step, op.body.params[0].name if op.name == "for" else None
        )
        with b.nested([index, *carried]) as block, self._reversing(op.body, op) as sweep:
            if op.name == "for":
                sweep.in_reach = {op.body.params[0]: index}
            adjoint.frame.pending.update(zip(outer, carried[len(chosen) :], strict=True))
            for position, cotangent in zip(chosen, carried, strict=False):
                adjoint.hand_back(op.body.results[position], cotangent, op.carried[position])
            self._reverse_ops(op.body)
            block.results = list(map(self._whole, primals, types))
        mark = None if checkpoints.is_marked(op) else op.attrs.get("mark")
        backwards = op.name == "for" and not op.attrs["reverse"]
        finals = b.finish_for(start, stop, inits, block, step, backwards, mark=mark)
        adjoint.frame.pending.update(zip(outer, finals[len(chosen) :], strict=True))
        for position, final in zip(chosen, finals, strict=False):
            adjoint.hand_back(op.inits[position], final, op.carried[position])

    def _trips(self, op: Op) -> tuple[Value, Value, int]:
        """The range that the forward loop really ran over; it is made to count if it must."""
        if op.name == "for" and op.attrs["until"] is None:
            return op.args[0], op.args[1], op.attrs["step"]
        count = Var(INT, "trips")
        count.bounds = 0, 2**50
        op.args.append(Const(0))
        op.body.params.append(count)
        with b.at(b.Scope(op.body)), b.located(None):
            op.body.results.append(b.named(count + 1, "trips"))
        trips = op.add_result(INT, "trips")
        trips.bounds = count.bounds
        if op.name == "while":
            return Const(0), trips, 1
        return op.args[0], op.args[0] + op.attrs["step"] * trips, op.attrs["step"]

    def _call(self, op: Op) -> None:
        adjoint, backward = self.adjoint, self.backward[op.callee]
        seeds = [
            adjoint.take_or_zero(result) if result in self.by_value else arrays.zeros_like(result)
            for result in (op.results[k] for k in backward.results)
        ]
        args = [
            *seeds,
            *(op.args[k] for k in backward.arrays),
            *(adjoint.shadow(op.args[k]) for k in backward.shadows),
        ]
        for position, cotangent in zip(
            backward.scalars, b.call(backward.function, args), strict=True
        ):
            adjoint.add(op.args[position], cotangent)

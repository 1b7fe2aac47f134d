"""Reverse mode, on structured SSA as in Innes, "Don't unroll adjoint" (2018).

    for i in range(n):           for i in range(n): x = sin(x)
        x = sin(x)         ->    d_x = 1.0
    return x                     for i in reversed(range(n)): d_x = cos(x of iteration i) * d_x

The primal stays in place as the forward sweep. The reverse sweep is written after it as though
every forward value were still in reach; `residuals` then makes that true, once dead code is gone.

Inside the sweep, a complex cotangent g changes the loss by `(g * dz).real`, so that the rules for
real numbers hold as they are. What a user gives or sees is its conjugate, as in PyTorch.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

from s2sad.autodiff import calls, checkpoints
from s2sad.autodiff.accumulation import Accumulation, is_short
from s2sad.autodiff.activity import Activity
from s2sad.autodiff.companions import derivative_name
from s2sad.autodiff.cotangents import Cotangents, Frame
from s2sad.autodiff.forward_shadows import ForwardShadows
from s2sad.autodiff.joint_reversal import localise_tapes, merge_sweeps
from s2sad.autodiff.residuals import Sweep, keep_residuals
from s2sad.autodiff.undo import restored_arrays
from s2sad.autodiff.zero_wins import Uses, cotangents_at_risk
from s2sad.ir import builder as b
from s2sad.ir import sums
from s2sad.ir.closures import close_over
from s2sad.ir.families import Family
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Derivation, Function, Op, Value, Var, free_in
from s2sad.ir.types import INT, Type
from s2sad.primitives import arrays, device, effects
from s2sad.primitives.custom import custom
from s2sad.primitives.functions import conjugated


def reverse_mode(entry: Function, derivation: Derivation, target: str) -> None:
    compiled = target != "numpy"
    checkpoints.separate_callees(entry)
    reverser = _Reverser(Activity(entry, derivation), target)
    adjoint = reverser.adjoint
    reverser.entry(entry, derivation)
    for callee in reverser.backward:
        reverser.callee(callee)
    remove_dead_code(entry, keep_calls=True)
    if compiled and not (derivation.is_cut or device.has_barriers(entry)):
        merge_sweeps(entry, reverser.sweeps)
    checkpoints.replay_segments(entry, reverser.sweeps, adjoint.early, compiled)
    tapes = keep_residuals(entry, reverser.sweeps, adjoint.memory, adjoint.restored, compiled)
    close_over(entry)
    localise_tapes(entry, reverser.sweeps, tapes)


def _given_shadows(accumulation: Accumulation) -> dict[Value, Value]:
    """Adds a parameter for each shadow that the caller brings."""
    entry, derivation = accumulation.activity.entry, accumulation.activity.derivation
    given: dict[Value, Value] = {}
    for param in [entry.params[k] for k in derivation.wrt if derivation.in_place]:
        if param.type.is_array:
            of = accumulation.type_of(param)
            of = of if of == param.type else of.with_layout("C")
            entry.params.append(Var(of, derivative_name(param)))
            given[param] = arrays.sized(entry.params[-1], *b.dims(param))
    return given


class _Reverser:
    def __init__(self, activity: Activity, target: str) -> None:
        uses = Uses(activity)
        at_risk = cotangents_at_risk(activity, uses.surely_used())
        restored = restored_arrays(activity) if target == "numba" else set()
        self.fills = uses.fills if target == "numpy" else set()
        self.activity, self.accumulation = activity, Accumulation(activity)
        with b.detached() as prologue:
            given = _given_shadows(self.accumulation)
        callers = activity.split_off_passive_calls()
        self.active_ops = {op for f in callers for op in f.body.walk() if activity.is_active_op(op)}
        self.by_value = {
            var
            for function in callers
            for block in function.body.blocks()
            for var in block.defined()
            if activity.is_active(var)
            and not (var.type.in_memory and activity.memory.of(var).is_aliased)
        }
        self.backward = {
            function: calls.Adjoint(function, sites, self.by_value, self.accumulation)
            for function, sites in list(callers.items())[1:]
        }
        early = ForwardShadows(self.accumulation, callers, given)
        activity.entry.body.ops[:0] = prologue.ops
        self.adjoint = Cotangents(early, at_risk, restored, for_reading=target == "numpy")
        self.adjoint.shadows.update(given)
        self.sweeps: list[Sweep] = []
        self._open: list[Sweep] = []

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
        with b.detached(None) as block, self._reversing(entry.body, entry):
            for output in () if derivation.in_place else self.activity.outputs:
                if derivation.mode == "gradient":
                    seed: Value = b.convert(Const(1.0), output.type)
                else:
                    entry.params.append(Var(output.type.with_layout("C"), "d_result"))
                    seed = entry.params[-1]
                    if output.type.rank:
                        seed = _shaped_like(output, seed, entry)
                adjoint.add(output, conjugated(seed))
            self._reverse_ops(entry.body)
            chosen = [entry.params[k] for k in derivation.wrt]
            gradients = [
                conjugated(adjoint.take_or_zero(param))
                for param in chosen
                if not (derivation.in_place and param.type.is_array)
            ]
            gradients = [arrays.copy(g) if g.type.is_array else g for g in gradients]
        self.sweeps.pop()  # at the top, forward values are simply in scope
        entry.body.ops += [Op(effects.turn, [])] * derivation.is_cut + block.ops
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
            sweep.sites = backward.sites
            sweep.in_reach = {forward.params[k]: next(inputs) for k in backward.arrays}
            seeds = [(forward.body.results[k], next(inputs)) for k in backward.results]
            adjoint.shadows.update({forward.params[k]: next(inputs) for k in backward.shadows})
            for result, seed in seeds:
                adjoint.add(result, seed)
            self._reverse_ops(forward.body)
            block.results = [adjoint.take_or_zero(forward.params[k]) for k in backward.returned]

    def _reverse_ops(self, block: Block) -> None:
        with_snapshots: list[Op] = []
        for op in reversed(block.ops):
            if op in self.active_ops:
                with b.located(op.loc), b.one_step():
                    self.adjoint.current = op
                    self._reverse(op)
            before, after = self.adjoint.snapshots(op)
            with_snapshots += [*after, op, *before]
        block.ops = with_snapshots[::-1]

    def _reverse(self, op: Op) -> None:
        adjoint = self.adjoint
        if op.is_if:
            self._branch(op)
        elif op.is_loop:
            self._loop(op)
        elif op.is_call:
            self._call(op)
        elif op.prim is device.barrier:
            device.barrier(*op.args)
        elif op.family is Family.LIST:
            numbers = [adjoint.take(v) if v.type.is_scalar else None for v in op.results]
            adjoint.early.reverse_list(op, numbers, adjoint)
        elif op.prim.writes:
            shadow = adjoint.shadow(op.args[0])
            if adjoint.for_reading and op.attrs.get("fits"):
                shadow = arrays.sized(shadow, *b.dims(op.args[1]))
                op.args[0].shape = shadow.shape
            # What replaces nothing might as well add, and then no shadow is cleared.
            write = replace(op, attrs=op.attrs | {"add": True}) if op in self.fills else op
            op.prim.transpose(write, shadow, adjoint)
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
                adjoint.transpose(op, cotangents[0])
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
        adjoint.home |= dict.fromkeys([*rule.defined(), *linear], adjoint.frame)
        adjoint.linear = linear
        for tangent, cotangent, result in zip(tangents, cotangents, op.results, strict=True):
            if tangent and cotangent:
                is_narrower = tangent.type.rank < result.type.rank
                adjoint.add(tangent, cotangent, like=result if is_narrower else None)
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
        if value in self.accumulation.passed_through:
            return self.adjoint.take_shadow(value)
        return self.adjoint.take_or_zero(value, of)

    def _passing_type(self, value: Value) -> Type:
        if value.type.is_array and value not in self.accumulation.passed_through:
            return value.type.with_layout("A")
        return self.accumulation.type_of(value).with_layout("C")

    def _branch(self, op: Op) -> None:
        adjoint, passed_through = self.adjoint, self.accumulation.passed_through
        seeds = {
            v: adjoint.take_shadow(v) if v in passed_through else adjoint.take(v)
            for v in op.results
            if v in passed_through or v in self.by_value
        }
        outer = {v: adjoint.type_so_far(v) for v in self._outer_numbers(op)}
        before: dict[Value, Value] = {
            v: adjoint.frame.pending[v] for v in outer if v in adjoint.frame.pending
        }
        # The shadows of these come out of the branch, so that a side need not copy a seed.
        adopted = [] if passed_through.isdisjoint(op.results) else free_in(*op.blocks)
        adopted = list(filter(adjoint.can_adopt, adopted))
        outer |= {v: self._passing_type(v) for v in adopted}
        sides = []
        for truth, side in zip((True, False), op.blocks, strict=True):
            with b.nested() as block, self._reversing(side, op):
                b.assume(op.args[0], truth)
                adjoint.frame.pending.update(before)
                adjoint.home.update(dict.fromkeys(adopted, adjoint.frame))
                for value, result in zip(side.results, op.results, strict=True):
                    if seed := seeds.get(result):
                        adjoint.pass_back(value, seed, result)
                self._reverse_ops(side)
                block.results = [self._whole(v, of) for v, of in outer.items()]
            sides.append(block)
        adjoint.home.update(dict.fromkeys(adopted, adjoint.frame))
        # Not `finish_if`: a forward value that both sides yield would escape its block.
        reverse = Op(op.prim, [op.args[0]], blocks=sides, loc=b.cursor.loc)
        b.append(reverse)
        for value, of in outer.items():
            cotangent = reverse.add_result(of, derivative_name(value))
            if value in passed_through:
                adjoint.pass_back(value, cotangent, value)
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
        start, stop, step = self._iterations(op)
        index = b.loop_index(start, stop, step, op.index.name if op.is_for else None)
        with b.nested([index, *carried]) as block, self._reversing(op.body, op) as sweep:
            if op.is_for:
                sweep.in_reach = {op.index: index}
            adjoint.frame.pending.update(zip(outer, carried[len(chosen) :], strict=True))
            for position, cotangent in zip(chosen, carried, strict=False):
                adjoint.pass_back(op.body.results[position], cotangent, op.carried[position])
            self._reverse_ops(op.body)
            block.results = list(map(self._whole, primals, types))
        mark = None if checkpoints.is_marked(op) else op.attrs.get("mark")
        backwards = op.is_for and not op.attrs["reverse"]
        finals = b.finish_for(start, stop, inits, block, step, backwards, mark=mark)
        adjoint.frame.pending.update(zip(outer, finals[len(chosen) :], strict=True))
        for position, final in zip(chosen, finals, strict=False):
            adjoint.pass_back(op.inits[position], final, op.carried[position])

    def _iterations(self, op: Op) -> tuple[Value, Value, int]:
        """The range that the forward loop really ran over; it is made to count if it must."""
        if op.is_counted:
            return op.args[0], op.args[1], op.step
        count = Var(INT, "iterations")
        count.bounds = 0, 2**50
        op.args.append(Const(0))
        op.body.params.append(count)
        with b.extending(op.body, None):
            op.body.results.append(b.named(count + 1, "iterations"))
        iterations = op.add_result(INT, "iterations")
        iterations.bounds = count.bounds
        if op.is_while:
            return Const(0), iterations, 1
        return op.args[0], op.args[0] + op.step * iterations, op.step

    def _call(self, op: Op) -> None:
        adjoint, backward = self.adjoint, self.backward[op.callee]
        seeds = [
            adjoint.take_or_zero(result) if result in self.by_value else arrays.zeros_like(result)
            for result in (op.results[k] for k in backward.results)
        ]
        args = [
            *(op.args[k] for k in backward.arrays),
            *seeds,
            *(adjoint.shadow(op.args[k]) for k in backward.shadows),
        ]
        cotangents = b.call(backward.function, args)
        backward.sites.append((op, b.cursor.scope.block.ops[-1]))
        for position, cotangent in zip(backward.returned, cotangents, strict=True):
            arg = op.args[position]
            cotangent.shape = arg.shape
            is_share = arg in adjoint.frame.pending or (arg.type.rank and adjoint.has_shadow(arg))
            name = calls.share_name(op, position) if is_share or not arg.name else None
            adjoint.add(arg, b.named(cotangent, name or derivative_name(arg)))


def _shaped_like(output: Value, seed: Value, entry: Function) -> Value:
    """An integer may choose among the results, and those that it has not chosen get empty seeds."""

    def given() -> list[Value]:
        return [arrays.reshape(seed, *b.dims(output))]

    def zeros() -> list[Value]:
        return [arrays.new(b.dims(output), output.type.dtype, None, zeroed=True)]

    if not any(of.kind == "i" for of in entry.result_types):
        return given()[0]
    return b.branch(b.dims(seed)[0].eq(0), zeros, given)[0]

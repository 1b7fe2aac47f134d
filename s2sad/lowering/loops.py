"""Turns a program on arrays into one on numbers and flat buffers.

The entry takes each array as its buffer and its lengths, and returns each the same way.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.footprints import Footprints
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.types import FLOAT, GENERATOR, INT, OBJECT, Type, array
from s2sad.lowering.fusion import Fusion, Nest
from s2sad.lowering.host_calls import HostCalls, needs_host
from s2sad.lowering.nests import NestWriter
from s2sad.lowering.operands import Operands, Uniform, flat_types, length_named, stretched
from s2sad.lowering.products import multiply_matrices
from s2sad.lowering.strided import Strided, slice_length, unless_stretched
from s2sad.lowering.threads import Sharing, share_loops
from s2sad.optimize.hoist import hoist_invariants
from s2sad.optimize.independence import summed_arrays
from s2sad.primitives import arrays, draws, effects, extents, fourier, lists, reductions, writes
from s2sad.primitives.routines import Routine


def refuse_uncompilable(entry: Function, compiler: str = "Numba", has_host: bool = False) -> None:
    for op in entry.all_ops():
        reason = None
        takes_objects = any(isinstance(v, Var) and v.type == OBJECT for v in op.args)
        if not has_host and (takes_objects or op.prim is effects.opaque):
            reason = "this needs the Python interpreter"
        elif needs_host(op) and any(arg.type == GENERATOR for arg in op.args):
            reason = "a random generator cannot be shown"
        elif isinstance(op.prim, Routine) and op.prim.compiled is None:
            reason = f"{op.name} has no compiled form"
        for value in (*op.args, *op.results):
            if value.type.dtype.name in ("float16", "float128", "complex256"):
                reason = f"{value.type.dtype.name} has no compiled form"
        if reason:
            hint = 'move it out of the function, or use backend="numpy"'
            raise UnsupportedError(
                f"{compiler} cannot compile this line: {reason}", op.loc or entry.loc, hint
            )


def lower_arrays(entry: Function) -> Function:
    lowerer = Lowerer(entry, Fusion(entry))
    lowered = lowerer.entry()
    lowerer.host_calls.pass_held(lowered)
    hoist_invariants(lowered, compiled=True)  # so that the lengths of inner loops can be seen
    share_loops(lowered, lowerer.sharings, lowerer.threads)
    return lowered


def _flat(types: Sequence[Type]) -> list[Type]:
    return [part for whole in types for part in flat_types(whole)]


def _fresh(variables: Sequence[Var]) -> list[Var]:
    flat = []
    for var in variables:
        flat += [Var(part) for part in flat_types(var.type)]
        if var.type.is_scalar:
            flat[-1].bounds = var.bounds
    return flat


class Lowerer:
    def __init__(self, entry: Function, fusion: Fusion) -> None:
        self.old_entry, self.fusion, self.operands = entry, fusion, Operands()
        self.footprints, self.sharings = Footprints(entry), list[Sharing]()
        self.host_calls = HostCalls(entry, self.operands)
        self.threads = Var(INT, "threads")
        self.threads.bounds = 1, 2**20
        self.functions = {
            old: Function(old.name, Block(_fresh(old.params)), _flat(old.result_types), old.loc)
            for old in entry.reachable()[1:]
        }

    def entry(self) -> Function:
        operands, old = self.operands, self.old_entry
        for callee, lowered in self.functions.items():
            self._callee(callee, lowered)
        new = Function(old.name, loc=old.loc)
        with b.function_body(new), b.located(None):
            for param in old.params:
                new.params.extend(self._receive(param))
            self._block(Block([], old.body.ops), [])
            for value in old.body.results:
                if value.type.is_array:
                    packed = operands.contiguous(value)
                    lengths = packed.shape if value.type.rank > 1 else ()
                    new.body.results += [packed.flat(), *lengths]
                else:
                    new.body.results.append(operands.scalar(value))
        new.result_types = [value.type for value in new.body.results]
        return new

    def _callee(self, callee: Function, lowered: Function) -> None:
        with b.function_body(lowered):
            self.operands.bind(callee.params, lowered.params)
            lowered.body.results = self._block(callee.body, callee.result_types)

    def _nest(self, nest: Nest) -> None:
        if sharing := NestWriter(self.operands, self.fusion, nest).write():
            self.sharings.append(sharing)

    def _receive(self, param: Var) -> list[Var]:
        if param.type == OBJECT:
            self.operands.values[param] = self.host_calls.handle(param)
            return []
        if not param.type.is_array:
            self.operands.values[param] = number = Var(flat_types(param.type)[0], param.name)
            return [number]
        buffer = Var(array(param.type.dtype, 1), param.name)
        lengths = [Var(INT) for _ in param.shape]
        shape = [length_named(n, param.name or "array", axis) for axis, n in enumerate(lengths)]
        shape = [
            Const(n) if isinstance(n, int) else x for n, x in zip(param.shape, shape, strict=True)
        ]
        self.operands.values[param] = Strided.contiguous(buffer, shape)
        return [buffer, *lengths]

    def _block(self, block: Block, types: Sequence[Type]) -> list[Value]:
        saved: Value = Const(0.0)  # bytes
        for step in self.fusion.schedule(block):
            if isinstance(step, Nest):
                self._nest(step)
            else:
                with b.located(step.loc):
                    if step.prim is arrays.allocate and step.attrs.get("saved"):
                        lengths = (b.convert(n, FLOAT) for n in self.operands.shape(step.result))
                        saved += math.prod(lengths, start=step.result.type.dtype.itemsize)
                        effects.limit_memory(saved, cumulative=True)
                    self._op(step)
        return self.operands.flatten(block.results, types)

    def _op(self, op: Op) -> None:
        operands = self.operands
        if op.is_region or op.family is Family.LIST:
            operands.bind(op.results, self._structured(op))
        elif needs_host(op):
            self._on_host(op)
        elif op.prim is writes.store:
            target, (value, *index) = operands.array(op.args[0]), map(operands.scalar, op.args[1:])
            target.store(target.wrapped(index), value, op.attrs["add"])
        elif op.prim is reductions.matmul:
            multiply_matrices(operands.allocate(op.result), op, operands)
        elif op.prim is reductions.matrix_product:
            multiply_matrices(operands.array(op.args[0]), op, operands)
        elif op.prim is extents.placement:
            first, second = map(operands.array, op.args)
            gap = second.offset - first.offset
            if not op.attrs["is_one_memory"]:
                gap += extents.address(second.buffer) - extents.address(first.buffer)
            operands.bind(op.results, [gap, *first.strides, *second.strides])
        elif op.prim is fourier.transform:
            source, axis = operands.contiguous(op.args[0]), op.attrs["axis"]
            outer, inner = map(extents.product, (source.shape[:axis], source.shape[axis + 1 :]))
            buffers = operands.allocate(op.result).buffer, source.flat()
            shape = outer, operands.scalar(op.args[1]), inner
            fourier.write_transform(op, buffers, shape, self.threads)
        elif op.prim is draws.draw or isinstance(op.prim, Routine):
            self._routine(op)
        elif op.results and op.result.type.is_array:
            operands.values[op.result] = self._array(op)
        elif op.results:
            operands.values[op.result] = b.named(self._number(op), op.result.name)
        else:
            b.emit(op.prim, list(map(self._for_message, op.args)), op.attrs)

    def _on_host(self, op: Op) -> None:
        self.host_calls.lower(op)

    def _for_message(self, value: Value) -> Value:
        return Const("[...]") if value.type.is_array else self.operands.scalar(value)

    def _number(self, op: Op) -> Value:
        operands = self.operands
        if op.prim is extents.dim:
            return operands.extent(op.args[0].shape[op.attrs["axis"]])
        if op.prim is arrays.load:
            source = operands.array(op.args[0])
            return source.load(source.wrapped(list(map(operands.scalar, op.args[1:]))))
        # Arithmetic on arrays without axes gives a number.
        args = [
            operands.array(x).load([]) if x.type.is_array else operands.scalar(x) for x in op.args
        ]
        if op.prim is extents.stretch:
            return stretched(args)
        if op.prim is extents.slice_length:
            return slice_length(*args)
        return b.emit(op.prim, args, op.attrs)[0]

    def _array(self, op: Op) -> Strided | Uniform:
        operands, result = self.operands, op.result
        if op.prim is arrays.allocate:
            is_cleared = op.attrs["zeroed"] and result not in self.fusion.first_additions
            return operands.allocate(result, is_cleared)
        shape = operands.shape(result)
        if op.prim is arrays.pack:
            made = operands.allocate(result)
            flat = Strided.contiguous(made.buffer, [Const(len(op.args))])
            for position, entry in enumerate(op.args):
                flat.store([Const(position)], operands.scalar(entry))
            return made
        if not op.args[0].type.is_array:
            return Uniform(b.convert(operands.scalar(op.args[0]), result.type))
        uniform = operands.values[op.args[0]]
        if isinstance(uniform, Uniform) and result.type.layout != "C":
            return uniform
        source = operands.array(op.args[0])
        if op.prim is arrays.transpose:
            return source.transposed(op.attrs["axes"])
        if op.prim is arrays.sized:
            return Strided(source.buffer, source.offset, shape, source.strides)
        if op.prim is arrays.view:
            lowered = Op(op.prim, [op.args[0], *map(operands.scalar, op.args[1:])], op.attrs)
            return source.viewed(list(arrays.subscripts(lowered)), shape)
        if op.prim is arrays.broadcast:
            extra = len(shape) - len(source.shape)
            rows = zip(
                op.args[0].shape, result.shape[extra:], source.shape, source.strides, strict=True
            )
            kept = [s if own == whole else s * unless_stretched(n) for own, whole, n, s in rows]
            return Strided(source.buffer, source.offset, shape, [*[Const(0)] * extra, *kept])
        assert op.prim in (arrays.reshape, arrays.contiguous), op
        split = len(source.shape) - (kept := op.attrs.get("kept", 0))
        if op.prim is arrays.reshape and split <= 1:
            steps = Strided.contiguous(source.buffer, shape[: len(shape) - kept]).strides
            strides = [step * source.strides[0] if split else step for step in steps]
            strides += source.strides[split:]
            return Strided(source.buffer, source.offset, shape, strides, source.is_whole)
        packed = operands.contiguous(op.args[0])
        return Strided.contiguous(packed.buffer, shape, None if packed.is_whole else packed.offset)

    def _routine(self, op: Op) -> None:
        results = b.emit(op.prim, list(map(self.operands.shaped, op.args)), op.attrs)
        for var, made in zip(op.results, results, strict=True):
            if not var.type.is_array:
                self.operands.values[var] = made
                continue
            lengths = b.dims(made)
            buffer = b.named(arrays.reshape(made, extents.product(lengths)), var.name)
            self.operands.values[var] = Strided.contiguous(buffer, lengths)

    def _structured(self, op: Op) -> list[Value]:
        operands, types = self.operands, [var.type for var in op.results]
        if op.is_if:
            then, otherwise = (partial(self._block, side, types) for side in op.blocks)
            condition = operands.scalar(op.args[0])
            return b.branch(condition, then, otherwise)
        if op.is_loop:
            return self._loop(op)
        if op.is_call:
            args = operands.flatten(op.args, [param.type for param in op.callee.params])
            return b.call(self.functions[op.callee], args)
        if op.prim is lists.new:
            return b.emit(op.prim, [], {**op.attrs, "fields": flat_types(op.result.type)[0].fields})
        fields = op.args[0].type.fields if op.prim.writes and not op.results else ()
        leading = [arg.type for arg in op.args[: len(op.args) - len(fields or ())]]
        return b.emit(op.prim, operands.flatten(op.args, [*leading, *(fields or ())]))

    def _loop(self, op: Op) -> list[Value]:
        operands, types = self.operands, [param.type for param in op.carried]
        inits, carried = operands.flatten(op.inits, types), _fresh(op.carried)
        until = op.until
        until = None if until is None else len(_flat(types[:until]))
        if op.is_while:
            with b.nested() as test:
                operands.bind(op.carried, carried)
                test.results = self._block(op.blocks[0], [op.blocks[0].results[0].type])
            with b.nested(carried) as body:
                operands.bind(op.carried, carried)
                body.results = self._block(op.body, types)
            return b.finish_while(inits, test, body, until)
        start, stop = map(operands.scalar, op.limits)
        index = b.loop_index(start, stop, op.step)
        with b.nested([index, *carried]) as body:
            operands.bind(op.body.params, body.params)
            body.results = self._block(op.body, types)
        results = b.finish_for(start, stop, inits, body, **{**op.attrs, "until": until})
        self._note_sharing(self._summed_arrays(op))
        return results

    def _summed_arrays(self, loop: Op) -> list[Value] | None:
        return summed_arrays(loop, self.footprints)

    def _note_sharing(self, summed: list[Value] | None) -> None:
        """For the loop that has just been emitted."""
        if summed is not None:
            buffers = [self.operands.array(array).buffer for array in summed]
            self.sharings.append(Sharing(b.cursor.scope.block.ops[-1], buffers, Const(True)))

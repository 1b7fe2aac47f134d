"""Numba's lowering, with short cuts for what nearly every generated line is made of.

The time that LLVM takes goes by the instructions that it is given. Most of Numba's would move
variables through memory, and release every live buffer again at each check that can fail.
"""

from __future__ import annotations

import functools
from collections import Counter
from typing import Any

from llvmlite import ir as llvm
from numba.core import cgutils, ir, types
from numba.core.lowering import Lower

from s2sad.runtime.numba.intrinsics import NoResult
from s2sad.runtime.numba.llvm import WORD

_LONGEST_INTERLEAVED = 50  # instructions
_NO_OWNER = cgutils.voidptr_t(None)
_COUNTING = llvm.FunctionType(llvm.VoidType(), [cgutils.voidptr_t])


class QuickLower(Lower):  # type: ignore[misc]
    """A variable that is assigned once is an LLVM value. A buffer's owner has a word of its own."""

    def init(self) -> None:
        context = self.context  # a copy of our own
        # After each lookup that fails, Numba would look through all its modules for definitions.
        context.refresh = lambda: list(map(context.install_registry, list(context._registries)))
        context.get_function = functools.cache(context.get_function)
        context.get_abi_sizeof = functools.cache(context.get_abi_sizeof)
        self.module.shares_subroutines = True
        self._operator = functools.cache(self._find_operator)
        models = context.data_model_manager
        self._is_unowned = functools.cache(lambda kind: not models[kind].contains_nrt_meminfo())
        steps = [step for block in self.blocks.values() for step in block.find_insts(ir.Assign)]
        self._assignments = Counter(step.target.name for step in steps)
        self._values: dict[str, Any] = {}
        self._ends: dict[Any, Any] = {}  # the last of the LLVM blocks that each block becomes
        self._ranges: dict[Any, tuple[Any, Any, int]] = {}
        self._owners: dict[str, Any] = {}
        # The caller holds these for as long as the call lasts.
        given = (step.target.name for step in steps if isinstance(step.value, ir.Arg))
        self._borrowed = {name for name in given if self._assignments[name] == 1}

    def lower_function_body(self) -> Any:
        # Most loops that copy are short, and a call of the C library costs them more than it saves.
        set.update(self.function.attributes, ['"no-builtin-memcpy"', '"no-builtin-memmove"'])
        tail = super().lower_function_body()
        self._release_at_one_exit()
        self._advise_on_loops()
        return tail

    def lower_block(self, block: Any) -> None:
        self._is_leaving = not block.terminator.get_targets()
        gives_zeros = False
        for step in block.body:
            self.loc = step.loc
            if isinstance(step, ir.Del):
                self.delvar(step.value)
            elif gives_zeros:
                self.call_conv.return_value(self.builder, self.function.args[0].type.pointee(None))
            elif not isinstance(step, ir.Assign):
                self.lower_inst(step)
            elif (name := step.target.name) in self._borrowed:
                self._values[name] = self.fnargs[step.value.index]
            elif getattr(step.value, "op", None) == "cast" and self._is_no_result(step.value.value):
                gives_zeros = True
            else:
                self.storevar(self.lower_assign(self.typeof(name), step), name)
        self._ends[block] = self.builder.block

    def _is_no_result(self, variable: Any) -> bool:
        return isinstance(self.typeof(variable.name), NoResult)

    def debug_print(self, message: str) -> None:
        pass

    def _field(self, kind: Any, buffer: Any, name: str) -> Any:
        position = self.context.data_model_manager[kind].get_field_position(name)
        return self.builder.extract_value(buffer, position)

    def _count(self, routine: str, owner: Any) -> None:
        self.builder.call(cgutils.get_or_insert_function(self.module, _COUNTING, routine), [owner])

    def incref(self, kind: Any, value: Any) -> None:
        if isinstance(kind, types.Array):
            self._count("NRT_incref", self._field(kind, value, "meminfo"))
        elif not self._is_unowned(kind):
            super().incref(kind, value)

    def _slot(self, name: str) -> Any:
        if name not in self.varmap:
            kind = self.context.get_value_type(self.typeof(name))
            self.varmap[name] = cgutils.alloca_once(self.builder, kind)
        return self.varmap[name]

    def _replace_owner(self, name: str, owner: Any) -> None:
        if name not in self._owners:
            self._owners[name] = cgutils.alloca_once(self.builder, cgutils.voidptr_t)
        self._count("NRT_decref", self.builder.load(self._owners[name]))
        self.builder.store(owner, self._owners[name])

    def loadvar(self, name: str) -> Any:
        if self._assignments[name] == 1:
            return self._values[name]
        return self.builder.load(self._slot(name))

    def storevar(self, value: Any, name: str, argidx: int | None = None) -> None:
        kind = self.typeof(name)
        if isinstance(kind, types.Array):
            self._replace_owner(name, self._field(kind, value, "meminfo"))
        elif not self._is_unowned(kind):
            self.decref(kind, self.builder.load(self._slot(name)))
            self.builder.store(value, self._slot(name))
        if self._assignments[name] == 1:
            self._values[name] = value
        else:
            self.builder.store(value, self._slot(name))

    def delvar(self, name: str) -> None:
        kind = self.typeof(name)
        if self._is_unowned(kind) or name in self._borrowed:
            return
        if not isinstance(kind, types.Array):
            self.decref(kind, self.builder.load(slot := self._slot(name)))
            self.builder.store(slot.type.pointee(None), slot)
        elif not self._is_leaving:
            self._replace_owner(name, _NO_OWNER)

    def lower_inst(self, step: Any) -> None:
        if isinstance(step, ir.Return) and (owner := self._owners.get(step.value.name)):
            self.builder.store(_NO_OWNER, owner)  # it is the caller's now
        super().lower_inst(step)

    def _release_at_one_exit(self) -> None:
        builder = self.builder
        leaving = [b for b in self.function.blocks if isinstance(b.terminator, llvm.Ret)]
        builder.position_at_end(last := builder.append_basic_block("exit"))
        status = builder.phi(self.function.return_value.type)
        for owner in self._owners.values():
            self._count("NRT_decref", builder.load(owner))
        builder.ret(status)
        for block in leaving:
            status.add_incoming(block.terminator.return_value, block)
            block.terminator = block.instructions[-1] = llvm.Branch(block, "br", [last])

    def _advise_on_loops(self) -> None:
        """Unrolled copies of a loop only pay where they hide the wait for a carried value."""
        for offset, block in self.blocks.items():
            for head in (k for k in block.terminator.get_targets() if k <= offset):
                body = (self.blocks[k] for k in range(head, offset + 1) if k in self.blkmap)
                names = (step.target.name for b in body for step in b.find_insts(ir.Assign))
                hints: list[list[Any]] = [["llvm.loop.unroll.runtime.disable"]]
                is_long = len(self._ends[block].instructions) > _LONGEST_INTERLEAVED
                if is_long or all(self._assignments[name] == 1 for name in names):
                    hints.append(["llvm.loop.interleave.count", cgutils.int32_t(1)])
                node = llvm.MDValue(self.module, [], name=str(len(self.module.metadata)))
                node.operands = node, *map(self.module.add_metadata, hints)
                self._ends[block].terminator.set_metadata("llvm.loop", node)

    def lower_expr(self, result: Any, expression: Any) -> Any:
        if expression.op == "call" and result == types.range_state64_type:
            return self._range(expression) or super().lower_expr(result, expression)
        if expression.op in ("getiter", "iternext"):
            operand = self.loadvar(name := expression.value.name)
            if operand in self._ranges:
                return self._range_iterator(*self._ranges[operand])
            if expression.op == "iternext" and self.typeof(name) == types.range_iter64_type:
                return self._next_index(operand)
        return super().lower_expr(result, expression)

    def _range(self, call: Any) -> Any:
        """None unless its step is a constant."""
        step = getattr(self.typeof(call.args[2].name), "literal_value", 0) if call.args[2:] else 1
        if not step:
            return None
        start, stop = [WORD(0), *(self._cast_var(x, types.int64) for x in call.args[:2])][-2:]
        made = cgutils.make_anonymous_struct(self.builder, [start, stop, WORD(step)])
        self._ranges[made] = start, stop, step
        return made

    def _range_iterator(self, start: Any, stop: Any, step: int) -> Any:
        builder = self.builder
        count = builder.sub(stop, start) if step > 0 else builder.sub(start, stop)
        if abs(step) > 1:
            count = builder.sdiv(builder.add(count, WORD(abs(step) - 1)), WORD(abs(step)))
        index, left = (cgutils.alloca_once_value(builder, x) for x in (start, count))
        return cgutils.make_anonymous_struct(builder, [index, stop, WORD(step), left])

    def _next_index(self, iterator: Any) -> Any:
        builder = self.builder
        index, step, left = (builder.extract_value(iterator, k) for k in (0, 2, 3))
        now, count = builder.load(index), builder.load(left)
        builder.store(builder.add(now, step, flags=["nsw"]), index)
        builder.store(builder.sub(count, WORD(1), flags=["nsw"]), left)
        is_valid = builder.icmp_signed(">", count, WORD(0))
        return cgutils.make_anonymous_struct(builder, [now, is_valid])

    def _find_operator(self, function: Any, operands: tuple[Any, ...]) -> Any:
        typing = self.context.typing_context
        kind = typing.resolve_value_type(function)
        return self.context.get_function(kind, kind.get_call_type(typing, operands, {}))

    def lower_binop(self, result: Any, expression: Any, function: Any) -> Any:
        signature = self.fndesc.calltypes[expression]
        operands = tuple(map(self._cast_var, (expression.lhs, expression.rhs), signature.args))
        value = self._operator(function, signature.args)(self.builder, operands)
        return self.context.cast(self.builder, value, signature.return_type, result)

    def _entry(self, buffer: Any, index: Any) -> Any:
        """The address of `buffer[index]`, if there is nothing to wrap, check or convert."""
        kind, position = self.typeof(buffer.name), self.typeof(index.name)
        is_flat = isinstance(kind, types.Array) and (kind.ndim, kind.layout) == (1, "C")
        is_natural = position == types.uint64 or getattr(position, "literal_value", -1) >= 0
        if not (is_flat and is_natural and isinstance(kind.dtype, types.Number)):
            return None
        data = self._field(kind, self.loadvar(buffer.name), "data")
        return self.builder.gep(data, [self.loadvar(index.name)], inbounds=True)

    def lower_getitem(self, result: Any, expression: Any, buffer: Any, index: Any, sig: Any) -> Any:
        if (entry := self._entry(buffer, index)) is None:
            return super().lower_getitem(result, expression, buffer, index, sig)
        return self.context.cast(self.builder, self.builder.load(entry), sig.return_type, result)

    def lower_setitem(self, buffer: Any, index: Any, value: Any, signature: Any) -> None:
        if (entry := self._entry(buffer, index)) is None:
            super().lower_setitem(buffer, index, value, signature)
        else:
            self.builder.store(self._cast_var(value, self.typeof(buffer.name).dtype), entry)

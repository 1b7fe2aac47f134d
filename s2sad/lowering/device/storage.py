"""Gives each thread room for its own arrays and tapes, since a kernel cannot allocate.

What has a small bound is a local array. The rest is a share of global memory, interleaved with
those of the other threads. Its size comes from the host if the host knows it, and otherwise from
a counting pass: the kernel cut down to what decides those sizes. Every use is checked even so.

An array that is swapped or kept on a tape becomes an integer, which says which buffer it is in
and where. So a tape holds only numbers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from s2sad.ir import builder as b
from s2sad.ir.aliases import AliasClass, Aliases
from s2sad.ir.families import Family
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Block, Const, Function, Op, Value, Var
from s2sad.ir.rewriter import Rewriter
from s2sad.ir.types import INT, DType, Type, array
from s2sad.lowering.device.pairs import add_to_pair
from s2sad.lowering.strided import wrap
from s2sad.primitives import arrays, device, effects, lists, writes
from s2sad.primitives.device import Launch, Scratch, no_kernel_for
from s2sad.primitives.functions import maximum

LARGEST_LOCAL = 256
_WITHOUT_A_HOST = 2048  # entries, for a device function whose needs have no bound
_OUTGROWN = "a thread needs more room than it was given for its arrays and saved values"


@dataclass(eq=False)
class _Need:
    """The room for one list, one array, or all the arrays that may take each other's place."""

    first: Op
    dtypes: tuple[DType, ...]
    bound: float = 0
    size: Value | None = None  # if the host knows it

    @property
    def is_local(self) -> bool:
        return self.bound <= LARGEST_LOCAL


@dataclass(eq=False)
class _Area:
    columns: list[Value]
    room: Value
    top: Value  # a local cell: how much is in use
    most: Value  # and the most that has been
    is_local: bool


def repeats(block: Block, times: float = 1) -> Iterator[tuple[Op, float]]:
    """Each operation, with the most times that it runs for one iteration of the kernel."""
    for op in block.ops:
        yield op, times
        iterations = 1 if not op.is_loop or device.is_kernel(op) else math.inf
        if op.is_for and not device.is_kernel(op):
            low, high = op.index.bounds
            iterations = max((high - low) / abs(op.step) + 1, 1)
        for inner in op.blocks:
            yield from repeats(inner, times * iterations)


class Storage:
    def __init__(self, kernel: Function) -> None:
        self.kernel, self.aliases = kernel, Aliases(kernel)
        self.needs: dict[AliasClass, _Need] = {}
        for op, times in repeats(kernel.body):
            if op.prim is effects.show:
                raise no_kernel_for(op, "a kernel cannot print")
            if op.prim is lists.new:
                self._plan_list(op)
            elif op.prim is lists.push:
                self.needs[self.aliases.of(op.args[0])].bound += times
            elif op.prim is arrays.allocate:
                self._plan_array(op, times)
        for block in kernel.body.blocks():
            for var in block.defined():
                is_made = var.made_by(arrays.allocate, lists.new)
                if var.type.in_memory and not is_made and var not in kernel.params:
                    self.aliases.of(var)  # its class must be on record before it is a number
                    var.type, var.shape = INT, ()

    def _plan_list(self, op: Op) -> None:
        group, fields = self.aliases.of(op.result), op.attrs["fields"]
        if group.is_aliased or any(of.is_list for of in fields):
            raise no_kernel_for(op, "in a kernel, a list cannot be swapped or hold lists")
        dtypes = tuple(INT.dtype if of.is_array else of.dtype for of in fields)
        self.needs[group] = _Need(op, dtypes)

    def _plan_array(self, op: Op, times: float) -> None:
        group, (size,) = self.aliases.of(op.result), op.args
        need = self.needs.setdefault(group, _Need(op, (op.result.type.dtype,)))
        if size.bounds[1] > 0:
            need.bound += size.bounds[1] * (times if group.is_aliased else 1)
        if not group.is_aliased and (isinstance(size, Const) or size in self.kernel.params):
            need.size = size

    def as_device_function(self) -> Function:
        return _Builder(self, None).build()

    def as_kernel(self, kind: str, axes: Sequence[int]) -> tuple[Launch, list[Value]]:
        shared = [need for need in self.needs.values() if not need.is_local]
        kept: set[_Need] = set()
        counter, changed = None, []
        if any(need.size is None for need in shared):
            kept = _Builder(self, axes, is_counting=True).needs_read()
            counter = _Builder(self, axes, is_counting=True, kept=kept).build()
            aliases = Aliases(counter)
            targets = {aliases.of(x) for op in counter.body.walk() for x in op.prim.written(op)}
            given = counter.params[1 : 1 + len(self.kernel.params)]
            changed = [
                k for k, x in enumerate(given) if x.type.is_array and aliases.of(x) in targets
            ]
        scratch = tuple(Scratch(need.dtypes, need in kept) for need in shared)
        launch = Launch(_Builder(self, axes).build(), kind, scratch, counter, tuple(changed))
        return launch, [need.size or Const(None) for need in shared]


def local_array(size: int, dtype: DType, name: str | None, space: str = "local") -> Value:
    return b.named(arrays.allocate(size, dtype=dtype, zeroed=False, space=space), name)


def _set(cell: Value, value: Value) -> None:
    writes.store(cell, b.convert(value, cell.type), 0, add=False)


def _value_of(cell: Value) -> Value:
    return b.convert(arrays.load(cell, 0), INT)


@dataclass(eq=False)
class _Builder(Rewriter):
    storage: Storage
    axes: Sequence[int] | None  # along which the threads lie; None if there is no host
    is_counting: bool = False
    kept: set[_Need] = field(default_factory=set)  # those that counting reads

    def __post_init__(self) -> None:
        super().__init__()
        self.aliases, self.needs = self.storage.aliases, self.storage.needs
        self.areas: dict[AliasClass, _Area] = {}
        self.outside: dict[AliasClass, list[Value]] = {}  # the parameters in each aliased class
        self.findings = Var(array(np.int64, 1), "needs")
        self.shared = [group for group, need in self.needs.items() if not need.is_local]

    def needs_read(self) -> set[_Need]:
        read = {op.args[0] for op in self.build().body.walk() if op.prim is arrays.load}
        return {self.needs[g] for g in self.shared if not read.isdisjoint(self.areas[g].columns)}

    def build(self) -> Function:
        old = self.storage.kernel
        new = Function("count" if self.is_counting else old.name, loc=old.loc)
        new.params.extend([self.findings] if self.is_counting else [])
        with b.function_body(new), b.located(None), b.immutable(False):
            for param in old.params:
                new.params.append(self._receive(param))
            for group, need in self.needs.items():
                self.areas[group] = self._open(need, new.params)
            self.thread, self.threads = self._place_in_grid()
            self._empty_arenas()
            new.body.results = self.inline(Block([], old.body.ops, old.body.results))
            for group in self.shared if self.is_counting else ():
                self._report(group, _value_of(self.areas[group].most))
        new.result_types = old.result_types
        remove_dead_code(new, scratch=new.params[1:] if self.is_counting else ())
        return new

    def _receive(self, param: Var) -> Var:
        self.values[param] = own = param.clone()
        if param.type.is_array and (group := self.aliases.of(param)).is_aliased:
            self.values[param] = Const(len(self.outside.setdefault(group, [])))
            self.outside[group].append(own)
        return own

    def _open(self, need: _Need, params: list[Var]) -> _Area:
        name = need.first.result.name or "scratch"
        top, most = (local_array(1, INT.dtype, f"{name}_{part}") for part in ("top", "most"))
        _set(most, Const(0))
        if need.is_local or self.axes is None:
            size = max(math.ceil(min(need.bound, _WITHOUT_A_HOST)), 1)
            columns = [local_array(size, dtype, name) for dtype in need.dtypes]
            return _Area(columns, Const(size), top, most, True)
        given = [Var(INT, f"{name}_room"), *(Var(array(dtype, 1), name) for dtype in need.dtypes)]
        params += given
        return _Area(list(given[1:]), given[0], top, most, False)

    def _place_in_grid(self) -> tuple[Value, Value]:
        thread, threads = b.as_value(0), b.as_value(1)
        for axis in self.axes or ():
            thread = thread + threads * device.thread_index(of="grid", axis=axis)
            threads = threads * device.thread_index(of="gridsize", axis=axis)
        return b.named(thread, "thread"), b.named(threads, "threads")

    def _empty_arenas(self) -> None:
        for group, area in self.areas.items():
            if group.is_aliased:
                _set(area.top, Const(0))

    def _loop_body(self, op: Op) -> list[Value]:
        if device.is_kernel(op):
            self._empty_arenas()
        return super()._loop_body(op)

    def _report(self, group: AliasClass, count: Value) -> None:
        position = self.shared.index(group)
        device.atomic(self.findings, b.convert(count, self.findings.type), position, how="max")

    def _demand(self, group: AliasClass, count: Value) -> None:
        area, need = self.areas[group], self.needs[group]
        if need.is_local or (need.size is not None and self.axes is not None):
            return
        if not self.is_counting:
            effects.require(count <= area.room, MemoryError, _OUTGROWN)
            return

        def give_up() -> list[Value]:
            self._report(group, 4 * count)
            device.leave()
            return []

        _set(area.most, maximum(_value_of(area.most), count))
        if need in self.kept:
            b.branch(count > area.room, give_up, list)

    def _position(self, area: _Area, index: Value) -> Value:
        return index if area.is_local else index * self.threads + self.thread

    def rewrite(self, op: Op) -> Sequence[Value]:
        if op.prim is arrays.allocate:
            return [self._allocate(self.aliases.of(op.result), self.get(op.args[0]))]
        if op.prim is lists.new:
            _set(self.areas[self.aliases.of(op.result)].top, Const(0))
            return [Const(0)]
        if op.family is Family.LIST:
            return self._on_list(op, self.aliases.of(op.args[0]), self.get_all(op.args[1:]))
        group = self.aliases.of(op.args[0]) if op.prim.accesses_entry else None
        if group is None or not (group in self.areas or group.is_aliased):
            return super().rewrite(op)
        return self._on_handle(op, group)

    def _homes(self, group: AliasClass) -> int:
        return len(self.outside.get(group, ())) + (group in self.areas)

    def _allocate(self, group: AliasClass, size: Value) -> Value:
        if not group.is_aliased:
            self._demand(group, size)
            return Const(0)
        start, homes = _value_of(self.areas[group].top), self._homes(group)
        self._demand(group, start + size)
        _set(self.areas[group].top, start + size)
        return start * homes + (homes - 1)

    def _on_handle(self, op: Op, group: AliasClass) -> list[Value]:
        (handle, *rest, index), homes = self.get_all(op.args), self._homes(group)

        def in_home(number: int) -> Callable[[], list[Value]]:
            def access() -> list[Value]:
                if number < len(outside := self.outside.get(group, [])):
                    return b.emit(op.prim, [outside[number], *rest, index], op.attrs)
                area = self.areas[group]
                args = [area.columns[0], *rest, self._position(area, handle // homes + index)]
                if op.attrs.get("how") == "pair":
                    return add_to_pair(*args)
                if op.prim is device.atomic:  # no other thread comes here
                    return b.emit(writes.store, args, {"add": True})
                return b.emit(op.prim, args, op.attrs)

            if number == homes - 1:
                return access
            return lambda: b.branch((handle % homes).eq(number), access, in_home(number + 1))

        return in_home(0)()

    def _on_list(self, op: Op, group: AliasClass, operands: list[Value]) -> list[Value]:
        area = self.areas[group]
        count = index = _value_of(area.top)
        if op.prim is lists.length:
            return [count]
        if op.prim is lists.push:
            self._demand(group, count + 1)
            _set(area.top, count + 1)
        elif op.prim is lists.pop:
            _set(area.top, index := count - 1)
        else:
            index = wrap(operands.pop(0), count)
        position = self._position(area, index)
        for column, value in zip(area.columns, operands, strict=False):
            writes.store(column, b.convert(value, column.type), position, add=False)
        types: list[Type] = [var.type for var in op.results]
        pairs = zip(area.columns, types, strict=False)
        return [b.convert(arrays.load(column, position), of) for column, of in pairs]

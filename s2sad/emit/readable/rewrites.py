"""Changes to the IR, made in place just before it is printed, that only a reader would notice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from s2sad.emit.schedule import line_of
from s2sad.ir.aliases import Aliases
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Function, Op, Value, Var, free_in
from s2sad.ir.shapes import extent_of
from s2sad.ir.types import INT
from s2sad.primitives import arrays, extents, lists, writes
from s2sad.primitives.elementwise import Elementwise


def is_derivative(name: str | None) -> bool:
    return name is not None and name.startswith("d_")


def measure_named_arrays(block: Block, outer: Mapping[Hashable, Var]) -> None:
    """Take a length from an array that has a name now, in place of a formula or an older array.

    The shape of a derivative is that of its own array, if that is still there.
    """
    latest = dict(outer)  # by their names, and by their extents

    def define(variables: Sequence[Var]) -> None:
        for var in (var for var in variables if var.name and not is_derivative(var.name)):
            latest.update(dict.fromkeys([var.name, *var.shape], var))

    def is_current(array: Value) -> bool:
        return latest.get(array.name, array) is array

    def measured(array: Var, axis: int) -> Value:
        block.ops.append(Op(extents.dim, [array], {"axis": axis}))
        return block.ops[-1].add_result(INT)

    ops, block.ops = block.ops, []
    define(block.params)
    for op in ops:
        for position, length in enumerate(op.args):
            made = length.op if length.op and length.op.family is Family.LENGTH else None
            if (
                made
                and not length.name
                and not (made.prim is extents.dim and is_current(made.args[0]))
            ):
                array = latest.get(extent := extent_of(length))
                if array and is_current(array):
                    op.args[position] = measured(array, array.shape.index(extent))
        if op.prim.takes_lengths and is_derivative(name := op.result.name):
            primal = latest.get(str(name).removeprefix("d_"))
            if primal and primal.type.rank and primal.shape == op.result.shape:
                lengths = [measured(primal, axis) for axis in range(primal.type.rank)]
                op.args[-len(lengths) :] = lengths
        for inner in op.blocks:
            measure_named_arrays(inner, latest)
        block.ops.append(op)
        define(op.results)


def separate_zeros(entry: Function, aliases: Aliases) -> None:
    """Start a loop's variable from zeros of its own, not from another's that happen to be equal."""
    for block in entry.all_blocks():
        for loop in [op for op in block.ops if op.is_loop]:
            for position, (init, param) in enumerate(zip(loop.inits, loop.carried, strict=True)):
                made = init.made_by(arrays.allocate)
                if made and init.name not in (None, param.name) and not aliases.is_written(init):
                    zeros = Op(made.prim, list(made.args), made.attrs)
                    block.ops.insert(block.ops.index(loop), zeros)
                    loop.args[len(loop.limits) + position] = zeros.add_result(init.type)


def sink_numbers(block: Block, is_pinned: Callable[[Op], bool]) -> None:
    """Put back into a loop or a branch the numbers that only it needs, as the user had them."""
    homes: dict[Value, set[Block]] = defaultdict(set, {value: {block} for value in block.results})
    loops = {inner for op in block.ops if op.is_loop for inner in op.blocks}
    for op in block.ops[::-1]:
        home = block
        if isinstance(op.prim, Elementwise) and op.result.type.is_scalar and not op.result.name:
            (home,) = (
                homes[op.result] if len(homes[op.result]) == 1 and not is_pinned(op) else [block]
            )
        if home in loops and not op.prim.is_cheap(op):
            home = block
        if home is not block:
            block.ops.remove(op)
            uses = (k for k, user in enumerate(home.ops) if op.result in user.free_variables())
            home.ops.insert(next(uses, len(home.ops)), op)
        for value in op.args:
            homes[value].add(home)
        for value, inner in ((x, side) for side in op.blocks for x in free_in(side)):
            homes[value].add(inner)
    for inner in (inner for op in block.ops for inner in op.blocks):
        sink_numbers(inner, is_pinned)


def name_partial_sums(ops: Sequence[Op], used: Mapping[Value, int]) -> None:
    """What an earlier line has added to a derivative has that derivative's name."""

    def trace(op: Op, name: str | None) -> None:
        while op.family is Family.SUM and len(op.args) == 2:
            terms = [
                arg.op
                for arg, sign in zip(op.args, op.prim.signs, strict=True)
                if sign > 0 and arg.op and len(arg.op.results) == 1 and not arg.name
                if used[arg] == 1 and arg.type.rank == op.result.type.rank
            ]
            earlier = [x for x in terms if x.loc and line_of(x) != line_of(op)]
            if earlier:
                earlier[0].result.name = name
            if earlier or not terms:
                return
            op = terms[0]

    for op in reversed(ops):
        if op.family is Family.SUM and is_derivative(op.result.name):
            trace(op, op.result.name)
        elif op.prim is writes.assign and is_derivative(op.args[0].name) and op.args[1].op:
            trace(op.args[1].op, f"{op.args[0].name}_total")


def name_tapes(entry: Function, aliases: Aliases) -> None:
    """Call each tape after the function that fills it, or if that has several, what it holds."""
    tapes = [x for block in entry.all_blocks() for x in block.defined() if x.name == "saved"]
    groups, names = {aliases.of(tape) for tape in tapes if tape.type.is_list}, {}
    for function in entry.reachable() if len(groups) > 1 else ():
        pushes = {
            aliases.of(op.args[0]): op for op in function.body.walk() if op.prim is lists.push
        }
        for group in (own := groups & pushes.keys()):
            first = next((value.name for value in pushes[group].args[1:] if value.name), None)
            if len(own) > 1 and first:
                names[group] = f"saved_with_{first}"
            elif function is not entry:
                names[group] = f"saved_by_{function.name.removesuffix('_forward')}"
    for tape in tapes:
        tape.name = names.get(aliases.of(tape), tape.name)

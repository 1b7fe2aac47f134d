"""Jacobians: one sweep, with a lane for each entry of the inputs or of the outputs."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from s2sad.frontend.arrays.operands import operand
from s2sad.frontend.core import control
from s2sad.frontend.core import values as v
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives.lengths import as_called
from s2sad.frontend.derivatives.primal import Primal
from s2sad.frontend.derivatives.trees import (
    outputs_in,
    with_outputs,
    zero_like,
)
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.nodes import Const, Sliced, Value
from s2sad.ir.types import FLOAT, INT, Type, promote
from s2sad.primitives import arrays, extents, writes
from s2sad.primitives.custom import custom
from s2sad.primitives.functions import maximum, where

_ROLE = "the result of a function whose Jacobian is wanted"
_REVERSE_COST = 2  # of a lane, next to one in forward mode


class _Vector:
    """Several numbers and arrays, seen as one vector."""

    def __init__(self, values: Sequence[Value]) -> None:
        self.values = values
        self.sizes = [extents.product(b.dims(value)) for value in values]
        *self.starts, self.size = itertools.accumulate(self.sizes, initial=b.as_value(0))

    def positions(self, k: int) -> Value:
        if not self.values[k].type.is_array:
            return self.starts[k]
        return arrays.reshape(
            self.starts[k] + arrays.arange(self.sizes[k]), *b.dims(self.values[k])
        )

    def span(self, k: int) -> arrays.Subscript:
        if len(self.values) == 1:
            return Const(None), self.size, Const(None)
        return self.starts[k], self.starts[k] + self.sizes[k], Const(None)

    @property
    def is_complex(self) -> bool:
        return any(value.type.kind == "c" for value in self.values)

    def identity(self) -> list[Value]:
        """The seeds of a whole Jacobian, then the number of lanes. Imaginary ones come last."""
        lanes = maximum(self.size * (1 + self.is_complex), 1)
        seeds = []
        for k, value in enumerate(self.values):
            own = arrays.expand(self.positions(k), [value.type.rank])
            chosen = own.eq(arrays.arange(lanes))
            if value.type.kind == "c":
                chosen = where((own + self.size).eq(arrays.arange(lanes)), 1j, chosen)
            seeds.append(arrays.copy(b.convert(chosen, value.type)))
        return [*seeds, lanes]

    def split(self, matrix: Value) -> list[Value]:
        """Seeds from a matrix with a row for each entry, then the number of lanes."""
        lanes, seeds = maximum(b.dims(matrix)[1], 1), []
        for k, value in enumerate(self.values):
            rows = arrays.copy(b.convert(arrays.view(matrix, [self.span(k)]), value.type))
            seeds.append(arrays.reshape(rows, *b.dims(value), lanes))
        return [*seeds, lanes]

    def joined(self, parts: Sequence[Value], *lanes: Value) -> Value:
        dtype = promote(*(part.type for part in parts)) if parts else FLOAT.dtype
        whole = arrays.allocate(self.size, *lanes, dtype=dtype, zeroed=False)
        for k, part in enumerate(parts):
            rows = arrays.reshape(arrays.copy(part), self.sizes[k], *lanes)
            writes.assign(
                arrays.view(whole, [self.span(k)]), b.convert(rows, Type(dtype)), add=False
            )
        return whole


def _block(
    lanes: Value, seeded: _Vector, k: int, output: Value, source: Value, lanes_first: bool
) -> Value:
    rank = lanes.type.rank - 1
    leading = [arrays.WHOLE] * rank
    part = arrays.view(lanes, [*leading, seeded.span(k)])
    if seeded.values[k].type.kind == "c":
        rest = arrays.view(lanes, [*leading, (seeded.size, Const(None), Const(None))])
        imaginary = arrays.view(rest, [*leading, seeded.span(k)])
        part = part + 1j * arrays.sized(imaginary, *b.dims(part))
    part = arrays.transpose(part, axes=(rank, *range(rank))) if lanes_first else part
    part = arrays.copy(b.convert(part, Type(promote(output.type, source.type))))
    block = arrays.reshape(part, *b.dims(output), *b.dims(source))
    return block if output.type.is_array or source.type.is_array else arrays.load(block)


def _inputs(primal: Primal) -> _Vector:
    return _Vector(primal.args[: len(primal.wrt)])


def _outputs(primal: Primal, value: PyValue) -> list[Value]:
    return outputs_in(primal.cx, value, _ROLE)


def by_columns(primal: Primal, again: bool) -> tuple[PyValue, list[Value]]:
    inputs = _inputs(primal)
    value, tangents = primal.run("forward", inputs.identity(), again, lanes=True)
    return value, [
        _block(tangent, inputs, k, output, source, lanes_first=False)
        for output, tangent in zip(_outputs(primal, value), tangents, strict=True)
        for k, source in enumerate(inputs.values)
    ]


def _by_rows(primal: Primal, outputs: _Vector) -> list[Value]:
    gradients = primal.run("reverse", outputs.identity(), again=True, lanes=True)[1]
    return [
        _block(gradient, outputs, k, output, source, lanes_first=True)
        for k, output in enumerate(outputs.values)
        for source, gradient in zip(_inputs(primal).values, gradients, strict=True)
    ]


def _is_about_square(primal: Primal) -> bool:
    """Whether the shapes alone show that the result is no smaller than the input, give or take."""
    results = [primal.function.body.results[k] for k in primal.outputs]

    def untrimmed(value: Value) -> Counter[Any]:
        return Counter(
            n.whole if isinstance(n, Sliced) and shapes.is_trim(n) else n for n in value.shape
        )

    return all(any(untrimmed(x) <= untrimmed(y) for y in results) for x in primal.wrt)


def _kinds_of_rule(primal: Primal) -> set[str]:
    return {op.attrs["rule"].kind for op in primal.function.all_ops() if op.prim is custom}


def _mode(primal: Primal) -> str:
    """It stays "auto" if only the sizes at run time can tell."""
    types = [primal.function.result_types[k] for k in primal.outputs]
    if primal.request.mode != "auto":
        return primal.request.mode
    written = _kinds_of_rule(primal)
    if written - {"jvp"}:
        return "reverse"
    if written or _is_about_square(primal):
        return "forward"
    return "auto" if any(of.is_array for of in types) else "reverse"


def has_complex_result(primal: Primal) -> bool:
    return any(primal.function.result_types[k].kind == "c" for k in primal.outputs)


def _is_wide_now(primal: Primal) -> bool | None:
    """For the sizes in this call, if they tell."""
    lengths, function = as_called(primal.cx).inside(primal.function, primal.args), primal.function
    sizes = []
    for values in [function.body.results[k] for k in primal.outputs], primal.wrt:
        found: Any = [list(map(lengths.length, value.shape)) for value in values]
        if any(None in shape for shape in found):
            return None
        sizes.append(sum(map(math.prod, found)))
    return bool(_REVERSE_COST * sizes[0] < sizes[1])


def _only_needed(primal: Primal, is_wide: Value) -> Value:
    """A constant, if no call so far needs the other sweep. That is compiled once one does."""
    cx = primal.cx
    can_wait = cx.is_for_numba and cx.has_host and cx.guess is None and not cx.is_in_users_code
    if isinstance(is_wide, Const) or not can_wait or (now := _is_wide_now(primal)) is None:
        return is_wide
    own, other = (cx.here("sweep", side) for side in (now, not now))
    cx.facts.runs.reached.add(own)
    if other in cx.facts.runs.reached:
        return is_wide
    control.branch(cx, is_wide.ne(now), lambda: control.stub(cx, "the sizes are new", other))
    return Const(now)


def dense(primal: Primal) -> PyValue:
    if _inputs(primal).is_complex and has_complex_result(primal):
        refuse(
            "a complex result has no one Jacobian by a complex argument, nor has that a Hessian",
            "return the real and imaginary parts, or use jvp, vjp or hvp",
        )
    mode = _mode(primal)
    if mode == "forward":
        value, blocks = by_columns(primal, again=False)
    else:
        # Only a run shows how many rows there are. What that does not need is optimised away.
        value, saved = primal.run_and_keep()
        outputs = _Vector(_outputs(primal, value))
        is_wide = _REVERSE_COST * outputs.size < _inputs(saved).size
        blocks = b.branch(
            b.as_value(True) if mode == "reverse" else _only_needed(primal, is_wide),
            lambda: _by_rows(saved, outputs),
            lambda: by_columns(saved, again=True)[1],
        )
    count = len(primal.wrt)
    return with_outputs(
        primal.cx,
        value,
        (primal.gradients(blocks[k * count : (k + 1) * count]) for k in itertools.count()),
    )


def _pattern(primal: Primal) -> tuple[PyValue, ...]:
    inputs, seeds = _inputs(primal), []
    for k, value in enumerate(inputs.values):
        nodes = b.convert(inputs.positions(k) + 1, Type(INT.dtype))
        seeds.append(arrays.copy(nodes) if value.type.is_array else nodes)
    value, leaves = primal.run("pattern", [*seeds, inputs.size + 1], again=True)
    size_of: dict[Value, Value] = dict(zip(primal.wrt, inputs.sizes, strict=True))
    groups = ([size_of.get(x, 0) for x in _outputs(primal, tree)] for tree in primal.chosen)
    sizes = tuple(v.known(sum(group, b.as_value(0))) for group in groups)
    outputs = _Vector(_outputs(primal, value)).joined(leaves[:-3])
    return outputs, *leaves[-3:], sizes, "hook" in _kinds_of_rule(primal)


def sparse_step(primal: Primal, seeds: PyValue) -> PyValue:
    if primal.cx.is_in_users_code:
        refuse("a sparse derivative cannot be used inside a derivative", "leave out sparse=True")
    if not primal.is_repeatable:
        reason = (
            "a sparse Jacobian runs the function twice, but it draws numbers or calls outside code"
        )
        refuse(reason, "use a dense Jacobian")
    if _inputs(primal).is_complex or has_complex_result(primal):
        refuse("a sparse Jacobian needs real arguments and results", "use a dense Jacobian")
    if primal.request.kind == "pattern":
        return _pattern(primal)
    if primal.request.kind == "path":
        return primal.run("path", list(map(zero_like, _inputs(primal).values)), again=True)[1][-1]
    inputs, matrix, again = _inputs(primal), operand(primal.cx, seeds), primal.request.is_repeat
    if primal.request.kind == "columns":
        given = inputs.split(matrix)
        value, tangents = primal.run("forward", given, again, lanes=True)
        pairs = zip(tangents, _Vector(_outputs(primal, value)).sizes, strict=True)
        pieces = tuple(arrays.reshape(arrays.copy(x), size, given[-1]) for x, size in pairs)
        return pieces[0] if len(pieces) == 1 else pieces
    if "hook" in _kinds_of_rule(primal):  # a hook would see several rows added together
        refuse(
            "a sparse Jacobian in reverse mode cannot use on_gradient",
            'use mode="forward", which ignores hooks, or a dense Jacobian',
        )
    value, saved = primal.run_and_keep(again)
    given = _Vector(_outputs(primal, value)).split(matrix)
    return inputs.joined(saved.run("reverse", given, again=True, lanes=True)[1], given[-1])

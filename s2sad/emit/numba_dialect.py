"""The spelling for Numba: numbers and flat buffers only, with every conversion written out.

Numba widens float32 and small integers where NumPy does not, and trusts every index. A failed
check raises `Failure` in the entry; callees pass it up in `failure`, since an exception that
crosses a call leaks the caller's arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import gast
import numpy as np

from s2sad.emit import syntax
from s2sad.emit.dialect import LOGIC, Dialect, product_arguments, update
from s2sad.emit.module import Module
from s2sad.emit.syntax import Node
from s2sad.errors import UnsupportedError
from s2sad.ir import templates
from s2sad.ir.nodes import Const, Function, Op, Value, Var, constant
from s2sad.ir.types import FLOAT, GENERATOR, INT, DType, Type
from s2sad.primitives import arrays, draws, effects, extents, lists, reductions, writes
from s2sad.primitives import functions as f
from s2sad.primitives.complex_numbers import from_parts, imaginary
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.routines import Routine
from s2sad.runtime.common.memory_limit import too_much_saved

_NATIVE = (FLOAT.dtype, INT.dtype, np.dtype(bool))
_TURNS = (effects.poll, effects.call_host)  # the interpreter runs, and may raise anything
_INTERRUPTED, RAISED_BY_HOST = -1, -2  # in place of the number of a check
_ON_TRUTHS = {f.add: f.logical_or, f.multiply: f.logical_and, f.invert: f.logical_not}
ON_PARTS = {f.cast: "_0.real", imaginary: "_0.imag", from_parts: "complex(_0, _1)"}
_SIMPLE = {
    lists.pop: "pop(_0)",
    lists.get: "record_at(_0, _1)",
    lists.length: "tape_length(_0)",
    lists.rewind: "rewind(_0)",
    lists.borrow: "borrowed_tape(_0)",
    draws.fork: "forked(_0)",
    draws.seeded: "seeded(_0)",
    extents.address: "np.int64(_0.ctypes.data) // _0.itemsize",
}


@dataclass(frozen=True)
class Site:
    """A place that can fail: one check, or several with one branch."""

    op: Op

    @property
    def parts(self) -> Sequence[Op]:
        parts: Sequence[Op] = self.op.attrs.get("parts", [self.op])
        return parts

    @property
    def shown(self) -> list[Var]:
        """What travels in the `Failure`, for the message and to tell which part has failed."""
        checks = (part for part in self.parts if part.prim is not effects.limit_memory)
        wanted = [arg for part in checks for arg in part.args]
        if self.op.prim is effects.check:
            del wanted[0]
        return list(dict.fromkeys(v for v in wanted if isinstance(v, Var)))


def error_of(check: Op) -> templates.Template:
    if check.prim is effects.limit_memory:
        return templates.Invoke(
            templates.Literal(too_much_saved), (templates.Literal(str(check.loc)),)
        )
    error: templates.Template = check.attrs.get("error", effects.OUT_OF_BOUNDS)
    return error


def numba_type(of: Type) -> str:
    if of == GENERATOR:
        return "npy_rng"
    if of.is_list:
        return "uint8[::1]"  # see `sealed_tape`
    name = "boolean" if of.kind == "b" else of.dtype.name
    return f"{name}[::1]" if of.is_array else name


def numpy_name(of: Type) -> str:
    return "np.bool_" if of.kind == "b" else f"np.{of.dtype.name}"


class NumbaDialect(Dialect):
    wrapping: tuple[Elementwise, ...] = (f.add, f.subtract, f.multiply)

    def __init__(self, module: Module, entry: Function, *others: Function) -> None:
        super().__init__(module)
        self.entry = self.current = entry
        ops = (op for function in (entry, *others) for op in function.all_ops())
        self.sites = {op: Site(op) for op in ops if op.prim.can_fail}
        self.numbers = {op: number for number, op in enumerate(self.sites, 1)}
        self.width = max((len(site.shown) for site in self.sites.values()), default=0)
        self.is_polled = any(op.prim is effects.poll for op in entry.all_ops())
        self.can_fail = self.is_polled or bool(self.sites)
        self.fallible = {
            function
            for function in entry.reachable()[1:]
            if any(map(_may_leave, function.all_ops()))
        } | {op.callee for op in entry.all_ops() if "summed" in op.attrs}
        self.failure = module.claim("failure")
        self._typed: set[Function] = set()

    def is_transparent(self, op: Op) -> bool:
        return op.prim is extents.bounded or super().is_transparent(op)

    def constant(self, value: Const) -> Node:
        if value.type.is_object:
            return syntax.literal(None)
        number = value.value if value.type.weak else value.value.item()
        if value.type.dtype == INT.dtype and not -(2**63) <= number < 2**63:
            raise UnsupportedError(f"{number} does not fit in a compiled integer", self.current.loc)
        return syntax.literal(number) if value.type.dtype in _NATIVE else super().constant(value)

    def initial(self, loop: Op, values: list[Node]) -> list[Node]:
        """Numba would compile a callee twice: first for the literal that a variable starts as."""
        if not any(op.is_call for op in loop.walk()):
            return values
        return [
            syntax.call(numpy_name(var.type), [node])
            if var.type.is_scalar and var.type.kind in "bi"
            else node
            for var, node in zip(loop.carried, values, strict=True)
        ]

    def _as(self, dtype: DType, value: Value, node: Node) -> Node:
        if value.type.dtype == dtype:
            return node
        if isinstance(value, Const) and dtype.kind == "f":
            with np.errstate(all="ignore"):
                return self.constant(Const(dtype.type(value.value)))
        return syntax.expression("_0 != 0" if dtype.kind == "b" else f"np.{dtype.name}(_0)", node)

    def _entry(self, buffer: Node, position: Value, node: Node) -> Node:
        # An unsigned index spares the test for negative ones, which would stop vectorising.
        return syntax.expression(
            "_0[_1]" if isinstance(position, Const) else "_0[uint64(_1)]", buffer, node
        )

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        if isinstance(op.prim, Elementwise):
            return self._elementwise(op, op.prim, operands)
        if isinstance(op.prim, Routine):
            return syntax.expression(str(op.prim.compiled).format(**op.attrs), *operands)
        if op.prim in _SIMPLE:
            return syntax.expression(_SIMPLE[op.prim], *operands)
        match op.prim:
            case arrays.load:
                return self._entry(operands[0], op.args[1], operands[1])
            case arrays.allocate:
                maker = "try_empty" if op.attrs.get("tentative") else "empty"
                maker = "on_stack" if op.attrs.get("on_stack") else maker
                return syntax.expression(f"{maker}(_0, {numpy_name(op.result.type)})", *operands)
            case arrays.reshape if op.result.type.rank == 1:
                return syntax.expression("_0.ravel()", *operands)
            case arrays.reshape:
                return syntax.expression(
                    "_0.reshape(_1)", operands[0], syntax.tuple_of(operands[1:])
                )
            case effects.overflows if effects.overflows.operation(op) is f.power:
                return syntax.call("power_overflows", operands)
            case effects.overflows:
                return syntax.call("overflows", [syntax.literal(op.attrs["of"][:3]), *operands])
        return super().expression(op, operands)

    def _elementwise(self, op: Op, prim: Elementwise, operands: Sequence[Node]) -> Node:
        *dtypes, result = prim.dtypes(op)
        if prim is f.cast and (dtypes[0].kind != "c" or result.kind == "c"):
            return self._as(result, op.args[0], operands[0])
        typed = [self._as(*row) for row in zip(dtypes, op.args, operands, strict=True)]
        if any(dtype.kind == "c" for dtype in (*dtypes, result)):
            return self._on_complex(op, prim, typed)
        node = self._arithmetic(op, prim, dtypes[-1], typed)
        is_exact = result in _NATIVE or (result.kind == "f" and prim is not f.power)
        return node if is_exact else syntax.expression(f"np.{result.name}(_0)", node)

    def _on_complex(self, op: Op, prim: Elementwise, operands: Sequence[Node]) -> Node:
        """What `lowering.complex_parts` has left."""
        if prim in ON_PARTS:
            return syntax.expression(ON_PARTS[prim], *operands)
        (*dtypes, result), (library, _, name) = prim.dtypes(op), prim.path.rpartition(".")
        form = f"{''.join(dtype.char for dtype in dtypes)}->{result.char}"
        described = [syntax.literal(name), syntax.literal(form), syntax.tuple_of(operands)]
        return syntax.call("numpy_ufunc" if library == "np" else "scipy_ufunc", described)

    def _arithmetic(
        self, op: Op, prim: Elementwise, dtype: DType, operands: Sequence[Node]
    ) -> Node:
        prim = _ON_TRUTHS.get(prim, prim) if dtype.kind == "b" else prim
        if prim in LOGIC and dtype.kind == "b":
            return syntax.expression(LOGIC[prim], *operands)
        if prim is f.logical_not and dtype.kind == "b":
            return syntax.negated(operands[0])
        if prim is f.power:
            in_integers = "integer_power(np.int64(_0), np.int64(_1))"
            return syntax.expression(
                "math.pow(_0, _1)" if dtype.kind == "f" else in_integers, *operands
            )
        if prim is f.right_shift and op.result.type == INT and op.args[1].bounds[1] > 63:
            return syntax.expression("_0 >> min(_1, 63)", *operands)  # LLVM leaves more undefined
        if op.attrs.get("vector"):
            return syntax.call(f"vector_{prim.name}", operands)
        if prim in (f.maximum, f.minimum) and dtype.kind != "f":
            intrinsic = "larger" if prim is f.maximum else "smaller"
            return syntax.call(intrinsic if dtype == INT.dtype else prim.name[:3], operands)
        if prim is f.chain and dtype.kind != "f":
            prim = f.multiply
        elif op.attrs.get("serial"):
            return syntax.call("serial_chain", operands)
        if prim in self.wrapping and op.result.type == Type(INT.dtype):
            return syntax.call("wrapping", [syntax.literal(prim.name[:3]), *operands])
        if prim.operator and not (prim is f.absolute and dtype.kind == "b"):
            return syntax.expression(prim.operator, *operands)
        return syntax.call(prim.compiled, operands)

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        match op.prim:
            case writes.store:
                return update(
                    self._entry(operands[0], op.args[2], operands[2]), operands[1], op.attrs["add"]
                )
            case writes.assign:
                return syntax.statements("clear(_0)", operands[0])
            case lists.new:
                return [syntax.assign(targets[0], self.placeholder(op.result.type))]
            case lists.push:
                return syntax.statements("push(_0, _1)", operands[0], syntax.tuple_of(operands[1:]))
            case lists.put:
                record = syntax.tuple_of(operands[2:])
                return syntax.statements("replace_record(_0, _1, _2)", *operands[:2], record)
            case lists.pop | lists.get:
                return [syntax.assign(syntax.tuple_of(targets), self.expression(op, operands))]
            case reductions.matrix_product:
                return [gast.Expr(syntax.call(op.name, product_arguments(op, operands)))]
            case effects.check | effects.check_index | effects.checks | effects.limit_memory:
                nodes = iter(operands)
                tests = [
                    _failing(part, [next(nodes) for _ in part.args])
                    for part in self.sites[op].parts
                ]
                wrong = functools.reduce(functools.partial(syntax.expression, "_0 | _1"), tests)
                return [syntax.conditional(wrong, self._fail(op, operands))]
            case effects.fail:
                return self._fail(op, operands)
            case effects.poll:
                turn = syntax.call("interrupted", operands)
                return [syntax.conditional(turn, self._report([syntax.literal(_INTERRUPTED)]))]
            case effects.call_host:
                return self._call_host(op, operands, targets)
            case _ if op.is_call and op.callee in self.fallible:
                call = self._call(op, [*operands, syntax.name(self.failure)], targets)
                first = syntax.expression(f"{self.failure}[0]")
                raising = f"raise Failure(entries({self.failure}, {self.width + 1}))"
                leave = syntax.statements(raising) if self.current is self.entry else self._return()
                return [*call, syntax.conditional(first, leave)]
        return super().statement(op, operands, targets)

    def _call(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        if "summed" not in op.attrs:
            return super().statement(op, operands, targets)
        split, callee = 2 + op.attrs["summed"], syntax.name(self.module.functions[op.callee])
        end = -1 - op.attrs.get("watched", 0)
        groups = map(syntax.tuple_of, (operands[2:split], operands[split:end], operands[end:-1]))
        return [gast.Expr(syntax.call("in_threads", [callee, operands[1], *groups, operands[-1]]))]

    def placeholder(self, of: Type) -> Node:
        if of.fields is not None:
            return syntax.call(
                "new_tape", [syntax.tuple_of(list(map(self.placeholder, of.fields)))]
            )
        if of == GENERATOR:
            return syntax.expression("seeded(np.int64(0))")
        if of.is_array:
            shaped = f".reshape({(0,) * of.rank})" if of.rank > 1 else ""
            return syntax.expression(f"empty(0, {numpy_name(of)}){shaped}")
        return syntax.expression(f"{numpy_name(of)}(0)")

    def reported(self, of: Type, word: Node) -> Node:
        """A number that has travelled in a report of failure, as Python would have it."""
        return converted(word, of)

    def _fail(self, op: Op, operands: Sequence[Node]) -> list[Node]:
        nodes = dict(zip(op.args, operands, strict=True))
        shown = [nodes[var] for var in self.sites[op].shown]
        return self._report([syntax.literal(self.numbers[op]), *shown])

    def _report(self, report: Sequence[Node]) -> list[Node]:
        if self.current is self.entry:
            return [gast.Raise(syntax.call("Failure", report), None)]
        noting = syntax.call("note_failure", [syntax.name(self.failure), syntax.tuple_of(report)])
        return [gast.Expr(noting), *self._return()]

    def _return(self) -> list[Node]:
        """Only the first in a function spells out its types: the compile time goes by the word."""
        if self.current in self._typed:
            return syntax.statements("return no_result()")
        if self.current.result_types:
            self._typed.add(self.current)
        return self._return_placeholders()

    def _return_placeholders(self) -> list[Node]:
        results = [self.placeholder(of) for of in self.current.result_types]
        return [gast.Return(syntax.one_or_tuple(results) if results else None)]

    def _call_host(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        gives = "".join(f"{numba_type(var.type)}, " for var in op.results).rstrip()
        position, given = syntax.literal(op.attrs["of"].position), syntax.tuple_of(operands[1:])
        call = syntax.call(
            "call_host", [operands[0], position, given, syntax.literal(f"({gives})")]
        )
        raised = syntax.name(self.module.claim("has_raised"))
        leave = syntax.conditional(raised, self._report([syntax.literal(RAISED_BY_HOST)]))
        return [syntax.assign(syntax.tuple_of([raised, *targets]), call), leave]

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        step = loop.attrs["step"]
        if not loop.attrs["reverse"]:
            return super().range(loop, start, stop)
        if step == 1:
            below = constant(loop.args[0])
            end = syntax.expression("_0 - 1", start) if below is None else syntax.literal(below - 1)
            return syntax.expression("range(_0 - 1, _1, -1)", stop, end)
        last = f"_0 + (_1 - _0 - {1 if step > 0 else -1}) // {step} * {step}"
        return syntax.expression(f"range({last}, _0 - {step}, {-step})", start, stop)


def _may_leave(op: Op) -> bool:
    return op.prim.can_fail or op.prim in _TURNS or "summed" in op.attrs


def _failing(check: Op, operands: Sequence[Node]) -> Node:
    if check.prim is effects.limit_memory:
        return syntax.call("over_memory_limit", operands)
    if check.prim is effects.check:
        return syntax.negated(operands[0])
    wrong = "_0 >= _1" if check.args[0].bounds[0] >= 0 else "(_0 < -_1) | (_0 >= _1)"
    return syntax.expression(wrong, *operands)


def boxed(of: Type, node: Node) -> Node:
    """Numba hands back Python numbers, whatever their type was."""
    return syntax.call(f"np.{of.dtype.name}", [node]) if of.is_scalar and not of.weak else node


def converted(node: Node, to: Type) -> Node:
    if to.is_array:
        return syntax.expression(f"np.asarray(_0, np.{to.dtype.name})", node)
    return syntax.call(str(to) if to.weak else f"np.{to}", [node])

"""The spelling for people: whole-array NumPy, without the checks that NumPy makes itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.dialect import LOGIC, OPERATORS, Dialect, update
from s2sad.emit.module import Module
from s2sad.emit.python_numbers import PythonNumbers
from s2sad.emit.syntax import Node
from s2sad.ir import shapes, sums, templates
from s2sad.ir.aliases import Aliases
from s2sad.ir.constants import short_spelling
from s2sad.ir.nodes import Const, Function, Op, Sliced, Value, constant, producer
from s2sad.ir.types import FLOAT, INT, Type
from s2sad.primitives.arrays import spacing
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.routines import Routine
from s2sad.primitives.writes import scatter

_SIMPLE = {
    "overflows": "False",  # only an argument for a check that is left out
    "sized": "_0",
    "placement": "placement(_0, _1)",
    "fork": "copy_of(_0)",
    "arange": "np.arange(_0)",
    "list_new": "[]",
    "contiguous": "np.ascontiguousarray(_0)",
}


def _ignores_overlap(write: Op) -> bool:
    """Whether NumPy would start on this write before it has read all of an overlapping source."""
    target, source = write.args[:2]
    if write.name == "assign" and not write.attrs["add"]:
        is_vector = target.type.rank == 1 and source.type.rank > 0
        return is_vector and spacing(target) != spacing(source)
    return write.name == "scatter" and source.type.is_array


class NumPyDialect(Dialect):
    def __init__(self, module: Module, entry: Function) -> None:
        super().__init__(module)
        self.aliases = Aliases(entry)
        self.python = PythonNumbers(entry, self.aliases)
        self.calls_outside = any(op.name == "opaque" for op in entry.all_ops())
        self.raises: set[Op] = set()
        self.params = {param for function in entry.reachable() for param in function.params}
        self.nonzero: set[Op] = set()  # divisions that follow a check of their divisor

    def pair_checks(self, function: Function) -> tuple[set[Op], set[Op]]:
        omitted: set[Op] = set()
        for block in function.body.blocks():
            waiting: dict[tuple[object, str | None], list[Op]] = {}
            done = {(op.loc, op.name): op for op in block.ops if op.name == "power"}
            for op in block.ops:
                if op.name == "check" and op.attrs["native"] == "never":
                    omitted.add(op)  # Python's own integers do not overflow
                elif op.name == "check" and (op.loc, op.attrs["native"]) in done:
                    omitted.add(op)
                    self.raises.add(done[op.loc, op.attrs["native"]])
                elif op.name in ("check", "check_index") and op.loc is not None:
                    waiting.setdefault((op.loc, op.attrs["native"]), []).append(op)
                elif checks := waiting.pop((op.loc, op.name), None) or (
                    op.name == "store" and op.attrs["add"] and waiting.pop((op.loc, "load"), None)
                ):
                    omitted.update(checks)
                    self.raises.add(op)
                elif op.name == "divide" and (op.loc, None) in waiting:
                    self.nonzero.add(op)
        return omitted, self.raises

    def is_free(self, op: Op) -> bool:
        if op.name == "view":
            is_simple = all(isinstance(arg, Const) for arg in op.args[1:]) and op not in self.raises
        else:
            is_simple = op.name == "transpose" or (op.name == "dim" and op.args[0] in self.params)
        return is_simple and op.result.name is None

    def is_transparent(self, op: Op) -> bool:
        return op.name == "sized" or (super().is_transparent(op) and op.result.type != INT)

    def constant(self, value: Const) -> Node:
        if text := short_spelling(value.value):
            return syntax.expression(text)
        if value.type.is_scalar and value.type.dtype in (FLOAT.dtype, INT.dtype, bool):
            return syntax.literal(value.value if value.type.weak else value.value.item())
        return super().constant(value)

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        if isinstance(op.prim, Elementwise):
            return self._elementwise(op, op.prim, operands)
        if op.name in ("seeded", "draw"):
            return self._random(op, operands)
        if isinstance(op.prim, Routine):
            return syntax.expression(op.prim.numpy.format(**op.attrs), *operands)
        if op.name in _SIMPLE:
            return syntax.expression(_SIMPLE[op.name], *operands)
        spell = getattr(self, f"_{op.name}", None)
        return spell(op, operands) if spell else super().expression(op, operands)

    def _elementwise(self, op: Op, prim: Elementwise, operands: Sequence[Node]) -> Node:
        if op.name == "cast":
            return self._cast(op, operands[0])
        result, dtypes = op.result.type, prim.dtypes(op)
        operands = [
            self._promoted(op, *row) for row in zip(op.args, operands, dtypes, strict=False)
        ]
        if all(arg.type.kind == "b" for arg in op.args):
            if op.name in LOGIC:
                words = {"logical_and": "_0 and _1", "logical_or": "_0 or _1"}
                return syntax.expression(
                    (words if result.is_scalar else {}).get(op.name, LOGIC[op.name]), *operands
                )
            if op.name in ("logical_not", "invert"):
                return (
                    syntax.negated(operands[0])
                    if result.is_scalar
                    else syntax.expression("~_0", *operands)
                )
        if result.is_scalar and op.name == "where":
            return syntax.expression("_1 if _0 else _2", *operands)
        if result == INT and op.name in ("maximum", "minimum"):
            return syntax.call(op.name[:3], operands)
        if result == INT and op.name == "invert":  # NumPy's takes no more than 64 bits
            return syntax.expression("~_0", *operands)
        if op.name in OPERATORS and self._operator_is_safe(op):
            return syntax.expression(OPERATORS[op.name], *operands)
        name = op.name.replace("arc", "a")
        if all(arg.type.weak for arg in op.args) and op in self.raises and hasattr(math, name):
            return syntax.call(f"math.{name}", operands)
        return syntax.call(prim.path, operands)

    def _promoted(self, op: Op, arg: Value, node: Node, dtype: object) -> Node:
        """Beside a narrower type, it matters whether a number is Python's or NumPy's."""
        wide = (FLOAT.dtype, INT.dtype)
        narrow = any(other.type.dtype not in wide and other.type.kind != "b" for other in op.args)
        if not arg.type.is_scalar or arg.type.dtype not in wide:
            return node
        if op.name == "where" and op.result.type.is_scalar and arg.type.dtype != dtype:
            narrow = arg is not op.args[0]
            return syntax.call(f"np.{op.result.type.dtype.name}", [node]) if narrow else node
        if not narrow or (isinstance(arg, Const) and arg.type.weak) or arg not in self.python:
            return node
        return syntax.call(str(arg.type) if arg.type.weak else f"np.{arg.type}", [node])

    def _operator_is_safe(self, op: Op) -> bool:
        """Python's own operators raise, or turn complex, where the operation must not."""
        if op.result.type.kind == "b" and op.name in ("add", "multiply", "absolute"):
            return op.result.type.is_array
        if op.result.type == Type(INT.dtype) and all(arg in self.python for arg in op.args):
            return False  # it must wrap round
        if op.name not in ("divide", "power", "floor_divide", "remainder"):
            return True
        if (
            op in self.raises
            or op in self.nonzero
            or any(arg not in self.python for arg in op.args)
            or op.result.type == INT
        ):
            return True
        right = constant(op.args[1])
        return bool(right) and (op.name != "power" or right in (1, 2))

    def _cast(self, op: Op, operand: Node) -> Node:
        source, target = op.args[0].type, op.result.type
        if self.is_transparent(op):
            return operand
        if source.kind == "c" and target.kind not in "cb":
            operand = syntax.expression("_0.real", operand)
        if source.rank:
            return syntax.expression(f"_0.astype(np.{target.dtype.name})", operand)
        return syntax.call(str(target) if target.weak else f"np.{target}", [operand])

    def _lengths(self, values: Sequence[Value], nodes: Sequence[Node], brief: bool = False) -> Node:
        """A shape; `x.shape` where it is all of one array's."""
        axes = [(op.args[0], op.attrs["axis"]) for v in values if (op := producer(v, "dim"))]
        if axes and all(isinstance(node, gast.Subscript) for node in nodes):
            array = axes[0][0]
            if len(axes) == len(values) and axes == [(array, k) for k in range(array.type.rank)]:
                return nodes[0].value
        return syntax.one_or_tuple(nodes) if brief and nodes else syntax.tuple_of(nodes)

    def _typed(self, callee: str, args: list[Node], of: Type, always: bool = False) -> Node:
        plain = of.dtype == FLOAT.dtype and not always
        return syntax.call(
            callee, args if plain else [*args, syntax.expression(f"np.{of.dtype.name}")]
        )

    def _allocate(self, op: Op, operands: Sequence[Node]) -> Node:
        shape = self._lengths(op.args, operands, brief=True)
        return self._typed(
            "np.zeros" if op.attrs["zeroed"] else "np.empty", [shape], op.result.type
        )

    def _copy(self, op: Op, operands: Sequence[Node]) -> Node:
        source = operands[0]
        if not op.args[0].type.is_array:
            return self._typed("np.array", [source], op.result.type)
        spread = producer(op.args[0], "broadcast")
        if spread and isinstance(source, gast.Call) and spread.args[0].type.is_scalar:
            return self._typed("np.full", source.args[::-1], op.result.type)
        return syntax.expression("_0.copy()", source)

    def _pack(self, op: Op, operands: Sequence[Node]) -> Node:
        entries = iter(operands)

        def nest(shape: tuple[int, ...]) -> Node:
            return (
                gast.List([nest(shape[1:]) for _ in range(shape[0])], gast.Load())
                if shape
                else next(entries)
            )

        return self._typed("np.array", [nest(op.attrs["shape"])], op.result.type)

    def _broadcast(self, op: Op, operands: Sequence[Node]) -> Node:
        return syntax.call(
            "np.broadcast_to", [operands[0], self._lengths(op.args[1:], operands[1:], True)]
        )

    def _reshape(self, op: Op, operands: Sequence[Node]) -> Node:
        return syntax.expression(
            "_0.reshape(_1)", operands[0], self._lengths(op.args[1:], operands[1:], True)
        )

    def _sum_to(self, op: Op, operands: Sequence[Node]) -> Node:
        return syntax.call("sum_to", [operands[0], self._lengths(op.args[1:], operands[1:])])

    def _load(self, op: Op, operands: Sequence[Node]) -> Node:
        return syntax.expression("_0[_1]", operands[0], syntax.one_or_tuple(operands[1:]))

    _take = _load

    def _sum(self, op: Op, operands: Sequence[Node]) -> Node:
        axes = op.attrs["axes"]
        where = (
            "" if len(axes) == op.args[0].type.rank else f", axis={axes if axes[1:] else axes[0]}"
        )
        narrow = (
            op.name == "sum" and op.result.type.kind in "biu" and op.result.type.dtype.itemsize < 8
        )
        cast = producer(op.args[0], "cast") if op.name == "sum" else None
        is_widened = (
            cast is not None
            and sums.widened(cast.args[0].type) == cast.result.type != cast.args[0].type
        )
        if is_widened and isinstance(operands[0], gast.Call):
            narrow, operands = True, [operands[0].func.value]  # which spares a copy
        dtype = f", dtype=np.{op.result.type.dtype.name}" if narrow else ""
        return syntax.expression(f"np.{op.name}(_0{where}{dtype})", *operands)

    _max = _min = _sum

    def _matmul(self, op: Op, operands: Sequence[Node]) -> Node:
        if op.attrs.get("wide"):
            product = ", chain_matmul" if op.attrs["careful"] else ""
            return syntax.expression(f"wide_matmul(_0, _1{product})", *operands)
        return syntax.expression(
            "chain_matmul(_0, _1)" if op.attrs["careful"] else "_0 @ _1", *operands
        )

    def _stretch(self, op: Op, operands: Sequence[Node]) -> Node:
        return syntax.call("stretch", operands)

    def _slice_length(self, op: Op, operands: Sequence[Node]) -> Node:
        if shapes.is_trim(Sliced(0, *map(shapes.bound_of, op.args[1:]))):
            return syntax.expression("max(_0 - _1, 0)", *operands)
        bounds = [
            None if v.type.is_object else n for v, n in zip(op.args[1:], operands[1:], strict=True)
        ]
        return syntax.expression("len(range(_0)[_1])", operands[0], gast.Slice(*bounds))

    def _random(self, op: Op, operands: Sequence[Node]) -> Node:
        if op.name == "draw":
            call = super().expression(op, operands)
        else:
            call = syntax.call("np.random.default_rng", operands)
        # Outside code may draw from the same generator, and is replayed, so this must be too.
        given = [syntax.literal(None), call.func, *call.args]
        return syntax.call("outside", given) if self.calls_outside else call

    def _opaque(self, op: Op, operands: Sequence[Node]) -> Node:
        call, render = op.attrs["call"], self.module.render
        callee = [render(call.callee, operands)]
        if op.attrs["method"] is not None:
            callee = [syntax.name("call_method"), *callee, syntax.literal(op.attrs["method"])]

        def argument(part: templates.Template) -> Node:
            inside = templates.holes(part) if isinstance(part, templates.Display) else []
            arrays = [operands[k] for k in inside if op.args[k].type.is_array]
            node = render(part, operands)
            return syntax.call("holding", [node, *arrays]) if arrays else node

        keywords = [(key, argument(part)) for key, part in call.keywords]
        site = syntax.literal(op.attrs["site"])
        return syntax.call("outside", [site, *callee, *map(argument, call.args)], keywords)

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        if op.prim.writes and not op.name.startswith("list_"):
            return self._write(op, operands)
        if op.name in ("check", "raise"):
            failure = syntax.statements("raise _0", self.module.render(op.attrs["error"], operands))
            return (
                [syntax.conditional(syntax.negated(operands[0]), failure)]
                if op.name == "check"
                else failure
            )
        if op.name == "limit_memory":
            return [
                gast.Expr(syntax.call("check_memory", [syntax.literal(str(op.loc)), *operands]))
            ]
        if op.name == "check_index":
            return [gast.Expr(syntax.call("check_index", operands))]
        if op.name == "print":
            return [gast.Expr(self.module.render(op.attrs["call"], operands))]
        if op.name == "expect":
            return self._expect_statement(op, operands, targets)
        return super().statement(op, operands, targets)

    def _expect_statement(
        self, op: Op, operands: Sequence[Node], targets: Sequence[Node]
    ) -> list[Node]:
        watched = [operands[k] for k in op.attrs["watched"]]
        form, site = (
            self.module.render(templates.Literal(op.attrs[key]), ()) for key in ("form", "site")
        )
        value = syntax.call("expect", [operands[0], form, site, *watched])
        return [syntax.assign(syntax.tuple_of(targets), value) if targets else gast.Expr(value)]

    def _write(self, op: Op, operands: Sequence[Node]) -> list[Node]:
        target, source, *index = operands
        add = op.attrs["add"]
        spread = producer(op.args[1], "broadcast")
        if spread and spread.args[0].type.is_scalar and isinstance(source, gast.Call):
            source = source.args[0]
        if op.name == "scatter" and add and not op.attrs["unique"]:
            adder = "wide_add_at" if scatter.must_widen(op) else "np.add.at"
            return syntax.statements(
                f"{adder}(_0, _1, _2)", target, syntax.one_or_tuple(index), source
            )
        if _ignores_overlap(op) and self.aliases.of(op.args[0]) is self.aliases.of(op.args[1]):
            source = syntax.expression("_0.copy()", source)
        if op.name != "assign":
            return update(
                syntax.expression("_0[_1]", target, syntax.one_or_tuple(index)), source, add
            )
        is_place = isinstance(target, gast.Subscript) and producer(op.args[0], "view")
        if not is_place and not (add and isinstance(target, gast.Name)):
            target = syntax.expression("_0[...]", target)
        return update(target, source, add)

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        forwards = super().range(loop, start, stop)
        return syntax.call("reversed", [forwards]) if loop.attrs["reverse"] else forwards

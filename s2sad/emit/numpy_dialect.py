"""The spelling for people: whole-array NumPy, without the checks that NumPy makes itself."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.dialect import LOGIC, Dialect, update
from s2sad.emit.host_calls import expectation, outside_call
from s2sad.emit.module import Module
from s2sad.emit.python_numbers import PythonNumbers
from s2sad.emit.syntax import Node
from s2sad.ir import shapes, sums
from s2sad.ir.aliases import Aliases
from s2sad.ir.constants import short_spelling
from s2sad.ir.families import Family
from s2sad.ir.nodes import Block, Const, Function, Op, Sliced, Value, constant
from s2sad.ir.primitive import PRIMITIVES, Primitive
from s2sad.ir.types import COMPLEX, FLOAT, INT, Type
from s2sad.primitives import arrays, draws, effects, extents, fourier, lists, reductions, writes
from s2sad.primitives import functions as f
from s2sad.primitives.complex_numbers import from_parts
from s2sad.primitives.elementwise import Elementwise
from s2sad.primitives.routines import Routine

_SIMPLE = {
    effects.overflows: "False",  # only an argument for a check that is left out
    arrays.sized: "_0",
    extents.placement: "placement(_0, _1)",
    draws.fork: "copy_of(_0)",
    arrays.arange: "np.arange(_0)",
    lists.new: "[]",
    arrays.contiguous: "np.ascontiguousarray(_0)",
}
_ON_INTEGERS: dict[Primitive, str] = {
    f.maximum: "max(_0, _1)",
    f.minimum: "min(_0, _1)",
    f.invert: "~_0",  # NumPy's takes no more than 64 bits
}
_IN_PLACE = (f.add, f.subtract, f.multiply, f.divide)


def _ignores_overlap(write: Op) -> bool:
    """Whether NumPy would start on this write before it has read all of an overlapping source."""
    target, source = write.args[:2]
    if write.prim is writes.assign and not write.attrs["add"]:
        is_vector = target.type.rank == 1 and source.type.rank > 0
        return is_vector and arrays.spacing(target) != arrays.spacing(source)
    return write.prim is writes.scatter and source.type.is_array


class NumPyDialect(Dialect):
    def __init__(self, module: Module, entry: Function) -> None:
        super().__init__(module)
        self.aliases = Aliases(entry)
        self.python = PythonNumbers(entry, self.aliases)
        self.nonzero: set[Op] = set()  # divisions that follow a check of their divisor

    def omit_checks(self, block: Block) -> None:
        """Leave each check to the operation of the same step that raises its error in NumPy."""
        waiting: dict[tuple[object, Primitive | None], list[Op]] = {}
        powers = {op.loc: op for op in block.ops if op.prim is f.power}
        for op in block.ops:
            native = PRIMITIVES.get(op.attrs.get("native", ""))
            if op.prim is effects.check and op.attrs["native"] == "never":
                self.omitted.add(op)  # Python's own integers do not overflow
            elif op.prim is effects.check and native is f.power and op.loc in powers:
                self.omitted.add(op)
                self.raises.add(powers[op.loc])
            elif op.family is Family.CHECK and op.loc is not None:
                waiting.setdefault((op.loc, native), []).append(op)
            elif checks := waiting.pop((op.loc, op.prim), None) or (
                op.prim is writes.store
                and op.attrs["add"]
                and waiting.pop((op.loc, arrays.load), None)
            ):
                self.omitted.update(checks)
                self.raises.add(op)
            elif op.is_call and len(op.results) == 1 and self._is_pure(op):
                self.raises.add(op)
        self._note_checked_divisors(block)

    def _note_checked_divisors(self, block: Block) -> None:
        checked: set[Value] = set()
        for op in block.ops:
            test = op.args[0].made_by(f.not_equal) if op.prim is effects.check else None
            if test and op not in self.omitted and constant(test.args[1]) == 0:
                checked.add(_unconverted(test.args[0]))
            divisions = (x for x in (op.walk() if checked else ()) if x.prim is f.divide)
            self.nonzero.update(x for x in divisions if _unconverted(x.args[1]) in checked)

    def _is_pure(self, call: Op) -> bool:
        """Whether it does nothing but return a value or raise, and so may be part of a line."""
        is_given = any(arg.type.is_list or self.aliases.is_written(arg) for arg in call.args)
        return not is_given and not any(op.prim.acts for op in call.callee.all_ops())

    def is_transparent(self, op: Op) -> bool:
        return op.prim is arrays.sized or (super().is_transparent(op) and op.result.type != INT)

    def constant(self, value: Const) -> Node:
        if text := short_spelling(value.value):
            return syntax.expression(text)
        if value.type.is_scalar and value.type.dtype in (FLOAT.dtype, INT.dtype, bool):
            return syntax.literal(value.value if value.type.weak else value.value.item())
        return super().constant(value)

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        match op.prim:
            case f.cast:
                return self._cast(op, operands[0])
            case Elementwise() as prim:
                return self._elementwise(op, prim, operands)
            case fourier.transform:
                return syntax.expression(fourier.spelling(op), *operands)
            case Routine() as routine:
                return syntax.expression(_routine(routine, op), *operands)
            case prim if prim in _SIMPLE:
                return syntax.expression(_SIMPLE[prim], *operands)
            case extents.dim if op.attrs["axis"] == 0:
                return syntax.call("len", operands)
            case extents.stretch:
                return syntax.call("stretch", operands)
            case extents.slice_length:
                return _slice_length(op, operands)
            case arrays.allocate:
                maker = "np.zeros" if op.attrs["zeroed"] else "np.empty"
                return _typed(maker, [_shape(op.args, operands)], op.result.type)
            case arrays.copy:
                return _copy(op, operands[0])
            case arrays.pack:
                return _typed("np.array", [_nested(operands, op.attrs["shape"])], op.result.type)
            case arrays.broadcast:
                return syntax.call(
                    "np.broadcast_to", [operands[0], _shape(op.args[1:], operands[1:])]
                )
            case arrays.reshape:
                shape = _shape(op.args[1:], operands[1:])
                lengths = getattr(shape, "elts", None) or [shape]
                return syntax.call(syntax.attribute(operands[0], "reshape"), lengths)
            case reductions.sum_to:
                return syntax.call(
                    "sum_to", [operands[0], _shape(op.args[1:], operands[1:], False)]
                )
            case arrays.load if not operands[1:] and _is_entry(op.args[0], operands[0]):
                return gast.Subscript(
                    operands[0].value, syntax.one_or_tuple(operands[0].slice.elts[:-1]), gast.Load()
                )
            case arrays.load | arrays.take:
                return syntax.expression("_0[_1]", operands[0], syntax.one_or_tuple(operands[1:]))
            case reductions.total | reductions.largest | reductions.smallest:
                return _reduction(op, operands[0])
            case reductions.matmul if op.attrs.get("wide"):
                product = ", chain_matmul" if op.attrs["careful"] else ""
                return syntax.expression(f"wide_matmul(_0, _1{product})", *operands)
            case reductions.matmul:
                product = "chain_matmul(_0, _1)" if op.attrs["careful"] else "_0 @ _1"
                return syntax.expression(product, *operands)
            case draws.seeded:
                return syntax.call("np.random.default_rng", operands)
            case effects.opaque:
                return outside_call(self.module, op, operands)
        return super().expression(op, operands)

    def _elementwise(self, op: Op, prim: Elementwise, operands: Sequence[Node]) -> Node:
        result, dtypes = op.result.type, prim.dtypes(op)
        operands = [
            self._promoted(op, *row) for row in zip(op.args, operands, dtypes, strict=False)
        ]
        if all(arg.type.kind == "b" for arg in op.args):
            if prim in (f.logical_and, f.logical_or) and result.is_scalar:
                return syntax.joined(prim is f.logical_and, operands)
            if prim in LOGIC:
                return syntax.expression(LOGIC[prim], *operands)
            if prim in (f.logical_not, f.invert) and result.is_scalar:
                return syntax.negated(operands[0])
            if prim in (f.logical_not, f.invert):
                return syntax.expression("~_0", *operands)
        if result.is_scalar and prim is f.where:
            return syntax.expression("_1 if _0 else _2", *operands)
        if result == INT and prim in _ON_INTEGERS:
            return syntax.expression(_ON_INTEGERS[prim], *operands)
        if op.family is Family.EQUALITY and isinstance(op.args[0], Const):
            operands = operands[::-1]
        is_zero_test = op.family is Family.EQUALITY and constant(op.args[1]) == 0
        if is_zero_test and (found := _any(op.args[0], operands[0])):
            none = "~_0" if result.is_array else "not _0"
            return syntax.expression(none if prim is f.equal else "_0", found)
        for k in (1, 0) if prim is f.add and result.kind == "f" else ():
            is_negated = isinstance(getattr(operands[k], "op", None), gast.USub)
            if is_negated and op.args[k].type.dtype == result.dtype:
                return syntax.expression("_0 - _1", operands[1 - k], operands[k].operand)
        if prim.operator and self._operator_is_safe(op):
            node = syntax.expression(prim.operator, *operands)
            node.is_total = all(arg.type.kind in "iu" and arg.type.is_scalar for arg in op.args)
            return node
        name = prim.name.replace("arc", "a")
        if all(arg.type.weak for arg in op.args) and op in self.raises and hasattr(math, name):
            return syntax.call(f"math.{name}", operands)
        is_joining = prim is from_parts and not result.weak
        return syntax.call("from_parts" if is_joining else prim.path, operands)

    def _promoted(self, op: Op, arg: Value, node: Node, dtype: object) -> Node:
        """Beside a narrower type, it matters whether a number is Python's or NumPy's."""
        wide = (COMPLEX.dtype, FLOAT.dtype, INT.dtype)
        narrow = any(other.type.dtype not in wide and other.type.kind != "b" for other in op.args)
        if not arg.type.is_scalar or arg.type.dtype not in wide:
            return node
        if op.prim is f.where and op.result.type.is_scalar and arg.type.dtype != dtype:
            narrow = arg is not op.args[0]
            return syntax.call(f"np.{op.result.type.dtype.name}", [node]) if narrow else node
        if not narrow or (isinstance(arg, Const) and arg.type.weak) or arg not in self.python:
            return node
        return syntax.call(str(arg.type) if arg.type.weak else f"np.{arg.type}", [node])

    def _operator_is_safe(self, op: Op) -> bool:
        """Python's own operators raise, or turn complex, where the operation must not."""
        if op.result.type.kind == "b" and op.prim in (f.add, f.multiply, f.absolute):
            return op.result.type.is_array
        if op.result.type == Type(INT.dtype) and all(arg in self.python for arg in op.args):
            return False  # it must wrap round
        if op.prim not in (f.divide, f.power, f.floor_divide, f.remainder):
            return True
        if op in self.raises or op in self.nonzero or op.result.type == INT:
            return True
        if any(arg not in self.python or self._is_numpys(arg) for arg in op.args):
            return True
        low, high = op.args[1].bounds
        right = constant(op.args[1]) or low > 0 or high < 0
        return bool(right) and (op.prim is not f.power or constant(op.args[1]) in (1, 2))

    def _is_numpys(self, value: Value, depth: int = 4) -> bool:
        """Whether a function of NumPy's has surely made this number, whatever its type says."""
        op = value.op
        if not depth or op is None or not isinstance(op.prim, Elementwise):
            return False
        if op.prim.operator or self.is_transparent(op):
            return any(self._is_numpys(arg, depth - 1) for arg in op.args)
        is_function = op.prim.path.startswith("np.") and op.prim not in (f.where, f.cast)
        return is_function and value.type.kind == "f" and op not in self.raises

    def _cast(self, op: Op, operand: Node) -> Node:
        source, target = op.args[0].type, op.result.type
        if self.is_transparent(op):
            return operand
        if source.kind == "c" and target.kind not in "cb":
            operand = syntax.expression("_0.real", operand)
        if source.rank:
            return syntax.expression(f"_0.astype(np.{target.dtype.name})", operand)
        return syntax.call(str(target) if target.weak else f"np.{target}", [operand])

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        match op.prim:
            case writes.store | writes.assign | writes.scatter:
                return self._write(op, operands)
            case effects.check | effects.fail:
                error = self.module.render(op.attrs["error"], operands)
                failure = syntax.statements("raise _0", error)
                if op.prim is effects.fail:
                    return failure
                return [syntax.conditional(syntax.negated(operands[0]), failure)]
            case effects.limit_memory:
                value = syntax.call("check_memory", [syntax.literal(str(op.loc)), *operands])
            case effects.check_index:
                value = syntax.call("check_index", operands)
            case effects.show:
                value = self.module.render(op.attrs["call"], operands)
            case effects.expect:
                value = expectation(self.module, op, operands)
                if any(target.id != "_" for target in targets):
                    return [syntax.assign(syntax.tuple_of(targets), value)]
            case _:
                return super().statement(op, operands, targets)
        return [gast.Expr(value)]

    def _write(self, op: Op, operands: Sequence[Node]) -> list[Node]:
        target, source, *index = operands
        add, (place, value) = op.attrs["add"], op.args[:2]
        spread = value.made_by(arrays.broadcast)
        is_implied = spread and (
            spread.args[0].type.is_scalar or (add and op.prim is writes.assign)
        )
        if is_implied and isinstance(source, gast.Call):
            source = source.args[0]
        if op.prim is writes.scatter and add and not op.attrs["unique"]:
            adder = "wide_add_at" if writes.scatter.must_widen(op) else "np.add.at"
            return [gast.Expr(syntax.call(adder, [target, syntax.one_or_tuple(index), source]))]
        if op.prim is writes.assign and not add and _is_update(place, value, target, source):
            return [gast.AugAssign(target, source.op, source.right)]
        if _ignores_overlap(op) and self.aliases.of(place) is self.aliases.of(value):
            source = syntax.expression("_0.copy()", source)
        if op.prim is not writes.assign:
            target = syntax.expression("_0[_1]", target, syntax.one_or_tuple(index))
        elif not (isinstance(target, gast.Subscript) and place.made_by(arrays.view)):
            is_name = add and isinstance(target, gast.Name)
            target = target if is_name else syntax.expression("_0[...]", target)
        if add and value.type.kind == place.type.kind == "f":
            source = _sign_first(source)
        return update(target, source, add)

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        forwards = super().range(loop, start, stop)
        return syntax.call("reversed", [forwards]) if loop.attrs["reverse"] else forwards


def _is_update(place: Value, value: Value, target: Node, source: Node) -> bool:
    """Whether `target[...] = source` is like `a[...] = a * b`, and could be `a *= b`."""
    made = value.made_by(*_IN_PLACE)
    is_alike = (value.type.dtype, value.shape) == (place.type.dtype, place.shape)
    is_spelled = isinstance(source, gast.BinOp) and isinstance(target, gast.Name | gast.Subscript)
    return bool(made and made.args[0] is place and is_alike and is_spelled)


def _routine(routine: Routine, op: Op) -> str:
    """Its spelling, with flags as keywords, and choices by a flag made."""
    text = re.sub(r"np\.bool_\(\{(\w+)\}\)", r"\1={\1}", routine.numpy).format(**op.attrs)
    return re.sub(
        r"('\w+') if (True|False) else ('\w+'|None)", lambda m: m[1 if m[2] == "True" else 3], text
    )


def _is_entry(array: Value, node: Node) -> bool:
    """Whether `node` is like `a[i, ...]`, a view with no axes."""
    return bool(array.made_by(arrays.view)) and isinstance(getattr(node, "slice", None), gast.Tuple)


def _any(count: Value, node: Node) -> Node | None:
    """`np.any(mask)`, if `node` is `np.sum(mask)`."""
    total = count.made_by(reductions.total)
    cast = total and total.args[0].made_by(f.cast)
    if not (cast and cast.args[0].type.kind == "b" and count.type.dtype == INT.dtype):
        return None
    return (
        gast.Call(syntax.expression("np.any"), node.args, node.keywords)
        if isinstance(node, gast.Call)
        else None
    )


def _sign_first(term: Node) -> Node:
    """`-2 * x` as `-(2 * x)`, so that adding it can be written as a subtraction."""
    match term:
        case gast.Constant(value=int() | float() as number) if number < 0:
            return syntax.expression("-_0", syntax.literal(-number))
        case gast.BinOp(left=gast.Constant(value=int() | float() as number), op=gast.Mult()) if (
            number < 0
        ):
            return syntax.expression("-(_0 * _1)", syntax.literal(-number), term.right)
    return term


def _shape(lengths: Sequence[Value], nodes: Sequence[Node], may_be_number: bool = True) -> Node:
    """`x.shape`, where it is all of one array's."""
    axes = [(op.args[0], op.attrs["axis"]) for v in lengths if (op := v.made_by(extents.dim))]
    if axes and len(axes) == len(lengths) and not any(isinstance(x, gast.Name) for x in nodes):
        array = axes[0][0]
        if axes == [(array, k) for k in range(array.type.rank)]:
            return syntax.expression("_0.shape", nodes[0].args[0])
    return syntax.one_or_tuple(nodes) if may_be_number else syntax.tuple_of(nodes)


def _unconverted(number: Value) -> Value:
    """The same number before it was widened, so that it is zero just when that is."""
    cast = number.made_by(f.cast)
    is_widened = cast and number.type.dtype == FLOAT.dtype and cast.args[0].type.kind in "biuf"
    return _unconverted(cast.args[0]) if cast and is_widened else number


def _typed(callee: str, args: list[Node], of: Type) -> Node:
    dtype = [] if of.dtype == FLOAT.dtype else [syntax.expression(f"np.{of.dtype.name}")]
    return syntax.call(callee, [*args, *dtype])


def _copy(op: Op, source: Node) -> Node:
    if not op.args[0].type.is_array:
        return _typed("np.array", [source], op.result.type)
    spread = op.args[0].made_by(arrays.broadcast)
    if not (spread and isinstance(source, gast.Call) and spread.args[0].type.is_scalar):
        return syntax.expression("_0.copy()", source)
    entry, shape = source.args
    if maker := {"0.0": "np.zeros", "1.0": "np.ones"}.get(str(constant(spread.args[0]))):
        return _typed(maker, [shape], op.result.type)
    return _typed("np.full", [shape, entry], op.result.type)


def _nested(entries: Sequence[Node], shape: tuple[int, ...]) -> Node:
    if not shape:
        return entries[0]
    size = math.prod(shape[1:])
    rows = (entries[k * size : (k + 1) * size] for k in range(shape[0]))
    return gast.List([_nested(row, shape[1:]) for row in rows], gast.Load())


def _reduction(op: Op, terms: Node) -> Node:
    axes, of = op.attrs["axes"], op.result.type
    where = "" if len(axes) == op.args[0].type.rank else f", axis={axes if axes[1:] else axes[0]}"
    is_sum = op.prim is reductions.total
    has_dtype = is_sum and of.kind in "biu" and of.dtype.itemsize < 8
    if is_sum and (cast := op.args[0].made_by(f.cast)) and isinstance(terms, gast.Call):
        narrow = cast.args[0].type
        is_count = narrow.kind == "b" and of.dtype == INT.dtype
        if narrow.rank and (is_count or sums.widened(narrow) == cast.result.type != narrow):
            has_dtype, terms = not is_count, terms.func.value  # which spares a copy
    dtype = f", dtype=np.{of.dtype.name}" if has_dtype else ""
    return syntax.expression(f"np.{op.name}(_0{where}{dtype})", terms)


def _slice_length(op: Op, operands: Sequence[Node]) -> Node:
    if shapes.is_trim(Sliced(0, *map(shapes.bound_of, op.args[1:]))):
        match operands[0]:
            case gast.BinOp(left=n, op=gast.Add(), right=gast.Constant(value=added)):
                if added == constant(op.args[1]):
                    return syntax.expression("max(_0, 0)", n)
        return syntax.expression("max(_0 - _1, 0)", *operands)
    pairs = zip(op.args[1:], operands[1:], strict=True)
    bounds = [None if value.type.is_object else node for value, node in pairs]
    bounds[2] = None if constant(op.args[3]) == 1 else bounds[2]
    return syntax.expression("len(range(_0)[_1])", operands[0], gast.Slice(*bounds))

"""Operators and ufuncs, with the checks that make them raise what Python and NumPy raise."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from s2sad.frontend import (
    blend_uses,
    blends,
    calls,
    container_operators,
    containers,
    control,
    demands,
    entry_types,
    handlers,
    objects,
    outside,
    subscripts,
    tables,
    texts,
)
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.frontend.state import computed, fail, refuse, require, trace
from s2sad.ir import builder as b
from s2sad.ir import shapes
from s2sad.ir.call_sites import note_folded
from s2sad.ir.nodes import Const, Op, Value, Var
from s2sad.ir.types import BOOL, FLOAT, INT, DType, Type
from s2sad.primitives import arrays, complex_numbers, effects, extents, writes
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import UFUNCS, Elementwise

_PRIMITIVES = {
    "add": f.add,
    "sub": f.subtract,
    "mul": f.multiply,
    "truediv": f.divide,
    "floordiv": f.floor_divide,
    "mod": f.remainder,
    "pow": f.power,
    "and": f.bitwise_and,
    "or": f.bitwise_or,
    "xor": f.bitwise_xor,
    "lshift": f.left_shift,
    "rshift": f.right_shift,
    "lt": f.less,
    "le": f.less_equal,
    "eq": f.equal,
    "ne": f.not_equal,
    "gt": f.greater,
    "ge": f.greater_equal,
}
MIRRORED = {"lt": "gt", "le": "ge", "eq": "eq", "ne": "ne", "gt": "lt", "ge": "le"}
_ON_BOOLS = {
    f.bitwise_and: f.logical_and,
    f.bitwise_or: f.logical_or,
    f.bitwise_xor: f.logical_xor,
    f.invert: f.logical_not,
}


def operand(value: Any) -> Value:
    """`value` as NumPy takes it in arithmetic: a number, or an array that has axes."""
    value = blends.carrier_of(entry_types.widened(value))
    if not v.is_numeric(value):
        value = calls.call(np.asarray, [value, entry_types.widest(value)])
        if not v.is_numeric(value):
            refuse(
                "this is neither a number nor an array",
                "convert it to an array outside the function",
            )
    taken = arrays.load(value) if v.is_array(value) and value.type.rank == 0 else b.as_value(value)
    is_small = taken.type.is_scalar and taken.type.kind in "iu" and taken.type.dtype.itemsize < 8
    return b.convert(taken, Type(INT.dtype)) if is_small and trace().in_kernel else taken


def strong(value: Value) -> Any:
    return v.known(b.convert(value, Type(value.type.dtype)))


def check_broadcast(
    operands: Sequence[Value], native: str | None = None, kind: type[Exception] = ValueError
) -> None:
    for axis in range(-max(value.type.rank for value in operands), 0):
        so_far: Any = 1
        for extent in (value.shape[axis] for value in operands if value.type.rank >= -axis):
            if not (shapes.covers(so_far, extent) or shapes.covers(extent, so_far)):
                m, n = b.measure(so_far), b.measure(extent)
                message = "operands could not be broadcast together: an axis has lengths {} and {}"
                require(m.eq(n) | m.eq(1) | n.eq(1), kind, message, m, n, native=native)
            so_far = shapes.stretch(so_far, extent)


def _may_not_fit(number: Value, dtype: DType) -> bool:
    if number.type != INT or dtype.kind not in "iu" or dtype == INT.dtype or trace().in_kernel:
        return False
    limits = np.iinfo(dtype.name)
    return not limits.min <= number.bounds[0] <= number.bounds[1] <= limits.max


def check_range(value: Any, dtype: DType) -> None:
    """NumPy raises where one of Python's integers does not fit the dtype that it is to take."""
    if not v.is_number(value) or not _may_not_fit(b.as_value(value), dtype):
        return
    number, limits = b.as_value(blends.carrier_of(value)), np.iinfo(dtype.name)
    fits = number >= limits.min
    fits = fits & (number <= limits.max) if limits.bits < 64 else fits
    fits |= ~blends.has_type(b.as_value(value), [INT])
    require(fits, OverflowError, f"Python integer {{}} out of bounds for {dtype}", number)


def elementwise(prim: Elementwise, *values: Any) -> Value:
    """Apply `prim` by NumPy's rules. Python's numbers alone give one of Python's."""
    operands = [operand(value) for value in values]
    if all(value.type.kind == "b" for value in operands):
        prim = _ON_BOOLS.get(prim, prim)
    dtypes = computed(prim.dtypes, Op(prim, operands))
    for position, value in enumerate(() if prim is f.where else operands):
        if dtypes[-1].kind == "b" and _may_not_fit(value, dtypes[position]):
            operands[position] = b.convert(value, Type(INT.dtype))  # comparisons are exact
        else:
            check_range(value, dtypes[position])
    if any(value.type.kind == "c" for value in operands):
        if prim is f.absolute:
            return f.hypot(real_part(operands[0]), complex_numbers.imaginary(operands[0]))
        if prim in (f.sign, f.maximum, f.minimum):
            refuse(
                f"{prim.name} of a complex number is not supported",
                "work on its real and imaginary parts",
            )
    with b.one_step():
        check_broadcast(operands, prim.name)
        if (
            prim is f.power
            and all(value.type.kind in "biu" for value in operands)
            and operands[1].type.is_scalar
        ):
            require(
                operands[1] >= 0, ValueError, "Integers to negative integer powers are not allowed."
            )
        return prim(*operands)


@functools.cache
def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    def lower(*inputs: Any) -> Any:
        operands = list(map(operand, inputs))
        if all(x.type in (INT, BOOL) for x in operands):  # as NumPy's, they wrap round
            operands = [b.convert(x, Type(x.type.dtype)) for x in operands]
        return strong(elementwise(UFUNCS[ufunc], *operands))

    @native
    def apply(*args: Any, out: Any = None, where: Any = True, dtype: Any = None) -> Any:
        if len(args) not in (ufunc.nin, ufunc.nin + 1):
            fail(TypeError(f"{ufunc.__name__}() takes {ufunc.nin} arguments"))
        inputs, out = args[: ufunc.nin], args[ufunc.nin] if len(args) > ufunc.nin else out
        if dtype is not None:
            inputs = tuple(b.convert(operand(x), Type(np.dtype(dtype))) for x in inputs)
        result = blend_uses.apply(UFUNCS[ufunc], None, lower, *inputs)
        return result if out is None else write_result(out, result, where)

    return apply


def ufunc_stand_in(function: Any) -> Callable[..., Any] | None:
    return _ufunc(function) if isinstance(function, np.ufunc) and function in UFUNCS else None


def write_result(out: Any, result: Any, where: Any = True, add: bool = False) -> Any:
    """Store a result in an `out=` argument, or in the target of an augmented assignment."""
    if isinstance(result, v.Choice):
        return control.dispatch(lambda option: write_result(out, option, where, add), result)
    out = out[0] if isinstance(out, tuple) else out
    if not v.is_array(out):
        fail(TypeError("return arrays must be of ArrayType"))
    value = operand(result)
    if not (value.type.weak or np.can_cast(value.type.dtype, out.type.dtype, "same_kind")):
        change = f"from {value.type.dtype} to {out.type.dtype}"
        fail(TypeError(f"Cannot cast output {change} with rule 'same_kind'"))
    if where is not True:
        value = elementwise(f.where, where, value, out)
    require(value.type.rank <= out.type.rank, ValueError, "non-broadcastable output operand")
    with b.one_step():
        writes.assign(out, subscripts.fitted(value, out.shape, out.type, "assign"), add=add)
    return out


def python_operator(name: str) -> Any:
    return getattr(operator, name, None) or getattr(operator, f"{name}_")


def binary(name: str, left: Any, right: Any) -> Any:
    left, right = control.usable(left), control.usable(right)
    if control.has_choice(left, right):
        return control.dispatch(functools.partial(binary, name), left, right)
    if name == "mod" and texts.is_text(left):
        return texts.percent(left, right)
    if v.is_static(left) and v.is_static(right):
        with np.errstate(all="ignore"):
            step = python_operator(name), left, right
            return calls.adopt(note_folded(b.cursor.loc, computed(*step), *step))
    if tables.has_table(left, right):
        return tables.binary(name, left, right)
    if v.is_object(left) or v.is_object(right):
        return outside.call(python_operator(name), [left, right])
    for first, second, method in _turns(name, left, right):
        if isinstance(first, v.Ref | v.External | tuple) and (
            hook := objects.special(first, f"__{method}__")
        ):
            if v.is_array(second) and first is right:
                if _is_array_like(first):
                    break
                refuse(
                    "NumPy would apply this operator entry by entry to an object",
                    "put the object first",
                )
            if (result := calls.call(hook, [second])) is not NotImplemented:
                return result
    if name == "ne" and any(
        isinstance(side, v.Ref | v.External) and objects.special(side, "__eq__")
        for side in (left, right)
    ):
        return v.known(~b.as_value(truth(binary("eq", left, right))))
    is_numpy = any(v.is_numeric(x) and not b.as_value(x).type.weak for x in (left, right))
    if (v.is_numeric(left) and v.is_numeric(right)) or (
        is_numpy
        and _is_array_like(left)
        and _is_array_like(right)
        and not _repeats(name, left, right)
    ):
        return _numeric(name, left, right)
    return container_operators.apply(name, left, right)


def _turns(name: str, left: Any, right: Any) -> list[tuple[Any, Any, str]]:
    """Whose method is tried, in order. A subclass with one of its own goes first."""
    mirror = MIRRORED.get(name, f"r{name}")
    turns = [(left, right, name), (right, left, mirror)]
    base, derived = map(objects.type_of_value, (left, right))
    methods = [getattr(cls, f"__{mirror}__", None) for cls in (base, derived)]
    is_special = derived is not base and issubclass(derived, base)
    return turns[::-1] if is_special and (name in MIRRORED or methods[0] != methods[1]) else turns


def _is_array_like(value: Any) -> bool:
    is_sequence = containers.is_sequence(value) or isinstance(value, v.Range)
    return v.is_numeric(value) or is_sequence or hasattr(objects.type_of_value(value), "__array__")


def _repeats(name: str, *sides: Any) -> bool:
    return name == "mul" and any(map(v.is_integer, sides))


def _numeric(name: str, left: Any, right: Any) -> Any:
    if name == "matmul":
        return calls.call(np.matmul, [left, right])
    prim = _PRIMITIVES[name]
    return blend_uses.apply(
        prim, python_operator(name), functools.partial(_on_numbers, prim), left, right
    )


def _on_numbers(prim: Elementwise, left: Any, right: Any) -> Any:
    first, second = operand(left), operand(right)
    if first.type.weak and second.type.weak:
        with b.one_step():
            return _on_python_numbers(prim, first, second)
    return v.known(elementwise(prim, first, second))


def _on_python_numbers(prim: Elementwise, first: Value, second: Value) -> Any:
    if prim not in _ON_BOOLS:
        first, second = (b.convert(x, INT) if x.type == BOOL else x for x in (first, second))
    are_integers = first.type == second.type == INT
    if prim in (f.divide, f.floor_divide, f.remainder):
        require(second.ne(0), ZeroDivisionError, "division by zero")
    elif prim is f.power:
        return _python_power(first, second)
    elif are_integers and prim in (f.add, f.subtract, f.multiply):
        _check_overflow(prim.name, first, second)
    elif are_integers and prim in (f.left_shift, f.right_shift):
        require(second >= 0, ValueError, "negative shift count")
        if prim is f.left_shift:
            return _on_python_numbers(f.multiply, first, b.as_value(_whole_power(Const(2), second)))
    if all(x.type.kind == "b" for x in (first, second)):
        prim = _ON_BOOLS.get(prim, prim)
    computed(prim.dtypes, Op(prim, [first, second]))
    return v.known(prim(first, second))


def _check_overflow(name: str, first: Value, second: Value) -> None:
    fits = ~effects.overflows(first, second, of=name)
    require(
        fits,
        OverflowError,
        "an integer has grown past the 64 bits of compiled code",
        native="never",
    )


def _whole_power(base: Value, exponent: Value) -> Any:
    if isinstance(exponent, Const) and exponent.value == 2:
        _check_overflow("multiply", base, base)
    else:
        _check_overflow("power", base, exponent)
    return v.known(base**exponent)


def _python_power(base: Value, exponent: Value) -> Any:
    if base.type == exponent.type == INT:
        # The result is an integer or a float by the exponent's sign, and must stay whichever it is.
        is_whole = demands.is_whole_power(exponent)
        if isinstance(is_whole, Const):
            return (
                _whole_power(base, exponent)
                if is_whole.value
                else _python_power(b.convert(base, FLOAT), exponent)
            )
        whole = _whole_power(base, f.maximum(exponent, 0))
        fraction = _python_power(b.convert(base, FLOAT), f.minimum(exponent, 0))
        return v.Choice(b.convert(is_whole, INT), {1: whole, 0: fraction})
    if "c" in (base.type.kind, exponent.type.kind):
        return v.known(base**exponent)
    require(
        base.ne(0) | (exponent >= 0), ZeroDivisionError, "zero to a negative power", native="power"
    )
    if exponent.type == FLOAT:
        is_real = ~(base < 0) | f.floor(exponent).eq(exponent)
        handlers.refuse_unless(is_real, "a negative Python float to a fractional power is complex")
    result = base**exponent
    if not (isinstance(exponent, Const) and 0 <= exponent.value <= 1):
        is_given = f.isinf(base) | f.isinf(exponent)
        require(
            ~f.isinf(result) | is_given, OverflowError, "the power is out of range", native="power"
        )
    return v.known(result)


def unary(name: str, value: Any) -> Any:
    value = control.usable(value)
    if isinstance(value, v.Choice):
        return control.dispatch(functools.partial(unary, name), value)
    if v.is_static(value):
        step = getattr(operator, name), value
        return note_folded(b.cursor.loc, computed(*step), *step)
    if isinstance(value, v.Table):
        return tables.elementwise(functools.partial(unary, name), value)
    if v.is_object(value):
        return outside.call(getattr(operator, name), [value])
    if not v.is_numeric(value):
        hook = objects.special(value, f"__{name}__")
        return calls.call(hook) if hook else fail(TypeError(f"bad operand type for {name}"))
    if name == "pos":
        return blend_uses.by_types(functools.partial(_on_number, None), value)
    prim = {"neg": f.negative, "invert": f.invert, "abs": f.absolute}[name]
    lower = functools.partial(_on_number, prim)
    return blend_uses.apply(prim, getattr(operator, name), lower, value)


def _on_number(prim: Elementwise | None, value: Any) -> Any:
    number = operand(value)
    number = b.convert(number, INT) if number.type == BOOL else number
    if prim is None:
        return f.cast(number, to=number.type.element) if number.type.is_array else v.known(number)
    return v.known(elementwise(prim, number))


def real_part(number: Value) -> Value:
    return b.convert(
        number, Type(np.zeros((), number.type.dtype).real.dtype, weak=number.type.weak)
    )


def in_place(name: str, target: Any, value: Any) -> Any:
    if control.has_choice(target, value):
        return control.dispatch(functools.partial(in_place, name), target, value)
    if tables.has_table(target) or (v.is_array(target) and tables.has_table(value)):
        return tables.in_place(name, target, value)
    if v.is_array(target) and not v.is_object(value):
        term = added_term(name, target.type, value)
        if term is not None:
            return write_result(target, term, add=True)
        return write_result(target, binary(name, target, value))
    if objects.type_of_value(target) is list and name == "add":
        containers.extend(target, value)
        return target
    if isinstance(target, v.GrowingList | v.Listed) and objects.type_of_value(target) is list:
        containers.make_editable(target)
    if v.is_object(target) or (v.is_array(target) and v.is_object(value)):
        return outside.call(getattr(operator, f"i{name}"), [target, value])
    if isinstance(target, frozenset) and _has_several_names(target):
        refuse("changing a set that has several names is not supported", "make a new one")
    if isinstance(target, v.Ref | v.External):
        hook = objects.special(target, f"__i{name}__")
        if hook and (result := calls.call(hook, [value])) is not NotImplemented:
            return result
        if issubclass(objects.type_of_value(target), list | dict):
            containers.replace(target, containers.held(binary(name, target, value)))
            return target
    return binary(name, target, value)


def _has_several_names(thing: Any) -> bool:
    return sum(part is thing for part in containers.parts_of(tuple(trace().store.values()))) > 1


def added_term(name: str, target: Type, value: Any) -> Value | None:
    """What `target += value` or `-=` adds, if adding it in the target's own dtype is the same."""
    if name not in ("add", "sub") or not v.is_numeric(value) or not target.is_inexact:
        return None
    term = operand(value)
    if f.add.dtypes(Op(f.add, [Var(target), term]))[-1] != target.dtype:
        return None
    term = term if term.type.is_inexact else b.convert(term, FLOAT if term.type.weak else target)
    return term if name == "add" else -term


def only_entry(array: Value, message: str, kind: type[Exception] = ValueError) -> Value:
    require(extents.product(b.dims(array)).eq(1), kind, message)
    return arrays.load(array, *[0] * array.type.rank)


def truth(value: Any) -> Any:
    value = blends.carrier_of(control.usable(value))
    if isinstance(value, v.Choice):
        return control.dispatch(truth, value)
    if v.is_array(value):
        value = only_entry(
            value, "The truth value of an array with more or less than one element is ambiguous"
        )
    if v.is_object(value) or isinstance(value, v.Table):
        return outside.call(bool, [value])
    if isinstance(value, Var):
        return v.known(b.known(value if value.type.kind == "b" else value.ne(0)))
    if isinstance(value, v.Ref | v.External | tuple) and (
        hook := objects.special(value, "__bool__")
    ):
        return truth(calls.call(hook))
    if (
        not v.is_static(value)
        and hasattr(objects.type_of_value(value), "__len__")
        and not texts.is_text(value)
    ):
        return v.known(b.as_value(containers.length(value)) > 0)
    return computed(bool, value)


def python_number(value: Any, to: Type) -> Any:
    """`float(value)`, `int(value)` and the like, of a number or an array of one entry."""
    if v.is_array(value):
        value = only_entry(
            value, "only arrays of one element can be converted to Python scalars", TypeError
        )
    if to == INT and blends.may_lose_digits(value):
        return blend_uses.by_types(lambda own: python_number(own, to), value)
    number = b.as_value(blends.carrier_of(value))
    if number.type.kind == "c" and to.kind != "c":
        fail(TypeError(f"cannot convert a complex number to {to}"))
    if to == INT and number.type.kind == "f":
        require(~f.isnan(number), ValueError, "cannot convert float NaN to integer")
        require(~f.isinf(number), OverflowError, "cannot convert float infinity to integer")
        if isinstance(number, Const):
            return int(number.value)
        fits, message = f.absolute(number) < math.ldexp(1.0, 63), "{} is no 64-bit integer"
        require(fits, OverflowError, message, number, native="never")
    return v.known(b.convert(number, to))

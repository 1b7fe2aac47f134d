"""What any overlay may ask of the compiler, besides ordinary Python."""

from typing import Any, NoReturn

from s2sad.frontend import arithmetic, demands, iteration, outside, state
from s2sad.frontend import values as v
from s2sad.frontend.registry import native
from s2sad.ir import builder as b
from s2sad.primitives import effects


@native
def static(value: Any, role: str = "this argument") -> Any:
    """`value`, known while lowering, with lists as tuples. Inputs are specialised on if need be."""
    return demands.static(value, role)


@native
def is_known(value: Any) -> bool:
    return v.is_static(value)


@native
def refuse(reason: str, hint: str | None = None) -> NoReturn:
    state.refuse(reason, hint)


@native
def integer(value: Any) -> Any:
    """`operator.index`."""
    return demands.integer(value)


@native
def integers(values: Any) -> tuple[Any, ...]:
    """One integer, or a sequence of them whose length must be known, as a tuple."""
    is_one = v.is_number(values) or (v.is_array(values) and values.type.rank == 0)
    return tuple(map(demands.integer, [values] if is_one else iteration.items(values)))


@native
def primitive(prim: Any, /, *operands: Any, **attrs: Any) -> Any:
    """Emit a primitive as it is: its operands have been checked."""
    results = tuple(map(v.known, b.emit(prim, operands, attrs)))
    return results[0] if len(results) == 1 else results


def fixed(value: Any) -> Any:
    """`value`, as a constant to every derivative."""
    return primitive(effects.stop_gradient, value, only=None)


@native
def host_call(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Call the library itself, for options that an overlay lacks. Only constants may be given."""
    return outside.call(function, args, keywords)


@native
def elementwise(prim: Any, /, *operands: Any) -> Any:
    """Apply an element-wise primitive by NumPy's rules. Python's numbers stay weak."""
    return arithmetic.elementwise(prim, *operands)

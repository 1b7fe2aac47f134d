"""What the helpers that write LLVM instructions share."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

WORD = ir.IntType(64)


def word_at(builder: Any, address: Any, position: Any) -> Any:
    """A pointer to a 64-bit word of the memory at `address`."""
    cast = builder.inttoptr if address.type == WORD else builder.bitcast
    offset = WORD(position) if isinstance(position, int) else position
    return builder.gep(cast(address, WORD.as_pointer()), [offset])


def parts_of(builder: Any, number: Any) -> Any:
    """The two of a complex number, or the one of any other."""
    is_pair = isinstance(number.type, ir.LiteralStructType)
    return [builder.extract_value(number, k) for k in (0, 1)] if is_pair else [number]


def sum_of(builder: Any, first: Any, second: Any) -> Any:
    add = builder.add if isinstance(first.type, ir.IntType) else builder.fadd
    parts = list(map(add, parts_of(builder, first), parts_of(builder, second)))
    return cgutils.make_anonymous_struct(builder, parts) if parts[1:] else parts[0]


def call_c(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(builder.bitcast(function, kind.as_pointer()), args)


def subroutine(builder: Any, name: str, returns: Any, params: Any, define: Any) -> Any:
    """A function of this LLVM module, whose body `define(builder, *params)` writes, once."""
    kind = ir.FunctionType(returns, params)
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    if function.is_declaration:
        is_shared = hasattr(builder.module, "shares_subroutines")  # with those that it is linked to
        function.linkage = "linkonce_odr" if is_shared else "internal"
        function.attributes.add("noinline")
        define(ir.IRBuilder(function.append_basic_block()), *function.args)
    return function

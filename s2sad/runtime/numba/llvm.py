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


def call_c(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    kind = ir.FunctionType(returns, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(builder.bitcast(function, kind.as_pointer()), args)


def subroutine(builder: Any, name: str, returns: Any, params: Any, define: Any) -> Any:
    """A function of this LLVM module, whose body `define(builder, *params)` writes, once."""
    kind = ir.FunctionType(returns, params)
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    if function.is_declaration:
        function.linkage = "internal"
        function.attributes.add("noinline")
        define(ir.IRBuilder(function.append_basic_block()), *function.args)
    return function

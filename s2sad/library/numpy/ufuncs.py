"""The ufuncs that are primitives."""

from typing import Any

import numpy as np

from s2sad.frontend.arrays import mixed_arithmetic
from s2sad.frontend.arrays.elementwise import elementwise, write_result
from s2sad.frontend.arrays.operands import operand, strong
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir.types import BOOL, INT, Type
from s2sad.primitives.elementwise import UFUNCS, Elementwise


def _define(ufunc: np.ufunc, prim: Elementwise) -> None:
    @implements(ufunc)
    @native
    def apply(
        cx: Context,
        *args: Any,
        out: Any = None,
        where: Any = True,
        dtype: Any = None,
        subok: Any = True,
    ) -> Any:
        def lower(*inputs: Any) -> Any:
            operands = [operand(cx, x) for x in inputs]
            if all(x.type in (INT, BOOL) for x in operands):  # as NumPy's, they wrap round
                operands = [b.convert(x, Type(x.type.dtype)) for x in operands]
            return strong(elementwise(cx, prim, *operands))

        if len(args) not in (ufunc.nin, ufunc.nin + 1):
            fail(TypeError(f"{ufunc.__name__}() takes {ufunc.nin} arguments"))
        inputs, out = args[: ufunc.nin], args[ufunc.nin] if len(args) > ufunc.nin else out
        if dtype is not None:
            inputs = tuple(b.convert(operand(cx, x), Type(np.dtype(dtype))) for x in inputs)
        result = mixed_arithmetic.apply(cx, prim, None, lower, *inputs)
        return result if out is None else write_result(cx, out, result, where)


for _ufunc, _prim in UFUNCS.items():
    _define(_ufunc, _prim)

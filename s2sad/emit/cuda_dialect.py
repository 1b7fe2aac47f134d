"""The spelling for kernels and device functions, under Numba's CUDA target.

A failed check is reported in `failure`, and ends the thread. Kernels launched after that do
nothing, and the host raises the error when it next waits. A device function returns NaN.
"""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.dialect import LOGIC, OPERATORS
from s2sad.emit.numba_dialect import NumbaDialect, numpy_name
from s2sad.emit.syntax import Node
from s2sad.ir.nodes import Op, constant
from s2sad.ir.types import INT, DType, Type
from s2sad.primitives.device import AXES, OnPairs, is_kernel, no_kernel_for
from s2sad.primitives.elementwise import Elementwise

_IN_MATH = (
    "sqrt hypot exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos "
    "arctan arctan2 arcsinh arccosh arctanh erf erfc lgamma gamma floor ceil trunc fmod copysign "
    "nextafter isnan isinf isfinite"
)
_ON_FLOATS = {
    **{name: f"gpu_math.{name.replace('arc', 'a')}" for name in _IN_MATH.split()},
    **{name: name for name in ("chain", "maximum", "minimum")},
    "power": "gpu_math.pow",
}
_JOINS = {"add": 0, "max": 1, "min": -1}


class CudaDialect(NumbaDialect):
    wrapping = ()  # the intrinsic is for the host's Numba

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        match op.name:
            case "thread_index":
                of, axis = op.attrs["of"], op.attrs["axis"]
                if of.startswith("grid") and of != "gridDim":
                    return syntax.expression(f"cuda.{of}(3)[{axis}]" if axis else f"cuda.{of}(1)")
                return syntax.expression(f"np.int64(cuda.{of}.{AXES[axis]})")
            case "allocate":
                size = "_0" if op.attrs["space"] == "local" else "BLOCK"
                made = f"cuda.{op.attrs['space']}.array({size}, {numpy_name(op.result.type)})"
                return syntax.expression(made, *operands)
            case "overflows":
                return syntax.call(f"{op.attrs['of']}_overflows", operands)
        return super().expression(op, operands)

    def _arithmetic(
        self, op: Op, prim: Elementwise, dtype: DType, operands: Sequence[Node]
    ) -> Node:
        name = op.name
        if name == "where":
            return syntax.expression("_1 if _0 else _2", *operands)
        if isinstance(prim, OnPairs):
            return syntax.call(name, operands)
        if op.attrs.get("is_exact"):
            terms = "_0, _1" if name == "add" else "_0, -_1"
            return syntax.expression(f"unfused_add{8 * dtype.itemsize}({terms})", *operands)
        if dtype.kind == "f" and name in _ON_FLOATS:
            return syntax.call(_ON_FLOATS[name], operands)
        if name in ("maximum", "minimum"):
            return syntax.call(name[:3], operands)
        if name == "invert" and dtype.kind != "b":
            return syntax.expression("~_0", *operands)
        if (
            name == "floor_divide"
            and op.result.type == INT
            and min(v.bounds[0] for v in op.args) >= 0
        ):
            return syntax.expression("np.int64(uint64(_0) // uint64(_1))", *operands)
        if name in (*OPERATORS, *LOGIC, "logical_not", "invert", "chain"):
            is_itself = name == "absolute" and dtype.kind == "b"
            return operands[0] if is_itself else super()._arithmetic(op, prim, dtype, operands)
        raise no_kernel_for(op, f"there is no kernel for {name}")

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        match op.name:
            case "atomic":
                how = op.attrs["how"]
                callee = "cuda.atomic.add" if how == "add" else f"atomic_{how}"
                return syntax.statements(f"{callee}(_0, _2, _1)", *operands)
            case "block_atomic" if op.attrs["how"] == "pair":
                return [gast.Expr(syntax.call("block_pair", operands))]
            case "block_atomic":
                how = syntax.literal(_JOINS[op.attrs["how"]])
                return [gast.Expr(syntax.call("block_join", [how, *operands]))]
            case "leave":
                return [gast.Return(None)]
        return super().statement(op, operands, targets)

    def _fail(self, op: Op, operands: Sequence[Node]) -> list[Node]:
        if self.current.result_types:
            return self._return()
        nodes = dict(zip(op.args, operands, strict=True))
        facts = [_as_word(var.type, nodes[var]) for var in self.sites[op].shown]
        facts.insert(0, syntax.expression("np.int64(_0)", syntax.literal(self.numbers[op])))
        noting = syntax.call("report", [syntax.name(self.failure), syntax.tuple_of(facts)])
        return [gast.Expr(noting), *self._return()]

    def placeholder(self, of: Type) -> Node:
        return syntax.expression(f"{numpy_name(of)}({'np.nan' if of.kind == 'f' else 0})")

    def reported(self, of: Type, word: Node) -> Node:
        if of.kind != "f":
            return super().reported(of, word)
        number = f"np.int{8 * of.dtype.itemsize}(_0).view({numpy_name(of)})"
        return super().reported(of, syntax.expression(number, word))

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        if not is_kernel(loop):
            return super().range(loop, start, stop)
        scale = "" if loop.attrs["step"] == 1 else f" * {loop.attrs['step']}"
        shift = "" if constant(loop.args[0]) == 0 else "_0 + "
        return syntax.expression(
            f"range({shift}cuda.grid(1){scale}, _1, cuda.gridsize(1){scale})", start, stop
        )


def _as_word(of: Type, node: Node) -> Node:
    """A float travels as its bits."""
    bits = f"{numpy_name(of)}(_0).view(np.int{8 * of.dtype.itemsize})" if of.kind == "f" else "_0"
    return syntax.expression(f"np.int64({bits})", node)

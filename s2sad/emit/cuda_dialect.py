"""The spelling for kernels and device functions, under Numba's CUDA target.

A failed check is reported in `failure`, and ends the thread. Kernels launched after that do
nothing, and the host raises the error when it next waits. A device function returns NaN.
"""

from __future__ import annotations

from collections.abc import Sequence

import gast

from s2sad.emit import syntax
from s2sad.emit.numba_dialect import ON_PARTS, NumbaDialect, numpy_name
from s2sad.emit.syntax import Node
from s2sad.ir.families import Family
from s2sad.ir.nodes import Op, constant
from s2sad.ir.types import INT, DType, Type
from s2sad.primitives import arrays, device, effects
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise

_IN_RUNTIME = (f.chain, f.maximum, f.minimum)
_JOINS = {"add": 0, "max": 1, "min": -1}

_IN_CMATH = (
    f.sqrt,
    f.log,
    f.tan,
    f.tanh,
    f.arcsin,
    f.arccos,
    f.arctan,
    f.arcsinh,
    f.arccosh,
    f.arctanh,
)


class CudaDialect(NumbaDialect):
    wrapping = ()  # the intrinsic is for the host's Numba

    def expression(self, op: Op, operands: Sequence[Node]) -> Node:
        match op.prim:
            case device.thread_index:
                of, axis = op.attrs["of"], op.attrs["axis"]
                if of.startswith("grid") and of != "gridDim":
                    return syntax.expression(f"cuda.{of}(3)[{axis}]" if axis else f"cuda.{of}(1)")
                return syntax.expression(f"np.int64(cuda.{of}.{device.AXES[axis]})")
            case arrays.allocate:
                size = "_0" if op.attrs["space"] == "local" else "BLOCK"
                made = f"cuda.{op.attrs['space']}.array({size}, {numpy_name(op.result.type)})"
                return syntax.expression(made, *operands)
            case effects.overflows:
                return syntax.call(f"{op.attrs['of']}_overflows", operands)
        return super().expression(op, operands)

    def _on_complex(self, op: Op, prim: Elementwise, operands: Sequence[Node]) -> Node:
        if prim in ON_PARTS or prim is f.add:  # that joins a thread's terms
            node = syntax.expression(ON_PARTS.get(prim, "_0 + _1"), *operands)
        elif prim in _IN_CMATH:
            node = syntax.call(f"gpu_cmath.{prim.device}", operands)
        else:
            raise device.no_kernel_for(op, f"there is no kernel for {prim.name} of complex numbers")
        of = op.result.type
        return syntax.call(numpy_name(of), [node]) if of.kind == "c" else node

    def _arithmetic(
        self, op: Op, prim: Elementwise, dtype: DType, operands: Sequence[Node]
    ) -> Node:
        if prim is f.where:
            return syntax.expression("_1 if _0 else _2", *operands)
        if op.attrs.get("is_exact"):
            terms = "_0, _1" if prim is f.add else "_0, -_1"
            return syntax.expression(f"unfused_add{8 * dtype.itemsize}({terms})", *operands)
        if isinstance(prim, device.OnPairs) or (dtype.kind == "f" and prim in _IN_RUNTIME):
            return syntax.call(prim.name, operands)
        if dtype.kind == "f" and prim.device:
            return syntax.call(f"gpu_math.{prim.device}", operands)
        if prim in (f.maximum, f.minimum):
            return syntax.call(prim.name[:3], operands)
        if prim is f.invert and dtype.kind != "b":
            return syntax.expression("~_0", *operands)
        is_natural = op.result.type == INT and min(v.bounds[0] for v in op.args) >= 0
        if prim is f.floor_divide and is_natural:
            return syntax.expression("np.int64(uint64(_0) // uint64(_1))", *operands)
        if prim is f.absolute and dtype.kind == "b":
            return operands[0]
        if prim.operator or op.family is Family.LOGIC or prim in (f.invert, f.chain):
            return super()._arithmetic(op, prim, dtype, operands)
        raise device.no_kernel_for(op, f"there is no kernel for {prim.name}")

    def statement(self, op: Op, operands: Sequence[Node], targets: Sequence[Node]) -> list[Node]:
        match op.prim:
            case device.atomic | device.block_atomic if op.args[0].type.kind == "c":
                joining = "atomic_complex" if op.prim is device.atomic else "block_complex"
                return [gast.Expr(syntax.call(joining, operands))]
            case device.atomic:
                how = op.attrs["how"]
                callee = "cuda.atomic.add" if how == "add" else f"atomic_{how}"
                return syntax.statements(f"{callee}(_0, _2, _1)", *operands)
            case device.block_atomic if op.attrs["how"] == "pair":
                return [gast.Expr(syntax.call("block_pair", operands))]
            case device.block_atomic:
                how = syntax.literal(_JOINS[op.attrs["how"]])
                return [gast.Expr(syntax.call("block_join", [how, *operands]))]
            case device.barrier:
                return syntax.statements("cuda.syncthreads()")
            case device.leave:
                return [gast.Return(None)]
        return super().statement(op, operands, targets)

    def _fail(self, op: Op, operands: Sequence[Node]) -> list[Node]:
        nodes = dict(zip(op.args, operands, strict=True))
        facts = [_as_word(var.type, nodes[var]) for var in self.sites[op].shown]
        facts.insert(0, syntax.expression("np.int64(_0)", syntax.literal(self.numbers[op])))
        noting = syntax.call("report", [syntax.name(self.failure), syntax.tuple_of(facts)])
        if self.current.result_types:  # a device function, which is mostly given nowhere to report
            is_asked = syntax.expression(f"{self.failure} is not None")
            return [syntax.conditional(is_asked, [gast.Expr(noting)]), *self._return()]
        return [gast.Expr(noting), *self._return()]

    def _return(self) -> list[Node]:
        return self._return_placeholders()

    def placeholder(self, of: Type) -> Node:
        return syntax.expression(f"{numpy_name(of)}({'np.nan' if of.is_inexact else 0})")

    def reported(self, of: Type, word: Node) -> Node:
        if of.kind != "f":
            return super().reported(of, word)
        number = f"np.int{8 * of.dtype.itemsize}(_0).view({numpy_name(of)})"
        return super().reported(of, syntax.expression(number, word))

    def range(self, loop: Op, start: Node, stop: Node) -> Node:
        if not device.is_kernel(loop):
            return super().range(loop, start, stop)
        scale = "" if loop.attrs["step"] == 1 else f" * {loop.attrs['step']}"
        shift = "" if constant(loop.args[0]) == 0 else "_0 + "
        return syntax.expression(
            f"range({shift}cuda.grid(1){scale}, _1, cuda.gridsize(1){scale})", start, stop
        )


def _as_word(of: Type, node: Node) -> Node:
    """A float travels as its bits."""
    cast = "bits_of" if of.dtype.itemsize == 4 else "wide_bits_of"
    bits = f"{cast}({numpy_name(of)}(_0))" if of.kind == "f" else "_0"
    return syntax.expression(f"np.int64({bits})", node)

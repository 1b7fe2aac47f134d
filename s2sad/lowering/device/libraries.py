"""Linear algebra and Fourier transforms go to CuPy, and draws to the user's own generator.

Only the host can call either, so a loop around them is not a kernel.
"""

from __future__ import annotations

from s2sad.errors import UnsupportedError
from s2sad.ir import builder as b
from s2sad.ir.families import Family
from s2sad.ir.nodes import Function, Op, Value
from s2sad.lowering.device.nests import outcome
from s2sad.lowering.operands import Operands
from s2sad.primitives import decompositions, device, effects, extents, fourier, linalg

BY_CUPY = frozenset(
    {
        fourier.transform,
        *(linalg.swapped, linalg.resized, linalg.lu, linalg.lu_solve, linalg.triangular_solve),
        *(linalg.cofactors, linalg.det, linalg.slogdet, decompositions.packed_lu),
        *(decompositions.cholesky, decompositions.eigh, decompositions.scipy_eigh),
        *(decompositions.svd, decompositions.qr, decompositions.pinv, decompositions.held_phases),
    }
)


def _is_for_host(op: Op) -> bool:
    needs_addresses = op.prim is extents.placement and not op.attrs["is_one_memory"]
    return needs_addresses or op.prim in BY_CUPY or op.family is Family.RANDOM


def keep_out_of_kernels(entry: Function, in_thread: bool) -> None:
    """Where there is no host, in the user's own kernel, they are refused."""
    for loop in filter(device.is_kernel, entry.all_ops()):
        called = (op for call in loop.walk() if call.is_call for op in call.callee.all_ops())
        if found := next(filter(_is_for_host, (*loop.walk(), *called)), None):
            if device.launch_axes(loop) is not None:
                raise _only_for_host(found)
            loop.amend(mark="prange")
    if in_thread and (found := next(filter(_is_for_host, entry.all_ops()), None)):
        raise _only_for_host(found)


def _only_for_host(op: Op) -> UnsupportedError:
    return device.no_kernel_for(op, f"only the host can run {op.name}, and this is in a kernel")


def lower_library_call(op: Op, operands: Operands) -> None:
    missing = UnsupportedError(
        "CUDA cannot run this line without CuPy 14 or later, which the simulator cannot use",
        op.loc,
        'pip install cupy-cuda13x (or cupy-cuda12x), or use backend="numba"',
    )
    effects.require(device.has_cupy(), UnsupportedError, missing.for_a_check())
    given: list[Value] = []
    for arg in op.args:
        if arg.type.is_array:
            packed = operands.contiguous(arg)
            given += packed.flat(), *packed.shape
        else:
            given.append(operands.scalar(arg))
    buffers = [operands.allocate(var).buffer for var in op.results]
    device.call_library(*buffers, *given, of=op)
    for var, cell in zip(op.results, buffers, strict=True):
        if not var.type.is_array:
            operands.values[var] = b.named(outcome(cell, var.type), var.name)

"""The order of the passes for a GPU, from a finished derivative on."""

from __future__ import annotations

import dataclasses

from s2sad.driver.pipeline import final, hoist_freely, run_passes
from s2sad.emit.cuda_module import cuda_module, device_function_module
from s2sad.emit.generate import Generated
from s2sad.frontend.program import Program
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Function, Value
from s2sad.lowering.check_groups import group_checks
from s2sad.lowering.complex_parts import split_complex_numbers
from s2sad.lowering.device.arrays import lower_for_device
from s2sad.lowering.device.blocks import reduce_by_block
from s2sad.lowering.device.elementary import reduce_arithmetic
from s2sad.lowering.device.launches import place_kernels
from s2sad.lowering.device.merging import merge_kernels
from s2sad.lowering.device.pairs import pair_sums
from s2sad.lowering.device.residence import box_residents, lift_invariants
from s2sad.lowering.device.rounding import round_before_comparing
from s2sad.lowering.device.routines import expand_routines, refuse_host_only
from s2sad.lowering.device.storage import Storage
from s2sad.lowering.loops import refuse_uncompilable
from s2sad.lowering.powers import expand_powers
from s2sad.lowering.products import accumulate_products, expand_vector_products
from s2sad.lowering.recursion import remove_recursion
from s2sad.lowering.widening import widen_sums
from s2sad.optimize import copies
from s2sad.optimize.bounds_checks import hoist_checks
from s2sad.optimize.independence import mark_kernels
from s2sad.optimize.inlining import inline_calls
from s2sad.optimize.scalarize import scalarize
from s2sad.optimize.simplify import simplify
from s2sad.optimize.stencils import gather_stencils
from s2sad.primitives.device import Launch


def _for_device(entry: Function) -> Function:
    refuse_uncompilable(entry, "CUDA")
    refuse_host_only(entry)
    entry = run_passes(entry, inline_calls, scalarize, expand_vector_products, remove_dead_code)
    entry = run_passes(entry, copies.elide_copies, hoist_freely, hoist_checks, simplify)
    entry = run_passes(entry, remove_dead_code, lambda p: widen_sums(p, on_cpu=False))
    entry = run_passes(entry, lambda p: gather_stencils(p, on_cpu=False))
    entry = run_passes(entry, expand_routines, accumulate_products)
    entry = run_passes(entry, copies.own_results, remove_dead_code)
    return run_passes(entry, round_before_comparing)


def _as_device_loops(entry: Function, in_thread: bool) -> Function:
    flat = run_passes(
        entry, lambda p: lower_for_device(p, in_thread), remove_recursion, inline_calls
    )
    flat = run_passes(flat, expand_powers, reduce_arithmetic)
    if (split := run_passes(flat, split_complex_numbers)) is not flat:
        flat = run_passes(split, reduce_arithmetic, round_before_comparing)
    return run_passes(flat, remove_dead_code, hoist_freely, simplify, remove_dead_code, pair_sums)


def _finish_kernel(kernel: Function, kind: str, axes: list[int]) -> tuple[Launch, list[Value]]:
    launch, rooms = Storage(run_passes(kernel, remove_dead_code)).as_kernel(kind, axes)
    run_passes(launch.kernel, *[reduce_by_block] * (kind == "grid"), hoist_freely, group_checks)
    return launch, rooms


def generate(program: Program) -> Generated:
    entry = final(program)
    if any(op.attrs.get("mark") == "prange" for op in entry.all_ops()):  # outside any derivative
        entry = run_passes(entry, inline_calls, mark_kernels)
    entry = _for_device(entry)
    host = run_passes(_as_device_loops(entry, in_thread=False), lift_invariants, merge_kernels)
    in_order = [op.loc for op in host.body.walk() if op.attrs.get("mark") == "prange" and op.loc]
    box_residents(host)
    place_kernels(host, _finish_kernel)
    generated = cuda_module(host, entry, program.interface)
    return dataclasses.replace(generated, in_order=tuple(in_order))


def generate_device_function(program: Program) -> tuple[Generated, int]:
    """Its module, and how many settings it takes after the program's own inputs."""
    entry = _for_device(final(program))
    flat = _as_device_loops(entry, in_thread=True)
    inputs = sum(1 + param.type.rank for param in entry.params if not param.type.is_object)
    function = run_passes(Storage(flat).as_device_function(), group_checks)
    return device_function_module(function), len(flat.params) - inputs

"""The order of the passes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from s2sad.autodiff import differentiate
from s2sad.emit.cuda_module import cuda_module, device_function_module
from s2sad.emit.generate import Generated, numba_module, numpy_module
from s2sad.emit.saved import describe_saved
from s2sad.frontend.program import Program
from s2sad.ir.aliases import Memory
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function, Value
from s2sad.ir.rewriter import clone
from s2sad.ir.verifier import verify
from s2sad.lowering.buffers import hoist_buffers
from s2sad.lowering.check_groups import group_checks
from s2sad.lowering.device.arrays import lower_for_device
from s2sad.lowering.device.blocks import reduce_by_block
from s2sad.lowering.device.elementary import reduce_arithmetic
from s2sad.lowering.device.launches import place_kernels
from s2sad.lowering.device.residence import box_residents, lift_invariants
from s2sad.lowering.device.rounding import round_before_comparing
from s2sad.lowering.device.routines import expand_routines, refuse_host_only
from s2sad.lowering.device.storage import Storage
from s2sad.lowering.loops import lower_arrays, refuse_uncompilable
from s2sad.lowering.products import accumulate_products, expand_vector_products
from s2sad.lowering.recursion import remove_recursion
from s2sad.lowering.splitting import split_large_functions
from s2sad.lowering.strength import expand_powers
from s2sad.lowering.vectors import arrange_for_vectors
from s2sad.optimize import copies
from s2sad.optimize.bounds_checks import hoist_checks
from s2sad.optimize.domains import unify_domains
from s2sad.optimize.hoist import hoist_invariants
from s2sad.optimize.independence import mark_kernels
from s2sad.optimize.inlining import inline_calls
from s2sad.optimize.known_lengths import learn_lengths
from s2sad.optimize.limits import limit_tapes
from s2sad.optimize.rules import drop_rules
from s2sad.optimize.scalarize import scalarize
from s2sad.optimize.simplify import simplify
from s2sad.optimize.small_state import version_small_loops
from s2sad.optimize.stencils import gather_stencils
from s2sad.optimize.wavefronts import slant_recurrences
from s2sad.optimize.zero_paths import skip_zero_paths
from s2sad.primitives.device import Launch

Pass = Callable[[Function], Any]
_CLEAN_UP = (simplify, remove_dead_code, hoist_invariants, copies.elide_copies)
_FOR_LOOPS = {"numba": [slant_recurrences], "cuda": [mark_kernels], "thread": []}
_MOST_ROUNDS = 4


def _run(program: Function, *passes: Pass) -> Function:
    """A pass either returns a new program or changes the one it is given."""
    for step in passes:
        result = step(program)
        program = result if isinstance(result, Function) else program
        if os.environ.get("S2SAD_VERIFY"):
            verify(program, getattr(step, "__name__", "a pass"))
    return program


def _hoist_freely(program: Function) -> None:
    hoist_invariants(program, compiled=True)


def _size(program: Function) -> int:
    return sum(1 + len(op.results) for op in program.all_ops())


def optimize(program: Function) -> Function:
    program = _run(program, remove_dead_code)
    for _ in range(_MOST_ROUNDS):
        before = _size(program)
        program = _run(program, *_CLEAN_UP)
        if _size(program) > 0.9 * before:
            break
    return _run(program, simplify, remove_dead_code)


def _prepared(lowered: Function) -> Function:
    """A private copy of what the front end made, in which views and copies are told apart."""
    return _run(lowered, lambda front_end: None, clone, remove_dead_code, copies.settle_views)


def expand(primal: Function, derivation: Derivation, target: str) -> tuple[Function, set[int]]:
    """The derivative, and the positions of the parameters that `primal` writes.

    `target` is a backend, or "thread" for code that one thread of a GPU runs.
    """
    program = _prepared(primal)
    if derivation.silent:
        for block in [
            block for function in program.reachable() for block in function.body.blocks()
        ]:
            block.ops = [op for op in block.ops if op.name != "print"]
    memory = Memory(program)
    written = {k for k, param in enumerate(program.params) if memory.is_written(param)}
    program = optimize(_run(program, lambda p: copies.protect(p, derivation.private)))
    if target == "numba":
        program = _run(program, learn_lengths, version_small_loops, clone, scalarize)
    elif target != "numpy":
        program = _run(program, inline_calls, learn_lengths, clone, scalarize)
    if target != "numpy":
        program = optimize(_run(program, remove_dead_code, scalarize))
        program = _run(program, unify_domains, _hoist_freely, hoist_checks)
        program = _run(program, *_FOR_LOOPS[target], simplify, remove_dead_code)
    program = _run(program, lambda p: differentiate(p, derivation, target), clone)
    for function in program.reachable():
        function.is_derived = True
    return program, written


def readable_ir(program: Program) -> Function:
    return optimize(_prepared(program.entry))


def _final(program: Program) -> Function:
    """Nothing will be differentiated any more."""
    return optimize(_run(_prepared(program.entry), drop_rules))


def saved_values(program: Program, backend: str) -> str:
    entry = _final(program)
    return describe_saved(_for_compiling(entry) if backend == "numba" else entry)


def generate(program: Program, backend: str) -> Generated:
    entry = _final(program)
    if backend == "numpy":
        entry = _run(entry, copies.own_results, lambda p: limit_tapes(p, compiled=False))
        return numpy_module(entry, program.interface)
    if backend == "cuda":
        return _for_cuda(entry, program)
    refuse_uncompilable(entry)
    entry = _for_compiling(entry)
    return numba_module(_as_loops(entry), entry, program.interface)


def _for_compiling(entry: Function) -> Function:
    entry = _run(entry, scalarize, expand_vector_products, remove_dead_code, copies.elide_copies)
    entry = _run(entry, _hoist_freely, skip_zero_paths, hoist_checks, simplify, remove_dead_code)
    entry = _run(entry, gather_stencils, accumulate_products, slant_recurrences, remove_dead_code)
    return _run(entry, lambda p: copies.own_results(p, compiled=True), remove_dead_code)


def _as_loops(entry: Function) -> Function:
    flat = _run(entry, lower_arrays, expand_powers, remove_dead_code, _hoist_freely, simplify)
    flat = _run(
        flat, remove_dead_code, hoist_buffers, _hoist_freely, arrange_for_vectors, hoist_buffers
    )
    flat = _run(flat, lambda p: limit_tapes(p, compiled=True), remove_recursion)
    flat = _run(flat, simplify, remove_dead_code)
    return _run(flat, split_large_functions, group_checks)


def _for_device(entry: Function) -> Function:
    refuse_uncompilable(entry, "CUDA")
    refuse_host_only(entry)
    entry = _run(entry, inline_calls, scalarize, expand_vector_products, remove_dead_code)
    entry = _run(entry, copies.elide_copies, _hoist_freely, hoist_checks, simplify)
    entry = _run(entry, remove_dead_code, gather_stencils, expand_routines, accumulate_products)
    entry = _run(entry, lambda p: copies.own_results(p, compiled=True), remove_dead_code)
    return _run(entry, round_before_comparing)


def _as_device_loops(entry: Function, in_thread: bool) -> Function:
    flat = _run(entry, lambda p: lower_for_device(p, in_thread), remove_recursion, inline_calls)
    flat = _run(flat, expand_powers, reduce_arithmetic, remove_dead_code, _hoist_freely)
    return _run(flat, simplify, remove_dead_code)


def _finish_kernel(kernel: Function, kind: str, axes: list[int]) -> tuple[Launch, list[Value]]:
    launch, rooms = Storage(_run(kernel, remove_dead_code)).as_kernel(kind, axes)
    _run(launch.kernel, *[reduce_by_block] * (kind == "grid"), _hoist_freely, group_checks)
    return launch, rooms


def _for_cuda(entry: Function, program: Program) -> Generated:
    entry = _for_device(entry)
    host = _run(_as_device_loops(entry, in_thread=False), lift_invariants)
    in_order = [op.loc for op in host.body.walk() if op.attrs.get("mark") == "prange" and op.loc]
    box_residents(host)
    place_kernels(host, _finish_kernel)
    generated = cuda_module(host, entry, program.interface)
    return dataclasses.replace(generated, in_order=tuple(in_order))


def generate_device_function(program: Program) -> tuple[str, int]:
    """Its source, and how many settings it takes after the program's own inputs."""
    entry = _for_device(_final(program))
    flat = _as_device_loops(entry, in_thread=True)
    inputs = sum(1 + param.type.rank for param in entry.params if not param.type.is_object)
    function = _run(Storage(flat).as_device_function(), group_checks)
    return device_function_module(function), len(flat.params) - inputs

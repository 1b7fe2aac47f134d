"""The order of the passes."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from typing import Any

from s2sad.autodiff import differentiate
from s2sad.autodiff.activity import Activity
from s2sad.autodiff.checkpoints import record_host_calls
from s2sad.autodiff.exact_points import ExactPoints
from s2sad.autodiff.spectral import drop_overrides, prepare_ties
from s2sad.emit.generate import Generated, numba_module, numpy_module
from s2sad.emit.interface import Boundary
from s2sad.emit.saved import describe_saved
from s2sad.errors import Location
from s2sad.frontend.program import Program
from s2sad.ir.aliases import Memory
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function
from s2sad.ir.rewriter import clone
from s2sad.ir.verifier import verify
from s2sad.lowering.blocked_sums import add_in_blocks
from s2sad.lowering.buffers import hoist_buffers
from s2sad.lowering.check_groups import group_checks
from s2sad.lowering.complex_parts import split_complex_numbers
from s2sad.lowering.interrupts import poll_in_long_loops
from s2sad.lowering.loops import lower_arrays, refuse_uncompilable
from s2sad.lowering.powers import expand_powers
from s2sad.lowering.products import accumulate_products, expand_vector_products
from s2sad.lowering.recurrences import mark_serial_chains
from s2sad.lowering.recursion import remove_recursion
from s2sad.lowering.splitting import split_deep_functions, split_large_functions
from s2sad.lowering.stack_buffers import use_the_stack
from s2sad.lowering.unit_strides import version_unit_strides
from s2sad.lowering.vectors import arrange_for_vectors
from s2sad.lowering.widening import widen_sums
from s2sad.optimize import copies
from s2sad.optimize.borrowed import watch_borrowed_arrays
from s2sad.optimize.bounds_checks import hoist_checks
from s2sad.optimize.copied_views import check_copied_views
from s2sad.optimize.derivative_markers import drop_markers
from s2sad.optimize.domains import unify_domains
from s2sad.optimize.equal_lengths import assume_equal_lengths, drop_stated_lengths
from s2sad.optimize.hoist import hoist_invariants
from s2sad.optimize.idle_arithmetic import remove_idle_arithmetic
from s2sad.optimize.independence import mark_kernels
from s2sad.optimize.inlining import inline_calls
from s2sad.optimize.known_lengths import learn_lengths
from s2sad.optimize.outlining import merge_equal_helpers, outline_helpers, own_call_sites
from s2sad.optimize.result_copies import copy_shared_results
from s2sad.optimize.rolling import Rolled, roll_loops
from s2sad.optimize.rolling.boundary import move_boundary, spell_out_tables
from s2sad.optimize.scalarize import scalarize
from s2sad.optimize.simplify import simplify
from s2sad.optimize.small_state import version_small_loops
from s2sad.optimize.stencils import gather_stencils
from s2sad.optimize.tape_limits import limit_tapes
from s2sad.optimize.wavefronts import slant_recurrences
from s2sad.optimize.zero_paths import skip_zero_paths
from s2sad.primitives import effects

Pass = Callable[[Function], Any]
_CLEAN_UP = (simplify, remove_dead_code, hoist_invariants, copies.elide_copies)
_FOR_LOOPS: dict[str, list[Pass]] = {
    "numba": [slant_recurrences],
    "cuda": [mark_kernels],
    "thread": [],
}
_MOST_ROUNDS = 4


def run_passes(program: Function, *passes: Pass) -> Function:
    """A pass either returns a new program or changes the one it is given."""
    for step in passes:
        result = step(program)
        program = result if isinstance(result, Function) else program
        if os.environ.get("S2SAD_VERIFY"):
            verify(program, getattr(step, "__name__", "a pass"))
    return program


def hoist_freely(program: Function) -> None:
    hoist_invariants(program, compiled=True)


def _size(program: Function) -> int:
    return sum(1 + len(op.results) for op in program.all_ops())


def optimize(program: Function) -> Function:
    program = run_passes(program, remove_dead_code)
    for _ in range(_MOST_ROUNDS):
        before = _size(program)
        program = run_passes(program, *_CLEAN_UP)
        if _size(program) > 0.9 * before:
            break
    return run_passes(program, simplify, remove_dead_code)


def _front_end(_: Function) -> None:
    """Stands for it among the passes, so that what it has made is verified too."""


def _prepared(lowered: Function) -> Function:
    """A private copy of what the front end made, in which views and copies are told apart."""
    program = run_passes(lowered, _front_end, clone, check_copied_views, watch_borrowed_arrays)
    return run_passes(program, remove_dead_code, copies.settle_views)


def expand(
    primal: Function,
    derivation: Derivation,
    target: str,
    on_constant_loops: Callable[[list[Location]], None] = lambda _: None,
) -> tuple[Function, set[int]]:
    """The derivative, and the positions of the parameters that `primal` writes.

    `target` is a backend, or "thread" for code that one thread of a GPU runs.
    """
    program, written = _expand(primal, derivation, target, on_constant_loops)
    if target == "thread" and derivation.mode == "gradient":
        from s2sad.lowering.device import tapeless  # which most users need not load

        if tapeless.has_long_tape(program) and tapeless.can_go_forwards(
            primal, derivation, written
        ):
            forward, _ = expand(primal, dataclasses.replace(derivation, mode="forward"), target)
            return tapeless.by_tangents(forward, program, derivation), written
    return program, written


def _expand(
    primal: Function,
    derivation: Derivation,
    target: str,
    on_constant_loops: Callable[[list[Location]], None],
) -> tuple[Function, set[int]]:
    program = _prepared(primal)
    if derivation.silent:
        for block in program.all_blocks():
            block.ops = [op for op in block.ops if op.prim is not effects.show]
    memory = Memory(program)
    written = {k for k, param in enumerate(program.params) if memory.is_written(param)}
    if derivation.mode == "scout":  # the function itself will do, if nothing in it is refused
        Activity(program, derivation)
        return run_passes(program, lambda p: copies.protect(p, derivation.private)), written
    is_for_reading = target == "numpy" and derivation.assume and not derivation.is_nested
    sites = own_call_sites(program) if is_for_reading and not derivation.is_cut else set()
    program = run_passes(program, lambda p: copies.protect(p, derivation.private))
    if derivation.mode in ("gradient", "reverse"):
        program = run_passes(program, record_host_calls)
    rolled = roll_loops(program, derivation) if target == "numba" else Rolled(program, derivation)
    program, derivation = run_passes(program, lambda _: rolled.program), rolled.derivation
    exact_points = ExactPoints(program, derivation, target)
    program = optimize(program)
    if (resolved := run_passes(program, exact_points.resolve)) is not program:
        program = optimize(resolved)
    if target == "numpy" and (assume := derivation.assume):
        program = run_passes(program, lambda p: assume_equal_lengths(p, assume), simplify)
        program = run_passes(program, remove_dead_code)
    program = run_passes(program, exact_points.prepare_check)
    on_constant_loops(exact_points.constant_loops)
    program = run_passes(program, lambda p: prepare_ties(p, derivation))
    if target == "numba":
        program = run_passes(program, learn_lengths, version_small_loops, clone, scalarize)
    elif target != "numpy":
        program = run_passes(program, inline_calls, learn_lengths, clone, scalarize)
    if target != "numpy":
        program = optimize(run_passes(program, remove_dead_code, scalarize))
        program = run_passes(program, unify_domains, hoist_freely, hoist_checks)
        program = run_passes(program, *_FOR_LOOPS[target], simplify, remove_dead_code)
    if sites:
        is_varied, by_inputs = Activity(program, derivation).is_varied, derivation.mode == "forward"
        program = run_passes(program, lambda p: outline_helpers(p, sites, is_varied, by_inputs))
    program = run_passes(program, lambda p: differentiate(p, derivation, target))
    program = run_passes(program, exact_points.add_check, drop_overrides, rolled.restored)
    for function in program.reachable():
        function.is_derived = True
    return program, written


def readable_ir(program: Program) -> Function:
    return optimize(_prepared(program.entry))


def final(program: Program) -> Function:
    """Nothing will be differentiated any more."""
    return optimize(run_passes(_prepared(program.entry), drop_markers))


def saved_values(program: Program, backend: str) -> str:
    entry = final(program)
    return describe_saved(_for_compiling(spell_out_tables(entry)) if backend == "numba" else entry)


def generate(program: Program, backend: str, has_python: bool = True) -> Generated:
    """For "numpy" or "numba"; `cuda_pipeline` has the rest. Other compiled code has no Python."""
    entry = final(program)
    if backend == "numpy":
        entry = run_passes(entry, remove_idle_arithmetic, lambda p: copies.elide_copies(p, False))
        entry = run_passes(entry, drop_stated_lengths, remove_dead_code, merge_equal_helpers)
        entry = run_passes(entry, copy_shared_results, remove_dead_code, copies.isolate_residuals)
        entry = run_passes(entry, lambda p: limit_tapes(p, compiled=False))
        return numpy_module(run_passes(entry, split_deep_functions), program.interface)
    boundary = move_boundary(entry) if has_python else Boundary.of(entry)
    entry = run_passes(entry, spell_out_tables)
    refuse_uncompilable(entry, has_host=True)
    entry = _for_compiling(entry)
    return numba_module(_as_loops(entry), entry, program.interface, boundary)


def _for_compiling(entry: Function) -> Function:
    entry = run_passes(
        entry, scalarize, expand_vector_products, remove_dead_code, copies.elide_copies
    )
    entry = run_passes(
        entry, hoist_freely, skip_zero_paths, hoist_checks, simplify, remove_dead_code
    )
    entry = run_passes(entry, widen_sums, remove_dead_code, add_in_blocks, gather_stencils)
    entry = run_passes(entry, accumulate_products, slant_recurrences, remove_dead_code)
    return run_passes(entry, copies.own_results, remove_dead_code, copies.isolate_residuals)


def _as_loops(entry: Function) -> Function:
    flat = run_passes(entry, lower_arrays, expand_powers, version_unit_strides)
    flat = run_passes(flat, split_complex_numbers, remove_dead_code, hoist_freely, simplify)
    flat = run_passes(
        flat, remove_dead_code, hoist_buffers, hoist_freely, arrange_for_vectors, hoist_buffers
    )
    flat = run_passes(flat, lambda p: limit_tapes(p, compiled=True), remove_recursion)
    flat = run_passes(flat, simplify, remove_dead_code)
    flat = run_passes(flat, mark_serial_chains, poll_in_long_loops, split_large_functions)
    return run_passes(flat, split_deep_functions, group_checks, use_the_stack)

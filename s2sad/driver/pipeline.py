"""The order of the passes."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from s2sad.autodiff import differentiate
from s2sad.emit.generate import Generated, numba_module, numpy_module
from s2sad.frontend.program import Program
from s2sad.ir.aliases import Memory
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function
from s2sad.ir.rewriter import clone
from s2sad.ir.verifier import verify
from s2sad.lowering.buffers import hoist_buffers
from s2sad.lowering.loops import lower_arrays, refuse_uncompilable
from s2sad.lowering.products import expand_vector_products
from s2sad.lowering.recursion import remove_recursion
from s2sad.optimize import copies
from s2sad.optimize.bounds_checks import hoist_checks
from s2sad.optimize.hoist import hoist_invariants
from s2sad.optimize.scalarize import scalarize
from s2sad.optimize.simplify import simplify
from s2sad.optimize.small_state import version_small_loops
from s2sad.optimize.sweeps import merge_sweeps
from s2sad.optimize.zero_paths import skip_zero_paths

Pass = Callable[[Function], Any]
_CLEAN_UP = (simplify, remove_dead_code, hoist_invariants, copies.elide_copies)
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


def expand(primal: Function, derivation: Derivation, compiled: bool) -> tuple[Function, set[int]]:
    """The derivative, and the positions of the parameters that `primal` writes."""
    program = _prepared(primal)
    if derivation.silent:
        for block in [
            block for function in program.reachable() for block in function.body.blocks()
        ]:
            block.ops = [op for op in block.ops if op.name != "print"]
    memory = Memory(program)
    written = {k for k, param in enumerate(program.params) if memory.is_written(param)}
    program = optimize(_run(program, lambda p: copies.protect(p, derivation.private)))
    if compiled:
        program = optimize(
            _run(program, version_small_loops, clone, scalarize, remove_dead_code, scalarize)
        )
    program = _run(program, lambda p: differentiate(p, derivation, preallocate=compiled))
    program = _run(program, remove_dead_code, clone)
    for function in program.reachable():
        function.is_derived = True
    return program, written


def readable_ir(program: Program) -> Function:
    return optimize(_prepared(program.entry))


def generate(program: Program, backend: str) -> Generated:
    entry = optimize(_prepared(program.entry))
    if backend == "numpy":
        return numpy_module(_run(entry, copies.own_results), program.interface)
    refuse_uncompilable(entry)
    entry = optimize(_run(entry, scalarize, expand_vector_products, merge_sweeps))
    entry = _run(
        entry,
        _hoist_freely,
        skip_zero_paths,
        hoist_checks,
        simplify,
        remove_dead_code,
        copies.own_results,
    )
    flat = optimize(_run(entry, lower_arrays))
    flat = _run(flat, hoist_buffers, _hoist_freely, hoist_buffers)
    is_recursive = remove_recursion(flat)
    flat = _run(flat, remove_dead_code, simplify, remove_dead_code)
    return numba_module(flat, entry, program.interface, is_recursive)

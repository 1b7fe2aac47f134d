"""Derivatives, from SSA to SSA.

    y = sin(x)    forward ->   y = sin(x); d_y = cos(x) * d_x
                  reverse ->   y = sin(x); d_x = cos(x) * d_y

The terms are those of Griewank and Walther, "Evaluating Derivatives" (2nd edition, 2008).
"""

from __future__ import annotations

from s2sad.autodiff.forward import forward_mode
from s2sad.autodiff.paths import with_path
from s2sad.autodiff.reverse import reverse_mode
from s2sad.autodiff.sparsity import with_sparsity
from s2sad.autodiff.vector_mode import in_vector_mode
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function


def differentiate(program: Function, derivation: Derivation, target: str) -> Function:
    """The derivative of `program`, a private copy of the primal, which is used up.

    Unless the `target` is "numpy", speed counts for more than plainness: sweeps merge where they
    can, and loops of known length save into arrays instead of lists.
    """
    params, results = len(program.params), len(program.result_types)
    if derivation.mode in ("forward", "pattern", "path"):
        forward_mode(program, derivation)
    elif derivation.mode != "primal":
        reverse_mode(program, derivation, target)
    remove_dead_code(program)
    if not derivation.lanes and derivation.mode not in ("pattern", "path"):
        return program
    widen = {"pattern": with_sparsity, "path": with_path}.get(derivation.mode, in_vector_mode)
    return widen(program, program.params[params:], len(program.result_types) - results)

"""Derivatives, from SSA to SSA."""

from __future__ import annotations

from s2sad.autodiff.forward import forward_mode
from s2sad.autodiff.reverse import reverse_mode
from s2sad.ir.nodes import Derivation, Function


def differentiate(program: Function, derivation: Derivation, compiled: bool) -> None:
    """Turn `program`, a private copy of the primal, into its derivative.

    If it is to be `compiled`, sweeps merge where they can, and loops of known length save into
    arrays instead of lists.
    """
    if derivation.mode == "forward":
        forward_mode(program, derivation)
    elif derivation.mode != "primal":
        reverse_mode(program, derivation, compiled)

"""Derivatives through eigenvectors, singular vectors and QR factors that are not unique.

    w, v = eigh(a)
    (v * exp(w)) @ v.T    ->    the same value, with a derivative that is right where w[0] == w[1]
    v[:, 0]               ->    the same value, and a refusal at run time where w[0] == w[1]

The vectors of a repeated value have no derivative, but a function of the matrix that is built from
them has one (Daleckii and Krein, "Integration and differentiation of functions of Hermitian
operators", AMS Translations, 1965). Before differentiation, `invariance` finds the decompositions
whose vectors only build such functions, and `corrections` gives those that rule. For any other
use, `taint` follows the arbitrary columns at run time, and refuses if one reaches the result.
"""

from __future__ import annotations

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.spectral.corrections import Corrector, without_kinks
from s2sad.autodiff.spectral.markers import drop_overrides
from s2sad.autodiff.spectral.phases import refuse_held_phases
from s2sad.autodiff.spectral.taint import refuse_ambiguous_results
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function
from s2sad.primitives.decompositions import Decomposition

__all__ = ["drop_overrides", "prepare_ties"]


def prepare_ties(entry: Function, derivation: Derivation) -> Function:
    """`entry`, ready for this one derivation. `drop_overrides` must follow that."""
    is_needed = any(isinstance(op.prim, Decomposition) for op in entry.all_ops())
    if derivation.mode == "primal" or not is_needed:
        return entry
    entry = without_kinks(entry, derivation)
    corrected = Corrector(Activity(entry, derivation)).run(entry)
    tainted = refuse_ambiguous_results(corrected, derivation)
    if derivation.mode == "forward":
        refuse_held_phases(tainted, derivation)
    remove_dead_code(tainted)
    return tainted

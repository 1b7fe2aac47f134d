"""Derivatives through eigenvectors, singular vectors and QR factors that are not unique.

The vectors of a repeated value have no derivative, but a function of the matrix that is built
from them has one. Before differentiation, `roles` finds the decompositions whose vectors only
build such functions, and `corrections` gives those the rule of Daleckii and Krein, in which
`differences` divides f(a) - f(b) by a - b. For any other use, `doubts` follows the arbitrary
columns at run time, and refuses if one of them reaches the result.
"""

from __future__ import annotations

from s2sad.autodiff.activity import Activity
from s2sad.autodiff.spectral.corrections import Corrector, without_kinks
from s2sad.autodiff.spectral.doubts import refuse_doubtful_results
from s2sad.autodiff.spectral.markers import drop_steering
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function
from s2sad.primitives.decompositions import Decomposition

__all__ = ["drop_steering", "prepare_ties"]


def prepare_ties(entry: Function, derivation: Derivation) -> Function:
    """`entry`, ready for this one derivation. `drop_steering` must follow that."""
    if derivation.mode == "primal" or not any(
        isinstance(op.prim, Decomposition) for op in entry.all_ops()
    ):
        return entry
    entry = without_kinks(entry, derivation)
    corrected = Corrector(Activity(entry, derivation)).run(entry)
    judged = refuse_doubtful_results(corrected, derivation)
    remove_dead_code(judged)
    return judged

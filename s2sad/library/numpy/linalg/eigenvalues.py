"""Eigenvalues of general matrices and roots of polynomials.

The library finds them, so their order and whether they are complex are its own. Slopes come from
perturbation theory in the basis of the vectors.
"""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, orders, primitive
from s2sad.library.numpy._arguments import inexact, named_result, refuse_unless, with_rank
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import (
    array_like,
    corrected,
    like,
    on_constants,
)
from s2sad.library.numpy.linalg._stacks import square_matrices
from s2sad.primitives import structured
from s2sad.runtime.common.spectra import eigenbasis, eigenpairs


def _where_simple(x: Any, is_simple: Any) -> Any:
    flags = np.broadcast_to(is_simple, x.shape).flatten()
    return primitive(structured.where_simple, x.flatten(), flags).reshape(x.shape)


def perturbed(a: Any, found: Any) -> Any:
    """The values and the vectors of `a`, which are the first and the last found, with slopes."""
    values, vectors = found[0], found[-1]
    if not orders():
        return values, vectors
    matrix, flags = array_like(a, complex), array_like(values, bool)
    likely = "tuple", matrix, matrix, matrix, flags, "bool"
    left, rates, pivots, is_simple, is_basis = on_constants(likely, eigenbasis, a, values, vectors)
    refuse_unless(is_basis, "the eigenvalues of a defective matrix have no derivative")
    coupling, one = left @ a @ vectors, np.eye(a.shape[-1], dtype=complex)
    start = one + np.zeros_like(rates)
    moved, mixing, image = values, start, coupling
    for _ in (None,) * orders():
        moved = like(values, np.sum(image * one, -2))
        mixing = like(start, mixing - rates * (image - mixing * moved[..., None, :]))
        image = coupling @ mixing
    # LAPACK gives each vector unit length, and keeps one entry of it real.
    turned = vectors @ mixing
    pivot = np.sum(turned * pivots, -2, keepdims=True)
    length = np.sqrt(np.sum((turned * turned.conj()).real, -2, keepdims=True))
    unit = like(vectors, turned * (pivot.conj() / (np.abs(pivot) * length)))
    return _where_simple(moved, is_simple), _where_simple(unit, is_simple[..., None, :])


def _eigenpairs(a: Any) -> Any:
    a = square_matrices(inexact(a))
    likely = "tuple", array_like(a, None, a.ndim - 1), array_like(a)
    return perturbed(a, on_constants(likely, eigenpairs, a))


@when_needed(np.linalg.eig)
def eig(a: Any) -> Any:
    values, vectors = _eigenpairs(a)
    return named_result(np.linalg.eig, values, vectors)


@when_needed(np.linalg.eigvals)
def eigvals(a: Any) -> Any:
    return _eigenpairs(a)[0]


@when_needed(np.roots)
def roots(p: Any) -> Any:
    p = with_rank(inexact(p), 1)
    found = on_constants(array_like(p), np.roots, p)
    if not orders():
        return found
    slope = np.polyval(np.polyder(fixed(p)), found)
    # Rounding splits a multiple root, and leaves each part about this slope at most.
    terms = np.abs(fixed(p))
    bend = np.polyval(np.polyder(terms, 2), np.abs(found))
    is_simple = np.abs(slope) ** 2 > 1e-13 * bend * np.polyval(terms, np.abs(found))
    refuse_unless(np.all(is_simple), "a multiple root has no derivative")
    return corrected(found, lambda x: np.polyval(p, x) / slope)

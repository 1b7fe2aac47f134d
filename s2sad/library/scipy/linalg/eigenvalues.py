"""Eigenvalues of general matrices. SciPy finds them, and they get slopes as NumPy's do."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import refuse, static
from s2sad.library.numpy._arguments import inexact
from s2sad.library.numpy._optional import when_needed
from s2sad.library.numpy.linalg._corrections import array_like, on_constants
from s2sad.library.numpy.linalg._stacks import square_matrices
from s2sad.library.numpy.linalg.eigenvalues import perturbed
from s2sad.library.scipy._solving import scipys, without_slope


@when_needed("linalg.eig")
def eig(
    a: Any,
    b: Any = None,
    left: Any = False,
    right: Any = True,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    homogeneous_eigvals: Any = False,
) -> Any:
    if static(homogeneous_eigvals):
        refuse("`homogeneous_eigvals` is not supported")
    a, left, right = square_matrices(inexact(a), ValueError), static(left), static(right)
    likely = "tuple", array_like(a, np.result_type(a.dtype, 1j), a.ndim - 1), array_like(a)
    found = on_constants(None if left else likely, scipys("linalg.eig"), a, b, bool(left))
    standard = a if b is None else np.linalg.solve(b, a)
    values, vectors = perturbed(standard, found)
    if b is not None:
        vectors = without_slope(found[-1], standard, "vr")
    wanted = (without_slope(found[1], standard, "vl"),) if left else ()
    return (values, *wanted, vectors) if right else (values, *wanted) if left else values


@when_needed("linalg.eigvals")
def eigvals(a: Any, b: Any = None, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return eig(a, b, right=False)

"""Linear matrix equations with constant coefficients."""

from typing import Any

import numpy as np

from s2sad.library.intrinsics import fixed, primitive
from s2sad.library.numpy.linalg._stacks import adjoint, layers, unstacked
from s2sad.primitives import structured


class Sylvester:
    """Solves `a @ x + x @ b = c` for constant a and b, by Bartels and Stewart's method."""

    def __init__(self, a: Any, b: Any = None, is_same: bool = False) -> None:
        """By default `b` is the conjugate transpose of `a`, or `a` itself if `is_same`."""
        self.s, self.u = schur(a)
        if is_same:
            self.t, self.v = self.s, self.u
        elif b is None:  # in reverse order, the lower triangle is an upper one
            self.t, self.v = adjoint(self.s)[:, ::-1, ::-1].copy(), self.u[:, :, ::-1].copy()
        else:
            self.t, self.v = schur(b)

    def is_regular(self) -> Any:
        left, right = np.diagonal(self.s, 0, 1, 2), np.diagonal(self.t, 0, 1, 2)
        size = np.max(np.abs(left), 1, initial=0.0) + np.max(np.abs(right), 1, initial=0.0)
        return np.all(np.abs(left[:, :, None] + right[:, None]) > 1e-14 * size[:, None, None])

    def solve(self, c: Any) -> Any:
        turned = adjoint(self.u) @ layers(c, np.complex128) @ self.v
        y = primitive(structured.sylvester, turned, self.s, self.t)
        return unstacked(self.u @ y @ adjoint(self.v), c.shape[:-2], np.complex128)


def schur(a: Any) -> Any:
    """The complex triangles and bases of a constant, as layers."""
    return primitive(structured.schur, layers(fixed(a), np.complex128))

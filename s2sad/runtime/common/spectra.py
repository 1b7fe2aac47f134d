"""What the interpreter works out about the eigenvalues of general matrices."""

from typing import Any

import numpy as np


def eigenpairs(a: Any) -> Any:
    return tuple(np.linalg.eig(a))


def eigenbasis(a: Any, values: Any, vectors: Any) -> Any:
    """The inverse of the vectors, the reciprocals of the gaps, and the entries that are kept real.

    Then which values are simple, and whether the vectors of the others are independent.
    """
    vectors, one = vectors.astype(complex), np.eye(a.shape[-1], dtype=bool)
    is_regular = np.linalg.slogdet(vectors)[0] != 0
    with np.errstate(all="ignore"):
        left = np.linalg.inv(np.where(is_regular[..., None, None], vectors, one))
        noise = np.sum(abs(left) @ abs(a) * abs(vectors.swapaxes(-1, -2)), -1)
        noise = 200 * np.finfo(values.dtype).eps * (noise + abs(values).max(-1, None, True, 0))
        gaps = values[..., :, None] - values[..., None, :]
        is_apart = abs(gaps) > noise[..., :, None] + noise[..., None, :]
        rates = np.where(is_apart, 1 / gaps, 0).astype(complex)
        is_simple = np.all(is_apart | one, -1)
        is_bounded = np.linalg.norm(left, axis=-1) < np.finfo(values.dtype).eps ** -0.33
    real_parts = np.where(abs(vectors.imag) <= 1e-7 * abs(vectors), abs(vectors), 0)
    rows = np.arange(len(one))[:, None]
    pivots = rows == real_parts.argmax(-2)[..., None, :] if a.size else vectors
    is_basis = bool(np.all(is_regular) and np.all(is_simple | is_bounded))
    return left, rates, pivots * np.sign(vectors.real + 0j), is_simple, is_basis

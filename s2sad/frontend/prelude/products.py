"""Products of vectors, matrices and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.frontend.registry import implements, method


@method(np.ndarray, "dot")
@implements(np.dot)
def dot(a: Any, b: Any, out: Any = None) -> Any:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        product = np.multiply(np.asarray(a), np.asarray(b))
    elif np.ndim(b) <= 2:
        product = np.matmul(a, b)
    else:
        a, b = np.asarray(a), np.asarray(b)
        leading = tuple(range(b.ndim - 2))
        columns = b.transpose((b.ndim - 2, *leading, b.ndim - 1)).copy()
        flat = np.matmul(a, columns.reshape(len(columns), -1))
        product = flat.reshape(a.shape[:-1] + columns.shape[1:])
    if out is None:
        return product
    if out.shape != product.shape or out.dtype != product.dtype:
        raise ValueError("output array is not acceptable")
    out[...] = product
    return out

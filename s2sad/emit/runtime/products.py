"""Matrix products for Numba source. BLAS is called directly: `np.dot` takes seconds to compile."""

from typing import Any

import numpy as np
from numba import njit

from s2sad.emit.runtime.linalg_compiled import OPTION_N, OPTION_T, fortran_routine

dgemm = fortran_routine("blas", "dgemm")
sgemm = fortran_routine("blas", "sgemm")


@njit(error_model="numpy")
def matrix_products(a: Any, b: Any, sizes: Any, flags: Any) -> Any:
    """Multiplies two flat stacks of matrices. With `careful`, zero times anything is zero."""
    count, rows, inner, columns = sizes
    a_is_transposed, b_is_transposed, are_floats, careful = flags
    a_down, a_across = (1, rows) if a_is_transposed else (inner, 1)
    b_down, b_across = (1, inner) if b_is_transposed else (columns, 1)
    products, scales = np.empty(count * rows * columns, a.dtype), np.empty(2, a.dtype)
    scales[0], scales[1] = 1, 0
    for layer in range(count):
        left, right = a[layer * rows * inner :], b[layer * inner * columns :]
        product = products[layer * rows * columns :]
        is_done = are_floats and rows * inner * columns > 512  # below that, calling costs more
        if is_done:
            # BLAS is column-major, so it is asked for the transpose: b.T @ a.T.
            operands = (
                OPTION_T if b_is_transposed else OPTION_N,
                OPTION_T if a_is_transposed else OPTION_N,
                columns,
                rows,
                inner,
                scales,
                right,
                b_down * b_across,
                left,
                a_down * a_across,
                scales[1:],
                product,
                columns,
            )
            _ = dgemm(operands) if a.itemsize == 8 else sgemm(operands)
            for position in range(rows * columns if careful else 0):
                is_done &= product[position] == product[position]
        for i in range(0 if is_done else rows):
            for j in range(columns):
                total = scales[1]
                for k in range(inner):
                    p, q = left[i * a_down + k * a_across], right[k * b_down + j * b_across]
                    if not careful or (p != 0 and q != 0):
                        total += p * q
                product[i * columns + j] = total
    return products

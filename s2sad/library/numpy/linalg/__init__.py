"""Overlays of NumPy's linear algebra.

products        matmul, dot, tensordot, kron, cross, matrix_power...
einsum          einsum
decompositions  cholesky, qr, eigh, svd
solving         solve, inv, det, pinv, lstsq
norms           norm, cond, matrix_rank
spellings       np.linalg's own names for products, traces and diagonals; tensorsolve
_stacks         the form in which the primitives take matrices
"""

"""Overlays of NumPy's linear algebra.

products        matmul, dot, tensordot, kron, cross, matrix_power...
einsum          einsum
decompositions  cholesky, qr, eigh, svd
eigenvalues     eig, eigvals, and np.roots
solving         solve, inv, det, pinv, lstsq
norms           norm, cond, matrix_rank
spellings       np.linalg's own names for products, traces and diagonals; tensorsolve
_corrections    slopes for a value that has been found on constants
_stacks         the form in which the primitives take matrices
"""

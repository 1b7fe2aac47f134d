"""Sparse matrices of every format, as the rows, the columns and one array of their entries.

triplets      that form, and the steps that are shared, in Python that is lowered
matrix        the kind of value: how one comes in, is operated on and goes out
limits        when constants are left to SciPy; `np.matrix`
algebra       operators, subscripts and the methods that compute
members       assignments, conversions and attributes
construction  the classes, and the functions that build matrices
operators     `LinearOperator` and preconditioners
linalg        linear systems and eigenvalues
"""

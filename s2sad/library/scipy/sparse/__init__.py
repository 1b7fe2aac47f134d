"""Sparse matrices of every format, as the rows, the columns and one array of their entries.

triplets      that form, and the steps that are shared, in Python that is lowered
matrix        the kind of value: what comes in and goes out, and when SciPy is left to it
algebra       operators, subscripts and the methods that compute
members       assignments, conversions and attributes
construction  the classes, and the functions that build matrices
linalg        linear systems and eigenvalues
"""

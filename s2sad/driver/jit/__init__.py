"""Numba's compiler, spared the work that generated source does not need.

Exported source runs under the stock `njit`, with the same results.
"""

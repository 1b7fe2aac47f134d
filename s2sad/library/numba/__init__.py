"""Numba, as it appears in the code that is differentiated.

decorators  `njit` and `prange`
signatures  a function that is compiled already, with the conversions that its signatures ask for
kernels     `numba.cuda` inside a kernel (numba-cuda would capture a module of that name)
"""

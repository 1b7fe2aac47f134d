"""Overlays of NumPy, by the sections of its reference manual. A method is beside its function.

the array     ndarray
creation      creation, conversion, ranges, diagonals
manipulation  shape, joining, splitting, rearranging, padding
selection     indexing, searching, sorting, sets, logic
mathematics   elementwise, reductions, ufunc_methods, calculus, convolution, functional
statistics    statistics, quantiles, histograms, nan_functions
submodules    linalg, fft, polynomial, random

`_arguments`, `_axes` and `_memory` hold what these share. Ufuncs need no overlay: each is a
primitive.
"""

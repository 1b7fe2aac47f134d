"""Overlays of NumPy, by the sections of its reference manual. A method is beside its function.

the array     ndarray, questions, iterators
creation      creation, conversion, ranges, diagonals
manipulation  shape, joining, splitting, rearranging, padding
selection     indexing, searching, sorting, sets, logic
mathematics   ufuncs, ufunc_methods, elementwise, reductions, calculus, convolution, functional
statistics    statistics, quantiles, histograms, nan_functions
submodules    linalg, fft, polynomial, polynomial_objects, random, emath, testing

`_arguments`, `_axes`, `_makers` and `_memory` hold what these share.
"""

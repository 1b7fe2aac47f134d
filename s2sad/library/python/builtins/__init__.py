"""Overlays of the builtins.

numbers    float, int, complex, bool, abs, pow, divmod, round
sequences  len, slice, tuple, list, set, sorted, and the methods of lists and tuples
dicts      dict, and its methods
strings    str, repr, print, and the methods `format` and `join`
iteration  range, zip, map, enumerate, iter, reversed, filter, next; min, max, sum, any, all
objects    isinstance, type, callable, getattr, hasattr, setattr, super, `__dict__`
"""

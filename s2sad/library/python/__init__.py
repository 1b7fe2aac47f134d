"""Overlays of Python's builtins and standard library, in a file named after each module.

The methods of lists and tuples are in `builtins`, and `types.SimpleNamespace` is in `dataclasses`.
"""

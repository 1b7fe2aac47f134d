"""Python to SSA, by partial evaluation.

Numbers and arrays become IR values. Everything else (functions, containers, objects, strings)
is resolved while lowering, and leaves no trace in the program.
"""

"""Python to SSA, by partial evaluation.

Numbers and arrays become IR values. Everything else (functions, containers, objects, strings)
is resolved while lowering, and leaves no trace in the program. Imports run down this list:

program       one call of a derivative, lowered until its facts settle
interface     what generated code takes from its caller, and hands back
importing     which kind each value is, and how one from outside comes in
calls         what a call of a library's function, or of a class, means
host_objects  real objects that only the interpreter holds
derivatives   `grad` and its relatives, and the user's own rules
syntax        statements, expressions, and functions that have source
iterators     zip, map, enumerate and the like
objects       tuples, lists, dicts, strings, instances and constants
arrays        numbers and arrays
core          the state, the protocol of values, branches, loops and host calls
guards        what a program assumes of its inputs
source        finding a function's source, and whose code it is
"""

"""From a call to running code.

`specialize` lowers a function for each kind of call, `pipeline` orders the passes, `loading` makes
a function of the source, and `dispatch` writes the guards that lead later calls to it.
"""

"""Finds the syntax tree of a function, and says whose code it is."""

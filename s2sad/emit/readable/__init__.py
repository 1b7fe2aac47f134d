"""What makes NumPy source read as a person's: what is folded, what things are called, the idioms.

Compiled source has none of it, as nobody reads that and it must be quick to write.
"""

"""Numbers and arrays: the values that the IR holds."""

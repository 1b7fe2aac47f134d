"""Python's meaning is kept when a function is read and lowered to the IR."""

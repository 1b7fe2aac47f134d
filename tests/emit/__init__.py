"""The source that is printed from the IR."""

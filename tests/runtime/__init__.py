"""The helpers that generated modules call."""

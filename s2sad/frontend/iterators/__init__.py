"""Iterators. Each is looped over by position, or lowers its consumer inside its own loop."""

"""Every operation of the IR, with its type, effects and derivative side by side."""

# `ir` emits some of these by name, and `algebra` completes the rows of `functions`.
from s2sad.primitives import algebra, arrays, draws, extents, lists, writes

__all__ = ["algebra", "arrays", "draws", "extents", "lists", "writes"]

"""`scipy.linalg`. Its permissions to overwrite an argument are never used."""

from s2sad.library.scipy.linalg.dense import lu_factor, lu_solve

__all__ = ["lu_factor", "lu_solve"]

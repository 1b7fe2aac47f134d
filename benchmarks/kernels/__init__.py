"""Kernels of other shapes than the workloads, to show whether the compiler is general.

Each defines ``ARGNUMS``, ``inputs(scale)`` and a plain NumPy ``objective``. They have no ports: a
gradient is timed against its own compiled primal.
"""

NAMES = ("triangular", "cholesky", "cavity", "nbody", "lstm", "sparse")

"""What Numba source calls."""

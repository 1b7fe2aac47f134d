"""What NumPy source calls."""

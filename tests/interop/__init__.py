"""Derivatives inside PyTorch, JAX and Dask."""

"""From a program on arrays to one for the host, which launches kernels."""

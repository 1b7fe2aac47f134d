"""What a module for a GPU calls, in its kernels and on the host."""

"""Arrays to loops over flat buffers, and recursion to loops over a stack, from SSA to SSA."""

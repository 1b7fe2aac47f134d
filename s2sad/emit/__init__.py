"""SSA to Python source."""

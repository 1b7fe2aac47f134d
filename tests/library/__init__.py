"""Every registered function and primitive under one harness, and the hard cases of a few."""

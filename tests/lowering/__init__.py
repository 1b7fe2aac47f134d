"""Array programs as loops: reductions, threads and the parts of a large function."""

"""One harness for every registered function and primitive, and the examples that it runs."""

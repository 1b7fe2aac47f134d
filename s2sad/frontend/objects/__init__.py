"""Python's containers, strings, instances and constants. They dissolve while lowering."""

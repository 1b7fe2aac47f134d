"""`grad` and its relatives, the derivative object, and the checkers."""

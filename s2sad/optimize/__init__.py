"""Passes that make a program smaller or faster, from SSA to SSA."""

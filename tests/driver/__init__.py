"""Compiling, caching and calling a derivative."""

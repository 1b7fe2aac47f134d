"""Whole programs made at random, and their derivatives checked against plain Python."""

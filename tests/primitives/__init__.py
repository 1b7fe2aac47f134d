"""The primitives' values and derivatives at the ends of their ranges."""

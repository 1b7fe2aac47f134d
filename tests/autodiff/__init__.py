"""Derivatives of the IR: saved values, higher orders, ties and exact points."""

"""Overlays of SciPy, by submodule. They are registered by dotted name, so SciPy is not imported."""

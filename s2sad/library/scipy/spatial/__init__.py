"""`scipy.spatial`: distances and rotations."""

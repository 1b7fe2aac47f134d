"""What modules for more than one backend call."""

"""`scipy.signal`: convolutions and recursive filters."""

"""`scipy.ndimage`: linear filters and resampling."""

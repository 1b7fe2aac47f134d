"""From a call to running code: the order of the passes, dispatch on arguments, and the cache."""

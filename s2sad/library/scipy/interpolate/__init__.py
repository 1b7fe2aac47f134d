"""`scipy.interpolate`: differentiated by the values, the knots and the points asked for."""

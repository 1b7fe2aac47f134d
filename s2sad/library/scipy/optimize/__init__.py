"""`scipy.optimize`: a solution has the derivative of the equations that it solves."""

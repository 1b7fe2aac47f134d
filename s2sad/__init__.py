"""Source-to-source automatic differentiation of plain Python and NumPy, compiled by Numba."""

from s2sad.errors import FallbackWarning, LimitError, S2sadError, UnsupportedError
from s2sad.transforms.api import grad, jit, jvp, stop_gradient, value_and_grad, vjp
from s2sad.transforms.checks import check_grad, check_jacobian

__all__ = [
    "FallbackWarning",
    "LimitError",
    "S2sadError",
    "UnsupportedError",
    "check_grad",
    "check_jacobian",
    "grad",
    "jit",
    "jvp",
    "stop_gradient",
    "value_and_grad",
    "vjp",
]

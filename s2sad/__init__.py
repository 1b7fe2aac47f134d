"""Source-to-source automatic differentiation of plain Python and NumPy, compiled by Numba."""

from s2sad.errors import FallbackWarning, InternalError, LimitError, S2sadError, UnsupportedError
from s2sad.transforms.api import grad, hessian, hvp, jacobian, jit, jvp, value_and_grad, vjp, vmap
from s2sad.transforms.checks import check_grad, check_jacobian
from s2sad.transforms.controls import (
    checkpointed,
    custom_jvp,
    custom_vjp,
    on_gradient,
    register,
    stop_gradient,
)

__all__ = [
    "FallbackWarning",
    "InternalError",
    "LimitError",
    "S2sadError",
    "UnsupportedError",
    "check_grad",
    "check_jacobian",
    "checkpointed",
    "custom_jvp",
    "custom_vjp",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "on_gradient",
    "register",
    "stop_gradient",
    "value_and_grad",
    "vjp",
    "vmap",
]

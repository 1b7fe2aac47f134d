"""The same likelihood on 100 points, where the cost of a call counts."""

from . import student_t
from .student_t import ARGNUMS, jax_objective, objective

__all__ = ["ARGNUMS", "inputs", "jax_objective", "objective"]


def inputs(scale: float = 1) -> tuple:
    return student_t.inputs(scale, points=100)

"""Derivatives of your own `@cuda.jit` kernels. For array programs, use `backend="cuda"`."""

from s2sad.cuda.kernels import adjoint, tangent

__all__ = ["adjoint", "tangent"]

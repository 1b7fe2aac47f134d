"""The discrete Fourier transform, which only the NumPy backend has."""

from __future__ import annotations

from s2sad.primitives.routines import Routine

# Unscaled in both directions. Its matrix is symmetric, and cotangents are not conjugated.
transform: Routine = Routine(
    "fft",
    lambda a, axis, inverse: [(a.type.dtype, a.shape)],
    "fourier_sums(_0, {axis}, inverse={inverse})",
    transpose=lambda cotangent, _, **form: transform(cotangent, **form),
)

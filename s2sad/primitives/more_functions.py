"""The rest of NumPy's real ufuncs: those that no operator and no other rule is written with."""

from __future__ import annotations

import math

import numpy as np

from s2sad.ir.nodes import Value
from s2sad.primitives import functions as f
from s2sad.primitives.elementwise import Elementwise, Over, Partial


def _share_past_nan(wins: Value, own: Value, other: Value) -> Partial:
    return lambda g: f.where(wins | f.isnan(other), g, f.where(own.eq(other), 0.5 * g, 0.0))


positive = Elementwise(np.positive, lambda y, x: 1.0, cheap=True)
square = Elementwise(np.square, lambda y, x: 2.0 * x, cheap=True)
reciprocal = Elementwise(np.reciprocal, lambda y, x: (Over(x), -y), cheap=True)
fabs = Elementwise(np.fabs, *f.absolute.rules, cheap=True, selects=True)
float_power = Elementwise(np.float_power, *f.power.rules, compiled="math.pow", singular=True)
fmax = Elementwise(
    np.fmax,
    lambda y, p, q: _share_past_nan(p > q, p, q),
    lambda y, p, q: _share_past_nan(q > p, q, p),
    cheap=True,
    selects=True,
)
fmin = Elementwise(
    np.fmin,
    lambda y, p, q: _share_past_nan(p < q, p, q),
    lambda y, p, q: _share_past_nan(q < p, q, p),
    cheap=True,
    selects=True,
)
heaviside = Elementwise(
    np.heaviside,
    None,
    lambda y, x, at_zero: lambda g: f.where(x.eq(0), g, 0.0),
    compiled="heaviside",
    cheap=True,
    selects=True,
)
deg2rad, radians = (
    Elementwise(ufunc, lambda y, x: math.pi / 180.0, cheap=True)
    for ufunc in (np.deg2rad, np.radians)
)
rad2deg, degrees = (
    Elementwise(ufunc, lambda y, x: 180.0 / math.pi, cheap=True)
    for ufunc in (np.rad2deg, np.degrees)
)
ldexp: Elementwise = Elementwise(np.ldexp, lambda y, x, k: lambda g: ldexp(g, k), None, cheap=True)
nextafter = Elementwise(np.nextafter, lambda y, x, towards: 1.0, None)
spacing = Elementwise(np.spacing)

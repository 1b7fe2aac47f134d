"""The type in which a long sum is gathered."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from s2sad.ir.types import Type

FEW_TERMS = 32  # so many can be added up in any type


def widened(of: Type) -> Type:
    """The type in which many terms of the type `of` can be added up."""
    return replace(of, dtype=np.promote_types(of.dtype, np.float64)) if of.is_inexact else of


def is_narrow(of: Type) -> bool:
    return widened(of) != of

"""Activations, dropout, and the softmax family."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from s2sad.hints import setting
from s2sad.nn.randomness import generator
from s2sad.transforms.controls import stop_gradient


def _delivered(output: Any, input: Any, inplace: bool) -> Any:
    if inplace:
        input[...] = output
        return input
    return output


def relu(input: Any, inplace: bool = False) -> Any:
    """`max(input, 0)`, with gradient 0 at 0."""
    # The sign changes no value here, but it makes the slope at a NaN a NaN.
    kept = input * np.sign(stop_gradient(input))
    return _delivered(np.where(input <= 0, 0, kept), input, inplace)


def sigmoid(input: Any) -> Any:
    return special.expit(input)


def dropout(
    input: Any,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
    *,
    rng: np.random.Generator | None = None,
) -> Any:
    """While training, zero each entry with probability `p`, and scale the rest by `1 / (1 - p)`."""
    if not 0 <= p <= 1:
        raise ValueError(f"a probability must be between 0 and 1, not {p}")
    if not training:
        return input
    kept = generator(rng).random(np.shape(input)) >= p
    scale = float(1 / (1 - p)) if p < 1 else 0.0
    return _delivered(np.where(kept, input * scale, 0), input, inplace)


def _checked_axis(input: Any, dim: Any) -> Any:
    if dim is None:  # PyTorch's guess at the axis of the classes
        return 0 if input.ndim in (1, 3) else 1
    dim = setting(dim)
    if not -input.ndim <= dim < input.ndim:
        raise ValueError(f"there is no dim {dim} in an input of shape {input.shape}")
    return dim


def softmax(input: Any, dim: int | None = None) -> Any:
    return special.softmax(input, _checked_axis(input, dim))


def log_softmax(input: Any, dim: int | None = None) -> Any:
    return special.log_softmax(input, _checked_axis(input, dim))


def logsumexp(input: Any, dim: Any, keepdim: bool = False) -> Any:
    """`log(sum(exp(input)))` over one axis or several, without overflow."""
    dims = dim if isinstance(dim, (tuple, list)) else (dim,)
    axes = tuple([_checked_axis(input, one) for one in dims])
    return special.logsumexp(input, axes, keepdims=keepdim)

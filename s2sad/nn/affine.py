"""The linear layer and batch normalisation, as functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.transforms.controls import stop_gradient


def require_fit(fits: Any, name: str, array: Any, other_name: str, other: Any) -> None:
    if not fits:
        raise ValueError(
            f"{name} of shape {array.shape} does not fit {other_name} of shape {other.shape}"
        )


def linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """`input @ weight.T + bias`. Input (..., in); weight (out, in)."""
    fits = input.ndim > 0 and weight.ndim in (1, 2) and input.shape[-1] == weight.shape[-1]
    require_fit(fits, "an input", input, "a weight", weight)
    if input.ndim <= 2:
        output = input @ weight.T
    else:  # one large product instead of a stack of small ones
        rows = input.reshape(math.prod(input.shape[:-1]), input.shape[-1])
        output = (rows @ weight.T).reshape(input.shape[:-1] + weight.shape[:-1])
    if bias is None:
        return output
    if np.ndim(bias) != 0:
        require_fit(bias.shape == weight.shape[:-1], "a bias", bias, "a weight", weight)
    return output + bias


def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Normalise each channel of an input (batch, channels, ...).

    Training uses the batch's statistics, and moves the running ones, if given, towards them.
    """
    if input.ndim < 2:
        raise ValueError(f"expected an input (batch, channels, ...), got shape {input.shape}")
    for vector in (running_mean, running_var, weight, bias):
        if vector is not None and vector.shape != input.shape[1:2]:
            raise ValueError(
                f"an input of shape {input.shape} needs one number for each channel, "
                f"not an array of shape {vector.shape}"
            )
    upright = (input.shape[1],) + (1,) * (input.ndim - 2)
    if training:
        axes, count = (0, *range(2, input.ndim)), len(input) * math.prod(input.shape[2:])
        if count < 2:
            raise ValueError(f"training needs several values per channel, got shape {input.shape}")
        mean = np.mean(input, axes)
        centred = input - mean.reshape(upright)
        variance = np.mean(centred * centred, axes)
        for running, new in ((running_mean, mean), (running_var, variance * (count / (count - 1)))):
            if running is not None:
                running += momentum * (stop_gradient(new) - running)
    elif running_mean is None or running_var is None:
        raise ValueError("running_mean and running_var are needed unless training")
    else:
        centred, variance = input - running_mean.reshape(upright), running_var
    scale = (1 if weight is None else weight) / np.sqrt(variance + eps)
    output = centred * scale.reshape(upright)
    return output if bias is None else output + bias.reshape(upright)

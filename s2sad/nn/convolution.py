"""Convolution and its transpose: one matrix product, with the windows as columns."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad.hints import setting
from s2sad.nn.affine import require_fit
from s2sad.nn.windows import Size, padded, per_axis, spans, tap_slices, window_counts


def margins_for(padding: Any, kernel: Any, stride: Any, dilation: Any) -> Any:
    """The padding before and after each spatial axis."""
    if not isinstance(padding, str):
        return [(p, p) for p in per_axis(padding, len(kernel), "padding", 0)]
    if padding == "valid":
        return [(0, 0) for _ in kernel]
    if padding != "same":
        raise ValueError(f"padding must be 'same', 'valid' or integers, not {padding!r}")
    if math.prod(stride) != 1:
        raise ValueError("padding='same' needs a stride of 1")
    return [((span - 1) // 2, span // 2) for span in spans(kernel, dilation)]


def _batched(input: Any, weight: Any, rank: int, groups: Any) -> Any:
    """`input` with a batch axis, if these suit a convolution at all."""
    if weight.ndim != rank + 2 or input.ndim not in (rank + 1, rank + 2) or weight.size == 0:
        raise ValueError(
            f"a {rank}-d convolution cannot take an input of shape {input.shape} "
            f"and a weight of shape {weight.shape}"
        )
    if groups < 1 or len(weight) % groups != 0:
        raise ValueError(f"a weight of shape {weight.shape} cannot be split into {groups} groups")
    return input if input.ndim == weight.ndim else input[None]


def _product(left: Any, right: Any, groups: Any) -> Any:
    """Two stacks of matrices. One matrix is quicker to differentiate than a stack of one."""
    if groups == 1:
        return left.reshape(left.shape[1:]) @ right.reshape(right.shape[1:])
    return (left @ right).reshape(groups * left.shape[1], right.shape[2])


def _finished(by_channel: Any, bias: Any, input: Any, weight: Any) -> Any:
    """Moves the batch axis to the front, or drops it if `input` has none, and adds the bias."""
    output = by_channel.swapaxes(0, 1) if input.ndim == weight.ndim else by_channel[:, 0]
    if bias is None:
        return output.copy()
    require_fit(bias.ndim == 1 and len(bias) == len(by_channel), "a bias", bias, "a weight", weight)
    return output.copy() + bias.reshape(len(by_channel), *(1,) * (weight.ndim - 2))


def _convolution(*axes: str) -> Callable[..., Any]:
    def conv(
        input: Any,
        weight: Any,
        bias: Any = None,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
    ) -> Any:
        rank, groups = len(axes), setting(groups)
        x, kernel = _batched(input, weight, rank, groups), weight.shape[2:]
        batch, channels = x.shape[:2]
        if channels != weight.shape[1] * groups:
            raise ValueError(
                f"an input of shape {input.shape} does not have the channels "
                f"for a weight of shape {weight.shape} with groups={groups}"
            )
        stride = per_axis(stride, rank, "stride", 1)
        dilation = per_axis(dilation, rank, "dilation", 1)
        x = padded(x, margins_for(padding, kernel, stride, dilation), 0).swapaxes(0, 1)
        counts = window_counts(x, kernel, stride, dilation)
        if min(counts) < 1:
            raise ValueError(
                f"an input of shape {input.shape} is too small for a weight of shape {weight.shape}"
            )
        taps = math.prod(kernel)
        columns = np.empty((channels, taps, batch, *counts), np.result_type(x.dtype, weight.dtype))
        for tap in range(taps):
            columns[:, tap] = x[tap_slices(tap, kernel, stride, dilation, counts)]
        inner = weight.shape[1] * taps
        output = _product(
            weight.reshape(groups, len(weight) // groups, inner),
            columns.reshape(groups, inner, batch * math.prod(counts)),
            groups,
        )
        return _finished(output.reshape(len(weight), batch, *counts), bias, input, weight)

    return _named(conv, axes, "out, in / groups")


def _transposed_convolution(*axes: str) -> Callable[..., Any]:
    def conv_transpose(
        input: Any,
        weight: Any,
        bias: Any = None,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        dilation: Size = 1,
    ) -> Any:
        rank, groups = len(axes), setting(groups)
        x, kernel = _batched(input, weight, rank, groups), weight.shape[2:]
        batch, counts = len(x), x.shape[2:]
        require_fit(x.shape[1] == len(weight), "an input", input, "a weight", weight)
        steps, gaps = per_axis(stride, rank, "stride", 1), per_axis(dilation, rank, "dilation", 1)
        margins = per_axis(padding, rank, "padding", 0)
        extra = per_axis(output_padding, rank, "output_padding", 0)
        rows = zip(counts, steps, spans(kernel, gaps), extra, strict=True)
        lengths = [(count - 1) * step + span + more for count, step, span, more in rows]
        for axis, length in enumerate(lengths):
            if extra[axis] >= max(steps[axis], gaps[axis]):
                raise ValueError("output_padding must be less than the stride or the dilation")
            if length <= 2 * margins[axis] or counts[axis] == 0:
                raise ValueError(
                    f"an input of shape {input.shape} and a weight of shape {weight.shape} "
                    "leave no output after the padding"
                )
        taps, inner, channels = math.prod(kernel), len(weight) // groups, weight.shape[1] * groups
        columns = _product(
            weight.reshape(groups, inner, weight.shape[1] * taps).swapaxes(1, 2).copy(),
            x.swapaxes(0, 1).copy().reshape(groups, inner, batch * math.prod(counts)),
            groups,
        ).reshape(channels, taps, batch, *counts)
        output: Any = np.zeros((channels, batch, *lengths), columns.dtype)
        for tap in range(taps):
            output[tap_slices(tap, kernel, steps, gaps, counts)] += columns[:, tap]
        kept = [slice(p, length - p) for p, length in zip(margins, lengths, strict=True)]
        return _finished(output[(..., *kept)], bias, input, weight)

    return _named(conv_transpose, axes, "in, out / groups")


def _named(function: Callable[..., Any], axes: Any, channels: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = f"{function.__name__}{len(axes)}d"
    lengths = ", ".join(axes)
    function.__doc__ = f"Input (batch, in, {lengths}); weight ({channels}, {lengths})."
    return function


conv1d = _convolution("length")
conv2d = _convolution("height", "width")
conv3d = _convolution("depth", "height", "width")
conv_transpose1d = _transposed_convolution("length")
conv_transpose2d = _transposed_convolution("height", "width")
conv_transpose3d = _transposed_convolution("depth", "height", "width")

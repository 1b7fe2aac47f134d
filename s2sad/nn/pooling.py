"""Pooling over the last two axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.nn.windows import Size, batched, padded, per_axis, spans, tap_position, tap_slices


class _Windows:
    """Where the windows of a pooling lie."""

    def __init__(
        self, input: Any, kernel: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: Any
    ) -> None:
        self.kernel = per_axis(kernel, 2, "kernel_size", 1)
        self.stride = self.kernel if stride is None else per_axis(stride, 2, "stride", 1)
        self.padding = per_axis(padding, 2, "padding", 0)
        self.dilation = per_axis(dilation, 2, "dilation", 1)
        self.taps = self.kernel[0] * self.kernel[1]
        self.counts: list[Any] = []
        self.margins: list[Any] = []
        for axis, span in enumerate(spans(self.kernel, self.dilation)):
            length, step, pad = input.shape[axis - 2], self.stride[axis], self.padding[axis]
            if 2 * pad > span:
                raise ValueError(f"padding {pad} is more than half of a window of {span}")
            count, after = (length + 2 * pad - span) // step + 1, pad
            if ceil_mode:  # a window may hang over the end, but not start in the padding there
                count = min(length + 2 * pad - span + step - 1, length + pad - 1) // step + 1
                after = max(pad, (count - 1) * step + span - length - pad)
            if count < 1:
                raise ValueError(
                    f"an input of shape {input.shape} is too small for a kernel of {self.kernel}"
                )
            self.counts.append(count)
            self.margins.append((pad, after))

    def at(self, tap: Any) -> Any:
        return tap_slices(tap, self.kernel, self.stride, self.dilation, self.counts)

    def starts(self, axis: int) -> Any:
        """Where each window starts in the input; negative in the padding."""
        return np.arange(self.counts[axis]) * self.stride[axis] - self.padding[axis]


def max_pool2d(
    input: Any,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest entry of each window. In a tie, the first has all of the gradient.

    With `return_indices`, also where each was found: `row * width + column`.
    """
    x = batched(input, 2)
    windows = _Windows(input, kernel_size, stride, padding, dilation, ceil_mode)
    x = padded(x, windows.margins, -np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
    best = x[windows.at(0)].copy()
    winner = np.zeros(best.shape, np.int64) if return_indices else None
    for tap in range(1, windows.taps):
        entry = x[windows.at(tap)]
        wins = (entry > best) | (entry != entry)
        best = np.where(wins, entry, best)
        if winner is not None:
            winner = np.where(wins, tap, winner)
    is_batched = input.ndim == 4
    if winner is None:
        return best if is_batched else best[0]
    indices = _flat_indices(winner, windows, input.shape[-1])
    return (best, indices) if is_batched else (best[0], indices[0])


def _flat_indices(winner: Any, windows: _Windows, width: Any) -> Any:
    down, across = tap_position(winner, windows.kernel)
    row = windows.starts(0)[:, None] + down * windows.dilation[0]
    column = windows.starts(1) + across * windows.dilation[1]
    # Padding wins only a window that is all -inf; then the first real entry is named.
    row = np.where(row < 0, row % windows.dilation[0], row)
    return row * width + np.where(column < 0, column % windows.dilation[1], column)


def avg_pool2d(
    input: Any,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    """The mean of each window."""
    x = batched(input, 2)
    windows = _Windows(input, kernel_size, stride, padding, 1, ceil_mode)
    x = padded(x, windows.margins, 0)
    total = np.zeros((*x.shape[:2], *windows.counts), np.result_type(x.dtype, 1.0))
    for tap in range(windows.taps):
        total += x[windows.at(tap)]
    if divisor_override is None:
        sizes = []
        for axis in (0, 1):
            starts, counted = windows.starts(axis), windows.padding[axis] * count_include_pad
            stops = np.minimum(starts + windows.kernel[axis], input.shape[axis - 2] + counted)
            sizes.append((stops - np.maximum(starts, -counted)).astype(total.dtype))
        mean = total / (sizes[0][:, None] * sizes[1])
    elif divisor_override == 0:
        raise ValueError("divisor_override cannot be 0")
    else:
        mean = total / divisor_override
    return mean if input.ndim == 4 else mean[0]

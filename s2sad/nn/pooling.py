"""Pooling over the last two axes."""

from __future__ import annotations

from typing import Any

import numpy as np

from s2sad.nn.windows import Size, padded, per_axis, spans, tap_position, tap_slices, window_counts


class _Windows:
    """The windows of a pooling. `entries` has a column for each, and a row for each tap."""

    def __init__(
        self,
        input: Any,
        kernel: Any,
        stride: Any,
        padding: Any,
        dilation: Any,
        ceil_mode: Any,
        fill: Any,
    ) -> None:
        if input.ndim not in (3, 4):
            raise ValueError(f"expected an input with 3 or 4 axes, got shape {input.shape}")
        self.kernel = per_axis(kernel, 2, "kernel_size", 1)
        self.stride = self.kernel if stride is None else per_axis(stride, 2, "stride", 1)
        self.padding = per_axis(padding, 2, "padding", 0)
        self.dilation = per_axis(dilation, 2, "dilation", 1)
        margins = []
        for axis, span in enumerate(spans(self.kernel, self.dilation)):
            length, step, pad = input.shape[axis - 2], self.stride[axis], self.padding[axis]
            if pad > self.kernel[axis] // 2:
                raise ValueError(f"padding {self.padding} is over half the kernel {self.kernel}")
            after = pad
            if ceil_mode:  # the last window may hang over the end, but not start beyond the input
                last = min(length + 2 * pad - span + step - 1, length + pad - 1) // step * step
                after = max(pad, last + span - length - pad) if last >= 0 else pad
            margins.append((pad, after))
        planes = input
        if input.ndim == 4:
            planes = input.reshape(len(input) * input.shape[1], *input.shape[2:])
        planes = padded(planes, margins, fill)
        self.counts = window_counts(planes, self.kernel, self.stride, self.dilation)
        if min(self.counts) < 1:
            raise ValueError(
                f"an input of shape {input.shape} is too small for a kernel of {self.kernel}"
            )
        # The compiler would unroll a loop whose length it knows, and take longer for no gain.
        taps = self.kernel[0] * self.kernel[1] * min(len(planes), 1)
        entries = np.empty((taps, len(planes), *self.counts), input.dtype)
        for tap in range(taps):
            met = tap_slices(tap, self.kernel, self.stride, self.dilation, self.counts)
            entries[tap] = planes[met]
        self.entries = entries.reshape(taps, len(planes) * self.counts[0] * self.counts[1])
        self.output_shape = (*input.shape[:-2], *self.counts)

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
    lowest = -np.inf if input.dtype.kind == "f" else np.iinfo(input.dtype).min
    windows = _Windows(input, kernel_size, stride, padding, dilation, ceil_mode, lowest)
    size = windows.entries.shape[1]
    best = np.full(size, lowest, input.dtype)
    winner = np.zeros(size, np.int64) if return_indices else None
    for tap, entry in enumerate(windows.entries):
        wins = (entry > best) | (entry != entry)
        best = np.where(wins, entry, best)
        if winner is not None:
            winner = np.where(wins, tap, winner)
    output = best.reshape(windows.output_shape)
    if winner is None:
        return output
    return output, _flat_indices(winner.reshape(output.shape), windows, input.shape[-1])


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
    windows = _Windows(input, kernel_size, stride, padding, 1, ceil_mode, 0)
    total = np.sum(windows.entries, 0, np.result_type(input.dtype, 1.0))
    total = total.reshape(windows.output_shape)
    if divisor_override is None:
        sizes = []
        for axis in (0, 1):
            starts, counted = windows.starts(axis), windows.padding[axis] * count_include_pad
            stops = np.minimum(starts + windows.kernel[axis], input.shape[axis - 2] + counted)
            sizes.append((stops - np.maximum(starts, -counted)).astype(total.dtype))
        return total / (sizes[0][:, None] * sizes[1])
    if divisor_override == 0:
        raise ValueError("divisor_override cannot be 0")
    return total / divisor_override

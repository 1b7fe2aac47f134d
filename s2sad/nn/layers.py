"""The functions as modules, which hold their settings and their parameters."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from s2sad.hints import setting
from s2sad.nn import convolution
from s2sad.nn.activations import dropout, relu, sigmoid
from s2sad.nn.affine import batch_norm, linear
from s2sad.nn.module import Module, Parameter
from s2sad.nn.pooling import avg_pool2d, max_pool2d
from s2sad.nn.randomness import generator
from s2sad.nn.windows import Size, per_axis

Generator = np.random.Generator
_PAD_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class _Weighted(Module):
    def _initialise(self, shape: Any, outputs: int, bias: bool, dtype: Any, rng: Any) -> None:
        """PyTorch's default: uniform within 1 / sqrt(fan-in)."""
        bound, rng = 1 / math.sqrt(max(math.prod(shape[1:]), 1)), generator(rng)
        self.weight = Parameter(rng.uniform(-bound, bound, shape).astype(dtype))
        self.bias = Parameter(rng.uniform(-bound, bound, outputs).astype(dtype)) if bias else None


class Linear(_Weighted):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        dtype: Any = np.float32,
        rng: Generator | None = None,
    ) -> None:
        self.in_features, self.out_features = in_features, out_features
        self._initialise((out_features, in_features), out_features, bias, dtype, rng)

    def forward(self, input: Any) -> Any:
        return linear(input, self.weight, self.bias)


def _per_group(channels: int, other: int, groups: int) -> int:
    if groups < 1 or channels % groups != 0 or other % groups != 0:
        raise ValueError(f"{channels} and {other} channels cannot be split into {groups} groups")
    return channels // groups


class _Conv(_Weighted):
    _rank: int
    _function: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        *,
        dtype: Any = np.float32,
        rng: Generator | None = None,
    ) -> None:
        if padding_mode not in _PAD_MODES:
            raise ValueError(f"padding_mode must be one of {list(_PAD_MODES)}: {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis(kernel_size, setting(self._rank), "kernel_size", 1)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.padding_mode = padding_mode
        shape = (out_channels, _per_group(in_channels, out_channels, groups), *self.kernel_size)
        self._initialise(shape, out_channels, bias, dtype, rng)

    def forward(self, input: Any) -> Any:
        rank, padding = setting(self._rank), self.padding
        if self.padding_mode != "zeros":
            stride = per_axis(self.stride, rank, "stride", 1)
            dilation = per_axis(self.dilation, rank, "dilation", 1)
            margins = convolution.margins_for(padding, self.weight.shape[2:], stride, dilation)
            mode: Any = _PAD_MODES[self.padding_mode]
            input, padding = np.pad(input, [(0, 0)] * (input.ndim - rank) + margins, mode), 0
        options = self.stride, padding, self.dilation, self.groups
        return self._function(input, self.weight, self.bias, *options)


class Conv1d(_Conv):
    _rank, _function = 1, staticmethod(convolution.conv1d)


class Conv2d(_Conv):
    _rank, _function = 2, staticmethod(convolution.conv2d)


class Conv3d(_Conv):
    _rank, _function = 3, staticmethod(convolution.conv3d)


class _ConvTranspose(_Weighted):
    _rank: int
    _function: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        *,
        dtype: Any = np.float32,
        rng: Generator | None = None,
    ) -> None:
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis(kernel_size, setting(self._rank), "kernel_size", 1)
        self.stride, self.padding, self.dilation = stride, padding, dilation
        self.output_padding = output_padding
        shape = (in_channels, _per_group(out_channels, in_channels, groups), *self.kernel_size)
        self._initialise(shape, out_channels, bias, dtype, rng)

    def forward(self, input: Any) -> Any:
        options = self.stride, self.padding, self.output_padding, self.groups, self.dilation
        return self._function(input, self.weight, self.bias, *options)


class ConvTranspose1d(_ConvTranspose):
    _rank, _function = 1, staticmethod(convolution.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    _rank, _function = 2, staticmethod(convolution.conv_transpose2d)


class ConvTranspose3d(_ConvTranspose):
    _rank, _function = 3, staticmethod(convolution.conv_transpose3d)


class _BatchNorm(Module):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *,
        dtype: Any = np.float32,
    ) -> None:
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.weight = Parameter(np.ones(num_features, dtype)) if affine else None
        self.bias = Parameter(np.zeros(num_features, dtype)) if affine else None
        self.running_mean = np.zeros(num_features, dtype) if track_running_stats else None
        self.running_var = np.ones(num_features, dtype) if track_running_stats else None
        self.num_batches_tracked = 0

    def forward(self, input: Any) -> Any:
        ranks = setting(self._ranks)
        if input.ndim not in ranks:
            raise ValueError(f"expected a number of axes in {ranks}, got shape {input.shape}")
        is_tracked = self.running_mean is not None
        # Without a momentum, the running statistics are the plain average over all batches.
        momentum = 1 / (self.num_batches_tracked + 1) if self.momentum is None else self.momentum
        arrays = self.running_mean, self.running_var, self.weight, self.bias
        output = batch_norm(input, *arrays, self.training or not is_tracked, momentum, self.eps)
        if self.training and is_tracked:
            self.num_batches_tracked += 1
        return output


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class MaxPool2d(Module):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def forward(self, input: Any) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return max_pool2d(input, *window, self.ceil_mode, self.return_indices)


class AvgPool2d(Module):
    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        self.kernel_size, self.stride, self.padding = kernel_size, stride, padding
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Any) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class ReLU(Module):
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace

    def forward(self, input: Any) -> Any:
        return relu(input, self.inplace)


class Sigmoid(Module):
    def forward(self, input: Any) -> Any:
        return sigmoid(input)


class Dropout(Module):
    def __init__(
        self, p: float = 0.5, inplace: bool = False, *, rng: Generator | None = None
    ) -> None:
        self.p, self.inplace, self.rng = p, inplace, rng

    def forward(self, input: Any) -> Any:
        return dropout(input, self.p, self.training, self.inplace, rng=self.rng)


class Flatten(Module):
    """Merges the axes from `start_dim` to `end_dim`, both included."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Any) -> Any:
        dims, shape = setting((self.start_dim, self.end_dim)), input.shape
        first, last = [dim + input.ndim if dim < 0 else dim for dim in dims]
        if not 0 <= first <= last < input.ndim:
            raise ValueError(f"cannot flatten dims {dims} of an input of shape {shape}")
        return input.reshape(*shape[:first], math.prod(shape[first : last + 1]), *shape[last + 1 :])

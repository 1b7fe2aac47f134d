"""Neural network layers with PyTorch's names, in plain NumPy that the compiler differentiates."""

from s2sad.nn.activations import dropout, log_softmax, logsumexp, relu, sigmoid, softmax
from s2sad.nn.affine import batch_norm, linear
from s2sad.nn.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from s2sad.nn.layers import (
    AvgPool2d,
    BatchNorm1d,
    BatchNorm2d,
    Conv1d,
    Conv2d,
    Conv3d,
    ConvTranspose1d,
    ConvTranspose2d,
    ConvTranspose3d,
    Dropout,
    Flatten,
    Linear,
    MaxPool2d,
    ReLU,
    Sigmoid,
)
from s2sad.nn.losses import box_iou, cross_entropy, mse_loss, nll_loss, one_hot
from s2sad.nn.module import Module, Parameter, Sequential
from s2sad.nn.pooling import avg_pool2d, max_pool2d
from s2sad.nn.randomness import seed

__all__ = [
    "AvgPool2d",
    "BatchNorm1d",
    "BatchNorm2d",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "ConvTranspose1d",
    "ConvTranspose2d",
    "ConvTranspose3d",
    "Dropout",
    "Flatten",
    "Linear",
    "MaxPool2d",
    "Module",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "avg_pool2d",
    "batch_norm",
    "box_iou",
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "cross_entropy",
    "dropout",
    "linear",
    "log_softmax",
    "logsumexp",
    "max_pool2d",
    "mse_loss",
    "nll_loss",
    "one_hot",
    "relu",
    "seed",
    "sigmoid",
    "softmax",
]

"""One training step of a small convolutional network, in s2sad and in PyTorch.

Both start from the same weights and use the same batch, so they give the same losses.
"""

from collections.abc import Callable

import numpy as np

import s2sad
from s2sad import nn, optim

BATCH, SIDE, CLASSES = 64, 28, 10
SGD_OPTIONS = {"lr": 0.01, "momentum": 0.9}


def _network(layers):
    """`layers` is `s2sad.nn` or `torch.nn`."""
    return layers.Sequential(
        layers.Conv2d(1, 16, 3, padding=1),
        layers.ReLU(),
        layers.MaxPool2d(2),
        layers.Conv2d(16, 32, 3, padding=1),
        layers.ReLU(),
        layers.MaxPool2d(2),
        layers.Flatten(),
        layers.Linear(32 * (SIDE // 4) ** 2, CLASSES),
    )


def _start():
    nn.seed(0)
    rng = np.random.default_rng(1)
    images = rng.standard_normal((BATCH, 1, SIDE, SIDE), np.float32)
    return _network(nn), images, rng.integers(CLASSES, size=BATCH)


def s2sad_training_step() -> Callable[[], float]:
    net, images, labels = _start()
    optimizer = optim.SGD(net.parameters(), **SGD_OPTIONS)

    @s2sad.value_and_grad(argnums=None, params=net.parameters(), backend="numba")
    def loss(images, labels):
        return nn.cross_entropy(net(images), labels)

    def step() -> float:
        value, gradients = loss(images, labels)
        optimizer.step(gradients)
        return float(value)

    return step


def torch_training_step() -> Callable[[], float]:
    import torch

    ours, images, labels = _start()
    net, images, labels = _network(torch.nn), torch.from_numpy(images), torch.from_numpy(labels)
    for parameter, initial in zip(net.parameters(), ours.parameters(), strict=True):
        parameter.data = torch.tensor(np.asarray(initial))
    optimizer = torch.optim.SGD(net.parameters(), **SGD_OPTIONS)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(images), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step

"""Optimizers, with PyTorch's update rules. `step` is given the gradients, and works in place."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from s2sad.hints import looked_up
from s2sad.markers import Params, is_trainable

__all__ = ["SGD", "Adam"]


class _Optimizer:
    def __init__(self, params: Iterable[Any], lr: float, weight_decay: float) -> None:
        self.params = Params(params).arrays
        if not self.params or len(set(map(id, self.params))) < len(self.params):
            raise ValueError("params must list at least one array, and none twice")
        if lr < 0 or weight_decay < 0:
            raise ValueError("lr and weight_decay cannot be negative")
        self.lr, self.weight_decay = lr, weight_decay
        self._steps = [0] * len(self.params)  # a frozen parameter's count stands still

    def _zeros(self) -> list[Any]:
        return [np.zeros(parameter.shape, parameter.dtype) for parameter in self.params]

    def _direction(self, k: int, gradient: Any) -> Any:
        raise NotImplementedError

    def step(self, gradients: Sequence[Any]) -> None:
        """Update each parameter by its gradient, unless it is frozen or that is None."""
        if len(gradients) != len(self.params):
            raise ValueError(f"got {len(gradients)} gradients for {len(self.params)} parameters")
        for parameter, gradient in zip(self.params, gradients, strict=True):
            if gradient is not None and np.shape(gradient) != parameter.shape:
                raise ValueError(
                    f"a gradient of shape {np.shape(gradient)} does not fit "
                    f"a parameter of shape {parameter.shape}"
                )
        for k, parameter in enumerate(self.params):
            if gradients[k] is not None and looked_up(is_trainable, parameter):
                gradient = np.asarray(gradients[k], parameter.dtype)
                if self.weight_decay != 0:
                    gradient = gradient + float(self.weight_decay) * parameter
                self._steps[k] += 1
                parameter -= self.lr * self._direction(k, gradient)


class SGD(_Optimizer):
    """Stochastic gradient descent, with or without momentum."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        if momentum < 0:
            raise ValueError("momentum cannot be negative")
        if nesterov and (momentum == 0 or dampening != 0):
            raise ValueError("nesterov needs a momentum, and no dampening")
        self.momentum, self.dampening, self.nesterov = momentum, dampening, nesterov
        self._velocities = self._zeros()

    def _direction(self, k: int, gradient: Any) -> Any:
        if self.momentum == 0:
            return gradient
        velocity, momentum = self._velocities[k], float(self.momentum)
        velocity *= momentum
        velocity += gradient * (1.0 if self._steps[k] == 1 else 1 - self.dampening)
        return gradient + momentum * velocity if self.nesterov else velocity


class Adam(_Optimizer):
    """Adam (Kingma and Ba). `weight_decay` is added to the gradient."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        super().__init__(params, lr, weight_decay)
        if eps < 0 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError("eps cannot be negative, and betas must be in [0, 1)")
        self.betas, self.eps = betas, eps
        self._means, self._squares = self._zeros(), self._zeros()

    def _direction(self, k: int, gradient: Any) -> Any:
        state = gradient, self._means[k], self._squares[k]
        if not np.iscomplexobj(self._means[k]):
            return self._scaled(self._steps[k], *state)
        real = self._scaled(self._steps[k], *[np.real(x) for x in state])
        return real + 1j * self._scaled(self._steps[k], *[np.imag(x) for x in state])

    def _scaled(self, steps: int, gradient: Any, mean: Any, square: Any) -> Any:
        """For real numbers, or for one part of complex ones. It updates the two averages."""
        first, second = self.betas
        mean += (1 - first) * (gradient - mean)
        square += (1 - second) * (gradient * gradient - square)
        return mean / (1 - first**steps) / (np.sqrt(square / (1 - second**steps)) + self.eps)

"""Two small functions for tests of the interface: a scalar loop and an array expression."""

import numpy as np


def square_until(x, bound=100.0):
    while x < bound:
        x = x * x
    return x


def logistic_loss(w, features, labels):
    margin = labels * (features @ w)
    return np.sum(np.log1p(np.exp(-margin))) + 0.5 * np.sum(w * w)


def logistic_inputs():
    rng = np.random.default_rng(0)
    return rng.normal(size=3), rng.normal(size=(5, 3)), np.array([1.0, -1.0, 1.0, 1.0, -1.0])


def logistic_gradient(w, features, labels):
    return w - features.T @ (labels / (1 + np.exp(labels * (features @ w))))

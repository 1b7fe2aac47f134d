"""An LSTM that predicts the next item of one sequence: small products and gates in a loop."""

import numpy as np

ARGNUMS = (0, 1, 2)


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(25)
    features, hidden = 32, 64
    weights = rng.standard_normal((4 * hidden, features + hidden)) / (features + hidden) ** 0.5
    readout = rng.standard_normal((features, hidden)) / hidden**0.5
    sequence = rng.standard_normal((max(2, round(500 * scale)), features))
    return weights, 0.1 * rng.standard_normal(4 * hidden), readout, sequence


def sigmoid(x):
    return 1.0 / (1.0 + np.exp(-x))


def objective(W, b, W_out, xs):
    H = W_out.shape[1]
    h = np.zeros(H)
    c = np.zeros(H)
    loss = 0.0
    for t in range(len(xs) - 1):
        z = W @ np.concatenate([xs[t], h]) + b
        i = sigmoid(z[:H])
        f = sigmoid(z[H : 2 * H])
        o = sigmoid(z[2 * H : 3 * H])
        g = np.tanh(z[3 * H :])
        c = f * c + i * g
        h = o * np.tanh(c)
        loss += np.mean((W_out @ h - xs[t + 1]) ** 2)
    return loss / (len(xs) - 1)

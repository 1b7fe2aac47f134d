"""An LSTM that predicts the next item of one sequence: small products and gates in a loop."""

import numpy as np
from workloads._support import kernel, simd_exp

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


@kernel
def hand_gradient(W, b, W_out, xs):
    """The gates are taped, and each weight's gradient is one product at the end."""
    steps, (features, H) = len(xs) - 1, W_out.shape
    given, gates = np.zeros((steps + 1, features + H)), np.empty((steps, 4 * H))
    cells, squashed = np.zeros((steps + 1, H)), np.empty((steps, H))
    given[:, :features] = xs
    for t in range(steps):
        z = np.dot(W, given[t], gates[t])
        for k in range(3 * H):
            z[k] = 1.0 / (1.0 + simd_exp(-z[k] - b[k]))
        last, offsets, h = z[3 * H :], b[3 * H :], given[t + 1, features:]
        for k in range(H):
            last[k] = 2.0 / (1.0 + simd_exp(-2.0 * (last[k] + offsets[k]))) - 1.0
        for k in range(H):
            cells[t + 1, k] = z[H + k] * cells[t, k] + z[k] * last[k]
        for k in range(H):
            squashed[t, k] = 2.0 / (1.0 + simd_exp(-2.0 * cells[t + 1, k])) - 1.0
        for k in range(H):
            h[k] = z[2 * H + k] * squashed[t, k]
    hidden = np.ascontiguousarray(given[1:, features:])
    misfit = hidden @ W_out.T - xs[1:]
    d_out = misfit * (2.0 / misfit.size)
    d_hidden, d_c, d_given = d_out @ W_out, np.zeros(H), np.zeros(features + H)
    for t in range(steps - 1, -1, -1):
        z = gates[t]
        for k in range(H):
            i, f, o, g, s = z[k], z[H + k], z[2 * H + k], z[3 * H + k], squashed[t, k]
            d_h = d_hidden[t, k] + d_given[features + k]
            d = d_c[k] + d_h * o * (1.0 - s * s)
            z[k], z[H + k] = d * g * i * (1.0 - i), d * cells[t, k] * f * (1.0 - f)
            z[2 * H + k], z[3 * H + k] = d_h * s * o * (1.0 - o), d * i * (1.0 - g * g)
            d_c[k] = d * f
        np.dot(z, W, d_given)
    return np.mean(misfit**2), (gates.T @ given[:-1], gates.sum(axis=0), d_out.T @ hidden)

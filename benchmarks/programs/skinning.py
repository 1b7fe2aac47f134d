"""A mesh moved by weighted bones, in forward mode: a thin product for each bone."""

import numpy as np
from workloads._support import kernel

import s2sad


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(42)
    n, bones = round(10_000 * scale), 22
    shape = bones, 4, 3
    return (
        rng.normal(size=shape),
        rng.normal(size=shape),
        rng.normal(size=(n, 4)),
        rng.random((n, bones)),
    )


def skin(transforms, points, weights):
    out = np.zeros((len(points), 3))
    for b in range(len(transforms)):
        out += (points @ transforms[b]) * weights[:, b : b + 1]
    return out


def moved(transforms, direction, points, weights):
    return s2sad.jvp(skin, (transforms, points, weights), (direction, None, None))


def derivative():
    return s2sad.jit(moved, backend="numba")


def sampled(result):
    return result[1]


def differences(transforms, direction, points, weights):
    ahead, behind = (skin(transforms + h * direction, points, weights) for h in (1e-6, -1e-6))
    return (ahead - behind) / 2e-6


@kernel
def by_hand(transforms, direction, points, weights):
    """One fused loop over the points for each bone, for just these widths."""
    n = len(points)
    out, d_out = np.zeros((n, 3)), np.zeros((n, 3))
    for b in range(len(transforms)):
        for i in range(n):
            for j in range(3):
                total = d_total = 0.0
                for k in range(4):
                    total += points[i, k] * transforms[b, k, j]
                    d_total += points[i, k] * direction[b, k, j]
                out[i, j] += total * weights[i, b]
                d_out[i, j] += d_total * weights[i, b]
    return out, d_out

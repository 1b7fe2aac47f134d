"""The sparse Jacobian of bundle adjustment with 200,000 observations, against its dense blocks."""

import numpy as np
from workloads import bundle

import s2sad

RTOL = 1e-6


def inputs(scale: float = 1) -> tuple:
    return bundle.inputs(scale * 200_000 / 31_843)


def residual(camera, point, weight, feature):
    return weight * (bundle.project(camera, point) - feature)


def residuals(cameras, points, weights, pairs, features):
    out = np.empty((len(weights), 2))
    for i in range(len(weights)):
        out[i] = residual(cameras[pairs[i, 0]], points[pairs[i, 1]], weights[i], features[i])
    return out, 1.0 - weights**2


def blocks(cameras, points, weights, pairs, features):
    out = np.empty((len(weights), 2, 15))
    for i in range(len(weights)):
        given = cameras[pairs[i, 0]], points[pairs[i, 1]], weights[i], features[i]
        out[i, :, :11], out[i, :, 11:14], out[i, :, 14] = s2sad.jacobian(residual, (0, 1, 2))(
            *given
        )
    return out


def _of_one_vector(x, cameras, points, pairs, features):
    first, second = cameras.size, cameras.size + points.size
    parts = x[:first].reshape(cameras.shape), x[first:second].reshape(points.shape), x[second:]
    return residuals(*parts, pairs, features)


def by_s2sad(cameras, points, weights, pairs, features):
    jacobian = s2sad.jacobian(_of_one_vector, sparse=True, backend="numba")
    x = np.concatenate([cameras.ravel(), points.ravel(), weights])
    return lambda: jacobian(x, cameras, points, pairs, features)


def by_blocks(*args):
    loop = s2sad.jit(blocks, backend="numba")
    return lambda: loop(*args)


def sampled(result):
    """The sums of the first rows."""
    return result[:40].sum(axis=1) if result.ndim == 2 else result[:20].sum(axis=2).ravel()


def differences(cameras, points, weights, pairs, features):
    def moved(h):
        return residuals(cameras + h, points + h, weights[:20] + h, pairs, features)[0].ravel()

    return (moved(1e-6) - moved(-1e-6)) / 2e-6

"""The gradients of a float32 network of 32, 64 and 10 units, for each of 1,024 examples."""

import numpy as np
from workloads._support import load_jax

import s2sad

RTOL = 1e-4


def inputs(scale: float = 1) -> tuple:
    rng, count = np.random.default_rng(5), round(1024 * scale)
    shapes = (64, 32), (64,), (10, 64), (10,)
    weights = tuple(rng.normal(0.0, 0.2, shape).astype(np.float32) for shape in shapes)
    return weights, *(rng.standard_normal((count, n), np.float32) for n in (32, 10))


def loss(weights, x, target, xp=np):
    first, bias, second, offset = weights
    return xp.sum((second @ xp.tanh(first @ x + bias) + offset - target) ** 2)


def by_s2sad(*args):
    slopes = s2sad.vmap(s2sad.grad(loss), (None, 0, 0), backend="numba")
    return lambda: slopes(*args)


def by_jax(*args):
    jax, jnp = load_jax()
    slopes = jax.jit(jax.vmap(jax.grad(lambda *given: loss(*given, jnp)), (None, 0, 0)))
    given = jax.device_put(args)
    return lambda: jax.block_until_ready(slopes(*given))


def sampled(result):
    return np.array([np.asarray(slopes)[:8].reshape(8, -1).sum(axis=1) for slopes in result])


def differences(weights, xs, targets):
    def moved(k, step):
        wide = [w.astype(float) + step * (j == k) for j, w in enumerate(weights)]
        return np.array([loss(wide, *example) for example in zip(xs[:8], targets, strict=False)])

    return np.array([(moved(k, 1e-6) - moved(k, -1e-6)) / 2e-6 for k in range(len(weights))])

"""The gradients of 10,000 adaptive solves of uneven length, by `vmap`."""

import numpy as np
from workloads import ode
from workloads._support import load_jax

import s2sad

MOST_STEPS = 100_000
RTOL = 1e-4


def inputs(scale: float = 1) -> tuple:
    rng, count = np.random.default_rng(3), round(10_000 * scale)
    params = np.array([1.0, 3.0]) + 0.05 * rng.standard_normal((count, 2))
    return params, np.array([1.5, 3.0]), np.exp(rng.uniform(np.log(0.05), np.log(3.0), count))


def by_s2sad(params, start, ends):
    slopes = s2sad.vmap(s2sad.grad(ode.objective), (0, None, 0, None), backend="numba")
    return lambda: slopes(params, start, ends, MOST_STEPS)


def by_jax(params, start, ends):
    """Forward mode through `while_loop`, which is faster than reversing a masked scan."""
    jax, jnp = load_jax()

    def objective(params, start, end):
        def step(state):
            u, v, t, dt, total = state
            h = jnp.minimum(dt, end - t)
            u_new, v_new, ratio = ode.trial_step(u, v, h, *params)
            accept = ratio <= 1.0
            taken = jnp.where(accept, h, 0.0)
            total += 0.5 * taken * (u**2 + u_new**2)
            dt = h * jnp.clip(0.9 * ratio ** (-1 / 6), 0.2, 5.0)
            return jnp.where(accept, u_new, u), jnp.where(accept, v_new, v), t + taken, dt, total

        return (
            jax.lax.while_loop(lambda state: state[2] < end, step, (*start, 0.0, 0.01, 0.0))[4]
            / end
        )

    slopes = jax.jit(jax.vmap(jax.jacfwd(objective), (0, None, 0)))
    given = jax.device_put((params, start, ends))
    return lambda: slopes(*given).block_until_ready()


def sampled(result):
    return np.asarray(result[:10])


def differences(params, start, ends):
    def slope(p, end, step):
        ahead, behind = (ode.objective(p + h, start, end, MOST_STEPS) for h in (step, -step))
        return (ahead - behind) / 2e-6

    rows = zip(params[:10], ends, strict=False)
    return np.array([[slope(p, end, step) for step in 1e-6 * np.eye(2)] for p, end in rows])

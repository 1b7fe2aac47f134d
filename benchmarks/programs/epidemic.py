"""An SEIR model under `solve_ivp`'s default method: 4 states, 6 parameters, 200 observations."""

import numpy as np
from scipy.integrate import solve_ivp

ARGNUMS = (0,)
TOLERANCES = (1e-4, 1e-3, 1e-3)
RTOL, ATOL = 1e-6, 1e-9


def inputs(scale: float = 1) -> tuple:
    days = np.linspace(0.0, 200.0 * scale, round(200 * scale))
    cases = 0.05 * np.exp(-(((days - 60.0) / 25.0) ** 2))
    return np.array([0.5, 0.25, 0.2, 0.01, 0.3, 1e-3]), days, cases


def objective(params, days, cases):
    contact, onset, recovery, waning, season, seed = params

    def rates(t, y):
        s, e, i, r = y
        infected = contact * (1 + season * np.cos(2 * np.pi * t / 365)) * s * i
        return [
            waning * r - infected,
            infected - onset * e,
            onset * e - recovery * i,
            recovery * i - waning * r,
        ]

    start = [1 - seed, 0.0, seed, 0.0]
    path = solve_ivp(rates, (0, days[-1]), start, t_eval=days, rtol=RTOL, atol=ATOL)
    return np.sum((path.y[2] - cases) ** 2)


def jax_objective(params, days, cases):
    import diffrax
    import jax.numpy as jnp

    contact, onset, recovery, waning, season, seed = params

    def rates(t, y, args):
        s, e, i, r = y
        infected = contact * (1 + season * jnp.cos(2 * jnp.pi * t / 365)) * s * i
        return jnp.array(
            [
                waning * r - infected,
                infected - onset * e,
                onset * e - recovery * i,
                recovery * i - waning * r,
            ]
        )

    path = diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Dopri5(),
        0.0,
        days[-1],
        None,
        jnp.array([1 - seed, 0.0, seed, 0.0]),
        saveat=diffrax.SaveAt(ts=days),
        stepsize_controller=diffrax.PIDController(rtol=RTOL, atol=ATOL),
        adjoint=diffrax.RecursiveCheckpointAdjoint(checkpoints=len(days)),
        max_steps=len(days),
    )
    return jnp.sum((path.ys[:, 2] - cases) ** 2)

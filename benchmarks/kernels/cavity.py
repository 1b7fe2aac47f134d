"""Lid-driven cavity flow by projection: sliced stencils, and Jacobi sweeps for the pressure."""

import numpy as np

ARGNUMS = (0, 1, 2)
RHO = 1.0


def inputs(scale: float = 1) -> tuple:
    rng = np.random.default_rng(23)
    n = round(64 * scale**0.5)
    u0, v0 = np.zeros((2, n, n))
    u0[1:-1, 1:-1], v0[1:-1, 1:-1] = 0.01 * rng.standard_normal((2, n - 2, n - 2))
    lid = np.sin(np.linspace(0.0, np.pi, n)) ** 2
    return u0, v0, lid, 0.05, 40, 30


def laplacian(f, h):
    return (f[1:-1, 2:] + f[1:-1, :-2] + f[2:, 1:-1] + f[:-2, 1:-1] - 4 * f[1:-1, 1:-1]) / h**2


def ddx(f, h):
    return (f[1:-1, 2:] - f[1:-1, :-2]) / (2 * h)


def ddy(f, h):
    return (f[2:, 1:-1] - f[:-2, 1:-1]) / (2 * h)


def solve_pressure(p, rhs, h, sweeps):
    for _ in range(sweeps):
        pn = p.copy()
        p[1:-1, 1:-1] = 0.25 * (
            pn[1:-1, 2:] + pn[1:-1, :-2] + pn[2:, 1:-1] + pn[:-2, 1:-1] - h**2 * rhs
        )
        p[:, 0] = p[:, 1]
        p[:, -1] = p[:, -2]
        p[0, :] = p[1, :]
        p[-1, :] = 0.0
    return p


def objective(u0, v0, lid, nu, steps, sweeps):
    h = 1.0 / (u0.shape[0] - 1)
    dt = 0.2 * h**2 / nu
    u = u0.copy()
    v = v0.copy()
    p = np.zeros_like(u)
    for _ in range(steps):
        u[-1, :] = lid
        un = u.copy()
        vn = v.copy()
        uc = un[1:-1, 1:-1]
        vc = vn[1:-1, 1:-1]
        u[1:-1, 1:-1] = uc + dt * (nu * laplacian(un, h) - uc * ddx(un, h) - vc * ddy(un, h))
        v[1:-1, 1:-1] = vc + dt * (nu * laplacian(vn, h) - uc * ddx(vn, h) - vc * ddy(vn, h))

        p = solve_pressure(p, RHO / dt * (ddx(u, h) + ddy(v, h)), h, sweeps)
        u[1:-1, 1:-1] -= dt / RHO * ddx(p, h)
        v[1:-1, 1:-1] -= dt / RHO * ddy(p, h)
    return 0.5 * RHO * np.sum(u**2 + v**2) * h**2

"""Solve a stiff reaction-diffusion system with a generated sparse Jacobian.

The Brusselator on a line has two chemicals at each point of a grid. An implicit solver needs the
Jacobian of their rates, and s2sad finds both its pattern and its entries from the loop below.
Run it with `python samples/stiff_ode.py`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.integrate

import s2sad

POINTS = 200
FEED, CONVERSION, DIFFUSION = 1.0, 3.0, 0.02
DURATION = 10.0


def brusselator(t: float, y: np.ndarray) -> np.ndarray:
    """`y` holds u at every point, then v. Both are held at their steady state beyond the ends."""
    n = len(y) // 2
    u, v = y[:n], y[n:]
    spread = DIFFUSION * (n + 1) ** 2
    rates = np.empty_like(y)
    for i in range(n):
        u_left, v_left = (u[i - 1], v[i - 1]) if i > 0 else (FEED, CONVERSION / FEED)
        u_right, v_right = (u[i + 1], v[i + 1]) if i < n - 1 else (FEED, CONVERSION / FEED)
        reaction = u[i] ** 2 * v[i] - CONVERSION * u[i]
        rates[i] = FEED - u[i] + reaction + spread * (u_left - 2 * u[i] + u_right)
        rates[n + i] = -reaction + spread * (v_left - 2 * v[i] + v_right)
    return rates


def solve(rates: Callable[..., Any], start: np.ndarray, jacobian: Any) -> tuple[np.ndarray, int]:
    """The final state, and the number of calls of `rates`, with those for finite differences."""
    calls = 0

    def counted(t: float, y: np.ndarray) -> Any:
        nonlocal calls
        calls += 1
        return rates(t, y)

    solution = scipy.integrate.solve_ivp(
        counted, (0.0, DURATION), start, "BDF", jac=jacobian, rtol=1e-6, atol=1e-8
    )
    if not solution.success:
        raise SystemExit(f"the solver failed: {solution.message}")
    return solution.y[:, -1], calls


def main() -> None:
    places = np.arange(1, POINTS + 1) / (POINTS + 1)
    start = np.concatenate([FEED + np.sin(2 * np.pi * places), np.full(POINTS, CONVERSION / FEED)])
    rates = s2sad.jit(brusselator)
    jacobian = s2sad.jacobian(brusselator, "y", sparse=True)

    matrix = jacobian(0.0, start)
    print(f"The Jacobian is {matrix.shape[0]} x {matrix.shape[1]}, with {matrix.nnz} entries.")

    generated, few = solve(rates, start, jacobian)
    estimated, many = solve(rates, start, None)
    print(f"Calls of the model with the generated Jacobian: {few}")
    print(f"Calls of the model with SciPy's finite differences: {many}")
    print(f"Largest gap between the two solutions: {np.abs(generated - estimated).max():.1e}")


if __name__ == "__main__":
    main()

"""Calibrate an epidemic model to case counts, with `solve_ivp` just as SciPy's users write it.

Run it with `python samples/calibrate_epidemic.py`.
"""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import s2sad

POPULATION = 100_000
DAYS = np.arange(1.0, 91.0)
TRUTH = {"contact rate": 0.45, "recovery rate": 0.15, "first cases": 20.0}


def sir(t: float, y: np.ndarray, contact: float, recovery: float) -> list[float]:
    susceptible, infected = y
    infections = contact * susceptible * infected / POPULATION
    return [-infections, infections - recovery * infected]


def infected(log_params: np.ndarray) -> np.ndarray:
    contact, recovery, first = np.exp(log_params)
    start = [POPULATION - first, first]
    path = solve_ivp(sir, (0, DAYS[-1]), start, t_eval=DAYS, args=(contact, recovery), rtol=1e-8)
    return path.y[1]


def deviance(log_params: np.ndarray, counts: np.ndarray) -> float:
    """Of Poisson counts, for each day."""
    expected = infected(log_params)
    return 2 * np.mean(expected - counts + counts * np.log(counts / expected))


def main() -> None:
    counts = np.random.default_rng(0).poisson(infected(np.log(list(TRUTH.values()))))
    guess = np.log([0.3, 0.1, 5.0])
    fit = minimize(s2sad.value_and_grad(deviance), guess, (counts,), "L-BFGS-B", jac=True)
    print(f"{fit.nfev} gradients brought the deviance to {fit.fun:.2f} for each day.")
    print(f"{'':15}{'fitted':>8}{'true':>8}")
    for (name, true), fitted in zip(TRUTH.items(), np.exp(fit.x), strict=True):
        print(f"{name:15}{fitted:8.3f}{true:8.3f}")


if __name__ == "__main__":
    main()

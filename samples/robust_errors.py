"""Fit an enzyme's kinetics, with standard errors that hold though the noise is uneven.

Each prediction solves the integrated Michaelis-Menten law by its own Newton iteration. The sandwich
estimate needs the gradient of every observation, which `vmap` gives in one call. Run it with
`python samples/robust_errors.py`.
"""

import numpy as np
from scipy import optimize

import s2sad

TRUTH = {"top rate": 1.2, "half saturation": 0.8}
REPEATS = 200


def substrate_left(p: np.ndarray, start: float, time: float) -> float:
    rate, half = p
    log_left, step = np.log(start), 1.0
    while abs(step) > 1e-12:
        excess = np.exp(log_left) - start + half * (log_left - np.log(start)) + rate * time
        step = excess / (np.exp(log_left) + half)
        log_left -= step
    return np.exp(log_left)


def squared_error(p: np.ndarray, start: float, time: float, measured: float) -> float:
    return 0.5 * (substrate_left(p, start, time) - measured) ** 2


def misfit(p: np.ndarray, *records: np.ndarray) -> float:
    return np.sum(s2sad.vmap(squared_error, (None, 0, 0, 0))(p, *records))


def main() -> None:
    rng, true = np.random.default_rng(0), np.array([*TRUTH.values()])
    starts, times = rng.uniform(0.5, 8.0, 1000), rng.uniform(0.2, 4.0, 1000)
    exact = s2sad.vmap(substrate_left, (None, 0, 0))(true, starts, times)
    value_and_slope = s2sad.value_and_grad(misfit)

    def experiment() -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        records = starts, times, exact * (1 + 0.05 * rng.normal(size=len(exact)))
        bounds = [(0.1, None)] * 2
        return optimize.minimize(
            value_and_slope, [1, 1], records, jac=True, bounds=bounds
        ).x, records

    fitted, records = experiment()
    scores = s2sad.vmap(s2sad.grad(squared_error), (None, 0, 0, 0))(fitted, *records)
    bread = np.linalg.inv(s2sad.hessian(misfit)(fitted, *records))
    robust = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))
    usual = np.sqrt(np.diag(bread) * 2 * value_and_slope(fitted, *records)[0] / (len(exact) - 2))
    spread = np.std([experiment()[0] for _ in range(REPEATS)], axis=0)

    print(f"Standard errors, beside the spread of {REPEATS} more experiments\n")
    print(f"{'':16}{'fitted':>8}{'usual':>8}{'robust':>8}{'spread':>8}")
    for name, *row in zip(TRUTH, fitted, usual, robust, spread, strict=True):
        print(f"{name:16}" + "".join(f"{x:8.4f}" for x in row))


if __name__ == "__main__":
    main()

"""Fit the lifetimes of pumps, of which a third were still running when the study ended.

The likelihood is written with `scipy.stats`, and its Hessian gives the standard errors. Run it with
`python samples/censored_fit.py`.
"""

import numpy as np
from scipy import optimize, stats

import s2sad

TRUTH = {"shape": 2.5, "scale": 1.6, "effect of load": 0.7}
END = 5.0  # years


def log_likelihood(p: np.ndarray, years: np.ndarray, failed: np.ndarray, load: np.ndarray) -> float:
    lifetime = stats.gamma(p[0], scale=p[1] * np.exp(-p[2] * load))
    return np.sum(np.where(failed, lifetime.logpdf(years), lifetime.logsf(years)))


def misfit(p: np.ndarray, *records: np.ndarray) -> float:
    return -log_likelihood(p, *records)


def main() -> None:
    rng = np.random.default_rng(0)
    shape, scale, effect = TRUTH.values()
    load = rng.normal(size=2000)
    lifetimes = rng.gamma(shape, scale * np.exp(-effect * load))
    records = np.minimum(lifetimes, END), lifetimes < END, load

    bounds = [(0.1, None), (0.1, None), (None, None)]
    fit = optimize.minimize(
        s2sad.value_and_grad(misfit), [1.0, 1.0, 0.0], records, jac=True, bounds=bounds
    )
    errors = np.sqrt(np.diag(np.linalg.inv(s2sad.hessian(misfit)(fit.x, *records))))

    print(f"{np.sum(lifetimes < END)} of {len(load)} pumps failed; {fit.nfev} gradients\n")
    print(f"{'':16}{'error':>8}{'fitted':>8}{'true':>8}")
    for (name, true), fitted, error in zip(TRUTH.items(), fit.x, errors, strict=True):
        print(f"{name:16}{error:8.3f}{fitted:8.3f}{true:8.3f}")


if __name__ == "__main__":
    main()

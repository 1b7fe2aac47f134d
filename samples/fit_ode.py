"""Fit a predator-prey model to noisy counts, differentiating through an adaptive integrator.

The model and the integrator are plain NumPy. Run it with `python samples/fit_ode.py`.
"""

import drawing
import numpy as np
import scipy.optimize

import s2sad

NAMES = ("prey growth", "predation", "predator death", "predator growth")
TRUTH = np.array([1.5, 1.0, 3.0, 1.0])
GUESS = np.array([1.2, 0.7, 2.5, 0.8])
START = np.array([2.0, 1.0])
TOLERANCE = 1e-7
NOISE = 0.05


def lotka_volterra(y: np.ndarray, p: np.ndarray) -> np.ndarray:
    return np.array([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[3] * y[0] - p[2])])


def advance(y: np.ndarray, p: np.ndarray, duration: float) -> np.ndarray:
    """Bogacki-Shampine 3(2): each step is retried until its error estimate is small enough."""
    left, h = duration, 0.01
    while left > 0.0:
        h = min(h, left)
        k1 = lotka_volterra(y, p)
        k2 = lotka_volterra(y + 0.5 * h * k1, p)
        k3 = lotka_volterra(y + 0.75 * h * k2, p)
        proposal = y + h / 9 * (2 * k1 + 3 * k2 + 4 * k3)
        k4 = lotka_volterra(proposal, p)
        error = h / 72 * np.sqrt(np.sum((6 * k2 + 8 * k3 - 5 * k1 - 9 * k4) ** 2))
        if error <= TOLERANCE:
            y = proposal
            left -= h
        h *= min(4.0, max(0.2, 0.8 * (TOLERANCE / (error + 1e-30)) ** (1 / 3)))
    return y


def misfit(p: np.ndarray, observed: np.ndarray, interval: float) -> float:
    """Mean squared distance between the model and observations taken `interval` apart."""
    y = START
    total = 0.0
    for row in observed:
        y = advance(y, p, interval)
        total += np.sum((y - row) ** 2)
    return total / len(observed)


def simulate(p: np.ndarray, count: int, interval: float) -> np.ndarray:
    rows = [START]
    for _ in range(count):
        rows.append(advance(rows[-1], p, interval))
    return np.array(rows[1:])


def observe(count: int, interval: float) -> np.ndarray:
    noise = np.random.default_rng(0).normal(0.0, NOISE, (count, 2))
    return simulate(TRUTH, count, interval) + noise


def draw(figure, fitted: np.ndarray, observed: np.ndarray, interval: float) -> None:
    axes, t = figure.subplots(), np.arange(1, 5 * len(observed) + 1) * interval / 5
    curves = simulate(fitted, len(t), t[0])
    for k, name in enumerate(("prey", "predators")):
        axes.plot(t[4::5], observed[:, k], f"C{k}o", label=f"{name}, counted")
        axes.plot(t, curves[:, k], f"C{k}", label=f"{name}, fitted")
    axes.set(xlabel="time", ylabel="population")
    figure.legend(loc="outside right upper")


def main() -> None:
    interval = 0.2
    data = observe(25, interval), interval
    value_and_gradient = s2sad.value_and_grad(misfit)

    print("== The generated adjoint ==\n")
    print(value_and_gradient.source(GUESS, *data))

    bounds = [(0.1, 10.0)] * len(GUESS)
    fit = scipy.optimize.minimize(value_and_gradient, GUESS, args=data, jac=True, bounds=bounds)
    if not fit.success:
        raise SystemExit(f"the fit failed: {fit.message}")
    print(f"\n== The fit: misfit {fit.fun:.5f} after {fit.nfev} gradients ==\n")
    print(f"{'':16}{'guess':>8}{'fitted':>8}{'true':>8}")
    for name, guess, fitted, true in zip(NAMES, GUESS, fit.x, TRUTH, strict=True):
        print(f"{name:16}{guess:8.3f}{fitted:8.3f}{true:8.3f}")

    print("\n== The gradient against finite differences ==\n")
    print(s2sad.check_grad(misfit, GUESS, *data))
    drawing.save("fit_ode.png", draw, fit.x, *data)


if __name__ == "__main__":
    main()

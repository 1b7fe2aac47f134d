"""Recover the orbits of two planets from the wobble of their star.

The model solves Kepler's equation by Newton's method, and keeps its parameters in namedtuples.
The gradient comes back in the same containers. Run it with `python samples/find_planets.py`.
"""

from typing import NamedTuple

import drawing
import numpy as np
import scipy.optimize

import s2sad


class Planet(NamedTuple):
    period: float  # days
    passage: float  # the time of closest approach
    eccentricity: float
    omega: float
    amplitude: float  # metres a second

    def velocity(self, t: np.ndarray) -> np.ndarray:
        e = self.eccentricity
        anomaly = solve_kepler(2 * np.pi * (t - self.passage) / self.period, e)
        angle = 2 * np.arctan(np.sqrt((1 + e) / (1 - e)) * np.tan(anomaly / 2))
        return self.amplitude * (np.cos(angle + self.omega) + e * np.cos(self.omega))


TRUTH = [Planet(4.23, 0.7, 0.15, 1.0, 12.0), Planet(17.9, 3.1, 0.42, -0.6, 5.0)]
GUESS = [Planet(4.2, 0.9, 0.1, 1.2, 10.0), Planet(18.3, 2.5, 0.3, -0.4, 4.0)]
BOUNDS = Planet((1, 100), (None, None), (0, 0.9), (None, None), (0, None))
NOISE = 0.2


def solve_kepler(mean_anomaly: np.ndarray, e: float) -> np.ndarray:
    anomaly = mean_anomaly + 0.85 * e * np.sign(np.sin(mean_anomaly))
    while True:
        step = (anomaly - e * np.sin(anomaly) - mean_anomaly) / (1 - e * np.cos(anomaly))
        anomaly -= step
        if np.abs(step).max() < 1e-12:
            return anomaly


def chi_squared(planets: list[Planet], t: np.ndarray, seen: np.ndarray) -> float:
    model = sum(planet.velocity(t) for planet in planets)
    return np.mean(((model - seen) / NOISE) ** 2)


def as_planets(vector: np.ndarray) -> list[Planet]:
    return [Planet(*row) for row in vector.reshape(-1, len(Planet._fields))]


def draw(figure, planets: list[Planet], t: np.ndarray, seen: np.ndarray) -> None:
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    days = np.linspace(t[0], t[-1], 1000)
    top.plot(days, sum(planet.velocity(days) for planet in planets), label="fitted")
    top.plot(t, seen, "k.", label="seen")
    top.set(ylabel="velocity (m/s)")
    bottom.plot(t, seen - sum(planet.velocity(t) for planet in planets), "k.")
    bottom.set(xlabel="days", ylabel="residual")
    figure.legend(loc="outside right upper")


def main() -> None:
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 60, 200))
    seen = sum(planet.velocity(t) for planet in TRUTH) + rng.normal(0, NOISE, t.size)
    value_and_gradient = s2sad.value_and_grad(chi_squared)

    def objective(vector: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = value_and_gradient(as_planets(vector), t, seen)
        return value, np.ravel(gradient)

    fit = scipy.optimize.minimize(objective, np.ravel(GUESS), jac=True, bounds=[*BOUNDS] * 2)
    print(f"chi squared per point: {fit.fun:.2f}, after {fit.nfev} gradients")
    for found, true in zip(as_planets(fit.x), TRUTH, strict=True):
        print(f"\n{'':14}{'fitted':>8}{'true':>8}")
        for name, fitted, wanted in zip(Planet._fields, found, true, strict=True):
            print(f"{name:14}{fitted:8.3f}{wanted:8.3f}")
    drawing.save("find_planets.png", draw, as_planets(fit.x), t, seen)


if __name__ == "__main__":
    main()

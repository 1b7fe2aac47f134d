"""Map a plate's thermal conductivity from the temperatures that a few heaters produce in it.

The model assembles a sparse matrix and calls `spsolve`, as it would without s2sad. The gradient by
every cell's conductivity reuses that factorisation. Run it with `python samples/conductivity.py`.
"""

import drawing
import numpy as np
import scipy.optimize
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

import s2sad

SIZE = 24
NOISE, SMOOTHING = 0.001, 0.2
CELLS = np.arange(SIZE * SIZE).reshape(SIZE, SIZE)
SENSORS = CELLS[1::3, 1::3].ravel()
HEATERS = np.eye(CELLS.size)[:, CELLS[3::8, 3::8].ravel()]  # a column for each experiment

# From the cells to the faces between them. Beyond the plate's edge, the temperature is zero.
STEP = sp.eye_array(SIZE + 1, SIZE) - sp.eye_array(SIZE + 1, SIZE, k=-1)
GRADIENT = sp.vstack([sp.kron(STEP, sp.eye_array(SIZE)), sp.kron(sp.eye_array(SIZE), STEP)], "csr")
AVERAGE = sp.diags_array(1 / abs(GRADIENT).sum(axis=1)) @ abs(GRADIENT)


def temperatures(log_k: np.ndarray) -> np.ndarray:
    """At each sensor, in each experiment."""
    conductance = 1 / (AVERAGE @ np.exp(-log_k))
    stiffness = GRADIENT.T @ sp.diags_array(conductance) @ GRADIENT
    return spsolve(stiffness.tocsc(), HEATERS)[SENSORS]


def misfit(log_k: np.ndarray, readings: np.ndarray) -> float:
    roughness = np.sum((GRADIENT @ log_k) ** 2)
    return np.mean((temperatures(log_k) - readings) ** 2) / NOISE**2 + SMOOTHING * roughness


def true_log_conductivity() -> np.ndarray:
    """A patch that conducts well, and one that insulates."""
    y, x = np.indices(CELLS.shape)
    good, poor = (np.exp(-((y - a) ** 2 + (x - b) ** 2) / 16) for a, b in ((8, 8), (15, 16)))
    return (good - 0.8 * poor).ravel()


def draw(figure, truth: np.ndarray, found: np.ndarray) -> None:
    maps = figure.subplots(1, 2)
    for axes, log_k, title in zip(maps, (truth, found), ("true", "recovered"), strict=True):
        image = axes.imshow(log_k.reshape(CELLS.shape), cmap="RdBu_r", vmin=-1, vmax=1)
        axes.plot(SENSORS % SIZE, SENSORS // SIZE, "k.")
        axes.set(title=f"{title} log conductivity", xticks=[], yticks=[])
    figure.colorbar(image, ax=maps, shrink=0.7)


def main() -> None:
    truth, start = true_log_conductivity(), np.zeros(CELLS.size)
    clean = temperatures(truth)
    readings = clean + np.random.default_rng(0).normal(0, NOISE, clean.shape)
    fit = scipy.optimize.minimize(
        s2sad.value_and_grad(misfit, backend="numpy"),  # so few calls would not repay compiling
        start,
        (readings,),
        method="L-BFGS-B",
        jac=True,
        options={"maxiter": 60},
    )
    error = np.linalg.norm(fit.x - truth) / np.linalg.norm(truth)
    first = misfit(start, readings)
    print(f"misfit {first:.1f} -> {fit.fun:.1f} in {fit.nfev} gradients of {fit.x.size} cells")
    print(f"error in the patches: {error:.1%}")
    drawing.save("conductivity.png", draw, truth, fit.x)


if __name__ == "__main__":
    main()

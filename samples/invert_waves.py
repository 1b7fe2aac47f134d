"""Map the speed of sound inside a plate from the pulses heard round its edge.

This is full-waveform inversion: every one of the grid's speeds is a parameter, and one gradient
through the time stepping gives all their slopes. Run it with `python samples/invert_waves.py`.
"""

import drawing
import numpy as np
import scipy.optimize

import s2sad

SIZE, STEPS = 32, 130
STEP = 0.5  # in the time that a wave of speed 1 takes to cross a cell
NOISE, SMOOTHING = 0.002, 0.01
ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
SENSORS = np.rint(SIZE / 2 - 0.5 + 13 * np.array([np.sin(ANGLES), np.cos(ANGLES)])).astype(int)
SOURCES = SENSORS[:, ::6]


def listen(speed: np.ndarray) -> np.ndarray:
    """What each sensor hears from each source, at each time. The plate's edges are held still."""
    shots = np.arange(SOURCES.shape[1])
    u = np.zeros((len(shots), SIZE, SIZE))
    v = np.zeros_like(u)
    stiffness = STEP * speed[1:-1, 1:-1] ** 2
    heard = np.empty((STEPS, len(shots), len(ANGLES)))
    for t in range(STEPS):
        around = u[:, 2:, 1:-1] + u[:, :-2, 1:-1] + u[:, 1:-1, 2:] + u[:, 1:-1, :-2]
        v[:, 1:-1, 1:-1] += stiffness * (around - 4 * u[:, 1:-1, 1:-1])
        phase = (t * STEP - 9) / 3
        v[shots, SOURCES[0], SOURCES[1]] += (1 - 2 * phase**2) * np.exp(-(phase**2))
        u += STEP * v
        heard[t] = u[:, SENSORS[0], SENSORS[1]]
    return heard


def misfit(speeds: np.ndarray, recording: np.ndarray) -> float:
    speed = speeds.reshape(SIZE, SIZE)
    roughness = np.sum((speed[1:] - speed[:-1]) ** 2) + np.sum((speed[:, 1:] - speed[:, :-1]) ** 2)
    return np.mean((listen(speed) - recording) ** 2) / NOISE**2 + SMOOTHING * roughness / NOISE


def true_speed() -> np.ndarray:
    """A fast patch and a slow one."""
    y, x = np.indices((SIZE, SIZE))
    fast, slow = (np.exp(-((y - a) ** 2 + (x - b) ** 2) / 14) for a, b in ((12, 12), (19, 20)))
    return 1 + 0.15 * fast - 0.12 * slow


def draw(figure, truth: np.ndarray, found: np.ndarray, history: list[float]) -> None:
    *maps, curve = figure.subplots(1, 3)
    for axes, speed, title in zip(maps, (truth, found), ("true", "recovered"), strict=True):
        image = axes.imshow(speed, cmap="RdBu", vmin=0.85, vmax=1.15)
        axes.plot(*SENSORS[::-1], "k.")
        axes.plot(*SOURCES[::-1], "k*", markersize=10)
        axes.set(title=f"{title} speed", xticks=[], yticks=[])
    figure.colorbar(image, ax=maps, shrink=0.7)
    curve.semilogy(history)
    curve.set(xlabel="iteration", ylabel="misfit")


def main() -> None:
    truth = true_speed()
    clean = listen(truth)
    recording = clean + np.random.default_rng(0).normal(0, NOISE, clean.shape)
    start = np.ones(truth.size)
    history = [misfit(start, recording)]
    fit = scipy.optimize.minimize(
        s2sad.value_and_grad(misfit, backend="numpy"),  # so few calls would not repay compiling
        start,
        (recording,),
        jac=True,
        bounds=scipy.optimize.Bounds(0.7, 1.3),  # past 1.4, the time step is unstable
        callback=lambda intermediate_result: history.append(intermediate_result.fun),
        options={"maxiter": 40},
    )
    found = fit.x.reshape(truth.shape)
    error = np.linalg.norm(found - truth) / np.linalg.norm(truth - 1)
    print(
        f"misfit {history[0]:.1f} -> {fit.fun:.1f} in {fit.nfev} gradients of {fit.x.size} speeds"
    )
    print(f"error in the patches: {error:.1%}")
    drawing.save("invert_waves.png", draw, truth, found, history)


if __name__ == "__main__":
    main()

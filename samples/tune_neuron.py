"""Find the ion-channel conductances of a neuron from a recording of its voltage.

The simulator is a handful of classes that keep their state on `self`, and the objective appends
to a history. Nothing in them knows of derivatives. Run it with `python samples/tune_neuron.py`.
"""

import math
from dataclasses import dataclass

import drawing
import numpy as np
import scipy.optimize

import s2sad

TRUTH = {"sodium": 120.0, "potassium": 36.0, "leak": 0.3}
GUESS = {"sodium": 90.0, "potassium": 45.0, "leak": 0.5}
STEP = 0.05  # milliseconds
history: list[float] = []


@dataclass
class Gate:
    half: float
    slope: float
    tau: float
    power: int = 1
    state: float | None = None

    def update(self, voltage: float) -> None:
        target = 1 / (1 + math.exp((self.half - voltage) / self.slope))
        if self.state is None:
            self.state = target
        self.state += (target - self.state) * (1 - math.exp(-STEP / self.tau))


class Channel:
    def __init__(self, largest: float, reversal: float, *gates: Gate) -> None:
        self.largest, self.reversal, self.gates = largest, reversal, gates

    def conductance(self, voltage: float) -> float:
        for gate in self.gates:
            gate.update(voltage)
        return self.largest * math.prod(gate.state**gate.power for gate in self.gates)


class Neuron:
    def __init__(self, sodium: float, potassium: float, leak: float) -> None:
        self.voltage = -65.0
        self.channels = [
            Channel(sodium, 50.0, Gate(-40, 9, 0.2, power=3), Gate(-62, -7, 2.0)),
            Channel(potassium, -77.0, Gate(-53, 15, 3.0, power=4)),
            Channel(leak, -54.4),
        ]

    def step(self, current: float) -> float:
        opened = [(c.conductance(self.voltage), c.reversal) for c in self.channels]
        drive = current + sum(g * reversal for g, reversal in opened)
        self.voltage = (self.voltage + STEP * drive) / (1 + STEP * sum(g for g, _ in opened))
        return self.voltage


def record(conductances: dict[str, float], stimulus: np.ndarray) -> np.ndarray:
    cell = Neuron(**conductances)
    return np.array([cell.step(current) for current in stimulus])


def misfit(logs: np.ndarray, stimulus: np.ndarray, recording: np.ndarray) -> float:
    trace = record(dict(zip(GUESS, np.exp(logs), strict=True)), stimulus)
    loss = np.mean((trace - recording) ** 2)
    history.append(loss)
    return loss


def draw(figure, logs: np.ndarray, stimulus: np.ndarray, recording: np.ndarray) -> None:
    axes, t = figure.subplots(), STEP * np.arange(len(stimulus))
    axes.plot(t, recording, "k.", label="recorded")
    axes.plot(t, record(GUESS, stimulus), "--", label="first guess")
    axes.plot(t, record(dict(zip(GUESS, np.exp(logs), strict=True)), stimulus), label="fitted")
    axes.set(xlabel="milliseconds", ylabel="millivolts")
    axes.legend()


def main() -> None:
    t = np.arange(0, 12, STEP)
    stimulus = np.where(t > 1, 25.0, 0.0)
    recording = record(TRUTH, stimulus) + np.random.default_rng(0).normal(0, 0.2, t.size)
    start = np.log(list(GUESS.values()))
    fit = scipy.optimize.minimize(
        s2sad.value_and_grad(misfit), start, (stimulus, recording), jac=True, method="L-BFGS-B"
    )
    print(f"misfit {history[0]:.2f} -> {history[-1]:.2f} in {len(history)} gradients\n")
    print(f"{'':12}{'guess':>8}{'fitted':>8}{'true':>8}")
    for name, fitted in zip(GUESS, np.exp(fit.x), strict=True):
        print(f"{name:12}{GUESS[name]:8.2f}{fitted:8.2f}{TRUTH[name]:8.2f}")
    drawing.save("tune_neuron.png", draw, fit.x, stimulus, recording)


if __name__ == "__main__":
    main()

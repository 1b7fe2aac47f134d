"""A case as a scalar loss, and that loss's value and slopes found without s2sad."""

import copy
import importlib.util
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from survey import Case

STEP = 1e-5  # relative to each entry of the point


class BadCase(Exception):
    """Finite differences cannot judge this case."""


def load(path: Path) -> ModuleType:
    """Import a file, under a name that cannot hide the package that it is named after."""
    spec = importlib.util.spec_from_file_location(f"survey_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def float_outputs(out: Any, spelling: str = "out") -> Iterator[tuple[str, np.ndarray]]:
    """Each real number or array in a result, with the expression that selects it."""
    if isinstance(out, dict) or hasattr(out, "columns"):
        for key in out:
            yield from float_outputs(out[key], f"{spelling}[{key!r}]")
    elif isinstance(out, tuple | list):
        for index, item in enumerate(out):
            yield from float_outputs(item, f"{spelling}[{index}]")
    elif np.iscomplexobj(out):
        yield f"np.real({spelling})", np.asarray(out).real
        yield f"np.imag({spelling})", np.asarray(out).imag
    elif np.asarray(out).dtype.kind == "f":
        yield spelling, np.asarray(out)


def weighted_loss(case: Case, folder: Path) -> Callable[..., float]:
    """A fixed random weighting of the case's float outputs, in which each is of order one.

    It is written out as the few lines that a user would write, so that the compiler is not
    judged on the harness's own recursion over results.
    """
    random = np.random.default_rng(0)
    weights, terms = {}, []
    for index, (spelling, out) in enumerate(float_outputs(plainly(case.function, case.point))):
        size = np.abs(out).sum()
        if not np.isfinite(size):
            raise BadCase(f"{spelling} is not finite")
        # An output that is zero but for rounding must not be magnified.
        weight = random.uniform(0.5, 1.5, out.shape) / (size if size > 1e-12 else 1.0)
        weights[f"w{index}"] = weight if out.ndim else float(weight)
        terms.append(f"np.sum(w{index} * {spelling})" if out.ndim else f"w{index} * {spelling}")
    if not terms:
        raise BadCase("no output is a float")
    names = ", ".join(f"x{index}" for index in range(len(case.point)))
    path = folder / "loss.py"
    path.write_text(
        f"import numpy as np\n\n\ndef loss({names}):\n"
        f"    out = function({names})\n    return {' + '.join(terms)}\n"
    )
    module = load(path)
    vars(module).update(weights, function=case.function)
    return module.loss


def plainly(function: Callable[..., Any], point: Any) -> Any:
    return function(*copy.deepcopy(point))


def flat(arguments: Any) -> np.ndarray:
    return np.concatenate([np.ravel(argument) for argument in arguments])


class Oracle:
    """Central differences by every entry of the point, which must agree at two steps.

    Slopes are by the relative change of an entry, so that pascals and radians weigh alike.
    """

    def __init__(self, loss: Callable[..., float], point: tuple[Any, ...]) -> None:
        self.loss, self.point = loss, point
        self.value = float(plainly(loss, point))
        entries = flat(point)
        self.scales = np.where(entries == 0, 1.0, np.abs(entries))
        coarse, coarse_bend = self._differences(STEP)
        fine, fine_bend = self._differences(STEP / 2)
        self.slopes = (4 * fine - coarse) / 3
        self.tolerance = 1e-5 * np.abs(fine) + 1e-7 * np.abs(fine).max() + 1e-8
        if not np.all(np.abs(fine - coarse) <= self.tolerance / 2):
            raise BadCase("finite differences change with the step")
        if not np.all(np.abs(2 * fine_bend - coarse_bend) <= 10 * self.tolerance):
            raise BadCase("the point is on a kink")
        if np.abs(fine).max() < 1e-5:
            raise BadCase("the gradient is too small to check")

    def disagreement(self, value: float, gradient: tuple[Any, ...]) -> str:
        """What is wrong with a value and gradient, or nothing."""
        if not abs(value - self.value) <= 1e-8 * max(1.0, abs(self.value)):
            return f"the value is {value:.12g}, not {self.value:.12g}"
        for index, (part, argument) in enumerate(zip(gradient, self.point, strict=True)):
            if part is None or np.shape(part) != np.shape(argument):
                return f"the gradient by argument {index} has not its shape"
        found, expected = flat(gradient), self.slopes / self.scales
        excess = np.abs(found - expected) * self.scales / self.tolerance
        worst = np.argmax(excess)  # the first NaN, if there is one
        if not excess[worst] <= 1:
            return f"gradient entry {worst} is {found[worst]:.8g}, not {expected[worst]:.8g}"
        return ""

    def _differences(self, step: float) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the two one-sided slopes, and the gap between them."""
        moves = np.diag(step * self.scales)
        ahead = np.array([self._loss_after(move) for move in moves])
        behind = np.array([self._loss_after(-move) for move in moves])
        return (ahead - behind) / (2 * step), (ahead + behind - 2 * self.value) / step

    def _loss_after(self, move: np.ndarray) -> float:
        parts = np.split(move, np.cumsum([np.size(argument) for argument in self.point])[:-1])
        point = []
        for argument, part in zip(self.point, parts, strict=True):
            moved = np.asarray(argument) + part.reshape(np.shape(argument))
            point.append(moved if isinstance(argument, np.ndarray) else moved.tolist())
        return float(self.loss(*point))

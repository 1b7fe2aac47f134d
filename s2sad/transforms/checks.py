"""`check_grad`: compare derivatives with finite differences of the plain function."""

from __future__ import annotations

import copy
import inspect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.transforms.api import grad, vjp
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.finite_differences import Measurement, Slope, estimate_slope
from s2sad.transforms.trees import Path, leaves, map_leaves

_DEFAULT_SAMPLES = 100
_FLOAT64_EPSILON = float(np.finfo(np.float64).eps)
# The spread of the differences excuses noise up to this size, and so never a jump.
_LARGEST_NOISE = 1e-8


@dataclass(frozen=True)
class CheckReport:
    """What `check_grad` found. `entry` is the one that came closest to failing, or failed most."""

    function: str
    order: int
    checked: int
    total: int
    failed: int
    entry: str
    derivative: float
    finite_difference: float
    tolerance: float

    def __str__(self) -> str:
        subject = "gradient" if self.order == 1 else "second derivative"
        verdict = f"disagrees with finite differences at {self.failed} of"
        if not self.failed:
            verdict = "agrees with finite differences at"
        sampled = f", sampled from {self.total}" if self.checked < self.total else ""
        rows = [
            f"the {subject} of {self.function} {verdict} {self.checked} "
            f"{'entry' if self.checked == 1 else 'entries'}{sampled}",
            f"  worst entry:        {self.entry}",
            f"  derivative:         {self.derivative:.10g}",
            f"  finite differences: {self.finite_difference:.10g}",
            f"  difference:         {abs(self.derivative - self.finite_difference):.2g}"
            f" (allowed: {self.tolerance:.2g})",
        ]
        if self.failed:
            rows.append("  hint: they also differ at a kink or a jump, and under stop_gradient")
        return "\n".join(rows)

    __repr__ = __str__


def check_grad(
    f: Callable[..., Any],
    *args: Any,
    argnums: int | str | tuple[int | str, ...] = 0,
    order: int = 1,
    samples: int | None = None,
    step: float | None = None,
    rtol: float | None = None,
    backend: str = "auto",
) -> CheckReport:
    """Check the gradient of `f` at `args` against finite differences taken in float64.

    `order=2` goes on to check the derivative of the gradient, along a fixed random direction.
    At most `samples` entries are checked (100 by default), the same ones on every run. `step`
    fixes the absolute step, which is otherwise chosen per entry. `rtol` defaults to 1e-6, or to
    1e-3 where float32 is involved. Given a derivative, this checks its `primal`.

    Returns a report, or raises `AssertionError` with one that names the worst entry.
    """
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    for option, value in (("samples", samples), ("step", step), ("rtol", rtol)):
        if value is not None and not value > 0:
            raise ValueError(f"{option} must be positive, not {value!r}")
    primal = f.primal if isinstance(f, Derivative) else f
    args, names = _chosen_arguments(primal, args, argnums)
    name = getattr(primal, "__name__", type(primal).__name__)
    check = _Check(name, args, names, samples or _DEFAULT_SAMPLES, step, rtol)

    gradient_of = grad(primal, argnums=tuple(names), backend=backend)
    gradients = gradient_of(*_fresh(args))
    report = check.run(1, gradients, lambda point: _sum_of_entries(primal(*point)))
    if order == 1:
        return report

    direction = _random_like(gradients)
    _, pullback = vjp(gradient_of, *_fresh(args), argnums=tuple(names), backend=backend)
    return check.run(
        2, pullback(direction), lambda point: _sum_of_entries(gradient_of(*point), direction)
    )


def _chosen_arguments(
    f: Callable[..., Any], args: tuple[Any, ...], argnums: int | str | tuple[int | str, ...]
) -> tuple[tuple[Any, ...], dict[int, str]]:
    """`args` with any defaults that are needed, and the chosen ones' names by position."""
    signature = inspect.signature(f)
    bound = signature.bind(*args)
    bound.apply_defaults()
    positional = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
    positional += [f"argument {position}" for position in range(len(positional), len(args))]
    names = {}
    for chosen in argnums if isinstance(argnums, tuple) else (argnums,):
        if chosen not in [*positional, *range(-len(positional), len(positional))]:
            raise ValueError(f"argnums has {chosen!r}, which is not among {positional}")
        position = positional.index(chosen if isinstance(chosen, str) else positional[chosen])
        names[position] = positional[position]
    return bound.args[: max(len(args), max(names, default=0) + 1)], names


@dataclass(frozen=True)
class _Entry:
    """One number in the arguments, and the derivative that is claimed for it."""

    path: Path
    index: tuple[int, ...]
    label: str
    claimed: float


@dataclass(frozen=True)
class _Check:
    function: str
    args: tuple[Any, ...]
    names: dict[int, str]
    samples: int
    step: float | None
    rtol: float | None

    def run(
        self, order: int, gradients: Sequence[Any], measure: Callable[[Any], Measurement]
    ) -> CheckReport:
        """Compare `gradients` with the slopes of `measure`, a function of the argument tuple."""
        claimed = {
            (f"[{position}]", *path): np.asarray(leaf)
            for position, gradient in zip(self.names, gradients, strict=True)
            for path, leaf in leaves(gradient).items()
            if leaf is not None
        }
        entries = self._sample(claimed)
        if not entries:
            raise ValueError("nothing to check: the chosen arguments hold no numbers")
        point = map_leaves(lambda path, leaf: _widened(leaf, path in claimed), self.args)
        # Also lets the function's own error through, which a step would take for a domain's edge.
        measure(_fresh(point))
        epsilon = max(map(_epsilon, leaves(self.args).values()))
        rtol = self.rtol or _default_rtol(epsilon)
        largest = max(np.abs(a[np.isfinite(a)]).max(initial=0.0) for a in claimed.values())

        rows = []
        for entry in entries:
            slope = self._slope(measure, point, entry, rtol)
            tolerance = _tolerance(slope, rtol, epsilon, float(largest))
            error = abs(entry.claimed - slope.value)
            excess = error / tolerance if math.isfinite(error) else math.inf
            rows.append((excess, entry, slope, tolerance))
        _, entry, slope, tolerance = max(rows, key=lambda row: row[0])
        report = CheckReport(
            function=self.function,
            order=order,
            checked=len(entries),
            total=sum(array.size for array in claimed.values()),
            failed=sum(row[0] > 1 for row in rows),
            entry=entry.label,
            derivative=entry.claimed,
            finite_difference=slope.value,
            tolerance=tolerance,
        )
        if report.failed:
            raise AssertionError(report)
        return report

    def _sample(self, claimed: dict[Path, Any]) -> list[_Entry]:
        """Dealt from each array in turn, so that a large one cannot crowd out a small one."""
        rng = np.random.default_rng(0)
        names = {f"[{position}]": name for position, name in self.names.items()}
        piles = [
            [(path, flat) for flat in rng.choice(a.size, min(a.size, self.samples), replace=False)]
            for path, a in claimed.items()
        ]
        rng.shuffle(piles)
        dealt = filter(None, itertools.chain(*itertools.zip_longest(*piles)))
        entries = []
        for path, flat in itertools.islice(dealt, self.samples):
            index = tuple(map(int, np.unravel_index(flat, claimed[path].shape)))
            label = names[path[0]] + "".join(path[1:]) + (str(list(index)) if index else "")
            entries.append(_Entry(path, index, label, float(claimed[path][index])))
        return entries

    def _slope(
        self, measure: Callable[[Any], Measurement], point: Any, entry: _Entry, rtol: float
    ) -> Slope:
        def measure_at(value: float) -> Measurement:
            def moved(path: Path, leaf: Any) -> Any:
                if path != entry.path:
                    return leaf
                if not isinstance(leaf, np.ndarray):
                    return type(leaf)(value)
                leaf[entry.index] = value
                return leaf

            return measure(map_leaves(moved, _fresh(point)))

        start = float(np.asarray(leaves(point)[entry.path])[entry.index])
        return estimate_slope(measure_at, start, rtol, self.step)


def _default_rtol(epsilon: float) -> float:
    if epsilon <= _FLOAT64_EPSILON:
        return 1e-6
    return max(1e-3, 50 * epsilon)


def _tolerance(slope: Slope, rtol: float, epsilon: float, largest: float) -> float:
    noise = slope.rounding + min(10 * slope.spread, _LARGEST_NOISE)
    # An entry that is a difference of large terms carries their rounding errors.
    cancellation = 100 * epsilon * largest
    if abs(slope.value) <= noise:
        cancellation += 10 * epsilon
    return rtol * abs(slope.value) + noise + cancellation


def _sum_of_entries(result: Any, weights: Any = None) -> Measurement:
    weight_of = leaves(weights) if weights is not None else {}
    value = rounding = 0.0
    for path, leaf in leaves(result).items():
        if isinstance(leaf, complex):
            raise ValueError("the function's value is complex")
        if _is_real(leaf):
            terms = np.asarray(leaf, dtype=np.float64) * weight_of.get(path, 1.0)
            value += float(np.sum(terms))
            rounding += 10 * _epsilon(leaf) * float(np.sum(np.abs(terms)))
    return Measurement(value, rounding)


def _is_real(leaf: Any, kinds: str = "biuf") -> bool:
    is_numeric = isinstance(leaf, int | float) or hasattr(leaf, "__array__")
    return is_numeric and np.asarray(leaf).dtype.kind in kinds


def _epsilon(leaf: Any) -> float:
    if not _is_real(leaf, "f"):
        return _FLOAT64_EPSILON
    return max(_FLOAT64_EPSILON, float(np.finfo(np.asarray(leaf).dtype).eps))


def _widened(leaf: Any, is_differentiated: bool) -> Any:
    if type(leaf) in (bool, int, float):
        return float(leaf) if is_differentiated else leaf
    if isinstance(leaf, np.ndarray | np.generic):
        is_widened = is_differentiated or leaf.dtype.kind == "f"
        return leaf.astype(np.float64) if is_widened else leaf
    return np.array(leaf, dtype=np.float64) if is_differentiated else leaf


def _fresh(args: Any) -> Any:
    """Copies of what a call may change, so that every call starts from the same state."""
    mutable = np.ndarray | np.random.Generator | np.random.RandomState
    return map_leaves(lambda _, x: copy.deepcopy(x) if isinstance(x, mutable) else x, args)


def _random_like(gradients: Any) -> Any:
    rng = np.random.default_rng(1)

    def draw(_: Path, leaf: Any) -> Any:
        if isinstance(leaf, np.ndarray):
            return np.asarray(rng.standard_normal(leaf.shape), dtype=leaf.dtype)
        return None if leaf is None else type(leaf)(rng.standard_normal())

    return map_leaves(draw, gradients)

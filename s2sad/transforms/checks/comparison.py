"""Judging claimed derivatives against finite differences, and the report of it."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.transforms.checks import entries
from s2sad.transforms.checks.entries import Entry
from s2sad.transforms.checks.finite_differences import Floats, Measurement, Slope, estimate_slope
from s2sad.transforms.derivative import Derivative
from s2sad.transforms.trees import leaves, map_leaves

# The spread of the differences excuses noise up to this size, and so never a jump.
_LARGEST_NOISE = 1e-8
_DEFAULT_SAMPLES = 100


@dataclass(frozen=True)
class CheckReport:
    """What a checker found. `entry` is the one that came closest to failing, or failed most."""

    function: str
    order: int
    checked: int
    total: int
    failed: int
    entry: str
    derivative: float
    finite_difference: float
    tolerance: float
    subject: str
    modes: tuple[str, ...] = ("reverse",)

    def __str__(self) -> str:
        verdict = f"disagrees with finite differences at {self.failed} of"
        if not self.failed:
            verdict = "agrees with finite differences at"
        sampled = f", sampled from {self.total}" if self.checked < self.total else ""
        rows = [
            f"the {self.subject} of {self.function} {verdict} {self.checked} "
            f"{'entry' if self.checked == 1 else 'entries'}{sampled}",
            f"  worst entry:        {self.entry}",
            f"  derivative:         {self.derivative:.10g}",
            f"  finite differences: {self.finite_difference:.10g}",
            f"  difference:         {abs(self.derivative - self.finite_difference):.2g}"
            f" (allowed: {self.tolerance:.2g})",
        ]
        if self.subject == "Jacobian":
            rows.append(f"  mode:               {' and '.join(self.modes)}")
        if self.failed:
            rows.append("  hint: they also differ at a kink or a jump, and under stop_gradient")
        return "\n".join(rows)

    __repr__ = __str__


class Problem:
    """A checker's options, validated. `args` includes any defaults up to the last chosen one."""

    def __init__(self, f: Any, args: Any, argnums: Any, samples: Any, step: Any, rtol: Any) -> None:
        for option, value in (("samples", samples), ("step", step), ("rtol", rtol)):
            if value is not None and not value > 0:
                raise ValueError(f"{option} must be positive, not {value!r}")
        self.samples, self.step, self.rtol = samples or _DEFAULT_SAMPLES, step, rtol
        self.function = f.primal if isinstance(f, Derivative) else f
        signature = introspection.signature(self.function)
        bound = signature.bind(*args)
        bound.apply_defaults()
        names = [p.name for p in signature.parameters.values() if p.kind < p.VAR_POSITIONAL]
        names += [f"argument {position}" for position in range(len(names), len(args))]
        wanted = argnums if isinstance(argnums, tuple | list) else (argnums,)
        for chosen in wanted:
            if chosen not in [*names, *range(-len(names), len(names))]:
                raise ValueError(f"argnums has {chosen!r}, which is not among {names}")
        positions = (names.index(k if isinstance(k, str) else names[k]) for k in wanted)
        self.argnums, self.names = tuple(dict.fromkeys(positions)), names
        self.args = bound.args[: max(len(args), max(self.argnums, default=0) + 1)]

    def by_argument(self, gradients: Sequence[Any]) -> tuple[Any, ...]:
        """`gradients`, which has an entry for each argnum, with None for the other arguments."""
        by_position = dict(zip(self.argnums, gradients, strict=True))
        return tuple(map(by_position.get, range(len(self.args))))


class Comparison:
    """Finite differences around the arguments, along a sample of the entries with a gradient."""

    def __init__(self, problem: Problem, gradients: Sequence[Any]) -> None:
        arrays, args = entries.float_arrays(problem.by_argument(gradients)), problem.args
        self.inputs = entries.sample(arrays, problem.samples)
        if not self.inputs:
            raise ValueError("nothing to check: the chosen arguments hold no numbers")
        self.point = map_leaves(lambda path, leaf: entries.widened(leaf, path in arrays), args)
        self.starts: list[float] = entries.read(self.point, self.inputs).tolist()
        self._function, self._step = problem.function, problem.step
        self._names = {f"[{position}]": name for position, name in enumerate(problem.names)}
        self._input_count = entries.count(arrays)
        self._epsilon = epsilon = max(map(entries.epsilon_of, leaves(args).values()))
        is_narrow = epsilon > entries.FLOAT64_EPSILON
        self._rtol = problem.rtol or (max(1e-3, 50 * epsilon) if is_narrow else 1e-6)

    def slopes(self, measure: Callable[[Any], Measurement]) -> Slope:
        """A row for each value of `measure`, a function of the arguments; a column per input."""
        # Also lets the function's own error through, which a step would take for a domain's edge.
        count = len(measure(entries.fresh(self.point)).value)

        def along(entry: Entry, value: float) -> Measurement:
            return measure(entries.moved(self.point, entry, value))

        columns = [
            estimate_slope(functools.partial(along, entry), start, count, self._rtol, self._step)
            for entry, start in zip(self.inputs, self.starts, strict=True)
        ]
        return Slope(*np.stack(columns, axis=-1))

    def judge(
        self,
        subject: str,
        claimed: dict[str, Floats],
        slopes: Slope,
        largest: Sequence[float],
        outputs: Sequence[Entry] = (),
        output_count: int = 1,
    ) -> CheckReport:
        """Report on the matrix that each mode claims, or raise at the first mode that is wrong.

        `largest` is the size of each row's largest derivative, sampled or not.
        """
        tolerance = self._tolerance(slopes, np.array(largest)[:, None])
        matrices = np.stack(list(claimed.values()))
        with np.errstate(all="ignore"):
            error = np.abs(matrices - slopes.value)
            excess = np.where(np.isfinite(error), error / tolerance, np.inf)
        modes = tuple(claimed)
        if wrong := [k for k, of_mode in enumerate(excess) if of_mode.max() > 1]:
            modes, matrices, excess = (modes[wrong[0]],), matrices[wrong[:1]], excess[wrong[:1]]
        mode, row, column = map(int, np.unravel_index(np.argmax(excess), excess.shape))
        path, position = self.inputs[column]
        label = str(Entry((self._names[path[0]], *path[1:]), position))
        report = CheckReport(
            function=getattr(self._function, "__name__", type(self._function).__name__),
            order=2 if subject == "second derivative" else 1,
            checked=tolerance.size,
            total=self._input_count * output_count,
            failed=int(np.sum(excess > 1)),
            entry=f"d out{outputs[row]} / d {label}" if outputs else label,
            derivative=float(matrices[mode, row, column]),
            finite_difference=float(slopes.value[row, column]),
            tolerance=float(tolerance[row, column]),
            subject=subject,
            modes=modes,
        )
        if report.failed:
            raise AssertionError(report)
        return report

    def _tolerance(self, slopes: Slope, largest: Floats) -> Floats:
        noise = slopes.rounding + np.minimum(10 * slopes.spread, _LARGEST_NOISE)
        size = np.abs(slopes.value)
        # An entry that is a difference of large terms carries their rounding errors.
        cancellation = self._epsilon * (100 * largest + 10 * (size <= noise))
        tolerance: Floats = self._rtol * size + noise + cancellation
        return tolerance

"""The figures that the project is held to, each with its target."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cases import CASES, KERNELS, LIKELIHOODS, PATTERNS, PRODUCTS, PULLBACKS, WORKLOADS, Case
from results import GROWTH, Results

Ratio = Callable[[str], float | None]  # of a case, by its name


@dataclass(frozen=True)
class Figure:
    label: str
    target: float
    is_floor: bool
    value: float | None
    worst: str | None
    """The case that gave the value, where it is the worst of several."""
    covered: int
    cases: int

    @property
    def verdict(self) -> str:
        if self.value is None:
            return "not measured"
        is_met = self.value >= self.target if self.is_floor else self.value <= self.target
        verdict = "met" if is_met else "missed"
        if self.covered < self.cases:
            return f"incomplete ({self.covered} of {self.cases}), so far {verdict}"
        return verdict


def _figure(
    label: str,
    cases: Sequence[Case],
    ratio: Ratio,
    target: float,
    *,
    is_floor: bool = False,
    is_mean: bool = False,
    is_whole: Callable[[str], bool] = lambda _: True,
) -> Figure:
    """The geometric mean of `ratio` over `cases`, or else the worst."""
    found = {case.name: value for case in cases if (value := ratio(case.name)) is not None}
    value = worst = None
    if found and is_mean:
        value = statistics.geometric_mean(found.values())
    elif found:
        name = (min if is_floor else max)(found, key=found.get)
        value, worst = found[name], name if len(cases) > 1 else None
    return Figure(label, target, is_floor, value, worst, sum(map(is_whole, found)), len(cases))


def figures(results: Results) -> list[Figure]:
    def of(above: str, below: str, key: str = "min_s") -> Ratio:
        return lambda name: results.ratio(name, above, below, key)

    def against_peers(label: str, kind: str, target: float, is_mean: bool = False) -> Figure:
        return _figure(
            f"best peer / s2sad, {label}",
            [case for case in WORKLOADS if kind == case.module.KIND],
            of("peer", "s2sad"),
            target,
            is_floor=True,
            is_mean=is_mean,
            is_whole=results.has_every_peer,
        )

    def mean(label: str, ratio: Ratio, target: float) -> Figure:
        return _figure(f"{label}, mean of all workloads", WORKLOADS, ratio, target, is_mean=True)

    def growth(what: str, key: str) -> Figure:
        label = f"growth of {what} at {GROWTH}x, s2sad / hand, worst"
        return _figure(label, WORKLOADS, lambda name: results.excess_growth(name, key), 1.5)

    def single(label: str, name: str, ratio: Ratio, target: float) -> Figure:
        return _figure(label, [CASES[name]], ratio, target)

    saved_memory = of("s2sad", "save all", "first_mb")
    return [
        against_peers("loop workloads, mean", "loops", 3.2, is_mean=True),
        against_peers("loop workloads, worst", "loops", 1.4),
        against_peers("array workloads, mean", "arrays", 1.5, is_mean=True),
        against_peers("mlp", "dense", 1.0),
        against_peers("rosenbrock (latency)", "latency", 8),
        single("split-step Fourier, s2sad / JAX", "split_step", of("s2sad", "jax"), 1),
        single("transfer matrices, s2sad / JAX", "thin_films", of("s2sad", "jax"), 1),
        mean("s2sad / hand", of("s2sad", "hand"), 1.0),
        mean("first call, s2sad / hand", of("s2sad", "hand", "first_s"), 1.5),
        mean("peak memory, s2sad / JAX", of("s2sad", "jax", "first_mb"), 1.0),
        growth("time", "min_s"),
        growth("memory", "first_mb"),
        _figure("s2sad / hand, worst pattern", PATTERNS, of("s2sad", "hand"), 1.3),
        _figure("gradient / compiled primal, worst kernel", KERNELS, of("s2sad", "primal"), 5),
        _figure("hvp / gradient, worst", PRODUCTS, of("s2sad", "gradient"), 3),
        single("100 x 100 Jacobian, s2sad / JAX", "jacobian", of("s2sad", "jax"), 1),
        single("checkpointed / saving all, time", "checkpointed", of("s2sad", "save all"), 2),
        single("checkpointed / saving all, peak memory", "checkpointed", saved_memory, 0.1),
        single("a host call in 1,000 steps / none", "host_calls", of("s2sad", "without"), 1.2),
        _figure("Student-t likelihood, s2sad / JAX, worst", LIKELIHOODS, of("s2sad", "jax"), 1),
        single("solve_ivp, gradient / plain solve", "epidemic", of("s2sad", "primal"), 0.5),
        single("solve_ivp, s2sad / Diffrax", "epidemic", of("s2sad", "jax"), 1),
        single("stiff solve_ivp, gradient / plain solve", "kinetics", of("s2sad", "primal"), 3),
        single("spsolve, gradient / plain solve", "poisson", of("s2sad", "primal"), 1.5),
        single("spsolve, the same for memory", "poisson", of("s2sad", "primal", "first_mb"), 2),
        single("uneven solves by vmap, s2sad / JAX", "ensemble", of("s2sad", "jax"), 1 / 3),
        single("per-example gradients, s2sad / JAX", "per_example", of("s2sad", "jax"), 1),
        _figure(
            "pullback / gradient, mean", PULLBACKS, of("s2sad", "gradient"), 0.75, is_mean=True
        ),
        single("past the limit / saving all", "past_the_limit", of("s2sad", "save all"), 2),
        single("the same for memory", "past_the_limit", of("s2sad", "save all", "first_mb"), 0.1),
        single("sparse Jacobian / dense blocks", "sparse_bundle", of("s2sad", "blocks"), 4),
        single("training step, s2sad / PyTorch", "training", of("s2sad", "torch"), 2),
    ]

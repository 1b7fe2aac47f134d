"""A run's measurements: kept as JSON, merged, and read as ratios."""

import json
import os
import platform
import sys
from dataclasses import asdict, dataclass, field
from importlib import metadata
from pathlib import Path

from tools import PEERS

GROWTH = 10
FAILURES = ("wrong", "error", "timeout", "unchecked")
SMALLEST_MB = 1.0  # below this, resident memory is noise


@dataclass
class Results:
    setup: dict
    cases: dict[str, dict[str, dict]] = field(default_factory=dict)
    """By case and variant: a `status`, and measurements if that is "ok"."""
    grown: dict[str, dict[str, dict]] = field(default_factory=dict)
    """Likewise, at `GROWTH` times the scale."""

    @classmethod
    def load(cls, path: Path) -> "Results":
        return cls(**json.loads(path.read_text()))

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=2) + "\n")

    def record(self, name: str, found: dict[str, dict], grown: bool = False) -> None:
        (self.grown if grown else self.cases).setdefault(name, {}).update(found)
        if not grown:  # growth from a new result to an old one would mean nothing
            for variant in found:
                self.grown.get(name, {}).pop(variant, None)

    def failures(self) -> list[str]:
        return [
            f"{name}, {variant}{note}: {result['status']}: {result['detail']}"
            for note, cases in (("", self.cases), (f" at {GROWTH}x", self.grown))
            for name, variants in cases.items()
            for variant, result in variants.items()
            if result["status"] in FAILURES
        ]

    def get(self, name: str, variant: str, key: str = "min_s", grown: bool = False) -> float | None:
        """One measurement, if there is one. The variant "peer" is the better of the peers."""
        if variant == "peer":
            return min(filter(None, (self.get(name, peer, key) for peer in PEERS)), default=None)
        found = (self.grown if grown else self.cases).get(name, {}).get(variant, {}).get(key)
        return max(found, SMALLEST_MB) if found is not None and key.endswith("_mb") else found

    def ratio(self, name: str, above: str, below: str, key: str = "min_s") -> float | None:
        return divide(self.get(name, above, key), self.get(name, below, key))

    def growth(self, name: str, variant: str, key: str) -> float | None:
        return divide(self.get(name, variant, key, grown=True), self.get(name, variant, key))

    def excess_growth(self, name: str, key: str) -> float | None:
        return divide(self.growth(name, "s2sad", key), self.growth(name, "hand", key))

    def has_every_peer(self, name: str) -> bool:
        """Whether each peer was timed, has no port, or is known to be far slower."""
        statuses = (self.cases.get(name, {}).get(peer, {}).get("status") for peer in PEERS)
        return all(status in ("ok", "n/a", "skipped") for status in statuses)


def divide(above: float | None, below: float | None) -> float | None:
    return None if above is None or below is None else above / below


def describe_setup(scale: float) -> dict:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    setup = {"scale": scale, "cores": cores, "cpu": _cpu(), "python": platform.python_version()}
    for package in ("s2sad", "numpy", "numba", "jax", "torch"):
        try:
            setup[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            continue
    return setup


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(models, platform.machine())

"""A small call of a library function, as the `examples_*` modules list them."""

import dataclasses
import functools
import importlib
import importlib.metadata
import inspect
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.case import Case
from tests.support.trees import leaves

SEED = 428036808


def is_inexact(leaf: Any) -> bool:
    is_numeric = isinstance(leaf, float | complex | np.number | np.ndarray)
    return is_numeric and np.asarray(leaf).dtype.kind in "fc"


@dataclasses.dataclass(frozen=True)
class Example:
    fn: Callable[..., Any]
    args: tuple[Any, ...]
    tag: str
    compiled: bool
    smooth: bool
    needs: str = ""

    @property
    def is_available(self) -> bool:
        library, _, least = self.needs.partition(" ")
        return not library or np.lib.NumpyVersion(importlib.metadata.version(library)) >= least

    @property
    def argnums(self) -> tuple[int, ...]:
        """The arguments that are floats, or hold some."""
        return tuple(k for k, arg in enumerate(self.args) if any(map(is_inexact, leaves(arg))))

    @property
    def name(self) -> str:
        """A lambda is called after what it mentions, so that `-k flip` finds it."""
        name = self.fn.__name__
        if name == "<lambda>":
            words = [word for word in self.fn.__code__.co_names if word not in ("np", "math")]
            name = "_".join(words[:4]) or "operators"
        return f"{name}_{self.tag}" if self.tag else name

    def fresh_args(self) -> tuple[Any, ...]:
        return Case(self.fn, self.args).fresh_args()


def example(fn, *args, tag="", compiled=True, smooth=True, needs="") -> Example:
    """`fn(*args)` runs in plain Python, and is differentiated in every float argument.

    compiled: False says that the Numba backend must refuse it.
    smooth:   False skips the finite differences; the modes must still agree with each other.
    needs:    such as "numpy 2.1.0", for what older versions lack.
    """
    return Example(fn, args, tag, compiled, smooth, needs)


@functools.cache
def _generator(module: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(module.rpartition(".")[2].encode(), SEED))


def draw(*shape, low=-1, high=1):
    """Uniform float64, or a Python float. Each module has its own fixed stream."""
    stream = _generator(inspect.currentframe().f_back.f_globals["__name__"])
    return stream.uniform(low, high, shape or None)


@functools.cache
def all_examples() -> dict[str, Example]:
    found: dict[str, Example] = {}
    for path in sorted(Path(__file__).parent.glob("examples_*.py")):
        for each in importlib.import_module(f"{__package__}.{path.stem}").EXAMPLES:
            name = first = f"{path.stem.removeprefix('examples_')}.{each.name}"
            count = 1
            while name in found:
                count += 1
                name = f"{first}.{count}"
            found[name] = each
    return found

"""A function to differentiate, its arguments, and what is expected of the compiler."""

import copy
import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .trees import map_leaves

REFUSAL_MARK = "# <- refused"


@dataclasses.dataclass(frozen=True)
class Case:
    """`fn(*args)` runs in plain Python; its gradient is taken with respect to `argnums`.

    expect:  the gradient of the sum of the outputs, one entry per argnum. Give it at kinks
             and singular points; left out, finite differences decide.
    outcome: "compiled" - right on the numba and numpy backends.
             "right"    - right on the default backend, compiled or not.
             "either"   - right, or refused for `reason`; never silently wrong.
             "refused"  - refused for `reason`, at the line carrying REFUSAL_MARK.
    reason:  words that the refusal must contain.
    """

    fn: Callable[..., Any]
    args: tuple[Any, ...]
    argnums: tuple[int, ...] = (0,)
    expect: tuple[Any, ...] | None = None
    outcome: str = "compiled"
    rtol: float = 1e-6
    tag: str = ""
    reason: str = ""

    def __post_init__(self) -> None:
        if self.outcome in ("either", "refused") and not self.reason:
            raise TypeError(f"{self.name} may be refused, so it must give the `reason`")

    @property
    def name(self) -> str:
        base = getattr(self.fn, "__name__", type(self.fn).__name__)
        return f"{base}[{self.tag}]" if self.tag else base

    def fresh_args(self) -> tuple[Any, ...]:
        return map_leaves(_same_layout_copy, self.args, memo={})

    def refused_line(self) -> int:
        lines, first = inspect.getsourcelines(self.fn)
        return first + next(i for i, line in enumerate(lines) if REFUSAL_MARK in line)


def _same_layout_copy(leaf: Any) -> Any:
    """Copy an array with its strides and write flag, so padded views stay padded."""
    if type(leaf) is not np.ndarray:
        return copy.copy(leaf) if isinstance(leaf, np.ndarray) else leaf
    if leaf.flags.forc or leaf.size == 0:
        replica = leaf.copy(order="K")
    else:
        steps = [(n - 1) * s for n, s in zip(leaf.shape, leaf.strides, strict=True)]
        buffer = bytearray(sum(map(abs, steps)) + leaf.itemsize)
        offset = -sum(s for s in steps if s < 0)
        replica = np.ndarray(leaf.shape, leaf.dtype, buffer, offset, leaf.strides)
        replica[...] = leaf
    replica.flags.writeable = leaf.flags.writeable
    return replica

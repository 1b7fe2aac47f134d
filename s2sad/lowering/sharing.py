"""What lowering hands on about a loop whose trips threads can share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from s2sad.ir.nodes import Op, Value


@dataclass(frozen=True)
class Sharing:
    """The trips of a lowered loop touch different entries, provided that `is_apart` holds."""

    loop: Op
    summed: Sequence[Value]  # except in these buffers, which they only add into
    is_apart: Value

"""How much of other people's packages s2sad differentiates as it stands. See `__main__`."""

from collections.abc import Callable
from typing import Any


class Case:
    """A function, and the point at which it is differentiated by every argument."""

    def __init__(self, function: Callable[..., Any], *point: Any) -> None:
        self.function, self.point = function, point

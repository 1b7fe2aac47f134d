"""What the public function of a module does with its arguments and its results."""

from typing import Any

import numpy as np


class UnsupportedError(Exception):
    """These arguments would make this source give a wrong answer."""


def rebuild(cls: Any, attributes: dict[str, Any]) -> Any:
    """An instance with these attributes, made without running its constructor again."""
    instance = object.__new__(cls)
    for name, value in attributes.items():
        object.__setattr__(instance, name, value)
    return instance


def overlap(first: Any, second: Any) -> bool:
    return np.may_share_memory(first, second) and np.shares_memory(first, second)

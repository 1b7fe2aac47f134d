"""Lets a derivative stand in a class as a method."""

from __future__ import annotations

import functools
import types
from typing import Any


class BindsAsMethod:
    _attribute: str | None = None

    def _for_method(self) -> Any:
        """The same derivative, with positions that do not count `self`."""
        raise NotImplementedError

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    @functools.cached_property
    def _method(self) -> Any:
        method = self._for_method()
        method.__name__ = self._attribute or method.__name__  # by which a bound one is pickled
        return method

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self._method if instance is None else types.MethodType(self._method, instance)

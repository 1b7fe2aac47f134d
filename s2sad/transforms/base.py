"""What makes a derivative, dense or sparse, pass for a function: name, signature and binding."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable
from typing import Any

from s2sad.markers import Request
from s2sad.transforms import pickling, signatures
from s2sad.transforms.display import ShowsSource

BACKENDS = ("numpy", "numba", "cuda")


def check_backend(backend: str, allowed: tuple[str, ...] = ("auto", *BACKENDS)) -> None:
    if backend not in allowed:
        raise ValueError(f"backend must be one of {', '.join(map(repr, allowed))}, not {backend!r}")


class BaseDerivative(ShowsSource):
    _attribute: str | None = None  # its name in a class

    def __init__(self, function: Callable[..., Any], request: Request, backend: str) -> None:
        signatures.check_callable(function)
        check_backend(backend)
        self.function, self.request, self.backend = function, request, backend
        self.__name__ = f"{request.kind}_{signatures.name_of(function)}"
        self.__qualname__ = getattr(function, "__qualname__", self.__name__)
        self.__module__ = getattr(function, "__module__", None) or __name__
        self.__doc__ = getattr(function, "__doc__", None)
        self._signature()  # which checks the argnums

    def _signature(self) -> inspect.Signature:
        """Not kept, since the function may be given other defaults, or other code."""
        request = self.request
        signature = signatures.signature_of(self.function, request.seed_keyword)
        signatures.check_argnums(request.argnums, signature)
        if request.batching:
            return signatures.without_defaults(signature)
        if request.kind == "hvp" and isinstance(request.argnums, int):
            return signatures.with_direction(signature, request.argnums)
        return signature

    __signature__ = property(_signature)

    @property
    def primal(self) -> Callable[..., Any]:
        """The undifferentiated function."""
        return signatures.calling_itself(self.function, self)

    def __set_name__(self, owner: type, name: str) -> None:
        self._attribute = name

    @functools.cached_property
    def _method(self) -> Any:
        """The same derivative, with positions that do not count `self`."""
        method = type(self)(self.function, self.request.for_method(), self.backend)
        method.__name__ = self._attribute or method.__name__  # by which a bound one is pickled
        return method

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self._method if instance is None else types.MethodType(self._method, instance)

    def __reduce__(self) -> Any:
        if name := pickling.name_in_module(self):
            return name
        request = pickling.portable(self.request, self.function)
        return type(self), (self.function, request, self.backend)

    def __repr__(self) -> str:
        return f"<s2sad {self.__name__}{self.__signature__}>"

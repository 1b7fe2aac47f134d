"""Sends a derivative to other processes, each of which compiles it once."""

from __future__ import annotations

import functools
import io
import linecache
import types
from collections.abc import Callable
from typing import Any

import cloudpickle

from s2sad.markers import Argnums
from s2sad.transforms.api import value_and_grad

Sources = tuple[tuple[str, str], ...]


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Notes the source of code that goes by value: a worker has no notebook's cells."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.sources: dict[str, str] = {}

    def reducer_override(self, thing: Any) -> Any:
        if not isinstance(thing, types.CodeType):
            return super().reducer_override(thing)
        file = thing.co_filename
        if file not in self.sources:
            self.sources[file] = "".join(linecache.getlines(file))
        return _code_from, (file, *self.dispatch_table[types.CodeType](thing))


def _code_from(file: str, make: Callable[..., types.CodeType], args: Any) -> types.CodeType:
    return make(*args).replace(co_filename=file)  # cloudpickle leaves the name out


class Shipment:
    """It is packed anew each time, so that what the function captures arrives as it is now."""

    def __init__(self, function: Callable[..., Any], argnums: Argnums, backend: str) -> None:
        self.derivative = value_and_grad(function, argnums, backend=backend)
        self.received: tuple[bytes, Sources] | None = None

    def __reduce__(self) -> Any:
        return _unpacked, self.received or self._packed()

    def _packed(self) -> tuple[bytes, Sources]:
        derivative, stream = self.derivative, io.BytesIO()
        packer = _Packer(stream)
        packer.dump((derivative.function, derivative.request.argnums, derivative.backend))
        return stream.getvalue(), tuple(packer.sources.items())


@functools.lru_cache(maxsize=16)
def _unpacked(contents: bytes, sources: Sources) -> Shipment:
    for file, text in sources:
        if text:  # with no time stamp, `linecache` does not look for the file
            linecache.cache[file] = (len(text), None, io.StringIO(text).readlines(), file)
    shipment = Shipment(*cloudpickle.loads(contents))
    shipment.received = contents, sources
    return shipment

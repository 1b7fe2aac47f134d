"""`np.broadcast` and the plain uses of `np.nditer`."""

import math
from typing import Any

import numpy as np

from s2sad.frontend.core.registry import implements
from s2sad.library.intrinsics import refuse
from s2sad.library.numpy._memory import is_contiguous
from s2sad.library.numpy.indexing import coordinates


class Broadcast:
    stands_for = np.broadcast

    def __init__(self, arrays: Any) -> None:
        self.shape = np.broadcast_shapes(*[a.shape for a in arrays])
        self.size, self.numiter = math.prod(self.shape), len(arrays)
        self.nd = self.ndim = len(self.shape)
        self._arrays, self._is_spent = arrays, False

    def __iter__(self) -> Any:
        if self._is_spent:
            refuse("this iterator is used a second time", "make it a list first")
        self._is_spent = True
        spread = [np.broadcast_to(a, self.shape) for a in self._arrays]
        return (tuple([a[index] for a in spread]) for index in np.ndindex(self.shape))

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of np.broadcast is not supported", "use np.broadcast_arrays")


@implements(np.broadcast)
def broadcast(*arrays: Any) -> Any:
    return Broadcast(tuple([np.asarray(a) for a in arrays]))


class Entries:
    stands_for = np.nditer

    def __init__(self, operands: Any, shape: Any) -> None:
        self.operands, self.shape, self.itersize = operands, shape, math.prod(shape)
        self.iterindex, self._is_spent = 0, False

    @property
    def multi_index(self) -> Any:
        return coordinates(self.iterindex, self.shape)

    @property
    def index(self) -> Any:
        return self.iterindex

    @property
    def finished(self) -> Any:
        return self.iterindex >= self.itersize

    @property
    def value(self) -> Any:
        entries = tuple([self[k] for k in range(len(self.operands))])
        return entries[0] if len(entries) == 1 else entries

    def iternext(self) -> Any:
        self.iterindex += 1
        return not self.finished

    def __getitem__(self, position: Any) -> Any:
        if self.finished:
            raise ValueError("Iterator is past the end")
        a, index = self.operands[position], self.multi_index
        own = zip(index[len(index) - a.ndim :], a.shape, strict=True)
        return a[(*[min(k, length - 1) for k, length in own], ...)]

    def __setitem__(self, position: Any, value: Any) -> None:
        self[position][...] = value

    def __iter__(self) -> Any:
        if self._is_spent:
            refuse("this iterator is used a second time", "make another")
        self._is_spent = True

        def values() -> Any:
            while not self.finished:
                yield self.value
                self.iterindex += 1

        return values()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *error: Any) -> None:
        """Nothing is buffered, so nothing is left to write."""

    def __getattr__(self, name: str) -> Any:
        refuse(f"`{name}` of np.nditer is not supported", "loop over np.ndindex")


@implements(np.nditer)
def nditer(op: Any, flags: Any = None, op_flags: Any = None, *, order: Any = "K") -> Any:
    operands = op if isinstance(op, (list, tuple)) else [op]
    given = [a if a is None else np.asarray(a) for a in operands]
    present = [a for a in given if a is not None]
    for flag in flags or ():
        if flag not in ("multi_index", "c_index", "zerosize_ok", "refs_ok"):
            refuse(f"the flag {flag!r} of np.nditer is not supported", "loop over np.ndindex")
    for own in op_flags or ():
        for flag in [own] if isinstance(own, str) else own:
            if flag not in ("readonly", "readwrite", "writeonly", "allocate"):
                refuse(f"the flag {flag!r} of np.nditer is not supported", "loop over np.ndindex")
    if order != "C" and not (order == "K" and all(is_contiguous(a) for a in present)):
        refuse("the order of np.nditer here depends on the strides", 'give order="C"')
    shape = np.broadcast_shapes(*[a.shape for a in present])
    if math.prod(shape) == 0 and "zerosize_ok" not in (flags or ()):
        raise ValueError("Iteration of zero-sized operands is not enabled")
    dtype = np.result_type(*present)
    return Entries(tuple([np.empty(shape, dtype) if a is None else a for a in given]), shape)

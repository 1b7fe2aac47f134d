"""The value and gradient of a sum over rows, block by block; of anything else, on all rows."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from s2sad.driver.memory import memory_limit
from s2sad.errors import FallbackWarning, Location, UnsupportedError
from s2sad.interop.additivity import Additivity
from s2sad.interop.shipping import Shipment
from s2sad.markers import Argnums
from s2sad.transforms.signatures import as_tuple, chosen_names
from s2sad.transforms.trees import Path, leaves, map_leaves, replaced

_ADDED_AT_ONCE = 8
_ROOM_PER_BYTE = 4  # for gathered data: its blocks, the whole, and what is computed from it
_NOT_A_SUM = "this is not provably a sum over the rows of the Dask arrays"


class _Arguments:
    """A call with gaps for the blocks. Dask would take a plain container apart."""

    def __init__(self, call: tuple[Any, Any], gaps: list[Path]) -> None:
        self.call, self.gaps = replaced(call, dict.fromkeys(gaps)), gaps


class SumOverBlocks:
    def __init__(self, function: Callable[..., Any], argnums: Argnums, backend: str) -> None:
        self._shipment = Shipment(function, argnums, backend)
        self._additivity = Additivity(self._shipment.derivative)
        self._has_warned = False

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        call = args, keywords
        data = {path: x for path, x in leaves(call).items() if _is_lazy(x)}
        derivative = self._shipment.derivative
        if not data:
            return derivative(*args, **keywords)
        self._require_concrete_parameters(args, keywords)
        arguments, arrays = _Arguments(call, list(data)), _aligned(list(data.values()))
        if arrays[0].numblocks[0] > 1:
            examples = {
                path: np.zeros_like(x._meta, shape=(2, *x.shape[1:]), order="C")
                for path, x in zip(data, arrays, strict=True)
            }
            given, named = replaced(call, examples)
            verdict = self._additivity.verdict(given, named, examples)
            if not verdict.is_sum:
                self._allow_gathering(arrays, verdict.place)
                return _of_block(self._shipment, arguments, *dask.compute(*arrays))
        whole = self._shipment, arguments
        shared = [dask.delayed(thing, pure=False, traverse=False) for thing in whole]
        rows = zip(*(array.to_delayed().ravel() for array in arrays), strict=True)
        terms = [dask.delayed(_of_block)(*shared, *row) for row in rows]
        while len(terms) > 1:
            starts = range(0, len(terms), _ADDED_AT_ONCE)
            terms = [dask.delayed(_total)(*terms[k : k + _ADDED_AT_ONCE]) for k in starts]
        return terms[0].compute()

    def _allow_gathering(self, arrays: list[Any], place: Location | None) -> None:
        hint = "return a plain sum, and apply a mean or a penalty to the total"
        if _ROOM_PER_BYTE * sum(array.nbytes for array in arrays) > memory_limit():
            raise UnsupportedError(f"{_NOT_A_SUM}, which are too large to gather", place, hint)
        if not self._has_warned:
            self._has_warned = True
            reason = UnsupportedError(f"{_NOT_A_SUM}, so they are gathered here", place, hint)
            warnings.warn(str(reason), FallbackWarning, stacklevel=3)

    def _require_concrete_parameters(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        derivative = self._shipment.derivative
        signature, argnums = derivative.__signature__, derivative.request.argnums
        given = {**keywords, **signature.bind(*args, **keywords).arguments}
        chosen = [given.get(name) for name in chosen_names(argnums, signature)]
        positions = (k for k in as_tuple(argnums) if isinstance(k, int))
        chosen += [args[k] for k in positions if -len(args) <= k < len(args)]
        if any(map(_is_lazy, leaves(chosen).values())):
            reason = "argnums names a Dask array, but the gradient is a sum over its blocks"
            raise UnsupportedError(reason, hint="pass the parameters as NumPy arrays")


def _is_lazy(leaf: Any) -> bool:
    return bool(dask.is_dask_collection(leaf))


def _aligned(arrays: list[Any]) -> list[Any]:
    """Cut alike, into whole rows. The largest keeps its cuts, so that least moves."""
    for array in arrays:
        if not isinstance(array, da.Array) or not array.ndim:
            reason = f"data must be Dask arrays with rows, and this {type(array).__name__} is not"
            raise UnsupportedError(reason, hint="use to_dask_array(lengths=True), or compute()")
    arrays = [x.copy().compute_chunk_sizes() if math.isnan(x.size) else x for x in arrays]
    if len({len(array) for array in arrays}) > 1:
        counts = ", ".join(str(len(array)) for array in arrays)
        raise ValueError(f"the Dask arrays must have the same number of rows, not {counts}")
    rows = tuple(filter(None, max(arrays, key=lambda array: array.nbytes).chunks[0])) or (0,)
    return [x.rechunk((rows, *x.shape[1:])) for x in arrays]


def _of_block(shipment: Shipment, arguments: _Arguments, *blocks: Any) -> Any:
    # One layout, so that one compiled program serves every block.
    packed = (np.require(block, requirements="C") for block in blocks)
    args, keywords = replaced(arguments.call, dict(zip(arguments.gaps, packed, strict=True)))
    return shipment.derivative(*args, **keywords)


def _total(first: Any, *others: Any) -> Any:
    terms = [leaves(other) for other in others]

    def add(path: Path, leaf: Any) -> Any:
        return None if leaf is None else sum((term[path] for term in terms), leaf)

    return map_leaves(add, first)

"""The value and gradient of a sum over rows, block by block."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import numpy as np

from s2sad.errors import UnsupportedError
from s2sad.interop.reversible import replaced
from s2sad.interop.shipping import Shipment
from s2sad.markers import Argnums
from s2sad.transforms.signatures import chosen_names
from s2sad.transforms.trees import Path, leaves, map_leaves

_ADDED_AT_ONCE = 8


class _Arguments:
    """A call with gaps for the blocks. Dask would take a plain container apart."""

    def __init__(self, call: tuple[Any, Any], gaps: list[Path]) -> None:
        self.call, self.gaps = replaced(call, dict.fromkeys(gaps)), gaps


class SumOverBlocks:
    def __init__(self, function: Callable[..., Any], argnums: Argnums, backend: str) -> None:
        self._shipment = Shipment(function, argnums, backend)

    def __call__(self, /, *args: Any, **keywords: Any) -> tuple[Any, Any]:
        call = args, keywords
        data = {path: x for path, x in leaves(call).items() if _is_lazy(x)}
        derivative = self._shipment.derivative
        if not data:
            result: tuple[Any, Any] = derivative(*args, **keywords)
            return result
        self._require_concrete_parameters(args, keywords)
        shared = [
            dask.delayed(thing, pure=False, traverse=False)
            for thing in (self._shipment, _Arguments(call, list(data)))
        ]
        terms = [dask.delayed(_of_block)(*shared, *row) for row in _aligned(list(data.values()))]
        while len(terms) > 1:
            starts = range(0, len(terms), _ADDED_AT_ONCE)
            terms = [dask.delayed(_total)(*terms[k : k + _ADDED_AT_ONCE]) for k in starts]
        result = terms[0].compute()
        return result

    def _require_concrete_parameters(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        derivative = self._shipment.derivative
        signature, argnums = derivative.__signature__, derivative.request.argnums
        given = {**keywords, **signature.bind(*args, **keywords).arguments}
        chosen = [given.get(name) for name in chosen_names(argnums, signature)]
        positions = argnums if isinstance(argnums, tuple) else (argnums,)
        chosen += [args[k] for k in positions if isinstance(k, int) and -len(args) <= k < len(args)]
        if any(map(_is_lazy, leaves(chosen).values())):
            reason = "argnums names a Dask array, but the gradient is a sum over its blocks"
            raise UnsupportedError(reason, hint="pass the parameters as NumPy arrays")


def _is_lazy(leaf: Any) -> bool:
    return bool(dask.is_dask_collection(leaf))


def _aligned(arrays: list[Any]) -> list[tuple[Any, ...]]:
    """Each block of rows, from every array. The largest keeps its cuts, so that least moves."""
    for array in arrays:
        if not isinstance(array, da.Array) or not array.ndim:
            reason = f"data must be Dask arrays with rows, and this {type(array).__name__} is not"
            raise UnsupportedError(reason, hint="use to_dask_array(lengths=True), or compute()")
    arrays = [x.copy().compute_chunk_sizes() if math.isnan(x.size) else x for x in arrays]
    if len({len(array) for array in arrays}) > 1:
        counts = ", ".join(str(len(array)) for array in arrays)
        raise ValueError(f"the Dask arrays must have the same number of rows, not {counts}")
    rows = tuple(filter(None, max(arrays, key=lambda array: array.nbytes).chunks[0])) or (0,)
    blocks = (x.rechunk((rows, *x.shape[1:])).to_delayed().ravel() for x in arrays)
    return list(zip(*blocks, strict=True))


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

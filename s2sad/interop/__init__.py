"""NumPy functions as operations of PyTorch and JAX, and as sums over Dask's blocks.

Each library is loaded by the function that needs it.
"""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from typing import Any

from s2sad.interop.reversible import Reversible
from s2sad.markers import Argnums
from s2sad.transforms.signatures import name_of, signature_of

__all__ = ["dask_value_and_grad", "to_jax", "to_torch"]


def _require(library: str, user: str) -> None:
    if importlib.util.find_spec(library) is None:
        remedy = f"run `pip install {library}`, or install s2sad with its extra, [{library}]"
        raise ModuleNotFoundError(f"{user} needs {library}: {remedy}", name=library)


def _named_after(f: Callable[..., Any], operation: Callable[..., Any]) -> Callable[..., Any]:
    doc = getattr(f, "__doc__", None)
    vars(operation).update(__name__=name_of(f), __doc__=doc, __signature__=signature_of(f))
    return operation


def to_torch(f: Callable[..., Any], *, backend: str = "auto") -> Callable[..., Any]:
    """`f` as an operation that PyTorch can differentiate. It takes and gives tensors."""
    _require("torch", "to_torch")
    from s2sad.interop.for_torch import TorchOperation

    return _named_after(f, TorchOperation(Reversible(f, backend)))


def to_jax(
    f: Callable[..., Any], out_shapes: Any = None, *, backend: str = "auto"
) -> Callable[..., Any]:
    """`f` as an operation that JAX can differentiate, `jit` and `vmap`.

    `out_shapes` is like the result, with a `jax.ShapeDtypeStruct` or a shape for each array, or
    is a function from the arguments to that. Without it, a call on dummy values finds them.
    """
    _require("jax", "to_jax")
    from s2sad.interop.for_jax import JaxOperation

    return _named_after(f, JaxOperation(Reversible(f, backend), out_shapes))


def dask_value_and_grad(
    f: Callable[..., Any], argnums: Argnums = 0, *, backend: str = "auto"
) -> Callable[..., tuple[Any, Any]]:
    """`value_and_grad` of a sum over rows, added up over the blocks of its Dask arrays.

    For any other `f` the arrays are gathered, with a warning, or refused if they are too large.
    """
    _require("dask", "dask_value_and_grad")
    from s2sad.interop.for_dask import SumOverBlocks

    return _named_after(f, SumOverBlocks(f, argnums, backend))

"""A function as one node of PyTorch's graph."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from s2sad.errors import UnsupportedError
from s2sad.interop import reversible
from s2sad.interop.reversible import Reversible, numbers_in, plain
from s2sad.transforms.trees import Path, leaves, only, replaced

Tensors = Sequence[Any]


class TorchOperation:
    def __init__(self, function: Reversible) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return _apply(self._function.taking(keywords), (*args, *keywords.values()))


def _apply(function: Reversible, args: tuple[Any, ...]) -> Any:
    tensors = {path: x for path, x in leaves(args).items() if isinstance(x, torch.Tensor)}
    call = _Call(function, args, tensors)
    outputs = _Node.apply(call, *tensors.values())
    return replaced(call.result, dict(zip(call.outputs, outputs, strict=True)))


def _is_foreign(dtype: torch.dtype) -> bool:
    """NumPy lacks such floats, bfloat16 among them, so they are computed as float32."""
    return dtype.is_floating_point and dtype not in (torch.float16, torch.float32, torch.float64)


def _is_transformed() -> bool:
    """Under `torch.func`, a tensor may be a wrapper that has no entries of its own."""
    return bool(torch._C._are_functorch_transforms_active())


def _arrays(paths: Sequence[Path], tensors: Sequence[torch.Tensor | None]) -> dict[Path, Any]:
    pairs = zip(paths, tensors, strict=True)
    given = ((path, x.float() if _is_foreign(x.dtype) else x) for path, x in pairs if x is not None)
    return {path: plain(x.numpy(force=True)) for path, x in given}


class _Call:
    """What one call keeps for its backward pass. It holds no tensor, so forms no cycle."""

    def __init__(
        self, function: Reversible, args: tuple[Any, ...], tensors: dict[Path, torch.Tensor]
    ) -> None:
        self.function, self.inputs = function, list(tensors)
        self.args = replaced(args, dict.fromkeys(tensors))
        wanted = (path for path, tensor in tensors.items() if tensor.requires_grad)
        self.is_recorded = torch.is_grad_enabled()
        is_kept = self.is_recorded and not _is_transformed()
        self.argnums = reversible.holders_of(wanted) if is_kept else ()
        self.pullback: Any = None
        self.outputs: dict[Path, Any] = {}
        self.devices = [tensor.device for tensor in tensors.values()]
        floats = [x.real.dtype for x in tensors.values() if x.is_floating_point() or x.is_complex()]
        self.float_type = functools.reduce(torch.promote_types, floats) if floats else torch.float64
        self.rounding = max((torch.finfo(x).eps for x in floats if _is_foreign(x)), default=0.0)

    def _run(self, tensors: Sequence[torch.Tensor]) -> tuple[Any, Any]:
        args = replaced(self.args, _arrays(self.inputs, tensors))
        try:
            # Only in this mode does a captured tensor decline to become a constant array.
            with torch.set_grad_enabled(self.is_recorded):
                self.function.require_same_outputs(args, self.rounding)
                return self.function.vjp(args, self.argnums)
        except RuntimeError as error:
            if "requires grad" not in str(error):
                raise
            reason = "this function reads a tensor that requires grad, other than as an argument"
            hint = "pass it as an argument, by itself or in a container, or detach it"
            raise UnsupportedError(reason, hint=hint) from error

    def forward(self, tensors: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        self.result, self.pullback = self._run(tensors)
        self.outputs = numbers_in(self.result)
        return tuple(map(self._tensor, self.outputs.values()))

    def _tensor(self, output: Any) -> torch.Tensor:
        tensor = torch.from_numpy(np.array(plain(output), order="C"))  # it may view an argument
        was_widened = tensor.dtype == torch.float32 and _is_foreign(self.float_type)
        dtype = self.float_type if was_widened or type(output) is float else None
        return tensor.to(next(iter(self.devices), None), dtype)

    def backward(self, cotangents: Sequence[torch.Tensor | None]) -> list[torch.Tensor | None]:
        cotangent = only(self.result, _arrays(list(self.outputs), cotangents))
        found = reversible.by_path(self.pullback(cotangent), self.argnums)
        return [
            None if found.get(path) is None else torch.from_numpy(np.array(found[path])).to(device)
            for path, device in zip(self.inputs, self.devices, strict=True)
        ]

    def _derivative(self, function: Reversible, seeds: Any, saved: Tensors) -> Any:
        """As an operation of its own, which can be differentiated and mapped in its turn."""
        count = len(self.inputs)
        args = replaced(self.args, dict(zip(self.inputs, saved, strict=False)))
        seen = self.outputs | {
            at: x.detach() for at, x in zip(self.outputs, saved[count:], strict=False)
        }
        return _apply(function, (seeds, only(self.result, seen), *args))

    def backward_on_graph(self, cotangents: Tensors, saved: Tensors, wanted: Any) -> list[Any]:
        argnums = reversible.holders_of(itertools.compress(self.inputs, wanted))
        cotangent = only(self.result, dict(zip(self.outputs, cotangents, strict=True)))
        gradients = self._derivative(self.function.backward(argnums), cotangent, saved)
        return list(map(reversible.by_path(gradients, argnums).get, self.inputs))

    def push_forward(self, tangents: Tensors, saved: Tensors) -> list[Any]:
        moving = {at: x for at, x in zip(self.inputs, tangents, strict=True) if x is not None}
        seeds = reversible.tangents_for(self.args, moving)
        found = self._derivative(self.function.forward(), seeds, saved)
        return list(map(leaves(found).get, self.outputs))

    def batched(self, tensors: Tensors, axes: Sequence[int | None]) -> tuple[Any, ...]:
        rows = list(zip(self.inputs, tensors, axes, strict=True))
        given = {at: x if axis is None else x.movedim(axis, 0) for at, x, axis in rows}
        function = self.function.batched(
            self.args, [at for at, _, axis in rows if axis is not None]
        )
        result = _apply(function, replaced(self.args, given))
        found = {path: x for path, x in leaves(result).items() if isinstance(x, torch.Tensor)}
        self.outputs = dict.fromkeys(found)
        self.result = replaced(result, self.outputs)
        return tuple(found.values())


class _Node(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(call: _Call, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return call.forward(tensors)

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, outputs: Tensors) -> None:
        ctx.call, *saved = inputs
        saved += () if ctx.call.pullback else outputs  # one that has run has its own
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        exact = (x for x in outputs if not (x.is_floating_point() or x.is_complex()))
        ctx.mark_non_differentiable(*exact)

    @staticmethod
    def backward(ctx: Any, *cotangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        call, wanted = ctx.call, ctx.needs_input_grad[1:]
        if call is None:
            _ = ctx.saved_tensors  # raises PyTorch's own error for a graph that has been freed
        if torch.is_grad_enabled() or _is_transformed() or not (call.pullback and call.argnums):
            gradients = call.backward_on_graph(cotangents, ctx.saved_tensors, wanted)
        else:
            gradients = call.backward(cotangents)
        if not torch._C._autograd._get_current_graph_task_keep_graph():  # retain_graph
            ctx.call = None
        pairs = zip(gradients, wanted, strict=True)
        return None, *(gradient if is_needed else None for gradient, is_needed in pairs)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> tuple[Any, ...]:
        return tuple(ctx.call.push_forward(tangents, ctx.saved_tensors))

    @staticmethod
    def vmap(_: Any, axes: Any, call: _Call, *tensors: torch.Tensor) -> tuple[Any, Any]:
        outputs = call.batched(tensors, axes[1:])
        return outputs, (0,) * len(outputs)

"""A function as a JAX operation: a `custom_vjp` round callbacks to the host."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from s2sad.interop import reversible
from s2sad.interop.reversible import Positions, Reversible, numbers_in, plain
from s2sad.transforms.trees import Path, leaves, map_leaves, only, replaced

_Shape = jax.ShapeDtypeStruct


class JaxOperation:
    def __init__(self, function: Reversible, out_shapes: Any) -> None:
        self._function, self._out_shapes = function, out_shapes

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        shapes = self._out_shapes
        shapes = shapes(*args, **keywords) if callable(shapes) else shapes
        return _Call(self._function.taking(keywords), (*args, *keywords.values()), shapes).apply()


def _is_shape(part: Any) -> bool:
    return type(part) is tuple and all(isinstance(length, int | np.integer) for length in part)


def _described(shapes: Mapping[Path, Any]) -> str:
    parts = (f"{shape} at {''.join(at)}" if at else str(shape) for at, shape in shapes.items())
    return "the shapes " + ", ".join(parts)


def _dummy(array: jax.Array, rng: np.random.Generator) -> Any:
    """Positive, and unequal so that no matrix is singular."""
    if not isinstance(array, jax.core.Tracer):
        return array
    values = rng.uniform(0.5, 1.0, array.shape) if _is_float(array) else np.ones(array.shape)
    return values.astype(array.dtype)


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.inexact))


def _is_foreign(dtype: Any) -> bool:
    """NumPy lacks such floats, bfloat16 among them, so they are computed as float32."""
    return bool(jnp.issubdtype(dtype, jnp.floating)) and not issubclass(dtype.type, np.floating)


def _for_numpy(array: Any) -> Any:
    return plain(np.asarray(array, np.float32 if _is_foreign(array.dtype) else None))


class _Call:
    """JAX's arrays are the operands. Every other argument is a constant of the operation."""

    def __init__(self, function: Reversible, args: tuple[Any, ...], out_shapes: Any) -> None:
        self.function = function
        self.inputs = {path: x for path, x in leaves(args).items() if isinstance(x, jax.Array)}
        self.paths = list(self.inputs)
        # Copies, since a callback may run long after this call has returned.
        copies = {at: x.copy("K") for at, x in leaves(args).items() if isinstance(x, np.ndarray)}
        self.args = replaced(args, copies | dict.fromkeys(self.inputs))
        floats = [jnp.finfo(x.dtype).dtype for x in self.inputs.values() if _is_float(x)]
        self.float_type = jnp.result_type(float, *floats)
        self.result: Any = None  # with a shape for each array, once they are known
        self.is_known = out_shapes is not None
        if self.is_known:
            whole = jax.tree.map(self._shape_of, out_shapes, is_leaf=_is_shape)
            self.result = map_leaves(lambda _, x: self._shape_of(x), whole)

    def _shape_of(self, leaf: Any) -> Any:
        if _is_shape(leaf) or type(leaf) is float:
            return _Shape(() if type(leaf) is float else leaf, self.float_type)
        leaf = plain(leaf) if reversible.is_numeric(leaf) else leaf
        if not hasattr(leaf, "dtype"):
            return leaf
        was_widened = leaf.dtype == np.float32 and _is_foreign(self.float_type)
        if was_widened and not isinstance(leaf, _Shape):
            return _Shape(leaf.shape, self.float_type)
        return _Shape(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype))

    @property
    def outputs(self) -> dict[Path, Any]:
        return {path: x for path, x in leaves(self.result).items() if isinstance(x, _Shape)}

    def evaluate(self, args: tuple[Any, ...]) -> Any:
        return self.function.vjp(args, ())[0]

    def _on_host(self, *arrays: Any) -> list[Any]:
        given = dict(zip(self.paths, map(_for_numpy, arrays), strict=True))
        result = self.evaluate(replaced(self.args, given))
        if not self.is_known:
            self.result, self.is_known = map_leaves(lambda _, x: self._shape_of(x), result), True
        found, outputs = numbers_in(result), self.outputs
        shapes = {path: np.shape(x) for path, x in found.items()}
        if shapes != (wanted := {path: x.shape for path, x in outputs.items()}):
            raise ValueError(
                f"the result has {_described(shapes)}, not {_described(wanted)}: JAX needs shapes "
                "that follow from those of the arguments, and out_shapes must give them"
            )
        return [np.array(plain(found[path]), shape.dtype) for path, shape in outputs.items()]

    def _primal(self, *arrays: jax.Array) -> list[jax.Array]:
        if not any(isinstance(array, jax.core.Tracer) for array in arrays):
            return [jnp.asarray(array) for array in self._on_host(*arrays)]
        if not self.is_known:
            rng = np.random.default_rng(0)
            try:
                self._on_host(*(_dummy(array, rng) for array in arrays))
            except Exception as error:
                error.add_note("to_jax made this call on dummy values; out_shapes avoids it")
                raise
        shapes = list(self.outputs.values())
        return list(jax.pure_callback(self._on_host, shapes, *arrays, vmap_method="sequential"))

    def apply(self) -> Any:
        operation = jax.custom_vjp(self._primal)

        def forward(*primals: Any) -> tuple[Any, Any]:
            arrays = [primal.value for primal in primals]
            moving = (path for path, x in zip(self.paths, primals, strict=True) if x.perturbed)
            outputs = operation(*arrays)
            backward = functools.partial(self._backward, reversible.holders_of(moving))
            return outputs, jax.tree_util.Partial(backward, arrays, outputs)

        operation.defvjp(forward, lambda rest, seeds: rest(seeds), symbolic_zeros=True)
        operands, self.inputs = self.inputs.values(), {}  # no tracer may outlive its trace
        outputs = operation(*operands)
        return replaced(self.result, dict(zip(self.outputs, outputs, strict=True)))

    def _backward(self, argnums: Positions, arrays: Any, outputs: Any, seeds: Any) -> Any:
        given = dict(zip(self.paths, map(jnp.asarray, arrays), strict=True))
        cotangents = {
            path: jnp.zeros(shape.shape, shape.dtype)
            if isinstance(seed, SymbolicZero)
            else jnp.conj(seed)
            for (path, shape), seed in zip(self.outputs.items(), seeds, strict=True)
            if _is_float(shape)
        }
        floats = {path: x for path, x in given.items() if _is_float(x)}
        shapes = only(self.args, {path: _Shape(x.shape, x.dtype) for path, x in floats.items()})
        seen = [jax.lax.stop_gradient(output) for output in outputs]
        args = (only(self.result, cotangents), seen, *replaced(self.args, given))
        call = _Pullback(self, argnums, args, tuple(shapes[k] for k in argnums))
        found = reversible.by_path(call.apply(), argnums)
        gradients = map(found.get, self.paths)  # JAX's cotangents are the conjugates of ours
        return tuple(None if x is None else jnp.conj(x) for x in gradients)


class _Pullback(_Call):
    """An operation like any other, so that it has a derivative too."""

    def __init__(self, of: _Call, argnums: Positions, args: tuple[Any, ...], shapes: Any) -> None:
        super().__init__(of.function.backward(argnums), args, None)
        self.of, self.argnums, self.result, self.is_known = of, argnums, shapes, True

    def evaluate(self, args: tuple[Any, ...]) -> Any:
        cotangent, outputs, *rest = args
        result, pullback = self.of.function.vjp(tuple(rest), self.argnums)
        first = {
            path: np.asarray(output, shape.dtype)
            for (path, shape), output in zip(self.of.outputs.items(), outputs, strict=True)
        }
        # Another program may round differently, so the first has the last word.
        is_same = reversible.are_equal(first, leaves(result))
        if not (is_same or reversible.are_equal(first, leaves(self.of.evaluate(tuple(rest))))):
            raise reversible.unrepeatable()
        gradients = leaves(pullback(only(result, leaves(cotangent))))
        return only(self.result, {path: gradients[path] for path in self.outputs})

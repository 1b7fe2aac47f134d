"""A function as a JAX operation: a primitive that calls the host.

Its tangent, its transpose and its batch are the same primitive, each for another function.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from s2sad.interop import reversible
from s2sad.interop.reversible import Reversible, numbers_in, plain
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


def _dummy(like: Any, rng: np.random.Generator) -> Any:
    """Positive, and unequal so that no matrix is singular."""
    values = rng.uniform(0.5, 1.0, like.shape) if _is_float(like) else np.ones(like.shape)
    return values.astype(like.dtype)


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
        self.rounding = max(
            (float(jnp.finfo(x).eps) for x in floats if _is_foreign(x)), default=0.0
        )
        self.concrete = {k: x for k, x in self.inputs.items() if not isinstance(x, jax.core.Tracer)}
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

    def giving(self, result: Any) -> _Call:
        self.result, self.is_known = result, True
        return self

    def evaluate(self, args: tuple[Any, ...]) -> Any:
        self.function.require_same_outputs(args, self.rounding)
        return self.function.vjp(args, ())[0]

    def on_host(self, *arrays: Any) -> list[Any]:
        given = dict(zip(self.paths, map(_for_numpy, arrays), strict=True))
        result = self.evaluate(replaced(self.args, given))
        if not self.is_known:
            self.result, self.is_known = map_leaves(lambda _, x: self._shape_of(x), result), True
        found, outputs = numbers_in(result), self.outputs
        found = {path: found[path] for path in outputs} if self.function.source else found
        shapes = {path: np.shape(x) for path, x in found.items()}
        if shapes != (wanted := {path: x.shape for path, x in outputs.items()}):
            raise ValueError(
                f"the result has {_described(shapes)}, not {_described(wanted)}: JAX needs shapes "
                "that follow from those of the arguments, and out_shapes must give them"
            )
        return [np.array(plain(found[path]), shape.dtype) for path, shape in outputs.items()]

    def shapes(self, operands: Sequence[Any]) -> list[Any]:
        if not self.is_known:
            rng, pairs = np.random.default_rng(0), zip(self.paths, operands, strict=True)
            try:
                self.on_host(*(self.concrete.get(path, _dummy(x, rng)) for path, x in pairs))
            except Exception as error:
                error.add_note("to_jax made this call on dummy values; out_shapes avoids it")
                raise
        return list(self.outputs.values())

    def apply(self) -> Any:
        operands, self.inputs = self.inputs.values(), {}  # no tracer may outlive its trace
        outputs = _call.bind(*operands, call=self)
        return replaced(self.result, dict(zip(self.outputs, outputs, strict=True)))

    def given(self, arrays: Sequence[Any]) -> tuple[Any, ...]:
        operands = dict(zip(self.paths, map(jnp.asarray, arrays), strict=True))
        args: tuple[Any, ...] = replaced(self.args, operands)
        return args

    def seen(self, outputs: Sequence[Any]) -> Any:
        """The outputs, for a derivative to compare with those of its own run."""
        constants = (jax.lax.stop_gradient(jnp.asarray(output)) for output in outputs)
        return only(self.result, dict(zip(self.outputs, constants, strict=True)))

    def pull_back(self, args: tuple[Any, ...], seen: Any, seeds: Any, wanted: Any) -> Any:
        """The cotangents of the operands `wanted`, by path. JAX's are the conjugates of ours."""
        argnums = reversible.holders_of(wanted)
        cotangents = {path: jnp.conj(ad.instantiate_zeros(seed)) for path, seed in seeds.items()}
        arrays = leaves(args)
        shapes = only(args, {at: _Shape(arrays[at].shape, arrays[at].dtype) for at in wanted})
        given = only(self.result, cotangents), seen, *args
        call = _Pullback(self, argnums, given).giving(tuple(shapes[k] for k in argnums))
        found = reversible.by_path(call.apply(), argnums)
        return {path: jnp.conj(found[path]) for path in wanted}

    def transposed(self, seeds: Any, arrays: Sequence[Any], linear: Sequence[Path]) -> Any:
        """It is linear in those operands, for which `arrays` has zeros."""
        seen = self.seen(_call.bind(*arrays, call=self))
        return self.pull_back(self.given(arrays), seen, seeds, linear)


class _Pushforward(_Call):
    def __init__(self, of: _Call, args: tuple[Any, ...]) -> None:
        super().__init__(of.function.forward(), args, None)
        self.of = of

    def transposed(self, seeds: Any, arrays: Sequence[Any], linear: Sequence[Path]) -> Any:
        """Straight from the function, which may have no forward mode."""
        _, seen, *args = self.given(arrays)
        found = self.of.pull_back(tuple(args), seen, seeds, [path[1:] for path in linear])
        return {path: found[path[1:]] for path in linear}


class _Pullback(_Call):
    def __init__(self, of: _Call, argnums: tuple[int, ...], args: tuple[Any, ...]) -> None:
        super().__init__(of.function.backward(argnums), args, None)
        self.of, self.argnums = of, argnums

    def evaluate(self, args: tuple[Any, ...]) -> Any:
        """Its own forward sweep serves for the comparison too."""
        cotangent, outputs, *rest = args
        result, pullback = self.of.function.vjp(tuple(rest), self.argnums)
        if not reversible.are_equal(outputs, result, self.rounding):
            self.function.require_same_outputs(args, self.rounding)
        return pullback(only(result, leaves(cotangent)))


def _tangents(primals: Any, tangents: Any, *, call: _Call) -> tuple[Any, Any]:
    outputs, pairs = _call.bind(*primals, call=call), zip(call.paths, tangents, strict=True)
    moving = {path: jnp.asarray(x) for path, x in pairs if type(x) is not ad.Zero and _is_float(x)}
    floats = {path: shape for path, shape in call.outputs.items() if _is_float(shape)}
    given = reversible.tangents_for(call.args, moving), call.seen(outputs), *call.given(primals)
    forward = _Pushforward(call, given)
    found = leaves(forward.giving(only(call.result, floats)).apply())
    return outputs, [
        found[path] if path in floats else np.zeros(shape.shape, jax.dtypes.float0)
        for path, shape in call.outputs.items()
    ]


def _transposed(cotangents: Any, *operands: Any, call: _Call) -> list[Any]:
    linear = [at for at, x in zip(call.paths, operands, strict=True) if ad.is_undefined_primal(x)]
    arrays = [
        jnp.zeros(x.aval.shape, x.aval.dtype) if ad.is_undefined_primal(x) else x for x in operands
    ]
    pairs = zip(call.outputs.items(), cotangents, strict=True)
    seeds = {path: seed for (path, shape), seed in pairs if _is_float(shape)}
    return list(map(call.transposed(seeds, arrays, linear).get, call.paths))


def _batched(operands: Any, axes: Any, *, call: _Call) -> tuple[list[Any], list[int]]:
    mapped = [path for path, axis in zip(call.paths, axes, strict=True) if axis is not None]
    arrays = [
        x if k is None else jnp.moveaxis(x, k, 0) for x, k in zip(operands, axes, strict=True)
    ]
    count = next(len(x) for x, axis in zip(arrays, axes, strict=True) if axis is not None)
    whole = _Call(call.function.batched(call.args, mapped), call.given(arrays), None)
    if call.is_known:
        shapes = {at: _Shape((count, *x.shape), x.dtype) for at, x in call.outputs.items()}
        whole.giving(replaced(call.result, shapes))
    found = leaves(whole.apply())
    rows = {path: _Shape(x.shape[1:], x.dtype) for path, x in whole.outputs.items()}
    call.giving(replaced(whole.result, rows))
    return [found[path] for path in rows], [0] * len(rows)


def _callback(*arrays: Any, call: _Call) -> Any:
    return jax.pure_callback(call.on_host, call.shapes(arrays), *arrays)


_call = Primitive("s2sad")
_call.multiple_results = True
_call.def_impl(lambda *arrays, call: list(map(jnp.asarray, call.on_host(*arrays))))
_call.def_abstract_eval(
    lambda *like, call: [jax.core.ShapedArray(x.shape, x.dtype) for x in call.shapes(like)]
)
mlir.register_lowering(_call, mlir.lower_fun(_callback, multiple_results=True))
ad.primitive_jvps[_call], ad.primitive_transposes[_call] = _tangents, _transposed
batching.primitive_batchers[_call] = _batched

"""The function that `vjp` returns."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from operator import length_hint
from typing import Any

import numpy as np

from s2sad.driver.specialize import Outcome
from s2sad.driver.tracebacks import add_users_lines
from s2sad.errors import UnsupportedError
from s2sad.ir import templates
from s2sad.ir.templates import Display, Hole, Invoke, Literal, Template
from s2sad.ir.types import Type, type_of
from s2sad.runtime.common.sparse import sparse_matrix
from s2sad.runtime.cuda.foreign_arrays import is_on_device


class Pullback:
    """Keeps copies of the inputs and the residuals, and runs the backward sweep at each call.

    So it can be called any number of times, whatever has changed since. Calls from several threads
    take turns, because the residuals may hold shadows.
    """

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = dataclasses.replace(outcome, result=None)
        program, result = outcome.specialisation.program, outcome.result
        assert isinstance(program.interface.result, Display)
        self._types, whole = program.entry.result_types, program.interface.result.items[0]
        self._turn = threading.RLock()
        self._floats = {k for k in templates.holes(whole) if k >= 0 and self._types[k].is_inexact}
        self._template = self._taken(whole, result)
        self._shapes = {k: np.shape(part) for k, part in self._outputs(self._template, result)}

    def __call__(self, cotangent: Any) -> tuple[Any, ...]:
        given = dict(self._outputs(self._template, cotangent))
        seeds = [
            _seed(given.get(k), of, self._shapes.get(k, (0,) * of.rank))
            for k, of in enumerate(self._types)
            if k in self._floats
        ]
        try:
            with self._turn:
                gradients: tuple[Any, ...] = self._outcome.specialiser.pull_back(
                    self._outcome, seeds
                )
        except Exception as error:
            add_users_lines(error)
            raise
        return gradients

    def _taken(self, template: Template, result: Any) -> Template:
        """`template`, with each choice of kinds narrowed to the one that `result` is."""
        match template:
            case Invoke(_, (Display(items=options), _)):
                return self._taken(next(o for o in options if self._fits(o, result)), result)
            case Invoke(_, (Hole() as array,)):  # a list that the program holds as an array
                return array
            case Invoke(Literal(function)) if function is sparse_matrix:
                hint = "return its `data`, or its product with an array"
                raise UnsupportedError("vjp takes no cotangent for a sparse matrix", hint=hint)
            case Display(cls, items, keys):
                parts = (_part(result, cls, key, len(items)) for key in keys or range(len(items)))
                return Display(cls, tuple(map(self._taken, items, parts)), keys)
        return template

    def _fits(self, option: Template, result: Any) -> bool:
        match option:
            case Hole(k) if k >= 0:
                of, found = self._types[k], type_of(result)
                return (of.ndim, of.dtype) == (found.ndim, found.dtype)
            case Display(cls, items, keys):
                return (bool(keys) or length_hint(result) == len(items)) and type(result) is cls
            case Literal(value):
                return result is value or (type(result) is type(value) and result == value)
        return not type_of(result).is_scalar

    def _outputs(self, template: Template, tree: Any) -> Iterator[tuple[int, Any]]:
        """The parts of `tree` that stand where the result has floats, with their positions."""
        match template:
            case Hole(k) if k in self._floats:
                yield k, tree
            case Display(cls, items, keys):
                for key, item in zip(keys or range(len(items)), items, strict=True):
                    yield from self._outputs(item, _part(tree, cls, key, len(items)))


def _part(tree: Any, cls: type, key: Any, count: int) -> Any:
    if tree is None:
        return None
    with contextlib.suppress(LookupError, TypeError, AttributeError):
        if not issubclass(cls, tuple | list | dict):
            return getattr(tree, key)
        if len(tree) == count:
            return tree[key]
    wanted = f"a {cls.__name__} of {count}"
    raise ValueError(f"the cotangent must have the structure of the result: {wanted}")


def _seed(given: Any, of: Type, shape: tuple[int, ...]) -> Any:
    seed = np.zeros(shape, of.dtype) if given is None else given
    if not (of.is_array and is_on_device(seed)):
        seed = np.asarray(seed, of.dtype, order="C")
    if tuple(seed.shape) != tuple(shape):
        raise ValueError(f"a cotangent has shape {seed.shape}, but its result has shape {shape}")
    return seed if of.is_array else seed.item() if of.weak else seed[()]

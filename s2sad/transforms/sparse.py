"""Sparse Jacobians: find the pattern, colour its columns, and sweep once with a seed per colour."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad.markers import Request
from s2sad.transforms import signatures
from s2sad.transforms.base import BaseDerivative, check_backend
from s2sad.transforms.derivative import Derivative

if TYPE_CHECKING:
    from s2sad.transforms.colouring import Plan


class SparseDerivative(BaseDerivative):
    """The pattern follows the path taken, so it is found again whenever that changes."""

    def __init__(self, function: Callable[..., Any], request: Request, backend: str) -> None:
        check_backend(backend, ("auto", "numba", "numpy"))
        super().__init__(function, request, backend)
        if request.kind == "hessian":
            function = Derivative(function, dataclasses.replace(request, kind="grad"), backend)
        self._keyword = signatures.unused_keyword(function)

        def step(kind: str, is_repeat: bool) -> Derivative:
            own = Request(kind, request.argnums, tangents=self._keyword, is_repeat=is_repeat)
            return Derivative(function, own, backend)

        # The last to run has the function's effects.
        self._pattern, self._columns = step("pattern", True), step("columns", False)
        self._rows = step("rows", request.mode != "reverse")
        self._path = step("path", True)
        self._latest: tuple[Any, Plan, Any] | None = None  # a path, its plan, and the inputs' sizes

    def _plan_for(self, args: Any, keywords: Any) -> tuple[Plan, Any]:
        from s2sad.transforms.colouring import Plan, pattern_of

        path, latest = self._path(*args, **keywords), self._latest
        if latest and np.array_equal(path, latest[0]):
            return latest[1:]
        *graph, sizes, has_hooks = self._pattern(*args, **keywords)
        pattern = pattern_of(*graph, columns=sum(sizes))
        mode = "forward" if has_hooks and self.request.mode == "auto" else self.request.mode
        plan = latest[1] if latest and latest[1].is_for(pattern, mode) else Plan(pattern, mode)
        self._latest = path, plan, sizes
        return plan, sizes

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        plan, sizes = self._plan_for(args, keywords)

        def sweep(step: Derivative, seeds: Any) -> Any:
            return None if seeds is None else step(*args, **keywords, **{self._keyword: seeds})

        rows = sweep(self._rows, plan.row_seeds())
        matrix = plan.matrix(sweep(self._columns, plan.column_seeds()), rows)
        if not isinstance(self.request.argnums, tuple):
            return matrix
        ends = np.cumsum(sizes).tolist()
        spans = [slice(end - size, end) for size, end in zip(sizes, ends, strict=True)]
        if self.request.kind == "hessian":
            return tuple(tuple(matrix[rows, columns] for columns in spans) for rows in spans)
        return tuple(matrix[:, columns] for columns in spans)

    def source(self, *args: Any, backend: str = "numpy", **keywords: Any) -> str:
        """The generated module of the sweep that computes the entries."""
        step = self._rows if self.request.mode == "reverse" else self._columns
        return step.source(*args, backend=backend, **keywords)

    def ir(self, *args: Any, **keywords: Any) -> str:
        """The SSA of the function whose Jacobian this is, as text."""
        return self._pattern.ir(*args, **keywords)

    def __repr__(self) -> str:
        return f"<s2sad sparse {self.__name__}{self.__signature__}>"

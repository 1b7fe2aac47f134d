"""The object that `grad` and its relatives return."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad.errors import Location
from s2sad.markers import MISS, Request, Transformed
from s2sad.transforms import signatures
from s2sad.transforms.display import ShowsSource
from s2sad.transforms.methods import BindsAsMethod

if TYPE_CHECKING:
    from s2sad.driver.specialize import Outcome, Specialiser

_SOURCES = ("numpy", "numba", "cuda")
_BACKENDS = ("auto", *_SOURCES)
_SUMMARIES = {
    "grad": "Gradient of {} with respect to {}.",
    "value_and_grad": "Value and gradient of {} with respect to {}.",
    "jvp": "Value of {}, and its derivative along `tangents`, which has an entry for {}.",
    "vjp": "The two halves of the vector-Jacobian product of {} with respect to {}.",
    "jit": "{}, compiled.",
    "jacobian": "Jacobian of {} with respect to {}.",
    "hessian": "Hessian of {} with respect to {}.",
    "hvp": "Hessian of {} with respect to {}, times the next argument.",
    "pattern": "What each entry of {} depends on, among those of {}, as a graph.",
    "columns": "Jacobian of {} with respect to {}, times the matrix `tangents`.",
    "rows": "Transposed Jacobian of {} with respect to {}, times the matrix `tangents`.",
}


def check_backend(backend: str, allowed: tuple[str, ...] = _BACKENDS) -> None:
    if backend not in allowed:
        raise ValueError(f"backend must be one of {', '.join(map(repr, allowed))}, not {backend!r}")


class Derivative(Transformed, ShowsSource, BindsAsMethod):
    """A transformed function, compiled when it is first called with each kind of arguments."""

    def __init__(self, function: Callable[..., Any], request: Request, backend: str) -> None:
        if not callable(function):
            raise TypeError(f"expected a function, got {type(function).__name__}")
        check_backend(backend)
        self.function, self.request, self.backend = function, request, backend
        self.__name__ = self._name = f"{request.kind}_{signatures.name_of(function)}"
        self.__qualname__ = getattr(function, "__qualname__", self.__name__)
        self.__module__ = getattr(function, "__module__", None) or __name__
        self.__doc__ = getattr(function, "__doc__", None)
        self._tangents = request.seed_keyword
        self._signature()  # which checks the argnums
        if (params := request.params) and not params.routes:
            from s2sad.frontend.reach import routes_to

            params.routes = routes_to(params.arrays, function)
        self._direct: list[Any] = []
        self._latest: Any = None  # the dispatcher that took the last call

    def _signature(self) -> inspect.Signature:
        """Not kept, since the function may be given other defaults, or other code."""
        signature, request = signatures.signature_of(self.function, self._tangents), self.request
        signatures.check_argnums(request.argnums, signature)
        if request.kind == "hvp" and isinstance(request.argnums, int):
            return signatures.with_direction(signature, request.argnums)
        return signature

    __signature__ = property(_signature)

    @property
    def primal(self) -> Callable[..., Any]:
        """The undifferentiated function."""
        return signatures.calling_itself(self.function, self)

    @functools.cached_property
    def _specialiser(self) -> Specialiser:
        from s2sad.driver.specialize import Specialiser  # the compiler loads on first use

        inner = self.function
        while isinstance(inner, Transformed):
            inner = inner.function
        code = getattr(getattr(inner, "py_func", inner), "__code__", None)
        title, loc = signatures.name_of(self.function), None
        if code is not None:
            title += f" ({os.path.basename(code.co_filename)}:{code.co_firstlineno})"
            loc = Location.of(code)
        chosen = signatures.chosen_names(self.request.argnums, self.__signature__)
        chosen += ["the parameters"] if self.request.params else []
        summary = _SUMMARIES[self.request.kind].format(title, ", ".join(chosen) or "nothing")
        return Specialiser(self.function, self.request, self.backend, self._name, summary, loc)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        try:
            for run in self._direct:
                # Passing an empty dict would cost a twentieth of a small call.
                result = run(*args, **keywords) if keywords else run(*args)
                if result is not MISS:
                    self._latest = run
                    return result
        except Exception as error:
            # If no dispatcher was even entered, the function may take other arguments by now.
            is_entered = error.__traceback__ is None or error.__traceback__.tb_next is not None
            if is_entered and not (isinstance(error, OverflowError) and run.can_start_again):
                self._explain(error)
                raise
        return self.run(args, keywords).result

    def run(self, args: Any, keywords: Any) -> Outcome:
        specialiser = self._specialiser
        try:
            outcome = specialiser.run(self._signature, args, keywords)
        except Exception as error:
            self._explain(error)
            raise
        finally:
            self._direct = specialiser.direct
        self._latest = outcome.specialisation.arguments
        return outcome

    def _explain(self, error: Exception) -> None:
        from s2sad.driver.tracebacks import add_users_lines

        add_users_lines(error, self._specialiser.loc)

    def _call_like(self, args: Any, keywords: Any) -> Any:
        signature = self.__signature__
        if not args and not keywords:
            if self._latest is not None:
                return self._latest.call()
            args, keywords = signatures.example_arguments(signatures.signature_of(self.function))
            if self.request.kind == "hvp":
                args = [args[0], *args]
        if self.request.kind in ("columns", "rows"):
            keywords = {self.request.tangents: np.ones((1, 1)), **keywords}
        if self._tangents and self._tangents not in keywords:
            given = signature.bind(*args, **keywords, **{self._tangents: None})
            given.apply_defaults()
            chosen = signatures.chosen_names(self.request.argnums, signature)
            keywords = {
                **keywords,
                self._tangents: tuple(
                    signatures.as_tangent(given.arguments[name]) for name in chosen
                ),
            }
        return self._specialiser.bind(signature, args, keywords)

    def source(self, *args: Any, backend: str = "numpy", **keywords: Any) -> str:
        """The generated module for arguments like these, as text that stands alone.

        With none: for the last call's types, else for the annotations, else for floats.
        """
        check_backend(backend, _SOURCES)
        return self._specialiser.export(self._call_like(args, keywords), backend)

    def ir(self, *args: Any, **keywords: Any) -> str:
        """The SSA of the undifferentiated function, as text."""
        from s2sad.driver import pipeline, specialize
        from s2sad.ir.printer import format_program

        call = self._call_like(args, keywords)
        own = signatures.signature_of(self.function)
        arguments = {name: call.arguments[name] for name in own.parameters}
        plain = dataclasses.replace(
            call,
            request=Request("jit"),
            signature=own,
            arguments=arguments,
            name=signatures.name_of(self.function),
        )
        with specialize.compiling(call.loc):
            return format_program(
                pipeline.readable_ir(self._specialiser.lower(plain, "numpy", guess_results=True))
            )

    def saved(self, *args: Any, backend: str = "numba", **keywords: Any) -> str:
        """What loops and calls save for the reverse pass, by source line, as text."""
        from s2sad.driver import pipeline, specialize

        check_backend(backend, _SOURCES)
        call = self._call_like(args, keywords)
        with specialize.compiling(call.loc):
            program = self._specialiser.lower(call, backend, guess_results=True)
            return pipeline.saved_values(program, backend)

    def compile(self, *args: Any, backend: str = "numba", **keywords: Any) -> Any:
        """Compile now, for arguments like these, into a function that `@njit` code can call.

        With `backend="cuda"` it is a device function, for kernels.
        """
        from s2sad.driver import native_entry, numba_cache, specialize

        check_backend(backend, ("numba", "cuda"))
        if backend == "numba" and numba_cache.is_switched_off():  # the caller is plain Python too
            return Derivative(self.function, self.request, "numpy")
        call = self._call_like(args, keywords)
        with specialize.compiling(call.loc):
            if backend == "cuda":
                return native_entry.device_entry(self._specialiser.lower(call, "thread"))
            return native_entry.native_entry(self._specialiser.lower(call, backend))

    def ptx(self, *args: Any, cc: tuple[int, int] = (9, 0), **keywords: Any) -> str:
        """The PTX of every kernel that the CUDA backend launches. It needs no GPU."""
        from s2sad.driver.gpu import compile_ptx

        generated = self._specialiser.generate(self._call_like(args, keywords), "cuda")
        return "\n".join(compile_ptx([generated], cc)[0])

    def _for_method(self) -> Derivative:
        return Derivative(self.function, self.request.for_method(), self.backend)

    def __reduce__(self) -> Any:
        if name := signatures.reduced_by_name(self):
            return name
        from s2sad.transforms.pickling import portable

        return Derivative, (self.function, portable(self.request, self.function), self.backend)

    def __repr__(self) -> str:
        return f"<s2sad {self.__name__}{self.__signature__}>"

"""The object that `grad` and its relatives return."""

from __future__ import annotations

import dataclasses
import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from s2sad.driver.collecting import few_collections
from s2sad.errors import Location
from s2sad.markers import MISS, Request, Transformed
from s2sad.transforms import signatures
from s2sad.transforms.base import BACKENDS, BaseDerivative, check_backend

if TYPE_CHECKING:
    from s2sad.driver.specialize import Outcome, Specialiser

_SUMMARIES = {
    "grad": "Gradient of {} with respect to {}.",
    "value_and_grad": "Value and gradient of {} with respect to {}.",
    "jvp": "Value of {}, and its derivative along `tangents`, which has an entry for {}.",
    "vjp": "The two halves of the vector-Jacobian product of {} with respect to {}.",
    "jit": "{}, compiled.",
    "vmap": "{}, for each example of a batch.",
    "jacobian": "Jacobian of {} with respect to {}.",
    "hessian": "Hessian of {} with respect to {}.",
    "hvp": "Hessian of {} with respect to {}, times the next argument.",
    "pattern": "What each entry of {} depends on, among those of {}, as a graph.",
    "path": "What decides the pattern of the Jacobian of {} with respect to {}.",
    "columns": "Jacobian of {} with respect to {}, times the matrix `tangents`.",
    "rows": "Transposed Jacobian of {} with respect to {}, times the matrix `tangents`.",
}


class Derivative(Transformed, BaseDerivative):
    """A transformed function, compiled when it is first called with each kind of arguments."""

    def __init__(self, function: Any, request: Request, backend: str) -> None:
        super().__init__(function, request, backend)
        if (params := request.params) and not params.routes:
            from s2sad.frontend.guards.reach import routes_to

            params.routes = routes_to(params.arrays, function)
        self._direct: list[Any] = []  # the specialiser's, without loading it for the first call
        self._recalled: list[Any] = []  # what earlier processes have compiled
        self._latest: Any = None  # the specialisation that took the last call

    @functools.cached_property
    def _specialiser(self) -> Specialiser:
        with few_collections():
            from s2sad.driver.specialize import Specialiser  # the compiler loads on first use

        inner = self.function
        while isinstance(inner, Transformed):
            inner = inner.function
        code = getattr(getattr(inner, "py_func", inner), "__code__", None)
        name, loc = signatures.name_of(self.function), Location.of(code) if code else None
        title = f"{name} ({loc})" if loc else name
        chosen = signatures.chosen_names(self.request.argnums, self.__signature__)
        chosen += ["the parameters"] if self.request.params else []
        summary = _SUMMARIES[self.request.kind].format(title, ", ".join(chosen) or "nothing")
        name = f"{self.request.kind}_{name}"
        return Specialiser(self.function, self.request, self.backend, name, summary, loc)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        try:
            for chosen in self._direct:
                # Passing an empty dict would cost a twentieth of a small call.
                result = chosen.direct(*args, **keywords) if keywords else chosen.direct(*args)
                if result is not MISS:
                    self._latest = chosen
                    return result
        except Exception as error:
            # If no dispatcher was even entered, the function may take other arguments by now.
            is_entered = error.__traceback__ is None or error.__traceback__.tb_next is not None
            if is_entered and not isinstance(error, chosen.restarts_on):
                self._explain(error)
                raise
            is_too_large = isinstance(error, MemoryError)
        else:
            is_too_large = False
            if "_specialiser" not in vars(self) and self._recall(args, keywords):
                return self(*args, **keywords)
        return self._run(args, keywords, is_too_large).result

    def _recall(self, args: Any, keywords: Any) -> bool:
        """Whether an earlier process has compiled this call, which `_direct` will then take."""
        from s2sad.driver.recall import recall

        found = recall(self.function, self.request, self.backend, self._signature(), args, keywords)
        self._direct = self._recalled = [found, *self._recalled] if found else self._recalled
        return bool(found)

    def _run(self, args: Any, keywords: Any, is_too_large: bool = False) -> Outcome:
        specialiser = self._specialiser
        try:
            chosen = (is_too_large and specialiser.frugal) or specialiser
            outcome = chosen.run(self._signature, args, keywords)
        except Exception as error:
            self._explain(error)
            raise
        finally:
            self._direct = specialiser.direct + self._recalled
        self._latest = outcome.specialisation
        return outcome

    def _vjp(self, args: tuple[Any, ...]) -> tuple[Any, Any]:
        """The result and its pullback, if the request is for those."""
        from s2sad.transforms.pullback import Pullback

        outcome = self._run(args, {})
        return outcome.result, Pullback(outcome)

    def _explain(self, error: Exception) -> None:
        from s2sad.driver.tracebacks import add_users_lines

        add_users_lines(error, self._specialiser.loc)

    def _call_like(self, args: Any, keywords: Any) -> Any:
        signature = self.__signature__
        if not args and not keywords:
            if self._latest in self._recalled:
                return self._specialiser.bind(signature, *self._latest.example())
            if self._latest is not None:
                return self._latest.call()
            args, keywords = signatures.example_arguments(signatures.signature_of(self.function))
            if self.request.kind == "hvp":
                args = [args[0], *args]
        if self.request.kind in ("columns", "rows"):
            keywords = {self.request.tangents: np.ones((1, 1)), **keywords}
        if (seeds := self.request.seed_keyword) and seeds not in keywords:
            given = signature.bind(*args, **keywords, **{seeds: None})
            given.apply_defaults()
            chosen = signatures.chosen_names(self.request.argnums, signature)
            keywords[seeds] = tuple(signatures.as_tangent(given.arguments[k]) for k in chosen)
        return self._specialiser.bind(signature, args, keywords)

    def source(self, *args: Any, backend: str = "numpy", **keywords: Any) -> str:
        """The generated module for arguments like these, as text that stands alone.

        With none: for the last call's types, else for the annotations, else for floats.
        """
        from s2sad.driver.exporting import exported_source

        check_backend(backend, BACKENDS)
        call = self._call_like(args, keywords)
        with self._specialiser.inspecting(call, backend) as program:
            return exported_source(program, call, backend)

    def ir(self, *args: Any, **keywords: Any) -> str:
        """The SSA of the undifferentiated function, as text."""
        from s2sad.driver.pipeline import readable_ir
        from s2sad.ir.printer import format_program

        call, own = self._call_like(args, keywords), signatures.signature_of(self.function)
        if not self.request.batching:
            given = {name: call.arguments[name] for name in own.parameters}
            call = dataclasses.replace(call, signature=own, arguments=given, request=Request("jit"))
            call = dataclasses.replace(call, name=signatures.name_of(self.function))
        with self._specialiser.inspecting(call, "numpy") as program:
            return format_program(readable_ir(program))

    def saved(self, *args: Any, backend: str = "numba", **keywords: Any) -> str:
        """What loops and calls save for the reverse pass, by source line, as text.

        It also tells which loops have checkpointed themselves, in calls past the memory limit.
        """
        from s2sad.driver.checkpointing import described
        from s2sad.driver.pipeline import saved_values

        def listing(call: Any) -> str:
            with self._specialiser.inspecting(call, backend) as program:
                return described(program.checkpointed) + saved_values(program, backend)

        check_backend(backend, BACKENDS)
        call, frugal = self._call_like(args, keywords), self._specialiser.frugal
        if call.checkpoints or not frugal:
            return listing(call)
        chosen = dataclasses.replace(call, checkpoints=frugal.checkpoints)
        return f"{listing(call)}\nIn a call that would pass the memory limit:\n{listing(chosen)}"

    def compile(self, *args: Any, backend: str = "numba", **keywords: Any) -> Any:
        """Compile now, for arguments like these, into a function that `@njit` code can call.

        With `backend="cuda"` it is a device function, for kernels.
        """
        from s2sad.driver import compiling, native_entry
        from s2sad.driver.cache import numba_cache

        check_backend(backend, ("numba", "cuda"))
        if backend == "numba" and numba_cache.is_switched_off():  # the caller is plain Python too
            return Derivative(self.function, self.request, "numpy")
        call = dataclasses.replace(self._call_like(args, keywords), has_host=False)
        with compiling.compiling(call.loc):
            if backend == "cuda":
                return native_entry.device_entry(self._specialiser.lower(call, "thread"))
            return native_entry.native_entry(self._specialiser.lower(call, backend))

    def ptx(self, *args: Any, cc: tuple[int, int] = (9, 0), **keywords: Any) -> str:
        """The PTX of every kernel that the CUDA backend launches. It needs no GPU."""
        from s2sad.driver.gpu import compile_ptx

        generated = self._specialiser.for_cuda(self._call_like(args, keywords))
        return "\n".join(compile_ptx([generated], cc)[0])

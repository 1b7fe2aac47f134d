"""Compiles a transformed function for each kind of call it meets, and runs the one that fits."""

from __future__ import annotations

import contextlib
import copy
import functools
import gc
import inspect
import itertools
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.driver import (
    borrowing,
    cache,
    defaults,
    faults,
    gpu,
    journal,
    locks,
    pipeline,
    tracebacks,
)
from s2sad.driver.dispatch import guarded
from s2sad.driver.memory import memory_limit
from s2sad.driver.progress import announced_if_slow
from s2sad.driver.sketches import sketch
from s2sad.emit.generate import Generated
from s2sad.emit.runtime.exchange import is_on_device
from s2sad.errors import (
    FallbackWarning,
    InternalError,
    LimitError,
    Location,
    UnsupportedError,
)
from s2sad.frontend import array_likes
from s2sad.frontend import program as front_end
from s2sad.frontend.inputs import Inputs
from s2sad.frontend.program import Call, Program
from s2sad.frontend.values import Site
from s2sad.markers import MISS, Request

_MOST_SPECIALISATIONS = 32
_COMPILER_DEPTH = 20_000
_MOST_OPS_UNASKED, _OPS_PER_REGION = 20_000, 12
_OBJECTS_BETWEEN_COLLECTIONS = 10_000

Signed = Callable[[], inspect.Signature]  # gives the function's signature as it is now


@contextlib.contextmanager
def compiling(loc: Location | None) -> Iterator[None]:
    """One compilation at a time, with room for the compiler's own recursion."""
    with locks.compilation, announced_if_slow(loc), faults.reported(loc):
        usual = sys.getrecursionlimit()
        sys.setrecursionlimit(max(usual, _COMPILER_DEPTH))
        thresholds = gc.get_threshold()
        if thresholds[0]:  # compiling makes many objects, and most of them last
            gc.set_threshold(max(thresholds[0], _OBJECTS_BETWEEN_COLLECTIONS), 2, 1000)
        try:
            yield
        except (RecursionError, SyntaxError) as error:
            if isinstance(error, SyntaxError) and "too many" not in str(error):
                raise
            reason = "this function is nested more deeply than Python can follow"
            raise LimitError(reason, loc, "break up its longest expressions") from None
        finally:
            sys.setrecursionlimit(usual)
            gc.set_threshold(*thresholds)


def _generate(program: Program, backend: str) -> Generated:
    if backend != "cuda":
        return pipeline.generate(program, backend)
    from s2sad.driver import cuda_pipeline  # which most users need not load

    return cuda_pipeline.generate(program)


def _compiled(generated: Generated) -> dict[str, Any]:
    from numba.core.errors import NumbaError

    from s2sad.driver import numba_cache

    if numba_cache.is_switched_off():
        hint = 'unset it, or use backend="numpy"'
        raise UnsupportedError("NUMBA_DISABLE_JIT, which switches Numba off", generated.loc, hint)
    try:
        return vars(cache.load_compiled(generated.kernels))
    except NumbaError as error:
        # Its message ends with the line of ours that it was at, below those of any helpers.
        lines = re.findall(
            r'(?:generated\.py|<s2sad generated \w+>)"?,? (?:line |\()(\d+)', str(error)
        )
        places = (generated.compiled and generated.compiled.place_of(int(line)) for line in lines)
        raise faults.fault(error, next(filter(None, places), generated.loc)) from error


def load(generated: Generated, program: Program) -> Callable[..., Any]:
    given = _compiled(generated) if generated.kernels else {}
    given = {name: value for name, value in given.items() if not name.startswith("__")}
    module = cache.load_plain(generated.main.text, given | generated.objects)
    vars(module).update(UnsupportedError=UnsupportedError, memory_limit=memory_limit)
    if program.outside_calls:
        vars(module).update(outside=journal.outside, holding=journal.holding)
        vars(module).update(print=journal.once(print))
        if expect := vars(module).get("expect"):
            usages = borrowing.usages(program.entry)
            vars(module).update(expect=journal.with_checked_copies(expect, usages))
        if refuse_views := vars(module).get("refuse_views"):
            vars(module).update(refuse_views=journal.with_replayed_views(refuse_views))
        for name in {"log_to", "warn_at", "extend_history"} & vars(module).keys():
            setattr(module, name, journal.once(getattr(module, name)))
    tracebacks.register(module, generated.main)
    function: Callable[..., Any] = getattr(module, generated.name)
    return function


@dataclass
class Specialisation:
    program: Program
    backend: str
    run: Callable[..., Any]
    arguments: Callable[..., Any]  # gives (args, keywords) for `run`, or MISS

    @functools.cached_property
    def run_pullback(self) -> Callable[..., Any]:
        assert self.program.pullback is not None
        with compiling(self.program.entry.loc):
            generated = _generate(self.program.pullback, self.backend)
            return load(generated, self.program.pullback)


@dataclass
class Outcome:
    result: Any
    specialisation: Specialisation
    keywords: dict[str, Any]  # as they were before the run
    journal: journal.Journal
    specialiser: Specialiser


class Specialiser:
    def __init__(
        self,
        function: Any,
        request: Request,
        backend: str,
        name: str,
        summary: str,
        loc: Location | None,
    ) -> None:
        self.function, self.request, self.backend = function, request, backend
        self.name, self.summary, self.loc = name, summary, loc
        self.direct: list[Callable[..., Any]] = []  # each runs its program if the call fits it
        self.latest: list[Specialisation] = []
        self._observed: dict[Site, Any] = {}
        self._has_warned = False

    def bind(self, signature: inspect.Signature, args: Any, keywords: Any) -> Call:
        bound = signature.bind(*args, **keywords)
        given = set(bound.arguments)
        bound.apply_defaults()
        optional = (name for name, p in signature.parameters.items() if p.default is not p.empty)
        mutable = {name for name in optional if defaults.is_mutable(bound.arguments[name])}
        return Call(
            self.function,
            self.request,
            signature,
            dict(bound.arguments),
            self.name,
            self.summary,
            self.loc,
            frozenset(mutable - given),
        )

    def lower(self, call: Call, backend: str, guess_results: bool = False) -> Program:
        expand = functools.partial(pipeline.expand, target=backend)
        return front_end.lower(call, expand, self._observed, guess_results, backend == "thread")

    def generate(self, call: Call, backend: str) -> Generated:
        with compiling(self.loc):
            return _generate(self.lower(call, backend, guess_results=True), backend)

    def _build(self, call: Call) -> Specialisation:
        backend = "numba" if self.backend == "auto" else self.backend
        if backend == "cuda":
            gpu.require_gpu(self.loc)
        program = self.lower(call, backend)
        _require_reachable_inputs(program, backend)
        try:
            if self.backend == "auto":
                _require_quick_compile(program)
            with faults.reported(self.loc):
                generated = _generate(program, backend)
                run = load(generated, program)
            for place in dict.fromkeys(map(str, generated.in_order)):
                reason = "its trips cannot be shown to be independent"
                message = f"the loop at {place} runs in order on the GPU, because {reason}"
                warnings.warn(message, FallbackWarning, stacklevel=6)
        except (UnsupportedError, InternalError) as error:
            is_wanted = isinstance(error, InternalError) and os.environ.get("S2SAD_VERIFY")
            if self.backend != "auto" or is_wanted:
                raise
            backend, program = "numpy", self.lower(call, "numpy")
            run = load(_generate(program, backend), program)
            if not self._has_warned:
                self._has_warned = True
                warnings.warn(
                    f"{self.name} runs uncompiled, because of {error}",
                    FallbackWarning,
                    stacklevel=6,
                )
        arguments = guarded(program, call, lambda *args, **keywords: (args, keywords))
        direct = guarded(program, call, run)
        direct.call = arguments.call = sketch(call, program)  # type: ignore[attr-defined]
        for kept in filter(None, (program, program.pullback)):
            kept.inputs = Inputs(kept.inputs.uses)  # lets go of this call's arrays
        if not program.outside_calls and program.pullback is None:
            self.direct = [direct, *self.direct[:_MOST_SPECIALISATIONS]]
        return Specialisation(program, backend, run, arguments)

    def _find(self, signature: Signed, args: Any, keywords: Any) -> tuple[Specialisation, Any]:
        def search() -> tuple[Specialisation, Any] | None:
            for candidate in self.latest:
                with contextlib.suppress(TypeError):  # the function may take others by now
                    if (given := candidate.arguments(*args, **keywords)) is not MISS:
                        return candidate, given
            return None

        if found := search():
            return found
        call = self.bind(signature(), args, keywords)
        with compiling(self.loc):
            if not search():  # another thread may have been first
                built = self._build(call)
                self.latest = [built, *self.latest[:_MOST_SPECIALISATIONS]]
        found = search()
        if found is None:
            raise UnsupportedError(
                "a value that this function reads is different each time it is fetched", self.loc
            )
        return found

    def _learn(self, chosen: Specialisation, error: TypeError, surprises: int) -> None:
        """Take note of what an outside call has returned, if that is what `error` is about."""
        if type(error).__name__ != "UnexpectedResult":
            raise error
        sites = chosen.program.outside_calls
        if surprises > 4 * len(sites) + 8:
            reason = "this call returns a different kind of value each time"
            raise UnsupportedError(reason, sites[error.args[1]].loc) from None
        self._observed[sites[error.args[1]]] = error.args[2]
        self.latest = [s for s in self.latest if s is not chosen]

    def pull_back(self, outcome: Outcome, seeds: list[Any]) -> Any:
        """A custom rule may call outside code, whose results are learnt here as in `run`."""
        record = outcome.journal.continued()
        for surprises in itertools.count(1):
            chosen = outcome.specialisation
            # Arrays are not changed by a run, but generators are.
            inputs = _snapshots(chosen.program, outcome.keywords, arrays=False)
            try:
                with record.replaying(), np.errstate(all="ignore"):
                    return chosen.run_pullback(**inputs, cotangents=seeds)
            except TypeError as error:
                self._learn(chosen, error, surprises)
            call = chosen.arguments.call()  # type: ignore[attr-defined]
            bound = inspect.BoundArguments(call.signature, call.arguments)
            outcome.specialisation, (_, now) = self._find(
                call.signature.replace, bound.args, bound.kwargs
            )
            outcome.keywords = {name: outcome.keywords.get(name, now[name]) for name in now}

    def run(self, signature: Signed, args: Any, keywords: Any) -> Outcome:
        """The general way to make a call; `direct` is the quick one."""
        record, surprises = journal.Journal(), 0
        while True:
            chosen, (given, named) = self._find(signature, args, keywords)
            program = chosen.program
            kept = _snapshots(program, named) if program.pullback else named
            state = _shared_arrays(program, given, named) if program.outside_calls else []
            try:
                with record.replaying(), np.errstate(all="ignore"):
                    result = chosen.run(*given, **named)
            except TypeError as error:
                surprises += 1
                self._learn(chosen, error, surprises)
                for array, before in state:
                    array[...] = before
                continue
            if program.outside_calls and not program.interface.updates:
                _require_unchanged(named, chosen.arguments(*args, **keywords), program)
            return Outcome(result, chosen, kept, record, self)


def _require_quick_compile(program: Program) -> None:
    size = sum(_OPS_PER_REGION if op.blocks else 1 for op in program.entry.all_ops())
    if size > _MOST_OPS_UNASKED:
        reason = "this function is so large that Numba would take minutes over it"
        raise UnsupportedError(reason, program.entry.loc, 'to wait for that, pass backend="numba"')


def _require_reachable_inputs(program: Program, backend: str) -> None:
    for parameter in program.inputs.parameters if backend != "cuda" else ():
        if is_on_device(parameter.example):
            reason = f"`{parameter.origin.name}` is an array on a GPU"
            hint = 'use backend="cuda", or copy it to the host'
            raise UnsupportedError(reason, program.entry.loc, hint)


def snapshot(value: Any) -> Any:
    """A copy of an input that later changes do not reach."""
    if is_on_device(value):
        return gpu.copy_on_device(value)
    if isinstance(value, np.random.Generator):
        return copy.deepcopy(value)
    if type(value) in (list, tuple):  # one that is read as an array, perhaps with rows
        return type(value)(row[:] if type(row) is list else row for row in value)
    return value.copy(order="K") if isinstance(value, np.ndarray) else value


def _snapshots(program: Program, inputs: dict[str, Any], arrays: bool = True) -> dict[str, Any]:
    """The lists and arrays in which hooks keep records stay themselves."""
    assert program.pullback is not None
    interface, streamed = program.pullback.interface, program.inputs.uses.streamed
    records = {interface.inputs[k].path.parameter for k in interface.shared}
    records |= {name for name, origin in program.hidden.items() if origin.key in streamed}
    return {
        name: value
        if name in records
        or ((isinstance(value, np.ndarray) or is_on_device(value)) and not arrays)
        else snapshot(value)
        for name, value in inputs.items()
    }


def _shared_arrays(program: Program, args: Any, keywords: Any) -> list[tuple[Any, Any]]:
    """The caller's arrays that the program may write, each with its present contents."""
    interface = program.interface
    if not interface.shared:
        return []
    parameters = sorted(interface.parameters, key=lambda parameter: parameter.kind)
    given = inspect.Signature(parameters).bind(*args, **keywords).arguments
    arrays = (interface.inputs[k].path.follow(given) for k in interface.shared)
    return [
        (array, array.copy())
        for array in arrays
        if isinstance(array, np.ndarray) and array.flags.writeable
    ]


def _require_unchanged(before: dict[str, Any], after: Any, program: Program) -> None:
    """Captured values are read as the call starts, so outside code must not rebind them."""

    def differs(name: str) -> bool:
        old, new = before[name], after[1][name]
        if array_likes.is_made_at_each_fetch(old, program.hidden[name].step):
            return not array_likes.are_equal(old, new)
        return old is not new and not (np.isscalar(old) and old == new) and not callable(old)

    if after is MISS or any(map(differs, program.hidden)):
        raise UnsupportedError(
            "outside code changed a global or an attribute that this function also reads",
            program.outside_calls[0].loc,
            "pass that value as an argument",
        )

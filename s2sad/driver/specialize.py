"""Compiles a transformed function for each kind of call it meets, and runs the one that fits."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
import gc
import inspect
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad import library
from s2sad.driver import (
    borrowing,
    defaults,
    faults,
    gpu,
    journal,
    locks,
    overflow,
    pipeline,
    scouting,
    tracebacks,
)
from s2sad.driver.dispatch import guarded
from s2sad.driver.interference import Exposure, Watch
from s2sad.driver.loading import generate, load
from s2sad.driver.outlines import outline
from s2sad.driver.progress import announced_if_slow
from s2sad.driver.sketches import sketch
from s2sad.emit.generate import Generated
from s2sad.errors import (
    FallbackWarning,
    InternalError,
    LimitError,
    Location,
    UnsupportedError,
)
from s2sad.frontend import program as front_end
from s2sad.frontend.inputs import Inputs
from s2sad.frontend.program import Call, Program
from s2sad.frontend.state import Facts
from s2sad.frontend.values import Site
from s2sad.ir.types import GENERATOR, INT
from s2sad.markers import MISS, Request
from s2sad.runtime.cuda.foreign_arrays import is_on_device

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


@dataclass
class Specialisation:
    program: Program
    backend: str
    run: Callable[..., Any]
    arguments: Callable[..., Any]  # gives (args, keywords) for `run`, or MISS
    is_tentative: bool  # some of its outside calls have yet to be made, and it has never run
    exposure: Exposure | None

    @functools.cached_property
    def run_pullback(self) -> Callable[..., Any]:
        assert self.program.pullback is not None
        with compiling(self.program.entry.loc):
            generated = generate(self.program.pullback, self.backend)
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
        self._staircases: set[str] = set()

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
        library.load()
        expand = functools.partial(pipeline.expand, target=backend, on_staircases=self._warn_of)
        guess, on_device = "float" if guess_results else None, backend == "thread"

        def attempt(call: Call) -> Program:
            facts = Facts(observed=self._observed, opaque=dict(call.unread))
            return front_end.lower(call, expand, facts, guess, on_device)

        program = attempt(call)
        found = {} if guess else scouting.unreadable_helpers(call, program, expand, self._observed)
        return attempt(dataclasses.replace(call, unread=call.unread | found)) if found else program

    def export(self, call: Call, backend: str) -> str:
        """Source that stands alone."""
        with compiling(self.loc):
            program = self.lower(call, backend, guess_results=True)
            program.interface.outline = list(outline(program, call))
            text = generate(program, backend).text
            return borrowing.with_checks(text, call.name, borrowing.usages(program.entry))

    def _warn_of(self, staircases: list[Location]) -> None:
        for loop in staircases:
            if str(loop) not in self._staircases:
                self._staircases.add(str(loop))
                message = (
                    f"a differentiated value only steers the comparisons of the loop at {loop}, "
                    "so the slope through that loop is 0. After a search for a root, add a Newton "
                    "step; if 0 is meant, pass the value through stop_gradient"
                )
                warnings.warn_explicit(message, UserWarning, loop.file, loop.line)

    def generate(self, call: Call, backend: str) -> Generated:
        with compiling(self.loc):
            return generate(self.lower(call, backend, guess_results=True), backend)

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
                generated = generate(program, backend)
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
            run = load(generate(program, backend), program)
            self._warn(error, stacklevel=7)
        arguments = guarded(program, call, lambda *args, **keywords: (args, keywords))
        is_direct = not program.outside_calls and program.pullback is None
        may_overflow = self.backend == "auto" and backend == "numba"
        is_undone = not (may_overflow and overflow.has_effects(program))
        if is_direct and not is_undone:
            is_direct = _admit_small_integers(program)
        direct = guarded(program, call, run)
        direct.can_start_again = may_overflow and is_undone  # type: ignore[attr-defined]
        direct.call = arguments.call = sketch(call, program)  # type: ignore[attr-defined]
        exposure = Exposure(program, call) if program.outside_calls else None
        for kept in filter(None, (program, program.pullback)):
            kept.inputs = Inputs(kept.inputs.uses)  # lets go of this call's arrays
        if is_direct:
            self.direct = [direct, *self.direct[:_MOST_SPECIALISATIONS]]
        return Specialisation(
            program,
            backend,
            run,
            arguments,
            not self._observed.keys() >= set(program.outside_calls),
            exposure,
        )

    def _warn(self, cause: object, stacklevel: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = f"{self.name} runs uncompiled, because of {cause}"
            warnings.warn(message, FallbackWarning, stacklevel=stacklevel)

    @functools.cached_property
    def _uncompiled(self) -> Specialiser:
        """For the calls in which an integer outgrows compiled code."""
        return Specialiser(self.function, self.request, "numpy", self.name, self.summary, self.loc)

    def _gives_way(self, chosen: Specialisation, error: OverflowError) -> bool:
        if self.backend != "auto" or chosen.backend != "numba":
            return False
        if is_ours := overflow.is_of_compiled_integer(error):
            reason = "an integer that has more than 64 bits"
            self._warn(UnsupportedError(reason, tracebacks.place_of(error) or self.loc), 6)
        return is_ours

    def _find(
        self, signature: Signed, args: Any, keywords: Any, before: Program | None = None
    ) -> tuple[Specialisation, Any]:
        """`before` has already run for this call, as far as it could."""

        def search() -> tuple[Specialisation, Any] | None:
            for candidate in self.latest:
                with contextlib.suppress(TypeError):  # the function may take others by now
                    if (given := candidate.arguments(*args, **keywords)) is not MISS:
                        return candidate, given
            return None

        if found := search():
            return found
        call = self.bind(signature(), args, keywords)
        call = dataclasses.replace(call, unread=before.unread if before else {})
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
            chosen, owner = outcome.specialisation, outcome.specialiser
            # Arrays are not changed by a run, but generators are.
            inputs = _snapshots(chosen.program, outcome.keywords, arrays=False)
            try:
                with record.replaying(), np.errstate(all="ignore"):
                    return chosen.run_pullback(**inputs, cotangents=seeds)
            except TypeError as error:
                owner._learn(chosen, error, surprises)
            except OverflowError as error:
                if chosen.program.interface.shared or not owner._gives_way(chosen, error):
                    raise
                owner = outcome.specialiser = owner._uncompiled
            call = chosen.arguments.call()  # type: ignore[attr-defined]
            bound = inspect.BoundArguments(call.signature, call.arguments)
            given = call.signature.replace, bound.args, bound.kwargs
            outcome.specialisation, (_, now) = owner._find(*given, chosen.program)
            outcome.keywords = {name: outcome.keywords.get(name, now[name]) for name in now}

    def run(
        self, signature: Signed, args: Any, keywords: Any, record: journal.Journal | None = None
    ) -> Outcome:
        """The general way to make a call; `direct` is the quick one."""
        record, before = record or journal.Journal(), None
        for surprises in itertools.count(1):
            chosen, (given, named) = self._find(signature, args, keywords, before)
            program = chosen.program
            if before is not None:
                record.pass_on(before, program)
            before, is_tentative, chosen.is_tentative = program, chosen.is_tentative, False
            kept = _snapshots(program, named) if program.pullback else named
            may_start_again = program.outside_calls or self.backend == "auto"
            state = _saved_state(program, given, named) if may_start_again else []
            watch = Watch(chosen.exposure, args, keywords) if chosen.exposure else None
            try:
                with record.replaying(is_tentative, True, watch), np.errstate(all="ignore"):
                    result = chosen.run(*given, **named)
                break
            except TypeError as error:
                self._learn(chosen, error, surprises)
                if watch:
                    watch.require_entries()
                _restore(state)
            except OverflowError as error:
                if not self._gives_way(chosen, error):
                    raise
                _restore(state)
                return self._uncompiled.run(signature, args, keywords, record)
        if watch:
            watch.require_entries()
        if watch and not program.interface.updates:
            watch.require_bindings()
        return Outcome(result, chosen, kept, record, self)


def _admit_small_integers(program: Program) -> bool:
    """Add tests that leave to the general way the calls in which an integer may overflow."""
    limit = overflow.safe_inputs(program.entry)
    for parameter in program.inputs.parameters if limit else ():
        if parameter.var.type == INT:
            program.inputs.test(parameter.origin, f"-{limit} <= {{}} <= {limit}")
    return limit is not None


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


def _saved_state(program: Program, args: Any, keywords: Any) -> list[tuple[Any, Any]]:
    """What of the caller's the program may change as it runs, each with its present contents."""
    interface, params = program.interface, program.entry.params
    # The journal replays the draws of a program that calls outside code.
    drawn = [k for k, x in enumerate(params) if x.type == GENERATOR and not program.outside_calls]
    if not (positions := [*interface.shared, *drawn]):
        return []
    parameters = sorted(interface.parameters, key=lambda parameter: parameter.kind)
    given = inspect.Signature(parameters).bind(*args, **keywords).arguments
    things = [interface.inputs[k].path.follow(given) for k in positions]
    bits = [x.bit_generator for x in things if isinstance(x, np.random.Generator)]
    arrays = [x for x in things if isinstance(x, np.ndarray) and x.flags.writeable]
    return [*((x, x.state) for x in bits), *((x, x.copy()) for x in arrays)]


def _restore(state: list[tuple[Any, Any]]) -> None:
    for thing, before in state:
        if isinstance(thing, np.ndarray):
            thing[...] = before
        else:
            thing.state = before

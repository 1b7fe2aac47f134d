"""Compiles a transformed function for each kind of call it meets, and runs the one that fits."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import inspect
import os
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np

from s2sad import library
from s2sad.driver import (
    checkpointing,
    dispatch,
    faults,
    gpu,
    overflow,
    pipeline,
    shipped_rules,
    snapshots,
    surprises,
    tracebacks,
)
from s2sad.driver.abstract_call import abstract
from s2sad.driver.compiling import compiling
from s2sad.driver.loading import generate, load
from s2sad.driver.outside_calls import unreadable_helpers
from s2sad.driver.outside_calls.interference import Exposure, Watch
from s2sad.driver.outside_calls.journal import Journal
from s2sad.driver.recall.remembering import remember
from s2sad.emit.generate import Generated
from s2sad.errors import FallbackWarning, InternalError, Location, S2sadError, UnsupportedError
from s2sad.frontend import program as front_end
from s2sad.frontend.core.facts import Facts, Runs
from s2sad.frontend.core.values import Site
from s2sad.frontend.guards.inputs import Inputs
from s2sad.frontend.program import Call, Program
from s2sad.ir.types import INT
from s2sad.markers import MISS, Request
from s2sad.runtime.cuda.foreign_arrays import is_on_device

_MOST_SPECIALISATIONS = 32
_MOST_OPS_UNASKED, _OPS_PER_REGION = 20_000, 12

Signed = Callable[[], inspect.Signature]  # gives the function's signature as it is now


@dataclass
class Specialisation:
    program: Program
    backend: str
    run: FunctionType
    arguments: Callable[..., Any]  # gives (args, keywords) for `run`, or MISS
    # Tests the guards and runs, where a call needs no journal and no copies. It too may give MISS.
    direct: Callable[..., Any] | None
    restarts_on: tuple[type[Exception], ...]  # from `direct`, which has then had no effect
    call: Callable[[], Call]  # gives one like that for which it was made
    is_tentative: bool  # some of its outside calls have yet to be made, and it has never run
    exposure: Exposure | None
    is_scout: bool
    may_checkpoint: bool

    @functools.cached_property
    def run_pullback(self) -> FunctionType:
        assert self.program.pullback is not None
        with compiling(self.program.entry.loc):
            return load(generate(self.program.pullback, self.backend), self.program.pullback)


@dataclass
class Outcome:
    result: Any
    specialisation: Specialisation
    keywords: dict[str, Any]  # as they were before the run
    journal: Journal
    specialiser: Specialiser
    residuals: tuple[Any, ...] = ()


@dataclass(eq=False)
class Specialiser:
    function: Any
    request: Request
    backend: str
    name: str
    summary: str
    loc: Location | None
    checkpoints: checkpointing.Plan = dataclasses.field(default_factory=dict, kw_only=True)

    def __post_init__(self) -> None:
        self.latest: list[Specialisation] = []
        self.direct: list[Specialisation] = []  # those of `latest` that have a `direct`
        self.frugal: Specialiser | None = None  # for calls that pass the memory limit
        self._runs = Runs()
        self._has_warned = False
        self._warned_loops: set[str] = set()

    def bind(self, signature: inspect.Signature, args: Any, keywords: Any) -> Call:
        bound = signature.bind(*args, **keywords)
        optional = {name for name, p in signature.parameters.items() if p.default is not p.empty}
        omitted = optional - bound.arguments.keys()
        bound.apply_defaults()
        given, about = dict(bound.arguments), (self.name, self.summary, self.loc)
        mutable = frozenset(name for name in omitted if dispatch.is_mutable(given[name]))
        call = Call(self.function, self.request, signature, given, *about, mutable)
        return dataclasses.replace(call, checkpoints=self.checkpoints)

    def lower(
        self, call: Call, backend: str, guess_results: bool = False, known: Facts | None = None
    ) -> Program:
        """`known` has been learnt for this very call, and need not be found out again."""
        library.load()
        shipped_rules.load()
        expand = functools.partial(pipeline.expand, target=backend, on_constant_loops=self._warn_of)
        guess, on_device = "float" if guess_results else None, backend == "thread"
        is_on_gpu = backend in ("cuda", "thread")
        call = dataclasses.replace(call, has_host=call.has_host and not is_on_gpu)
        foresees = guess_results and backend == "numpy"
        call = dataclasses.replace(call, foresees=foresees, is_for_numba=backend == "numba")
        call = dataclasses.replace(call, keeps_residuals=not is_on_gpu)
        facts = known.copy() if known else Facts(self._runs)
        program = front_end.lower(call, expand, facts, guess, on_device)
        if guess or not (found := unreadable_helpers.find(call, program, expand)):
            return program
        facts.unreadable |= found
        return front_end.lower(call, expand, facts, guess, on_device)

    @contextlib.contextmanager
    def inspecting(self, call: Call, backend: str) -> Iterator[Program]:
        """A program to show or analyse. Nothing is run, so unknown results are taken for floats."""
        with compiling(self.loc):
            yield self.lower(call, backend, guess_results=True)

    def for_cuda(self, call: Call) -> Generated:
        with self.inspecting(call, "cuda") as program:
            return generate(program, "cuda")

    def _warn_of(self, loops: list[Location]) -> None:
        """Those whose results are piecewise constant."""
        for loop in loops:
            if str(loop) not in self._warned_loops:
                self._warned_loops.add(str(loop))
                message = (
                    f"a differentiated value enters the loop at {loop} only through comparisons, "
                    "so the slope through that loop is 0. After a search for a root, add a Newton "
                    "step; if 0 is meant, pass the value through stop_gradient"
                )
                warnings.warn_explicit(message, UserWarning, loop.file, loop.line)

    def _build(self, call: Call, before: Specialisation | None, may_scout: bool) -> Specialisation:
        """While parts of the program are unknown, a scout goes ahead of it."""
        backend = "numba" if self.backend == "auto" else self.backend
        if backend == "cuda":
            gpu.require_gpu(self.loc)
        known = [before.program.facts if before else None]
        wanted = dataclasses.replace(call, may_scout=may_scout and backend != "cuda")

        def lower(target: str) -> Program:
            known.append((program := self.lower(wanted, target, known=known[-1])).facts)
            return program

        program = lower(backend)
        _require_reachable_inputs(program, backend)
        if wanted.may_scout and (program.has_doubts or program.untyped_calls()):
            program = lower("numpy") if program.has_derivatives and backend != "numpy" else program
            surprises.make_a_scout(program)
            run = load(generate(program, "numpy"), program)
            return self._finished(call, program, "numpy", run, None)
        try:
            if self.backend == "auto":
                _require_quick_compile(program)
            with faults.reported(self.loc):
                generated = generate(program, backend)
                run = load(generated, program)
            for place in dict.fromkeys(map(str, generated.in_order)):
                reason = "its iterations cannot be shown to be independent"
                _warn_caller(f"the loop at {place} runs in order on the GPU, because {reason}")
        except (UnsupportedError, InternalError) as error:
            is_wanted = isinstance(error, InternalError) and os.environ.get("S2SAD_VERIFY")
            if self.backend != "auto" or is_wanted:
                raise
            backend, program = "numpy", lower("numpy")
            run = load(generated := generate(program, backend), program)
            self._warn_uncompiled(error)
        return self._finished(call, program, backend, run, generated)

    def _finished(
        self, call: Call, program: Program, backend: str, run: FunctionType, whole: Generated | None
    ) -> Specialisation:
        """`whole` is the source of `run`, unless that is only a scout."""
        is_scout = whole is None
        arguments = dispatch.guarded(program, call, lambda *args, **keywords: (args, keywords))
        is_direct = not (program.host_calls or program.pullback or is_scout)
        may_overflow = self.backend == "auto" and backend == "numba"
        restarts_on: tuple[type[Exception], ...] = (
            (Exception,) if surprises.are_possible(program) else (OverflowError,) * may_overflow
        )
        restarts_on += (MemoryError,) * (may_checkpoint := checkpointing.can_help(program))
        if restarts_on and overflow.has_effects(program):
            only_overflows = restarts_on == (OverflowError,)
            is_direct = is_direct and only_overflows and _admit_small_integers(program)
            restarts_on = ()
        built = Specialisation(
            program,
            backend,
            run,
            arguments,
            direct=dispatch.guarded(program, call, run) if is_direct else None,
            restarts_on=restarts_on,
            call=abstract(call, program),
            is_tentative=bool(program.untyped_calls()),
            exposure=Exposure(program, call) if program.host_calls else None,
            is_scout=is_scout,
            may_checkpoint=may_checkpoint,
        )
        if (
            whole
            and is_direct
            and backend == "numba"
            and not (self._warned_loops or self.checkpoints)
        ):
            remember(call, self.backend, program, whole, restarts_on)
        for kept in filter(None, (program, program.pullback)):
            kept.inputs = Inputs()  # lets go of this call's arrays
        return built

    def _warn_uncompiled(self, cause: UnsupportedError | InternalError) -> None:
        if not self._has_warned:
            self._has_warned = True
            _warn_caller(f"{self.name} runs uncompiled, because of {cause}")

    @functools.cached_property
    def _uncompiled(self) -> Specialiser:
        """For the calls in which an integer outgrows compiled code."""
        return dataclasses.replace(self, backend="numpy")

    @functools.cached_property
    def _with_both_sweeps(self) -> Specialiser:
        """For the pullbacks that meet with a surprise."""
        return self._sibling(request=dataclasses.replace(self.request, is_repeat=True))

    def _sibling(self, **changes: Any) -> Specialiser:
        """It learns together with this one, and does not warn again."""
        other = dataclasses.replace(self, **changes)
        other._runs, other._warned_loops = self._runs, self._warned_loops
        other._has_warned = self._has_warned
        return other

    def _more_frugal(self, program: Program, error: Exception, *call: Any) -> Specialiser | None:
        """One that checkpoints more, if that could help. `call` is for `_find`."""
        for plan in checkpointing.plans_after(error, program, self.checkpoints):
            traceback.clear_frames(error.__traceback__)  # which hold the tapes
            other = self.frugal or self._sibling(checkpoints=plan)
            try:
                other._find(*call)
            except UnsupportedError as refusal:
                error.add_note(f"No checkpoints could be placed. {refusal}")
                self.frugal = None
                continue
            self.frugal = other
            return other
        return None

    def _gives_way(self, chosen: Specialisation, error: Exception) -> bool:
        if self.backend != "auto" or chosen.backend != "numba":
            return False
        if is_ours := overflow.is_of_compiled_integer(error):
            place = tracebacks.innermost(error)[1] or self.loc
            self._warn_uncompiled(UnsupportedError("an integer that has more than 64 bits", place))
        return is_ours

    def _find(
        self,
        signature: Signed,
        args: Any,
        keywords: Any,
        before: Specialisation | None = None,
        may_scout: bool = True,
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
        with compiling(self.loc):
            if not search():  # another thread may have been first
                built = self._build(call, before, may_scout)
                self._keep([built, *self.latest[:_MOST_SPECIALISATIONS]])
        if found := search():
            return found
        reason = "a value that this function reads is different each time it is fetched"
        raise UnsupportedError(reason, self.loc)

    def _keep(self, latest: list[Specialisation]) -> None:
        self.latest, self.direct = latest, [built for built in latest if built.direct]

    def _drop(self, chosen: Specialisation) -> None:
        self._keep([other for other in self.latest if other is not chosen])

    def pull_back(self, outcome: Outcome, seeds: list[Any]) -> Any:
        """A custom rule may call outside code, whose results are learnt here as in `run`."""
        record, counts = outcome.journal.continued(), Counter[Site]()
        while True:
            chosen, owner = outcome.specialisation, outcome.specialiser
            # Arrays are not changed by a run, but generators are.
            inputs = snapshots.of_inputs(chosen.program, outcome.keywords, arrays=False)
            run = chosen.run_pullback
            try:
                with record.replaying(), np.errstate(all="ignore"):
                    return run(**inputs, cotangents=[*outcome.residuals, *seeds])
            except Exception as error:
                call, backward = chosen.call(), chosen.program.pullback
                bound = inspect.BoundArguments(call.signature, call.arguments)
                given = call.signature.replace, bound.args, bound.kwargs
                assert backward is not None
                if not chosen.program.interface.shared and owner._gives_way(chosen, error):
                    owner = outcome.specialiser = owner._uncompiled
                elif surprises.learn(chosen.program, run, error, counts):
                    owner._drop(chosen)
                elif frugal := owner._more_frugal(backward, error, *given, None, False):
                    owner = outcome.specialiser = frugal
                else:
                    raise
            if not owner.request.is_repeat:  # the residuals suit no other program
                owner, outcome.residuals = owner._with_both_sweeps, ()
                outcome.specialiser = owner
            outcome.specialisation, (_, now) = owner._find(*given, chosen, may_scout=False)
            outcome.keywords = {name: outcome.keywords.get(name, now[name]) for name in now}

    def run(self, signature: Signed, args: Any, keywords: Any) -> Outcome:
        """The general way to make a call; `Specialisation.direct` is the quick one."""
        runs = self._runs
        known = frozenset(runs.reached), dict(runs.raised)
        try:
            with Journal() as record:
                return self._run(signature, args, keywords, record)
        except S2sadError:  # a path that is refused must not hold up the calls that keep off it
            runs.reached, runs.raised = set(known[0]), known[1]
            raise

    def _run(self, signature: Signed, args: Any, keywords: Any, record: Journal) -> Outcome:
        before, may_scout, counts = None, True, Counter[Site]()
        frugal = None
        while True:
            chosen, (given, named) = self._find(signature, args, keywords, before, may_scout)
            program = chosen.program
            if before is not None:
                record.pass_on(before.program, program)
            before, is_tentative, chosen.is_tentative = chosen, chosen.is_tentative, False
            kept = snapshots.of_inputs(program, named) if program.pullback else named
            may_learn = (
                program.host_calls or surprises.are_possible(program) or chosen.may_checkpoint
            )
            state = (
                snapshots.of_state(program, given, named)
                if may_learn or self.backend == "auto"
                else []
            )
            watch = Watch(chosen.exposure, args, keywords) if chosen.exposure else None
            try:
                with record.replaying(is_tentative, True, watch), np.errstate(all="ignore"):
                    result = chosen.run(*given, **named)
                break
            except surprises.Scouted:
                may_scout = False
            except Exception as error:
                if self._gives_way(chosen, error):
                    snapshots.restore(state)
                    return self._uncompiled._run(signature, args, keywords, record)
                may_scout = True
                can_undo = chosen.backend != "cuda" or not program.interface.shared
                if can_undo and chosen.may_checkpoint:
                    frugal = self._more_frugal(program, error, signature, args, keywords)
                if not (
                    frugal or (can_undo and surprises.learn(program, chosen.run, error, counts))
                ):
                    self._drop(chosen) if chosen.is_scout else None
                    raise
            if frugal:
                snapshots.restore(state)
                outcome = frugal._run(signature, args, keywords, record)
                self.frugal = frugal.frugal or frugal
                return outcome
            self._drop(chosen)
            if watch:
                watch.require_entries()
            snapshots.restore(state)
        if watch:
            watch.require_entries()
            if not program.interface.updates:
                watch.require_bindings()
        result, residuals = result if program.pullback else (result, ())
        return Outcome(result, chosen, kept, record, self, residuals)


def _warn_caller(message: str) -> None:
    """At the first line outside s2sad, by whichever transform it came here."""
    frame, level = inspect.currentframe(), 1
    while frame and str(frame.f_globals.get("__name__")).startswith("s2sad."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FallbackWarning, stacklevel=level)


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

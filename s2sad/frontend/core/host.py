"""Host calls: code that is run by the interpreter, as it is, once and in order."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

import numpy as np

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend.core import catching, control, exposure, joins, results, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.catching import Raise
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import PathEnded, refuse, refuse_unless
from s2sad.frontend.core.kinds import Args, Body, Keywords, Lazy, Unwanted
from s2sad.frontend.core.results import Pattern, Results
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.source import advice
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.nodes import Op, Value
from s2sad.ir.templates import Hole, Invoke, Literal, Template, literals, nested
from s2sad.primitives import effects
from s2sad.runtime.common.solvers import unchanging


def report(cx: Context, function: Any, args: Args, keywords: Any = ()) -> None:
    """Call `function`. Nothing comes back, so it may see any value."""
    if not cx.is_quiet:
        exporter = Exporter(cx)
        template = exporter.call(function, args, keywords)
        b.emit(effects.show, exporter.operands, {"call": template})


def throw(cx: Context, error: PyValue) -> NoReturn:
    exporter = Exporter(cx)
    template, cls = exporter(error), error if isinstance(error, type) else cx.type_of(error)
    catching.raise_again(cx, (Raise(cls, template, b.cursor.loc), tuple(exporter.operands)))


def call(
    cx: Context,
    function: PyValue,
    args: Args,
    keywords: Keywords | None = None,
    method: str | None = None,
    refusal: S2sadError | None = None,
    gives: Pattern = None,
    retry: Callable[[], None] | None = None,
) -> PyValue:
    """Run `function`, or its `method`. It is refused later if it is given an active value.

    `gives` is the pattern of its result, if that is known. `retry` starts again to lower the callee
    instead, should this call prove to be in the way.
    """
    made = _Call(cx, function, args, keywords or {}, method, refusal, retry)
    is_for_effect = isinstance(args, Unwanted) and not cx.is_in_a_package
    if cx.is_quiet and (is_for_effect or exposure.is_clock_or_dice(made.callee)):
        if retry:
            retry()
        reason = f"{made.title} would have its effect again, where the solver's slopes are found"
        refuse(reason, "move it out of the function that the solver calls")
    return made.outcome("ignored" if isinstance(args, Unwanted) else gives, lambda result: result)


def solve(
    cx: Context,
    function: PyValue,
    args: Args,
    keywords: Keywords,
    likely: Pattern = None,
    retry: Callable[[], None] | None = None,
) -> PyValue:
    """Run a solver: it may be given local functions, and changes and keeps nothing.

    Without `retry`, it is given every value as a constant, and the caller supplies the slopes.
    """
    made = _Call(cx, function, args, keywords, None, None, retry, likely, is_solver=True)
    return made.outcome(None, lambda result: result)


def fetch(cx: Context, owner: PyValue, name: str, likely: Pattern) -> PyValue:
    """An attribute of one of the host's objects, whose kind is `likely` before any run."""
    return _Call(cx, getattr, [owner, name], {}, likely=likely).outcome(None, lambda found: found)


def take_next(cx: Context, iterator: PyValue, body: Body, end: Lazy) -> None:
    """Lower `body` for the next item of one of the host's iterators, or else `end`."""
    _Call(cx, next, [iterator], {}).outcome(None, body, {StopIteration: end})


class _Made(NamedTuple):
    site: v.Site
    pattern: Pattern
    leaves: list[Value]
    copies: Sequence[
        tuple[Value, Value]
    ]  # what it was given and must not change, with the original


@dataclass
class _Call:
    cx: Context
    function: PyValue
    args: Args
    keywords: Keywords
    method: str | None = None
    refusal: S2sadError | None = None
    retry: Callable[[], None] | None = None
    likely: Pattern = None
    is_solver: bool = False

    @property
    def gives_constants(self) -> bool:
        return self.is_solver and self.retry is None

    @functools.cached_property
    def callee(self) -> Any:
        """The real function, as far as it is known."""
        cx, function = self.cx, self.function
        if not self.method and (isinstance(function, v.External) or v.is_static(function)):
            return getattr(function, "target", function)
        if isinstance(function, v.Choice):
            return None
        cls, name = cx.type_of(function), self.method or "__call__"
        return getattr(cls, name, None) if cls is not np.object_ else None

    @functools.cached_property
    def title(self) -> str:
        named = f"`{advice.full_name(self.callee)}`" if self.callee else None
        return named or (f"the method `{self.method}`" if self.method else "this object's call")

    def _refusal(self, operands: Sequence[Value]) -> S2sadError:
        cx, places = self.cx, self.cx.facts.left_alone.values()
        hint = "put this call in a function, and give that a rule with s2sad.custom_vjp"
        if places and any(map(v.is_host_object, operands)):
            place = min(places, key=str)
            hint = f"convert the data with np.asarray first: {place} uses it as more than an array"
        elif self.callee:
            hint = advice.rule_for(self.callee, len(self.args) + bool(self.method))
            if self.callee is getattr or getattr(self.callee, "__module__", "") == "_operator":
                hint = "use plain arrays here, or give a rule to the function round it"
            if cx.is_in_a_package and (caller := cx.frame.scope.owner.target):
                hint += f"\n      # or the same for {advice.full_name(caller)}, which calls it"
        reason = (
            f"{self.title} has no derivative that s2sad knows, and is given a differentiated value"
        )
        refusal = self.refusal or UnsupportedError(reason, b.cursor.loc, hint)
        if self.retry:
            cx.retries[refusal] = self.retry
        elif cx.unreached and variation.may_vary(cx, *operands):
            control.leave_unexplored(cx, refusal)
        return refusal

    def _exported(self) -> tuple[Invoke, Exporter]:
        cx = self.cx
        only_reads = any(self.function is x for x in (getattr, np.array, np.asarray))
        only_reads |= bool(self.method) and cx.type_of(self.function) is np.ndarray
        for trial in (trial for trial in cx.trials if trial.is_strict):
            # An object may come to hold differentiated values, so it is made here if it can be.
            if not (only_reads and inspect.isclass(trial.source)):
                cx.give_up(trial)
        may_change = exposure.may_change_containers(self.function, self.method)
        may_change &= not self.is_solver
        exporter = Exporter(cx, is_itself=lambda ref: may_change and ref not in cx.store)
        exporter.list_copies = [] if may_change else None
        exporter.callee, exporter.lends_functions = lambda: self.title, self.is_solver
        template = exporter.call(self.function, self.args, self.keywords)
        exposure.leave_with_host(cx, exporter)
        if not self.gives_constants:
            exposure.keep_from_parameters(cx, self.title, template, exporter.operands)
        if self.is_solver:
            rebuilt = nested(tuple(dict.fromkeys(ref.cls for ref in exporter.refs)))
            args = rebuilt, template.callee, *template.args
            template = Invoke(Literal(unchanging), args, template.keywords)
        return template, exporter

    def _kind(self, call: Template, operands: Sequence[Value]) -> Hashable:
        """Calls of one kind are taken to give one kind of result, until a run shows otherwise."""
        classes = [
            results.class_of(self.cx, x) if v.is_host_object(x) else x.type for x in operands
        ]
        names = [x for x in literals(call) if type(x) is str]
        is_access = self.function is getattr or self.function is operator.getitem
        if None in classes or (is_access and not names):
            return None
        return id(self.callee), *(x if type(x) is str else id(x) for x in literals(call)), *classes

    def _emit(self, gives: Pattern, catches: tuple[type, ...]) -> _Made:
        cx, (template, exporter) = self.cx, self._exported()
        owners = exposure.owners_of(cx, template, exporter.operands)
        template, method = exposure.with_updates(
            cx, exporter, owners, template, self.method, self.gives_constants
        )
        handed, copies = exporter.operands, exporter.list_copies or []
        is_shown = gives == "ignored" and exposure.may_show(cx, handed)
        if is_shown or self.gives_constants:
            handed = [
                effects.stop_gradient(x, only=None) if x.type.is_inexact else x for x in handed
            ]
        if is_shown:
            pairs = zip(handed, exporter.operands, strict=True)
            arrays: list[Any] = [(x, y) for x, y in pairs if x is not y and x.type.is_array]
            copies = [*copies, *arrays]
        operands = [*handed, *exposure.arrays_behind(handed)]
        exposure.note_reach(cx, template, operands, owners)
        is_fetch = self.function is getattr or self.function is operator.getitem
        part = self.args[1] if is_fetch and isinstance(self.args[1], str) else None
        result = effects.opaque(
            *operands,
            call=template,
            method=method,
            catches=catches,
            refusal=self._refusal(handed),
            is_access=is_fetch or self.method is not None,
            part=part,
            site=len(cx.host_calls),
            is_repeatable=cx.behind_rules > 0,
        )
        for ref in exporter.refs if exporter.list_copies is not None else ():
            reason = f"{self.title} was given this container, and may have changed it"
            cx.store[ref] = v.Poison(reason, "give it a copy instead", self.retry)
        site = cx.here("host", self.method or getattr(self.callee, "__name__", None), _ordinal())
        likely = self.likely or part and results.part_of(cx, self.args[0], part)
        pattern = gives or results.pattern_at(cx, site, self._kind(template, handed), likely)
        arrays = [operand for operand in operands if operand.type.is_array]
        leaves = _expect(cx, site, pattern, [result, *arrays], bool(catches))
        is_checked = is_shown or self.function is np.array_equal
        exposure.note_answer(cx, self.callee, [*leaves, *([] if is_checked else arrays)])
        return _Made(site, pattern, leaves, copies)

    def outcome(
        self,
        gives: Pattern,
        use: Callable[[PyValue], PyValue],
        ends: dict[type, Lazy] | None = None,
    ) -> PyValue:
        """`use` of the result. `ends` has what to lower instead for some classes of exception."""
        cx, guard, ends = self.cx, catching.current(), ends or {}
        catches = tuple(dict.fromkeys([*ends, *(guard.expected_here() if guard else ())]))
        made = self._emit(gives, catches)

        def unless_raised(position: int) -> PyValue:
            if position == len(catches):
                return use(self._result(made, made.leaves[2 * bool(catches) :]))
            caught = Raise(catches[position], Hole(0), b.cursor.loc), (made.leaves[1],)
            raised = ends.get(catches[position]) or (lambda: catching.raise_again(cx, caught))
            others = functools.partial(unless_raised, position + 1)
            return control.branch(cx, made.leaves[0].eq(position), raised, others)

        return unless_raised(0)

    def _result(self, made: _Made, leaves: list[Value]) -> PyValue:
        cx = self.cx
        if made.pattern is None:
            raise PathEnded
        for copy, original in made.copies:
            entries = effects.stop_gradient(original, only=None) if v.is_array(copy) else original
            is_intact = call(cx, np.array_equal, [copy, entries], {"equal_nan": True}, gives="bool")
            what = (
                "a differentiated array"
                if v.is_array(copy)
                else "a list whose length only the run knows"
            )
            refuse_unless(is_intact, f"{self.title} has changed {what}", "use what it returns")
        if self.retry:
            cx.notes(Results).retries.update(dict.fromkeys(leaves, self.retry))
        return results.received(cx, made.site, made.pattern, leaves)


def _expect(
    cx: Context, site: v.Site, pattern: Pattern, operands: list[Value], may_raise: bool
) -> list[Value]:
    leading = (types.INT, types.OBJECT) if may_raise else ()
    attrs = {
        "form": ("or caught", pattern) if may_raise else pattern,
        "is_typed": pattern is not None,
        "types": (*leading, *joins.leaf_types(cx, results.form_for(cx, pattern))),
        "shapes": (*[None] * len(leading), *results.leaf_shapes(pattern)),
        "site": len(cx.host_calls),
        "watched": (),
        "is_repeatable": cx.behind_rules > 0,
    }
    cx.host_calls.append(site)
    return b.emit(effects.expect, operands, attrs)


def _ordinal() -> int:
    """Tells apart host calls that one expression makes in a row."""

    def place(op: Op | None) -> Any:
        loc = op.loc if op else b.cursor.loc
        return loc and (loc.line, loc.column, loc.end_column)

    ops = b.cursor.scope.block.ops[-40:]
    return sum(op.prim is effects.opaque and place(op) == place(None) for op in ops)

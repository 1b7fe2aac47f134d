"""Host calls: code that is run by the interpreter, as it is, once and in order."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.errors import S2sadError, UnsupportedError
from s2sad.frontend.core import catching, control, joins, results, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.catching import Raise
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import Need, ensure
from s2sad.frontend.core.failures import PathEnded, refuse, refuse_unless
from s2sad.frontend.core.kinds import Args, Body, Keywords, Lazy, Unwanted
from s2sad.frontend.core.results import Pattern, Results
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.guards.reach import Owners, Reached
from s2sad.frontend.source import advice
from s2sad.frontend.source.packages import is_installed, package_of
from s2sad.ir import builder as b
from s2sad.ir import types
from s2sad.ir.aliases import root
from s2sad.ir.nodes import Op, Value
from s2sad.ir.templates import Display, Hole, Invoke, Literal, Template, literals
from s2sad.primitives import effects
from s2sad.runtime.common.outside_calls import call_method, seeing

_LEAVE_ARGUMENTS_ALONE = frozenset(
    {"numpy", "scipy", "math", "statistics", "logging", "itertools", "json", "time"}
)
_CHANGE_THEIR_FIRST = ("setitem", "delitem", "delattr", "iadd", "iconcat", "imul", "ior")


def report(cx: Context, function: Any, args: Args, keywords: Any = ()) -> None:
    """Call `function`. Nothing comes back, so it may see any value."""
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
    return made.outcome("ignored" if isinstance(args, Unwanted) else gives, lambda result: result)


def take_next(cx: Context, iterator: PyValue, body: Body, end: Lazy) -> None:
    """Lower `body` for the next item of one of the host's iterators, or else `end`."""
    _Call(cx, next, [iterator], {}).outcome(None, body, {StopIteration: end})


@dataclass
class _Call:
    cx: Context
    function: PyValue
    args: Args
    keywords: Keywords
    method: str | None = None
    refusal: S2sadError | None = None
    retry: Callable[[], None] | None = None

    @functools.cached_property
    def callee(self) -> Any:
        """The real function, as far as it is known."""
        cx, function = self.cx, self.function
        if not self.method and (isinstance(function, v.External) or v.is_static(function)):
            return getattr(function, "target", function)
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

    def _exported(self) -> tuple[Template, Exporter, bool]:
        cx = self.cx
        only_reads = any(self.function is x for x in (getattr, np.array, np.asarray))
        only_reads |= bool(self.method) and cx.type_of(self.function) is np.ndarray
        for trial in (trial for trial in cx.trials if trial.is_strict):
            # An object may come to hold differentiated values, so it is made here if it can be.
            if not (only_reads and inspect.isclass(trial.source)):
                cx.give_up(trial)
        may_change = may_change_containers(self.function, self.method)
        exporter = Exporter(cx, is_itself=lambda ref: may_change and ref not in cx.store)
        exporter.list_copies = [] if may_change else None
        exporter.callee = lambda: self.title
        template = exporter.call(self.function, self.args, self.keywords)
        _leave_with_host(cx, exporter)
        _keep_from_parameters(cx, self.title, template, exporter.operands)
        return template, exporter, may_change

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

    def outcome(
        self,
        gives: Pattern,
        use: Callable[[PyValue], PyValue],
        ends: dict[type, Lazy] | None = None,
    ) -> PyValue:
        """`use` of the result. `ends` has what to lower instead for some classes of exception."""
        cx, guard, ends = self.cx, catching.current(), ends or {}
        template, exporter, may_change = self._exported()
        owners, method = _owners(cx, template, exporter.operands), self.method
        if updates := _pending_updates(cx, exporter, owners):
            assert isinstance(template, Invoke)
            callee = (
                (Literal(call_method), template.callee, Literal(method))
                if method
                else (template.callee,)
            )
            args = Display(tuple, updates), *callee, *template.args
            template, method = Invoke(Literal(seeing), args, template.keywords), None
        operands = [*exporter.operands, *_arrays_behind(exporter.operands)]
        refusal = self._refusal(exporter.operands)
        _note_reach(cx, template, operands, owners)
        catches = tuple(dict.fromkeys([*ends, *(guard.expected_here() if guard else ())]))
        is_fetch = self.function is getattr or self.function is operator.getitem
        part = self.args[1] if is_fetch and isinstance(self.args[1], str) else None
        likely = part and results.part_of(cx, self.args[0], part)
        result = effects.opaque(
            *operands,
            call=template,
            method=method,
            catches=catches,
            refusal=refusal,
            is_access=is_fetch or self.method is not None,
            part=part,
            site=len(cx.host_calls),
            is_repeatable=cx.behind_rules > 0,
        )
        for ref in exporter.refs if may_change else ():
            reason = f"{self.title} was given this container, and may have changed it"
            cx.store[ref] = v.Poison(reason, "give it a copy instead", self.retry)
        site = cx.here("host", _ordinal())
        pattern = gives or results.pattern_at(
            cx, site, self._kind(template, exporter.operands), likely
        )
        given = [operand for operand in operands if operand.type.is_array]
        leaves = _expect(cx, site, pattern, [result, *given], bool(catches))

        def returned() -> PyValue:
            if pattern is None:
                raise PathEnded
            own = leaves[2 * bool(catches) :]
            found = results.received(cx, site, pattern, own)
            cx.notes(Results).retries.update(dict.fromkeys(own if self.retry else (), self.retry))  # type: ignore[arg-type]
            for copy, entries in exporter.list_copies or ():
                is_intact = call(
                    cx, np.array_equal, [copy, entries], {"equal_nan": True}, gives="bool"
                )
                reason = f"{self.title} has changed a list whose length only the run knows"
                refuse_unless(is_intact, reason, "give it an array, or use what it returns")
            return use(found)

        def unless_raised(position: int) -> PyValue:
            if position == len(catches):
                return returned()
            caught = Raise(catches[position], Hole(0), b.cursor.loc), (leaves[1],)
            raised = ends.get(catches[position]) or (lambda: catching.raise_again(cx, caught))
            others = functools.partial(unless_raised, position + 1)
            return control.branch(cx, leaves[0].eq(position), raised, others)

        return unless_raised(0)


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


def _leave_with_host(cx: Context, exporter: Exporter) -> None:
    """A package's object that the host is given may change there, so is better kept there."""
    facts, inputs = cx.facts, cx.inputs
    if any(operand.type == types.GENERATOR for operand in exporter.operands):
        ensure(facts.needs, Need.HOST_DRAWS)
    things = (parameter.example for parameter in inputs.objects_among(exporter.operands))
    ensure(facts.hosted, *inputs.packages_objects.intersection(map(id, things)))
    made = {ref.made_by_call for ref in exporter.refs if is_installed(ref.cls)}
    if exporter.list_copies is not None:
        ensure(facts.left_to_host, *filter(None, made - facts.must_read))


def may_change_containers(function: Any, method: str | None = None) -> bool:
    name = method or getattr(function, "__name__", "")
    home = (getattr(function, "__module__", None) or "").split(".")[0]
    if "shuffle" in name or method is not None:
        return "shuffle" in name
    if home in ("_operator", "operator", "builtins"):
        return name in _CHANGE_THEIR_FIRST or isinstance(function, operator.methodcaller)
    return "insort" in name if home == "_bisect" else home not in _LEAVE_ARGUMENTS_ALONE


def _pending_updates(cx: Context, exporter: Exporter, owners: Owners) -> tuple[Template, ...]:
    """What the program has changed outside is stored only as it ends, but this call must see it."""
    slots = (
        [slot for slot in cx.store if v.is_outside(slot)] if cx.inputs.shares_state(owners) else []
    )
    updates = [
        slot.meanwhile(exporter) if isinstance(slot, v.OutsideSlot) else None for slot in slots
    ]
    if None in updates or variation.may_vary(cx, *(cx.store[slot] for slot in slots)):
        reason = "this call might read a global or an attribute that was set earlier"
        refuse(reason, "set it afterwards")
    return tuple(filter(None, updates))


def _note_reach(cx: Context, call: Template, operands: Sequence[Value], owners: Owners) -> None:
    inputs = cx.inputs
    things = [*map(inputs.known_as, inputs.objects_among(operands)), *literals(call)]
    if any(x.type.is_object and x not in inputs.origins for x in operands):  # an earlier result
        things += inputs.handed_out.values()
    inputs.handed_out.update((id(x), x) for x in things)
    before = None if cx.is_repeating else len(inputs.parameters)
    inputs.reached.append(Reached(things, set(map(root, operands)), before, owners))


def _arrays_behind(operands: Sequence[Value]) -> list[Value]:
    """The arrays that the objects among `operands` were made from, and may have kept."""
    makers = (x.made_by(effects.expect) for x in operands if x.type.is_object)
    calls = (maker.args[0].made_by(effects.opaque) for maker in makers if maker)
    arrays = (x for made in calls if made for x in made.args if x.type.is_array)
    return [x for x in dict.fromkeys(arrays) if x not in operands]


def _keep_from_parameters(
    cx: Context, title: str, call: Template, operands: Sequence[Value]
) -> None:
    """Host code must have no way to the arrays in `params`, on this call or a later one."""
    inputs = cx.inputs
    if not inputs.watched:
        return
    things = [(inputs.known_as(p), p.origin) for p in inputs.objects_among(operands)]
    things += [(x, inputs.root(x, "{}", "callee")) for x in literals(call) if not np.isscalar(x)]
    for thing, origin in things:
        if inputs.trainable.is_reached_from(thing):
            refuse(
                f"{title} has no derivative that s2sad knows, and can reach one of `params`",
                "write it with NumPy operations, or call it before the derivative",
            )
        inputs.test(origin, f"not {inputs.refer(inputs.trainable.is_reached_from)}({{}})")


def _owners(cx: Context, call: Template, operands: Sequence[Value]) -> Owners:
    """The packages whose code this call may run. None stands for the user."""
    given = [parameter.example for parameter in cx.inputs.objects_among(operands)]
    given += filter(None, map(cx.notes(Results).classes.get, operands))
    named = [x for x in literals(call) if callable(x)]
    inner = [inspect.unwrap(x) for x in (*given, *named) if inspect.isroutine(x)]
    things = (*given, *named, *inner)
    kinds = (x if inspect.isfunction(x) or inspect.isclass(x) else type(x) for x in things)
    owners = {package_of(x) if is_installed(x) else None for x in kinds}
    return owners | ({None} if any(x is None for x in given) else set())


def _ordinal() -> int:
    """Tells apart host calls that one expression makes in a row."""

    def place(op: Op | None) -> Any:
        loc = op.loc if op else b.cursor.loc
        return loc and (loc.line, loc.column, loc.end_column)

    ops = b.cursor.scope.block.ops[-40:]
    return sum(op.prim is effects.opaque and place(op) == place(None) for op in ops)

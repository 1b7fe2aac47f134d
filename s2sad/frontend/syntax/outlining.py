"""Calls of functions that have source. Most are inlined; recursive and large ones stay calls."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NoReturn

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, forms, joins, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context, Outlined
from s2sad.frontend.core.facts import learn, revise
from s2sad.frontend.core.failures import PathEnded, refuse
from s2sad.frontend.core.kinds import Args, Keywords
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.lists import List
from s2sad.frontend.source.packages import is_always_inlined
from s2sad.frontend.syntax.inlining import Callee, bind, inline
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block, Function, next_serial

_MOST_INLINED_OPS = 600  # over all the calls of one function, once there are several
_LARGEST_ALWAYS_INLINED = 150
_OPS_PER_REGION = 60  # what a branch or a loop costs to compile, next to a plain operation
_MOST_INSTANCES, _FEW_STEPS = 24, 2000


@dataclass
class _Sizes:
    """Of each inlined call, by the id of its function's node."""

    of: dict[int, dict[v.Site, int]] = field(default_factory=lambda: defaultdict(dict))


def call(cx: Context, callee: Callee, args: Args, keywords: Keywords) -> PyValue:
    bound, key = bind(cx, callee, args, keywords), id(callee.node)
    if is_always_inlined(callee.owner.target) or key in cx.facts.inlined:
        return inline(cx, callee, bound)
    if key in cx.facts.outlined:
        return _call_outlined(cx, callee, bound)
    enclosing = (frame.arguments for frame in cx.frames if frame.callee == callee.identity)
    is_recursion = any(joins.erased(cx, x) == joins.erased(cx, bound) for x in enclosing)
    if is_recursion and cx.unreached:  # outlining would cost the call its constant arguments
        control.leave_unexplored(cx, UnsupportedError("this call recurses", b.cursor.loc))
    sizes, site = cx.notes(_Sizes).of[key], cx.here()
    sizes.pop(site, None)
    others = sizes.values()
    if is_recursion or (sum(others) > _MOST_INLINED_OPS and max(others) > _LARGEST_ALWAYS_INLINED):
        if is_recursion or cx.steps < _FEW_STEPS:
            learn(cx.facts.outlined, key)
        cx.facts.outlined.add(key)  # starting again would cost more than the copies so far
        return _call_outlined(cx, callee, bound)
    emitted = provenance.emitted_from_here()
    result = inline(cx, callee, bound)
    sizes[site] = sum(_OPS_PER_REGION if op.blocks else 1 for op in Block(ops=emitted()).walk())
    return result


def _fits(cx: Context, instance: Outlined, form: forms.Form) -> bool:
    # Python's floats may take the place of NumPy's, but an integer must stay one.
    kinds = ([of.kind for of in joins.leaf_types(cx, f)] for f in (form, instance.takes))
    if joins.join(cx, instance.takes, form) != instance.takes or next(kinds) != next(kinds):
        return False
    return instance.is_open or all(v.same(cx.read(s), x) for s, x in instance.reads.items())


def _call_outlined(cx: Context, callee: Callee, bound: Keywords) -> PyValue:
    form = joins.erased(cx, bound)
    related = [instance for instance in cx.outlined if instance.callee == callee.identity]
    if (instance := next((x for x in related if _fits(cx, x, form)), None)) is None:
        if sum(x.is_open for x in related) >= _MOST_INSTANCES:
            _inline_instead(cx, callee)
        instance = _outline(cx, callee, bound, form)
    instance.is_assumed |= instance.is_open
    results = b.call(instance.function, joins.flatten(cx, bound, instance.takes, cx.store))
    if instance.gives == forms.NOTHING:
        raise PathEnded
    return joins.unflatten(cx, instance.gives, iter(results))


def _inline_instead(cx: Context, callee: Callee) -> NoReturn:
    learn(cx.facts.inlined, id(callee.node))


def _outline(cx: Context, callee: Callee, bound: Keywords, form: forms.Form) -> Outlined:
    assert isinstance(form, forms.Branching)
    before, mark = cx.store, next_serial()
    summary = tuple(map(_summary, forms.subforms(form)))
    key = id(callee.node), tuple(joins.leaf_types(cx, form)), summary
    gives = cx.facts.returns.get(key, forms.NOTHING)
    function = Function(callee.name, result_types=joins.leaf_types(cx, gives), loc=b.cursor.loc)
    instance, reads = (
        Outlined(callee.identity, id(callee.node), form, gives, function, {}),
        v.Store(),
    )
    cx.outlined.append(instance)
    for (name, value), part in zip(bound.items(), form.parts, strict=True):
        own = joins.variables_for(cx, part, name)
        function.params.extend(own)
        cx.sources.update({var: [value] for var in own})
    try:
        with cx.setting(store=dict(before), reads=reads, loops=[], path=(key,)):
            _lower_instance(cx, instance, callee, key, before, mark)
    except UnsupportedError:
        if not instance.is_assumed:
            _inline_instead(cx, callee)
        raise
    instance.reads = {slot: value for slot, value in reads.items() if slot in before}
    instance.is_open = False
    for slot in instance.reads:
        cx.read(slot)
    return instance


def _summary(form: forms.Form) -> Hashable:
    value = form.value if isinstance(form, forms.Fixed) else None
    if isinstance(value, v.External):
        return value.origin.key
    return repr(value) if isinstance(value, bool | str) else None


def _lower_instance(
    cx: Context, instance: Outlined, callee: Callee, key: Hashable, before: v.Store, mark: int
) -> None:
    function = instance.function
    with b.function_body(function) as body:
        try:
            value = inline(cx, callee, joins.unflatten(cx, instance.takes, iter(function.params)))
        except PathEnded:
            body.results = [b.placeholder(of) for of in function.result_types]
            return
        _require_no_change(cx, callee, before, mark)
        gives = joins.join(cx, instance.gives, joins.erased(cx, value, keeps_starts=True))
        if not forms.is_settled(gives):
            _inline_instead(cx, callee)
        if gives != instance.gives and instance.is_assumed:
            revise(cx.facts.returns, key, gives)
        instance.gives, function.result_types = gives, joins.leaf_types(cx, gives)
        body.results = [b.named(x, "result") for x in joins.flatten(cx, value, gives, cx.store)]


def _require_no_change(cx: Context, callee: Callee, before: v.Store, mark: int) -> None:
    changed = control.changed_slots(cx, before, cx.store, mark)
    for slot in (slot for slot in changed if slot in before or slot in cx.base):
        if isinstance(slot, List) and len(cx.contents(slot, before)) != len(cx.store[slot]):
            control.let_grow(cx, slot, [])
        refuse(
            f"`{callee.name}` is recursive, and changes a variable or an object outside itself",
            "return the new value instead, or keep it in an array",
        )

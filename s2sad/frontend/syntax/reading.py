"""Whether a call of something that has source is lowered, or is left to the interpreter.

One that may be given a differentiated value is lowered. Any other is tried, so that a small helper
still settles an axis or a mode now, and costs nothing in a loop. It becomes a host call if it
proves long; or, in an installed package, if any part of it needs the interpreter.
"""

from __future__ import annotations

import functools
import inspect
from typing import Any

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import control, host, variation
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context, Trial
from s2sad.frontend.core.facts import ensure, learn, revise
from s2sad.frontend.core.kinds import Args, Keywords, Lazy
from s2sad.frontend.core.values import PyValue, Site
from s2sad.frontend.source import advice
from s2sad.frontend.source.packages import is_installed, is_library, is_made_plainly, package_of

_STEPS_FOR_A_PACKAGE, _STEPS_WHERE_IT_PAYS, _STEPS_FOR_THE_USER = 400, 4000, 5000


def read_or_call(
    cx: Context,
    source: Any,
    site: Site,
    callee: PyValue,
    args: Args,
    keywords: Keywords,
    read: Lazy,
) -> PyValue:
    """`read()` lowers `source`, which is a function or a class. The host would call `callee`."""
    facts = cx.facts
    if site in facts.unreadable:
        try:
            return host.call(cx, callee, args, keywords, refusal=facts.unreadable[site])
        except UnsupportedError:
            raise facts.unreadable[site] from None
    given, is_theirs = (*args, *keywords.values()), is_installed(source)
    has_choice = (cx.has_host and cx.is_in_users_code) or is_library(source)
    is_optional = (
        has_choice and (is_theirs or not cx.is_repeating) and _is_optional(cx, site, callee, given)
    )
    is_direct = is_library(source) and not cx.is_in_a_package
    if is_optional and (is_direct or not facts.left_to_host.isdisjoint((site, id(source)))):
        retry = functools.partial(ensure, facts.must_read, site)
        try:
            return host.call(cx, callee, args, keywords, gives=_result_of(source), retry=retry)
        except UnsupportedError:
            retry()
    if is_theirs:
        cx.inputs.packages_read.add(package_of(source))
    in_trial = any(trial.is_strict for trial in cx.trials)
    is_tried = is_optional and not in_trial and (is_theirs or not any(cx.objects_in(given)))
    try:
        with cx.setting(trials=(*cx.trials, *[_trial(cx, source, site)] * is_tried)):
            return read()
    except UnsupportedError as error:
        if not cx.is_in_users_code:
            control.leave_lossy_unexplored(cx, error)
        if in_trial or not cx.is_in_users_code or error in facts.unreadable.values():
            raise
        if is_optional and is_theirs:
            learn(facts.left_to_host, site)
        control.leave_unexplored(cx, error)
        control.leave_lossy_unexplored(cx, error)
        if is_theirs:
            error.advise(advice.full_name(source), advice.rule_for(source, len(args)))
        revise(facts.unreadable, site, error)


def _is_optional(cx: Context, site: Site, callee: PyValue, given: tuple[PyValue, ...]) -> bool:
    """An object that has met differentiated values stays here, as do the calls it is given to."""
    must_read = cx.facts.must_read
    makers = {made for ref in cx.objects_in(given) if (made := ref.made_by_call)}
    if variation.may_vary(cx, callee, *given):
        must_read |= makers
        return False
    return must_read.isdisjoint((site, *makers))


def _trial(cx: Context, source: Any, site: Site) -> Trial:
    pays = cx.is_repeating or inspect.isclass(source)
    steps = _STEPS_WHERE_IT_PAYS if pays else _STEPS_FOR_A_PACKAGE
    last = cx.steps + (steps if is_installed(source) else _STEPS_FOR_THE_USER)
    return Trial(site, last, len(cx.frames), is_installed(source), source)


def _result_of(source: Any) -> Any:
    """Knowing it lets lowering go on, and find out in time if the object is needed here."""
    return ("instance", source) if inspect.isclass(source) and is_made_plainly(source) else None


def call_site(cx: Context, code: Any) -> v.Site:
    return cx.here("call", id(code))

"""`match` statements, as chains of tests."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import gast

from s2sad.frontend import (
    arithmetic,
    blend_uses,
    calls,
    chains,
    containers,
    control,
    expressions,
    iteration,
    names,
    objects,
    statements,
)
from s2sad.frontend import values as v
from s2sad.frontend.state import refuse

_Bindings = list[tuple[str, Any]]


def _all_fit(patterns: Sequence[Any], values: Sequence[Any], found: _Bindings) -> Any:
    fits = [_fits(pattern, value, found) for pattern, value in zip(patterns, values, strict=True)]
    return calls.call(all, [tuple(fits)])


def _fits_class(pattern: Any, value: Any, found: _Bindings) -> Any:
    cls = expressions.evaluate(pattern.cls)
    is_instance = blend_uses.answer(lambda own: issubclass(objects.type_of_value(own), cls), value)
    if is_instance is False:
        return False
    return calls.call(all, [(is_instance, _parts_fit(pattern, cls, value, found))])


def _parts_fit(pattern: Any, cls: Any, value: Any, found: _Bindings) -> Any:
    if pattern.patterns and not hasattr(cls, "__match_args__"):
        return _all_fit(pattern.patterns, [value] * len(pattern.patterns), found)
    wanted = [*getattr(cls, "__match_args__", ())[: len(pattern.patterns)], *pattern.kwd_attrs]
    parts = [objects.attribute(value, name) for name in wanted]
    return _all_fit([*pattern.patterns, *pattern.kwd_patterns], parts, found)


def _fits(pattern: Any, value: Any, found: _Bindings) -> Any:
    """Whether `value` fits. The names that it would then bind are added to `found`."""
    if isinstance(pattern, gast.MatchValue):
        return arithmetic.truth(arithmetic.binary("eq", value, expressions.evaluate(pattern.value)))
    if isinstance(pattern, gast.MatchSingleton):
        return objects.identical(value, pattern.value)
    if isinstance(pattern, gast.MatchAs):
        found += [(pattern.name, value)] if pattern.name else []
        return pattern.pattern is None or _fits(pattern.pattern, value, found)
    inner: _Bindings = []
    if isinstance(pattern, gast.MatchOr):
        fits = tuple(_fits(option, value, inner) for option in pattern.patterns)
        if not inner:
            return calls.call(any, [fits])
    elif not (isinstance(value, v.Choice) or v.is_object(value)):
        if isinstance(pattern, gast.MatchClass):
            return _fits_class(pattern, value, found)
        is_sequence = isinstance(pattern, gast.MatchSequence)
        if is_sequence and not any(isinstance(p, gast.MatchStar) for p in pattern.patterns):
            if not (containers.is_sequence(value) or isinstance(value, v.Range)):
                return False
            items = iteration.items(value)
            return len(items) == len(pattern.patterns) and _all_fit(pattern.patterns, items, found)
    refuse("this pattern is not supported", "use `if` and `elif` instead")


def _is_taken(case: Any, subject: Any) -> Any:
    found = _Bindings()

    def guarded() -> Any:
        for name, value in found:
            names.store(name, value)
        return case.guard is None or expressions.condition(case.guard)

    with expressions.at(case.pattern):
        return control.branch(_fits(case.pattern, subject, found), guarded, lambda: False)


def _try_cases(subject: Any, cases: Sequence[Any]) -> None:
    if not cases:
        return
    if isinstance(subject, v.Choice):
        control.dispatch(_try_cases, subject, cases)
        return
    step, tests = functools.partial, (x for case in cases[:-1] for x in (case.pattern, case.guard))
    arms = [(step(_is_taken, case, subject), step(statements.run, case.body)) for case in cases]
    if len(cases) > chains.LONGEST and not chains.assigns(tests):
        chains.first_of(arms[:-1], lambda: _try_cases(subject, cases[-1:]))
    else:
        test, body = arms[0]
        control.branch(test(), body, lambda: _try_cases(subject, cases[1:]))


def match(node: Any) -> None:
    _try_cases(expressions.evaluate(node.subject), node.cases)

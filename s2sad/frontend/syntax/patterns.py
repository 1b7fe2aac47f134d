"""`match` statements, as chains of tests."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import gast

from s2sad.frontend.core import attributes, control, iteration, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import refuse
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.objects.sequences import Indexed
from s2sad.frontend.source.bindings import Node
from s2sad.frontend.syntax import chains, variables
from s2sad.frontend.syntax.evaluation import at, condition, evaluate, lowers, run


class _Matcher:
    def __init__(self, cx: Context) -> None:
        self.cx = cx
        self.bindings: list[tuple[str, PyValue]] = []  # those to make if the pattern fits

    def _all_fit(self, patterns: Sequence[Node], values: Sequence[PyValue]) -> PyValue:
        fits = [self.fits(*pair) for pair in zip(patterns, values, strict=True)]
        return operations.call(self.cx, all, [tuple(fits)])

    def _fits_class(self, pattern: Node, value: PyValue) -> PyValue:
        cx, cls, given = self.cx, evaluate(self.cx, pattern.cls), pattern.patterns

        def is_of_class(own: PyValue) -> bool:
            cx.inputs.note_classes_compared(cx.type_of(own), cls)
            return issubclass(cx.type_of(own), cls)

        is_instance = control.ask_of_type(cx, is_of_class, value)
        if is_instance is False:
            return False
        if given and not hasattr(cls, "__match_args__"):
            parts_fit = self._all_fit(given, [value] * len(given))
        else:
            wanted = [*getattr(cls, "__match_args__", ())[: len(given)], *pattern.kwd_attrs]
            parts = [attributes.get(cx, value, name) for name in wanted]
            parts_fit = self._all_fit([*given, *pattern.kwd_patterns], parts)
        return operations.call(cx, all, [(is_instance, parts_fit)])

    def fits(self, pattern: Node, value: PyValue) -> PyValue:
        cx, is_known = self.cx, not (v.has_choice(value) or v.is_host_object(value))
        match pattern:
            case gast.MatchValue(value=wanted):
                return operations.truth(
                    cx, operations.binary(cx, "eq", value, evaluate(cx, wanted))
                )
            case gast.MatchSingleton(value=wanted):
                return operations.identical(cx, value, wanted)
            case gast.MatchAs(name=name, pattern=inner):
                self.bindings += [(name, value)] if name else []
                return inner is None or self.fits(inner, value)
            case gast.MatchOr(patterns=options):
                alternatives = _Matcher(cx)
                fits = tuple(alternatives.fits(option, value) for option in options)
                if not alternatives.bindings:
                    return operations.call(cx, any, [fits])
            case gast.MatchClass() if is_known:
                return self._fits_class(pattern, value)
            case gast.MatchSequence(patterns=parts) if is_known:
                if gast.MatchStar not in map(type, parts):
                    if not isinstance(cx.kind_of(value), Indexed):
                        return False
                    items = iteration.items(cx, value)
                    return len(items) == len(parts) and self._all_fit(parts, items)
        refuse("this pattern is not supported", "use `if` and `elif` instead")


def _is_taken(cx: Context, case: Node, subject: PyValue) -> PyValue:
    matcher = _Matcher(cx)

    def guarded() -> PyValue:
        for name, value in matcher.bindings:
            variables.store(cx, name, value)
        return case.guard is None or condition(cx, case.guard)

    with at(cx, case.pattern):
        return control.branch(cx, matcher.fits(case.pattern, subject), guarded, lambda: False)


def _try_cases(cx: Context, subject: PyValue, cases: Sequence[Node]) -> None:
    step, tests = functools.partial, (x for case in cases[:-1] for x in (case.pattern, case.guard))
    arms = [(step(_is_taken, cx, case, subject), step(run, cx, case.body)) for case in cases]
    if len(cases) > control.LONGEST_CHAIN and not chains.assigns(tests):
        chains.first_of(cx, arms[:-1], lambda: _try_cases(cx, subject, cases[-1:]))
    elif arms:
        test, body = arms[0]
        control.branch(cx, test(), body, lambda: _try_cases(cx, subject, cases[1:]))


@lowers(gast.Match)
def _match(cx: Context, node: Node) -> None:
    control.by_cases(cx, lambda own: _try_cases(cx, own, node.cases), evaluate(cx, node.subject))

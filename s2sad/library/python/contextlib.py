"""`contextlib`. A generator that manages a context is inlined round the body of its `with`."""

from __future__ import annotations

import contextlib
import inspect
from dataclasses import dataclass
from typing import Any, NoReturn

from s2sad.errors import UnsupportedError
from s2sad.frontend.core import host, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.callables import Decorated
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.facts import ensure
from s2sad.frontend.core.failures import fail, refuse
from s2sad.frontend.core.kinds import Args, Body, Keywords, Kind
from s2sad.frontend.core.registry import implements, imports, native
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.source.packages import is_installed, is_library, package_of
from s2sad.frontend.syntax.generators import Generator
from s2sad.ir import builder as b

_WRAPPER_CODE = contextlib.contextmanager(iter).__code__


@dataclass(frozen=True, eq=False)
class _Manager(v.Compound, Kind):
    generator: Generator
    site: v.Site | None  # of its making, if the host could make it instead

    def python_type(self) -> type:
        return contextlib.AbstractContextManager

    def _leave_to_host(self, cx: Context) -> None:
        ensure(cx.facts.left_to_host, *filter(None, [self.site]))

    def manage(self, cx: Context, body: Body) -> bool:
        consumer, slot = cx.frame, (cx.frame.scope, cx.here("entered"))
        in_body: list[UnsupportedError] = []

        def give(value: Any) -> None:
            if cx.store[slot] is not False:
                refuse("this generator may yield more than once, as a context manager")
            cx.store[slot], where = True, {"frames": [*cx.frames, consumer], "path": path}
            try:
                with cx.setting(**where), b.located(loc):
                    body(value)
            except UnsupportedError as error:
                in_body.append(error)
                raise

        self.generator.spend(cx)
        cx.store[slot], path, loc = False, cx.path, b.cursor.loc
        try:
            self.generator.inline(cx, give)
        except UnsupportedError:
            None if in_body else self._leave_to_host(cx)
            raise
        if cx.store.pop(slot) is False:
            fail(RuntimeError("generator didn't yield"))
        return True

    def _refuse(self, cx: Context) -> NoReturn:
        self._leave_to_host(cx)
        refuse("this context manager can only be used in a `with` statement")

    def attribute(self, cx: Context, name: str) -> NoReturn:
        self._refuse(cx)

    def overlaid_types(self, name: str) -> None:
        return None

    def call(self, cx: Context, args: Args, keywords: Keywords) -> NoReturn:
        self._refuse(cx)

    def export(self, exporter: Exporter) -> NoReturn:
        self._refuse(exporter.cx)


@dataclass(frozen=True, eq=False)
class _MakesManager(Decorated):
    real: Any = None

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        site = cx.here("manager") if self.real else None
        if site in cx.facts.left_to_host:
            return host.call(cx, self.real, args, keywords)
        if self.real and is_installed(self.real.__wrapped__):
            cx.inputs.packages_read.add(package_of(self.real.__wrapped__))
        generator = operations.call(cx, self.function, list(args), keywords)
        if not isinstance(generator, Generator):
            ensure(cx.facts.left_to_host, *filter(None, [site]))
            refuse("a context manager must be made from a generator function")
        return _Manager(generator, site)


def _makes_a_manager(thing: Any) -> bool:
    is_wrapper = inspect.isfunction(thing) and thing.__code__ is _WRAPPER_CODE
    return is_wrapper and not is_library(thing.__wrapped__)


@imports(_makes_a_manager)
def _take(cx: Context, function: Any, origin: Origin) -> Any:
    cx.inputs.pin(origin, function)
    return _MakesManager(cx.take_attribute(function, origin, "__wrapped__"), function)


@implements(contextlib.contextmanager)
@native
def contextmanager(cx: Context, function: Any) -> Any:
    return _MakesManager(function)


@implements(contextlib.nullcontext)
def nullcontext(enter_result: Any = None) -> Any:
    def giving() -> Any:
        yield enter_result

    return contextmanager(giving)()


@implements(contextlib.suppress)
def suppress(*classes: Any) -> Any:
    def suppressing() -> Any:
        try:  # noqa: SIM105
            yield
        except classes:
            pass

    return contextmanager(suppressing)()

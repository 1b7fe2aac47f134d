"""`np.errstate`. Modes that ignore or warn change no result; those that raise are checked."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.arrays.float_errors import ERRORS, HINT, Modes, checking, require_readable
from s2sad.frontend.core import demands
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import computed, refuse
from s2sad.frontend.core.kinds import Args, Body, Keywords, Kind
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir.nodes import Block


@dataclass(eq=False)
class _State(Kind):
    modes: dict[str, str]

    def python_type(self) -> type:
        return np.errstate

    @property
    def raised(self) -> frozenset[str]:
        return frozenset(error for error, mode in self.modes.items() if mode == "raise")

    def manage(self, cx: Context, body: Body) -> bool:
        block, notes = b.cursor.scope.block, cx.notes(Modes)
        first = len(block.ops)
        if self.raised:
            require_readable(cx)
        with checking(cx, lambda inner: self.raised.difference(inner)):
            body(None)
        for op in Block(ops=block.ops[first:]).walk():
            notes[op] = self.modes | notes.get(op, {})
        return True

    def call(self, cx: Context, args: Args, keywords: Keywords) -> Any:
        """As a decorator."""
        if self.raised:
            refuse("this `np.errstate` is supported only in a `with` statement")
        return args[0]


@implements(np.errstate)
@native
def errstate(cx: Context, /, **given: Any) -> Any:
    named = dict(zip(given, demands.static(cx, tuple(given.values()), "a mode"), strict=True))
    modes = {x: mode for x in (*ERRORS, "under") if (mode := named.get(x) or named.get("all"))}
    if "call" in named or not {"ignore", "warn", "raise"}.issuperset(modes.values()):
        refuse("NumPy's floating-point errors cannot be handed on in a derivative", HINT)
    if modes.get("under") == "raise":
        refuse("underflow cannot be raised in a derivative", 'add under="ignore"')
    computed(np.errstate, **named)
    return _State(modes)

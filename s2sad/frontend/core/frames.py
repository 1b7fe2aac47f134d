"""Enters and leaves frames. `break`, `continue` and `return` become flags among their variables.

skip: the rest of the block is not run. stop: nor is the next iteration. returned: nor anything.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from s2sad.frontend.core import limits
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context, Frame
from s2sad.frontend.core.control import branch
from s2sad.frontend.core.kinds import Body
from s2sad.frontend.core.values import PyValue, Store


def cleared_flags(scope: v.Scope) -> Store:
    """As they stand when none of those statements has run."""
    return {
        (scope, "$skip"): False,
        (scope, "$stop"): False,
        (scope, "$returned"): False,
        (scope, "$value"): v.NEVER,
    }


def flag(cx: Context, name: str) -> PyValue:
    return cx.store[cx.frame.scope, f"${name}"]


def set_flags(cx: Context, **flags: PyValue) -> None:
    cx.store.update({(cx.frame.scope, f"${name}"): value for name, value in flags.items()})


@contextlib.contextmanager
def entered(cx: Context, frame: Frame) -> Iterator[None]:
    """Lower code in `frame`, whose variables are dropped afterwards unless a closure has them."""
    scope = frame.scope
    step = cx.frame.position, id(scope.source.node)
    pushed = cx.setting(frames=[*cx.frames, frame], path=(*cx.path, step))
    cx.store.update(cleared_flags(scope))
    try:
        with pushed, limits.deeper(cx, "calls"):
            yield
    finally:
        dropped = () if scope.is_captured else [(scope, name) for name in scope.names]
        for slot in (*cleared_flags(scope), *dropped):
            cx.store.pop(slot, None)


def inside(
    cx: Context, scope: v.Scope, is_overlay: bool
) -> contextlib.AbstractContextManager[None]:
    """The same, for a scope that is not a call's."""
    return entered(cx, Frame(scope, cx.frame.name, cx.frame.call, is_overlay))


def unless(cx: Context, name: str, lower: Callable[[], None]) -> None:
    """Lower what follows, for the paths on which this flag is not set."""
    scope, is_set = cx.frame.scope, flag(cx, name)
    alike = [slot for slot in cleared_flags(scope) if cx.store[slot] is is_set]
    certain: Store = {}

    def carry_on() -> None:
        cx.store.update(cleared_flags(scope))
        lower()
        certain.update({slot: True for slot in alike if cx.store[slot] is True})

    has_returned = (scope, "$returned") in alike
    branch(cx, is_set, lambda: _forget_variables(cx) if has_returned else None, carry_on)
    if (scope, "$returned") in certain:
        certain[scope, "$stop"] = True
    # Set on both sides. What follows must not be lowered, as its variables may be forgotten.
    cx.store.update(certain)


def _forget_variables(cx: Context) -> None:
    """The function has returned on this path, so its variables need not join those of others."""
    scope = cx.frame.scope
    if not scope.is_captured:
        cx.store.update({(scope, name): v.NEVER for name in sorted(scope.names)})


def leave(cx: Context, value: PyValue = None) -> None:
    """Return from the function being lowered."""
    _forget_variables(cx)
    set_flags(cx, value=value, returned=True, stop=True, skip=True)


def end_loop(cx: Context, otherwise: Callable[[], None] | None = None) -> None:
    """A `break` reaches this far and no further. `otherwise` lowers the loop's `else`."""
    stopped, returned = flag(cx, "stop"), flag(cx, "returned")
    set_flags(cx, stop=returned, skip=returned)

    if otherwise is None:
        return

    def finished() -> None:
        cx.store.update(cleared_flags(cx.frame.scope))
        otherwise()

    branch(cx, stopped, lambda: None, finished)


def hand_over(cx: Context, consumer: Frame, body: Body, item: PyValue) -> None:
    """Lower an iteration of the consumer's loop here. If it breaks, this frame returns."""
    # A loop of the generator's carries these flags, but no iteration starts with one set.
    cx.store.update(cleared_flags(consumer.scope))
    with cx.setting(frames=[*cx.frames, consumer], path=(*cx.path, cx.frame.position)):
        body(item)
    cx.store[consumer.scope, "$skip"] = False
    branch(cx, cx.store[consumer.scope, "$stop"], lambda: leave(cx))

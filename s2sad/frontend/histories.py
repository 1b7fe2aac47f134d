"""Lists from outside that a function only adds to, such as a record of losses.

They are longer at each call, so their contents are not brought in. What is added is kept apart,
and handed over as the call ends. If the list proves to be read, it is taken like any other.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from s2sad.frontend import arithmetic, containers, control, texts
from s2sad.frontend import values as v
from s2sad.frontend.state import Restart, trace
from s2sad.runtime.common.side_effects import extend_history


@dataclass(frozen=True)
class Tail:
    """In the store: the items that have been added to `history`."""

    history: v.Ref


def is_history(value: Any) -> bool:
    return isinstance(value, v.Ref) and trace().base.get(value) is v.UNREAD


def note_adding(target: v.Ref | v.Listed) -> None:
    """Start again with `target` as a history, if it may be one."""
    inputs = trace().inputs
    origin = target.origin if isinstance(target, v.Ref) else inputs.origins.get(target.array)
    uses = inputs.uses
    if origin is not None and origin.key not in uses.histories | uses.read_lists:
        uses.histories.add(origin.key)
        raise Restart


def note_reading(history: v.Ref) -> None:
    if history.origin is not None:
        uses = trace().inputs.uses
        uses.histories.discard(history.origin.key)
        uses.read_lists.add(history.origin.key)
        raise Restart


def _tail(history: v.Ref) -> Any:
    trace().base.setdefault(Tail(history), ())
    return control.usable(trace().read(Tail(history)))


def _lengthened(tail: Any, item: Any) -> Any:
    if isinstance(tail, v.Choice):
        return control.dispatch(_lengthened, tail, item)
    return (*tail, item)


def add(target: v.Ref, item: Any) -> bool:
    """Append `item`, if `target` is a history."""
    current, origin = trace(), target.origin
    note_adding(target)
    if origin is None or not is_history(target):
        return False
    if origin.key in current.inputs.uses.streamed:
        history = current.inputs.as_object(origin, None)
        texts.report(extend_history, [history, (containers.snapshot(item),)])
    elif current.loops:  # no tail of fixed length will do, so each item is handed over at once
        current.inputs.uses.streamed.add(origin.key)
        raise Restart
    else:
        current.store[Tail(target)] = _lengthened(_tail(target), item)
    return True


def length(history: v.Ref) -> Any:
    inputs, origin = trace().inputs, history.origin
    assert origin is not None
    if origin.key in inputs.uses.streamed:
        note_reading(history)
    measure = v.Origin((*origin.key, "length"), "len({})", f"{origin.name}_length", origin)
    if measure.key in trace().facts.static:
        note_reading(history)
    tail = _tail(history)
    added = control.dispatch(len, tail) if isinstance(tail, v.Choice) else len(tail)
    return arithmetic.binary("add", inputs.take(0, measure), added)

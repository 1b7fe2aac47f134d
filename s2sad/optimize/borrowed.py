"""An array that outside code returns is copied. This finds the writes that could show that.

It must run before dead code goes, since a write to the copy may be meant for the original.
"""

from __future__ import annotations

from s2sad.errors import UnsupportedError
from s2sad.ir.aliases import Aliases
from s2sad.ir.nodes import Block, Function, Op, Value, producer, users_in


def watch_borrowed_arrays(entry: Function) -> None:
    results = [op for op in entry.all_ops() if op.name == "expect"]
    if not results:
        return
    aliases, users = Aliases(entry), users_in(entry.all_blocks())

    def is_changed(value: Value) -> bool:
        return value.type.is_array and any(w.name != "opaque" for w in aliases.of(value).writes)

    for op in results:
        is_written = any(map(is_changed, op.results))
        # The positions of the arguments of which the result must not be a view.
        watched = {k for k, given in enumerate(op.args[1:], 1) if is_written or is_changed(given)}
        op.attrs = {**op.attrs, "watched": tuple(sorted({*watched, *op.attrs["watched"]}))}
        if is_written and _is_seen_through_its_owner(op, users):
            reason = "this array is written, but belongs to an object that would not see the change"
            hint = "take a copy of it, and make a new object from that"
            raise UnsupportedError(reason, op.loc, hint)


def _is_seen_through_its_owner(result: Op, users: dict[Value, list[Op | Block]]) -> bool:
    """Whether `result` is an attribute of an object that is used for more than its others."""
    fetch = producer(result.args[0], "opaque")
    if fetch is None or fetch.attrs["attribute"] is None:
        return False
    (owner,) = fetch.args
    origin = producer(owner, "expect")
    return (
        origin is None
        or _is_seen_through_its_owner(origin, users)
        or any(
            isinstance(user, Block)
            or user.attrs.get("attribute") in (None, fetch.attrs["attribute"])
            for user in users[owner]
            if user is not fetch
        )
    )

"""An array that outside code returns is copied. This notes what could show that, for the run.

It must run before dead code goes, since a write to the copy may be meant for the original.
"""

from __future__ import annotations

from collections import defaultdict

from s2sad.ir.aliases import AliasClass, Aliases
from s2sad.ir.array_uses import live_across
from s2sad.ir.nodes import Block, Function, Op, Value, users_in
from s2sad.primitives import effects


def watch_borrowed_arrays(entry: Function) -> None:
    results = [op for op in entry.all_ops() if op.prim is effects.expect]
    # In a derivative that is already made, the reverse sweep rightly reads the old entries.
    sources = [op for op in results if "is_written" not in op.attrs and _gives_arrays(op)]
    if not sources:
        return
    aliases, users = Aliases(entry), users_in(entry.all_blocks())
    live = live_across(entry, sources)
    changed_meanwhile: dict[Op, set[AliasClass]] = defaultdict(set)
    for op, in_use in live.items():
        if op.prim is effects.expect:
            sites = {source.attrs["site"] for source in in_use}
            op.amend(in_use=frozenset(sites.union(op.attrs.get("in_use", ()))))
        elif op.prim.writes:
            for source in in_use:
                changed_meanwhile[source].add(aliases.of(op.args[0]))
    for op in sources:
        groups = [aliases.of(value) for value in op.results if value.type.is_array]
        is_written = any(write.prim.writes for group in groups for write in group.writes)
        # The positions of the arguments of which the result must not be a view.
        given, changed = enumerate(op.args[1:], 1), changed_meanwhile[op]
        watched = tuple(k for k, arg in given if is_written or aliases.of(arg) in changed)
        is_private = len(groups) == 1 and _is_private(op, users)  # two might be one array
        op.amend(is_written=is_written, is_private=is_private, watched=watched)


def _gives_arrays(result: Op) -> bool:
    return any(value.type.is_array for value in result.results)


def _is_private(result: Op, users: dict[Value, list[Op | Block]]) -> bool:
    """Whether `result` comes out of objects made here, and nothing else looks at that part."""
    fetch = result.args[0].made_by(effects.opaque)
    if fetch is None:
        return False
    owners = [value for value in fetch.args if value.type.is_object]
    return bool(owners) and all(_is_left_to(fetch, owner, users) for owner in owners)


def _is_left_to(fetch: Op, owner: Value, users: dict[Value, list[Op | Block]]) -> bool:
    origin = owner.made_by(effects.expect)
    maker = origin and origin.args[0].made_by(effects.opaque)
    if not origin or not maker or (maker.attrs["is_access"] and not _is_private(origin, users)):
        return False
    part = fetch.attrs["part"]
    others = (user for user in users[owner] if user is not fetch)
    parts = [user.attrs.get("part") if isinstance(user, Op) else None for user in others]
    return not parts or (part is not None and None not in parts and part not in parts)

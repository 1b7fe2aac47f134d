"""For NumPy source: makes the user's helpers functions again, after the front end inlined them.

    k1 = pack(p[0] * y[0], ...)             function rates(y, p): return pack(p[0] * y[0], ...)
    z = y + 0.5 * k1                   ->   k1 = rates(y, p)
    k2 = pack(p[0] * z[0], ...)             k2 = rates(y + 0.5 * k1, p)

This comes last before differentiation, so that the analyses of exact points see the whole program.
`instances` finds each call's operations and `structure` tells which calls are alike. Those share
one function, the innermost calls first. `lengths` then carries shapes across the new calls.
"""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Sequence

from s2sad import errors
from s2sad.errors import Location
from s2sad.ir.aliases import Aliases, Memory, root
from s2sad.ir.call_sites import CallSite
from s2sad.ir.families import Family
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Function, Value, Var, users_in
from s2sad.ir.shapes import is_small
from s2sad.optimize.outlining.groups import Group
from s2sad.optimize.outlining.instances import Instance, find_instances, mark_of, sites_of, span_of
from s2sad.optimize.outlining.lengths import Relation, restate_shapes
from s2sad.optimize.outlining.structure import Structure
from s2sad.primitives.elementwise import Elementwise

_MOST_VARIANTS = 3  # of one helper; more read worse than the code in place
_NEVER = ("lambda", "__init__", "__post_init__")
_PACKAGE = os.path.dirname(errors.__file__) + os.sep  # the private helpers of `nn` stay in place


def own_call_sites(entry: Function) -> set[CallSite]:
    """Those outside inner derivatives, in which a call's operations lie in two sweeps."""
    own = (function for function in entry.reachable() if not function.is_derived)
    sites = {site for function in own for op in function.body.walk() for site in sites_of(op)}
    return {site for site in sites if _is_for_the_reader(site.definition)}


def _is_for_the_reader(definition: Location) -> bool:
    name = definition.function.rpartition(".")[2].strip("<>")
    return name not in _NEVER and not (name[0] == "_" and definition.file.startswith(_PACKAGE))


class _Outliner:
    def __init__(
        self, entry: Function, is_varied: Callable[[Value], bool], by_inputs: bool
    ) -> None:
        self.entry, self.is_varied, self.by_inputs = entry, is_varied, by_inputs
        self.memory, self.aliases = Memory(entry), Aliases(entry)
        self.marks = {v: mark_of(v) for block in entry.all_blocks() for v in block.defined()}
        self.numbers: dict[Hashable, int] = {}
        self.relations: dict[Var, list[Relation]] = {}

    def outline(self, sites: Sequence[CallSite]) -> None:
        functions = [function for function in self.entry.reachable() if not function.is_helper]
        instances = [each for f in functions for each in find_instances(f.body, sites, self.marks)]
        while True:  # one that stays in place may need more results of the others
            self._find_results(instances)
            groups = self._grouped(list(filter(self._is_suitable, instances)))
            variants = Counter(group.helper for group in groups)
            groups = [group for group in groups if variants[group.helper] <= _MOST_VARIANTS]
            chosen = {each for group in groups for each in group.instances}
            if len(chosen) == len(instances):
                break
            instances = list(filter(chosen.__contains__, instances))
        for group in groups:
            self.relations |= group.make_function()
        for group in groups:
            group.call_function(self._needs_copy)
        remove_dead_code(self.entry, keep_calls=True)

    def _find_results(self, instances: list[Instance]) -> None:
        inside = {part for each in instances for op in each.own for part in (op, *op.blocks)}
        users = users_in(self.entry.all_blocks())
        used = {value for value in users if not inside.issuperset(users[value])}
        used.update(param for each in instances for param in each.params)
        for each in instances:
            each.find_results(used)

    def _is_suitable(self, instance: Instance) -> bool:
        """Whether a call would be worth reading, and would hide no sharing of memory."""
        params, results = instance.params, instance.body.results
        steps = sum(
            op.family not in (Family.CHECK, Family.LENGTH)
            and not op.prim.is_relabelling(op)
            and not (op.results and op.result.type.kind == "b" and not op.blocks)
            for op in instance.body.walk()
        )
        is_bookkeeping = not any(v.type.is_inexact or v.type.is_array for v in results) and not any(
            op.is_loop or op.is_call or op.prim.writes or op.prim.acts for op in instance.own
        )
        if is_bookkeeping or steps < 2 or 2 * steps < len(params) + len(results):
            return False
        if any(op.is_call and op.callee.is_recursive() for op in instance.own):
            return False
        if any(value.type.is_list for value in (*params, *results)):
            return False
        shared = [v for v in results if v.type.is_array and self.memory.is_shared(v)]
        makers = [root(value).op for value in shared]
        return len(set(map(self.memory.of, shared))) == len(shared) and all(
            op in instance.own and (op.is_call or op.prim.allocates(op)) and v.type.layout == "C"
            for op, v in zip(makers, shared, strict=True)
        )

    def _needs_copy(self, value: Value, instance: Instance) -> bool:
        """Memory that only the caller writes would otherwise become one for all the calls."""
        if not value.type.is_array or not self.memory.is_shared(value):
            return False
        group, own = self.memory.of(value), instance.own
        if value in instance.body.results:
            return group.is_aliased or any(instance.site not in sites_of(op) for op in group.writes)
        changed = (v for op in own for v in (op.args if op.is_call else op.prim.written(op)))
        if value.type.layout != "C" or group in map(self.memory.of, changed):
            return False
        is_whole = any(value in op.args and isinstance(op.prim, Elementwise) for op in own)
        is_changed = any(
            self.memory.written_after(value, op) for op in filter(self.memory.knows, own)
        )
        return is_changed and (is_whole or is_small(value))

    def _grouped(self, instances: list[Instance]) -> list[Group]:
        """Analyses judge a function once for all its callers, so those must agree on more."""
        alike: dict[Hashable, list[tuple[Instance, Structure]]] = defaultdict(list)
        for each in instances:
            structure = Structure(each.params, each.body, self.numbers, each.axis_measured)
            shared = [
                self.aliases.is_written(v) and not self._needs_copy(v, each) for v in each.params
            ]
            inputs = [
                v
                for v, is_shared in zip(each.params, shared, strict=True)
                if self.by_inputs or is_shared
            ]
            varied = tuple(map(self.is_varied, (*inputs, *each.body.results)))
            written = *shared, *map(self.aliases.is_written, each.body.results)
            key = span_of(each.site.definition), structure.key, varied, written
            alike[key].append((each, structure))
        groups: list[Group] = []
        for members in alike.values():
            first = len(groups)
            for member in sorted(members, key=lambda member: -len(member[1].checks)):
                if not any(group.admit(*member) for group in groups[first:]):
                    groups.append(Group(*member))
        return groups


def outline_helpers(
    entry: Function, sites: Container[CallSite], is_varied: Callable[[Value], bool], by_inputs: bool
) -> Function:
    """With `by_inputs`, calls share a function only if the same arguments of theirs are varied."""
    heights: dict[CallSite, int] = {}
    for op in entry.all_ops():
        for height, site in enumerate(filter(sites.__contains__, sites_of(op))):
            heights[site] = max(heights.get(site, 0), height)
    if not heights:
        return entry
    outliner = _Outliner(entry, is_varied, by_inputs)
    for height in sorted(set(heights.values())):
        outliner.outline([site for site in heights if heights[site] == height])
    return restate_shapes(entry, outliner.relations)


def merge_equal_helpers(entry: Function) -> None:
    """Differentiation copies a helper for its passive calls, and for those in a checkpoint."""
    numbers: dict[Hashable, int] = {}
    first: dict[Hashable, Function] = {}
    merged: dict[Function, Function] = {}
    for function in sorted(entry.reachable(), key=lambda f: len(f.reachable())):
        for call in (op for op in function.body.regions() if op.is_call):
            call.amend(function=merged.get(call.callee, call.callee))
        if function.is_helper:
            own = Structure(function.params, function.body, numbers)
            constants = frozenset((slot, value.key) for slot, value in own.constants.items())
            key = function.name, span_of(function.loc), own.key, frozenset(own.checks), constants
            merged[function] = first.setdefault(key, function)

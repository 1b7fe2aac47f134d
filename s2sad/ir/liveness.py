"""Removes what no result and no effect depends on, across the whole program, in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import compress

from s2sad.ir.aliases import AliasClass, Aliases, flows
from s2sad.ir.graphs import reached
from s2sad.ir.nodes import Block, Function, Op, Value, Var


def remove_dead_code(
    entry: Function, keep_calls: bool = False, scratch: Sequence[Var] = ()
) -> None:
    """With `keep_calls`, every call stays, and so does every array parameter.

    What is left in the parameters `scratch` does not matter.
    """
    live = _mark(entry, keep_calls, scratch)
    functions = entry.reachable()
    returned: dict[Function, list[bool]] = {}
    for function in functions[1:]:
        returned[function] = [(function, k) in live for k in range(len(function.result_types))]
    for function in functions:
        for block in list(function.body.blocks()):
            block.ops = [op for op in block.ops if op in live]
            for op in block.ops:
                _trim(op, live, returned)
    for function, kept in returned.items():
        function.body.params = [param for param in function.params if param in live]
        function.body.results = list(compress(function.body.results, kept))
        function.result_types = list(compress(function.result_types, kept))


def _trim(op: Op, live: set[Hashable], returned: dict[Function, list[bool]]) -> None:
    if op.is_call:
        if "summed" in op.attrs:
            summed = op.callee.params[2 : 2 + op.attrs["summed"]]
            op.amend(summed=sum(param in live for param in summed))
        op.args = list(compress(op.args, (param in live for param in op.callee.params)))
        op.results = list(compress(op.results, returned[op.callee]))
    elif op.blocks:
        kept = [k for k, var in enumerate(op.carried if op.is_loop else op.results) if var in live]
        if op.is_loop:
            op.args = op.limits + [op.inits[k] for k in kept]
            op.body.params = op.indexes + [op.carried[k] for k in kept]
            if op.until is not None:
                op.amend(until=kept.index(op.until))
        for block in [op.body] if op.is_loop else op.blocks:
            block.results = [block.results[k] for k in kept]
        op.results = [op.results[k] for k in kept]


def _mark(entry: Function, keep_calls: bool, scratch: Sequence[Var]) -> set[Hashable]:
    """Nodes: variables, operations, the contents of alias classes, functions and their results."""
    aliases = Aliases(entry)
    needs: dict[Hashable, list[Hashable]] = defaultdict(list)
    roots: list[Hashable] = [*entry.body.results]

    def contents(value: Value) -> list[AliasClass]:
        if not value.type.is_list:
            return [aliases.of(value)] if value.type.in_memory else []
        return aliases.reached_from([value])

    def visit(block: Block, owner: Hashable) -> None:
        for op in block.ops:
            needs[op].append(owner)
            for var in op.results:
                needs[var].append(op)
            if op.is_call:
                _link_call(op, needs)
                if keep_calls or op.callee in recursive:
                    roots.append(op)
                if keep_calls:
                    roots.extend(param for param in op.callee.params if param.type.is_array)
            elif op.blocks:
                _link_region(op, needs)
                for inner in op.blocks:
                    visit(inner, op)
            else:
                needs[op] += op.args
                for value in op.prim.reads(op):
                    # Fetching an array from a list passes it on without looking inside.
                    needs[op] += contents(value)[: None if op.prim.effect else 1]
                if op.prim.effect:
                    roots.append(op)
                if op.prim.writes:
                    needs[aliases.of(op.args[0])].append(op)

    functions = entry.reachable()
    recursive = {function for function in functions if function.is_recursive()}
    for function in functions:
        visit(function.body, function)
    for value in (*entry.params, *entry.body.results):
        roots += () if value in scratch else contents(value)
    return reached(roots, lambda node: needs.get(node, ()))


def _link_region(op: Op, needs: dict[Hashable, list[Hashable]]) -> None:
    for flow in flows(op):
        needs[flow.target].append(flow.source)
    if op.is_if:
        needs[op].append(op.args[0])
        return
    needs[op] += op.limits or op.blocks[0].results
    for param in op.body.params:
        needs[param].append(op)
    if op.until is not None:
        needs[op].append(op.carried[op.until])


def _link_call(op: Op, needs: dict[Hashable, list[Hashable]]) -> None:
    callee = op.callee
    needs[callee].append(op)  # anything that must run in the callee needs every call of it
    if "summed" in op.attrs:
        needs[op] += callee.params[:2]  # the thread's number and the count have fixed places
    for arg, param in zip(op.args, callee.params, strict=True):
        needs[param].append(arg)
    for position, var in enumerate(op.results):
        needs[var].append((callee, position))
        needs[callee, position].append(callee.body.results[position])

"""Writes the record by which later processes recall a program, if all it rests on can be told."""

from __future__ import annotations

import contextlib
import enum
import inspect
import pickle
import types
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from s2sad.driver import dispatch, recall
from s2sad.driver.abstract_call import attributes_read
from s2sad.driver.cache.store import digest
from s2sad.driver.recall.descriptions import Undescribable, describe, is_data, label_of, name_of
from s2sad.emit.generate import Generated
from s2sad.frontend.guards.inputs import Origin
from s2sad.frontend.program import Call, Program
from s2sad.markers import MISS

_MOST_RECORDS = 16  # of one function


def remember(
    call: Call, backend: str, program: Program, generated: Generated, restarts_on: tuple[Any, ...]
) -> None:
    if program.inputs.is_for_this_process:
        return
    with contextlib.suppress(Undescribable):
        entry = recall.entry_for(call.function, call.request, backend, call.signature)
        content = pickle.dumps(tuple(_record(call, program, generated, restarts_on)))
        others = list(entry.read().items())[1 - _MOST_RECORDS :]
        entry.write(dict([*others, (digest(content.hex()), content)]))


def _neighbours(thing: Any) -> Iterator[tuple[str, Any]]:
    """What guards may start from once they have come to `thing`, with code that fetches it."""
    yield "{}", thing
    if isinstance(thing, types.FunctionType):
        yield "{}.__globals__", thing.__globals__
    code, cls = ("{}", thing) if isinstance(thing, type) else ("type({})", type(thing))
    for k, base in enumerate(() if name_of(cls) else cls.__mro__):
        yield (own := f"{code}.__mro__[{k}]"), base
        for name, member in vars(base).items():
            if name == "__init__" or isinstance(member, enum.Enum):
                yield f"{own}.__dict__[{name!r}]", member
        for name, field in vars(base).get("__dataclass_fields__", {}).items():
            yield f"{own}.__dataclass_fields__[{name!r}]", field


def _record(
    call: Call, program: Program, generated: Generated, restarts_on: tuple[Any, ...]
) -> recall.Record:
    inputs, seeds = program.inputs, recall.seeds_of(call.function)
    things = [*inputs.objects, *generated.objects.values()]
    objects: list[tuple[str, Any]] = []
    wanted: dict[int, list[int]] = defaultdict(list)
    for position, thing in enumerate(things):
        if is_data(thing) or id(thing) in inputs.constants:
            objects.append(("data", thing))
        elif name := name_of(thing):
            objects.append(("name", name))
        elif seed := [k for k, seed in enumerate(seeds) if seed is thing]:
            objects.append(("seed", seed[0]))
        else:
            objects.append(("found", describe(thing)))
            wanted[id(thing)].append(position)

    given = {name: x for name, x in call.arguments.items() if name not in call.omitted}
    bound = inspect.BoundArguments(call.signature, given)
    fetch = dispatch.guarded(program, call, lambda *values: values, list(inputs.tests))
    if (values := fetch(*bound.args, **bound.kwargs)) is MISS:
        raise Undescribable
    remarks: dict[Origin, list[str]] = defaultdict(list)
    for origin, value in zip(inputs.tests, values, strict=True):
        for code, thing in _neighbours(value):
            if positions := wanted.pop(id(thing), None):
                targets = "".join(f"o[{k}] = " for k in positions)
                remarks[origin].append(f"{targets}o[{len(things)}]({code}, *{positions})")
    labels = {key: label_of(*key) for key in sorted(inputs.library_members)}
    record = recall.Record(
        generated.name,
        objects,
        dispatch.guard_source(program, call, [], remarks),
        dispatch.guard_source(program, call),
        {key: label for key, label in labels.items() if label and not key[0].startswith("s2sad")},
        generated.main.text,
        {name: k for k, name in enumerate(generated.objects, len(inputs.objects))},
        pickle.dumps(generated.main),
        generated.kernels.text if generated.kernels else "",
        restarts_on,
        attributes_read(program),
    )
    # An object may be needed before it is found.
    if wanted or not recall.objects_for(
        record, call.function, call.signature, bound.args, bound.kwargs
    ):
        raise Undescribable
    return record

"""Takes up a program that an earlier process has compiled, without loading the compiler.

A record has the program's source and its guards. The objects that those name are found again by
the guards' own routes, and must fit their `descriptions`. The guards then judge this call as they
would any later one. `remembering` writes the records.
"""

from __future__ import annotations

import contextlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from s2sad.driver import cache, dispatch, shipped_rules
from s2sad.driver.abstract_call import abstract_values
from s2sad.driver.cache.store import Entry, digest
from s2sad.driver.collecting import few_collections
from s2sad.driver.module_globals import own_globals
from s2sad.driver.recall.descriptions import Undescribable, describe, label_of, named
from s2sad.markers import MISS, REPLACEMENTS, REPLACEMENTS_VERSION, Request


class Record(NamedTuple):
    name: str
    objects: list[tuple[str, Any]]  # how each is had: "data", "name", "seed" or "found"
    search: str  # the guards, with statements that pass each object to the one after the last
    guards: str
    library_members: dict[tuple[str, str], str]
    main: str
    given: dict[str, int]  # the objects that `main` uses
    source: bytes  # `main` with the user's lines, pickled
    kernels: str
    restarts_on: tuple[type[Exception], ...]
    attributes_read: set[str]


@dataclass(eq=False)
class Recalled:
    """Stands for a `Specialisation`, as far as its quick way goes."""

    direct: Callable[..., Any]
    restarts_on: tuple[type[Exception], ...]
    example: Callable[[], Any]  # gives (args, keywords) like those for which it was recalled


def seeds_of(function: Any) -> list[Any]:
    """The objects that guards start from."""
    return [function, REPLACEMENTS_VERSION, *REPLACEMENTS.values()]


def entry_for(function: Any, request: Request, backend: str, signature: inspect.Signature) -> Entry:
    from s2sad.driver.cache import numba_cache

    if request.params or os.environ.get("S2SAD_VERIFY"):  # which asks for the passes to run
        raise Undescribable
    rules = [(_importable_name(old), describe(new)) for old, new in REPLACEMENTS.items()]
    places = [(name, code) for name, _, code in dispatch.default_places(function, signature)]
    kinds = [(name, parameter.kind) for name, parameter in signature.parameters.items()]
    versions = [getattr(sys.modules.get(name), "__version__", "") for name in ("scipy", "pandas")]
    parts = describe(function), request, backend, kinds, places, rules, versions, sys.flags.optimize
    return Entry(digest(numba_cache.toolchain() + repr(parts)))


def _importable_name(function: Any) -> tuple[str, str]:
    """Which function has been registered is a matter of identity, so only a name will do."""
    name = getattr(function, "__module__", "numpy"), getattr(function, "__qualname__", "")
    with contextlib.suppress(AttributeError):
        if name[0] in sys.modules and named(*name) is function:
            return name
    raise Undescribable


def objects_for(
    record: Record, function: Any, signature: inspect.Signature, args: Any, keywords: Any
) -> list[Any] | None:
    """This process's own, if the record is for this call."""
    if any(label_of(*key) not in (label, None) for key, label in record.library_members.items()):
        return None
    seeds, found = seeds_of(function), dict[int, Any]()
    ways: dict[str, Any] = {
        "data": lambda x: x,
        "name": lambda x: named(*x),
        "seed": seeds.__getitem__,
    }
    objects = [ways[way](key) if way in ways else None for way, key in record.objects]

    def take(thing: Any, *positions: int) -> Any:
        """What were different objects then must be so now."""
        if describe(thing) != record.objects[positions[0]][1] or id(thing) in found:
            raise LookupError
        for position in positions:
            objects[position] = found[id(thing)] = thing
        return thing

    found.update((id(seed), seed) for seed in seeds)
    given = [*objects, take]
    search = dispatch.defined(record.search, record.name, function, signature, given, lambda: None)
    with contextlib.suppress(Undescribable, NameError, TypeError):
        return None if search(*args, **keywords) is MISS else objects
    return None


def recall(
    function: Any, request: Request, backend: str, signature: Any, args: Any, keywords: Any
) -> Recalled | None:
    if backend not in ("auto", "numba"):
        return None
    with few_collections(), contextlib.suppress(Undescribable):
        shipped_rules.load()
        for content in entry_for(function, request, backend, signature).read().values():
            record = Record(*pickle.loads(content))
            if objects := objects_for(record, function, signature, args, keywords):
                run = _loaded(record, objects)
                direct = dispatch.defined(
                    record.guards, record.name, function, signature, objects, run
                )
                example = abstract_values((args, keywords), record.attributes_read)
                return Recalled(direct, record.restarts_on, example)
    return None


def _loaded(record: Record, objects: list[Any]) -> Any:
    given = {name: objects[position] for name, position in record.given.items()}
    namespace = vars(cache.load_plain(record.main, given, record.kernels))
    namespace.update(own_globals(lambda line: pickle.loads(record.source).place_of(line)))
    return namespace[record.name]

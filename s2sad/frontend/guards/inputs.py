"""The inputs of a program, each behind a guard: a test that it still fits.

Numbers and arrays become parameters, so their values may change freely. The guards are Python
source, run at every call, in which `o[k]` is the k-th of `objects`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, get_args

import numpy as np

from s2sad.emit.syntax import is_name
from s2sad.frontend.guards import reach
from s2sad.frontend.source.packages import is_library
from s2sad.ir import types
from s2sad.ir.nodes import Value, Var
from s2sad.markers import is_trainable

_T = TypeVar("_T")


@dataclass(eq=False)
class Origin:
    """How to fetch something from outside again at each call: `code`, with `{}` for the parent."""

    key: tuple[Any, ...]  # the same on every attempt at lowering
    code: str
    name: str
    parent: Origin | None = None
    step: tuple[str, Any] | None = None  # from the parent, if generated source can take it too
    is_argument: bool = False

    def spelled(self) -> str:
        """Code that fetches it from the start."""
        return self.code.replace("{}", self.parent.spelled(), 1) if self.parent else self.code


@dataclass
class Parameter:
    var: Var
    origin: Origin
    convert: bool
    example: Any


def _are_distinct(*things: Any) -> bool:
    return len(set(map(id, things))) == len(things)


def _classes_in(thing: Any) -> list[type]:
    parts = thing if isinstance(thing, tuple) else get_args(thing)
    return [thing] if isinstance(thing, type) else [x for part in parts for x in _classes_in(part)]


@dataclass
class Inputs:
    watched: dict[int, Any] = field(default_factory=dict)  # the arrays in any `params`, by id
    objects: list[Any] = field(default_factory=list)
    tests: dict[Origin, list[str]] = field(default_factory=dict)  # parents first; `{}` is the value
    parameters: list[Parameter] = field(default_factory=list)
    fixed: list[tuple[Origin, Any]] = field(default_factory=list)
    origins: dict[Var, Origin] = field(default_factory=dict)
    taken: dict[Any, Any] = field(default_factory=dict)  # what each origin's key has led to
    varied: set[Hashable] = field(default_factory=set)  # keys of inputs that are differentiated
    converted: dict[Var, Origin] = field(default_factory=dict)  # integers that became floats
    mixed: set[Var] = field(default_factory=set)  # lists of floats, and integers made floats
    containers: dict[int, Any] = field(default_factory=dict)  # what stands for each, by its id
    reached: list[reach.Reached] = field(default_factory=list)  # by each host call
    handed_out: dict[int, Any] = field(default_factory=dict)  # to any of them, by id
    unread: set[Var] = field(default_factory=set)  # the old values of state that is only set
    packages_read: set[str] = field(default_factory=set)  # those of which any part is lowered
    packages_objects: set[int] = field(default_factory=set)  # ids of theirs that are read so
    constants: set[int] = field(default_factory=set)  # ids of arrays computed while lowering
    # What is taken not to change within a process, though another may have it otherwise.
    library_members: set[tuple[str, str]] = field(default_factory=set)  # by module and name
    is_for_this_process: bool = False
    holds_generators: bool = True  # and draws from them itself
    _made: dict[Hashable, Any] = field(default_factory=dict)
    _identities: dict[type, dict[int, Origin]] = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key not in self._made:
            self._made[key] = make()
        made: _T = self._made[key]
        return made

    def refer(self, thing: Any) -> str:
        self.objects.append(thing)
        return f"o[{len(self.objects) - 1}]"

    def root(self, holder: Any, code: str, name: str) -> Origin:
        """Something reached from `holder`, which is `{}` in `code`."""
        return Origin((id(holder), code), code.replace("{}", self.refer(holder)), name)

    def attribute(self, name: str) -> str:
        """Code for an attribute of `{}`, whose name may be any text."""
        return f"{{}}.{name}" if is_name(name) else f"getattr({{}}, {self.refer(name)})"

    def child(self, parent: Origin, kind: str, key: Any) -> Origin:
        spelled = repr(key) if type(key) in (int, str) and "{" not in repr(key) else self.refer(key)
        code = self.attribute(key) if kind == "attr" else f"{{}}[{spelled}]"
        name = parent.name if str(key).startswith("__") else f"{parent.name}_{key}"
        name = key if kind == "attr" and parent.name == "self" else name
        if kind == "array":
            code, name = f"{self.refer(np.asarray)}({{}}, {spelled})", parent.name
        elif kind == "columns":
            code, name = f"{{}}[{self.refer(list(key))}]", f"{parent.name}_columns"
        return Origin((*parent.key, kind, key), code, name, parent, (kind, key), parent.is_argument)

    def test(self, origin: Origin, condition: str = "") -> None:
        """With no `condition`, it is only fetched."""
        chain: list[Origin] = []
        link: Origin | None = origin
        while link is not None and link not in self.tests:
            chain.append(link)
            link = link.parent
        self.tests.update({link: [] for link in reversed(chain)})
        if condition and condition not in self.tests[origin]:
            self.tests[origin].append(condition)

    def test_type(self, origin: Origin, thing: Any) -> None:
        self.test(origin, f"type({{}}) is {self.refer(type(thing))}")

    def test_lacking(self, classes: Sequence[type], name: str) -> None:
        """The program would be another if one of these classes were given this member."""

        def test(cls: type) -> None:
            self.test(self.root(cls, "{}", name), f"{self.refer(name)} not in {{}}.__dict__")

        for cls in classes:
            if name not in vars(cls) and not is_library(cls):
                self.once(("lacks", cls, name), functools.partial(test, cls))

    def note_classes_compared(self, *given: Any) -> None:
        """An abstract class may have other members in another process, and no guard can tell."""
        classes = [x for each in given for x in _classes_in(each)]
        if any(type(x) is not type for x in classes) and not all(map(is_library, classes)):
            self.is_for_this_process = True

    def test_pair(self, holds: Callable[[Any, Any], bool], first: Origin, second: Origin) -> None:
        def test() -> None:
            self.test(first)
            self.test(second, f"{self.refer(holds)}({first.spelled()}, {{}})")

        self.once(("pair", holds, first.key, second.key), test)

    def pin(self, origin: Origin, thing: _T) -> _T:
        self.test(origin, f"{{}} is {self.refer(thing)}")
        return thing

    def fix(self, origin: Origin, value: _T) -> _T:
        """The program is specialised on this value."""
        self.test(origin, f"{{}} == {self.refer(value)}")
        self.fixed.append((origin, value))
        return value

    def identify(self, origin: Origin, thing: Any) -> None:
        """The program depends on which of the mutable things that it meets are one and the same."""
        first = self._identities.setdefault(type(thing), {}).setdefault(id(thing), origin)
        self.test(origin, "" if first.key == origin.key else f"{{}} is {first.spelled()}")

    def test_distinctness(self) -> None:
        for origins in self._identities.values():
            *earlier, last = origins.values()
            if earlier:
                others = ", ".join(origin.spelled() for origin in earlier)
                self.test(last, f"{self.refer(_are_distinct)}({{}}, {others})")
        self._identities.clear()

    def parameter(self, of: types.Type, origin: Origin, example: Any, convert: bool = False) -> Var:
        var = Var(of, origin.name if origin.name.isidentifier() else None)
        var.serial = -var.serial  # older than any branch or loop, since it is in reach everywhere
        self.test(origin)
        self.parameters.append(Parameter(var, origin, convert, example))
        self.origins[var] = origin
        return var

    def as_object(self, origin: Origin, example: Any = None) -> Var:
        """The thing itself, for handing to a host call or back to the caller."""
        is_generator = self.holds_generators and type(example) is np.random.Generator
        of = types.GENERATOR if is_generator else types.OBJECT
        return self.once((*origin.key, "object"), lambda: self.parameter(of, origin, example))

    def example(self, value: Any) -> Any:
        """What `value` is on this call, if it is a parameter."""
        return next((p.example for p in self.parameters if p.var is value), None)

    def known_as(self, parameter: Parameter) -> Any:
        """The same, for a container too, which has no example."""
        return self.taken.get(parameter.origin.key, parameter.example)

    def objects_among(self, operands: Sequence[Value]) -> list[Parameter]:
        return [p for p in self.parameters if p.var.type.is_object and p.var in operands]

    def shares_state(self, owners: reach.Owners) -> bool:
        """Whether a host call may run code that uses the program's own globals and objects."""
        return None in owners or not self.packages_read.isdisjoint(owners)

    def shares_a_generator(self) -> bool:
        """Whether a host call has a way of its own to one that the program draws from."""
        ours = {
            id(p.example.bit_generator) for p in self.parameters if p.var.type == types.GENERATOR
        }
        things = [thing for call in self.reached for thing in call.things] if ours else []
        found = reach.arrays_from(things, wanted=np.random.BitGenerator)
        return any(id(bits) in ours for bits, _ in found)

    @functools.cached_property
    def trainable(self) -> reach.Region:
        return reach.Region(list(filter(is_trainable, self.watched.values())))

"""Brings arguments and captured values into the program, each behind a test that it still fits.

Numbers and arrays become parameters, so their values may change freely. The tests are Python
source, run at every call, in which `o[k]` is the k-th of `objects`.
"""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import logging
import sys
import types as python_types
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from s2sad.emit.syntax import is_name
from s2sad.errors import Location
from s2sad.frontend import array_likes, reach
from s2sad.frontend.libraries import is_library, numpy_type
from s2sad.frontend.registry import stand_in
from s2sad.frontend.state import Restart, refuse, trace
from s2sad.frontend.values import (
    NUMBERS,
    UNREAD,
    Derived,
    External,
    Factory,
    Listed,
    Origin,
    Partial,
    Range,
    Ref,
    Table,
    WithRule,
)
from s2sad.ir import types
from s2sad.ir.nodes import Var
from s2sad.markers import Ruled, Transformed, is_trainable
from s2sad.runtime.cuda.foreign_arrays import is_on_device, outline

_HARMLESS_OVERRIDES = frozenset(
    {"__module__", "__doc__", "__dict__", "__weakref__", "__new__", "__init__", "__repr__"}
    | {"__str__", "__array_finalize__", "__reduce__", "__reduce_ex__", "__setstate__"}
    | {"__copy__", "__deepcopy__"}
)
_BY_IDENTITY = (type, enum.Enum, np.ufunc, python_types.NoneType, python_types.EllipsisType, bool)
_BY_VALUE = (str, bytes, np.dtype, frozenset, slice)


def is_prelude(function: Any) -> bool:
    module = getattr(function, "__module__", None) or ""
    return isinstance(function, python_types.FunctionType) and module.startswith("s2sad.library")


def _vectorized() -> Any:
    return getattr(sys.modules.get("s2sad.library.numpy.functional"), "vectorized", None)


def _is_plain_array(value: Any) -> bool:
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "biufc":
        return False
    added = type(value).__mro__[: type(value).__mro__.index(np.ndarray)]
    added = tuple(c for c in added if c is not np.memmap and not c.__module__.startswith("s2sad."))
    overrides = {name for cls in added for name in vars(cls) if hasattr(np.ndarray, name)}
    return overrides <= _HARMLESS_OVERRIDES


def _type_on_device(value: Any) -> types.Type | None:
    return types.type_of(outline(value)) if is_on_device(value) else None


@dataclass
class Parameter:
    var: Var
    origin: Origin
    convert: bool
    example: Any


@dataclass
class Uses:
    """What earlier attempts at lowering have shown of how containers and `try` are used."""

    histories: set[Hashable] = field(default_factory=set)  # lists that are only added to
    streamed: set[Hashable] = field(default_factory=set)  # those added to in a loop
    read_lists: set[Hashable] = field(default_factory=set)  # added to, but read as well
    fixed_lists: set[Hashable] = field(default_factory=set)  # sites, of those that must not grow
    # By site: the keys and attributes that are first set in a loop; None if that was tried in vain.
    late_keys: dict[Hashable, tuple[Any, ...] | None] = field(default_factory=dict)
    enters_try: bool = False
    # Objects with `__array__` that are not read as arrays, each with the use that prevents it.
    left_alone: dict[Hashable, Location | None] = field(default_factory=dict)
    watched: dict[int, Any] = field(default_factory=dict)  # the arrays in any `params`, by id


def _are_distinct(*things: Any) -> bool:
    return len(set(map(id, things))) == len(things)


def _spelled(origin: Origin) -> str:
    """Code that fetches `origin` from the start."""
    return origin.code.replace("{}", _spelled(origin.parent), 1) if origin.parent else origin.code


@dataclass
class Inputs:
    uses: Uses = field(default_factory=Uses)
    objects: list[Any] = field(default_factory=list)
    fetched: list[Origin] = field(default_factory=list)  # parents come first
    tests: dict[Origin, list[str]] = field(default_factory=dict)  # with `{}` for the value
    parameters: list[Parameter] = field(default_factory=list)
    fixed: list[tuple[Origin, Any]] = field(default_factory=list)
    origins: dict[Var, Origin] = field(default_factory=dict)
    converted: dict[Var, Origin] = field(default_factory=dict)  # integers that became floats
    aliases: set[Var] = field(default_factory=set)  # derivatives' parameters that stand for inputs
    varied: set[Hashable] = field(default_factory=set)  # keys of inputs that are differentiated
    _seen: dict[Hashable, Any] = field(default_factory=dict)
    new_parameters: set[Var] = field(default_factory=set)  # what `nn.Parameter` has made here
    taken: dict[Any, Any] = field(default_factory=dict)  # what each origin's key has led to
    loops_around: dict[Hashable, int] = field(default_factory=dict)  # how many, by container's site
    made_at: dict[Ref, Hashable] = field(default_factory=dict)  # the sites of dicts and instances
    listed_in: dict[Ref, Hashable] = field(default_factory=dict)  # objects in lists that grow
    consumers: dict[Hashable, Any] = field(default_factory=dict)  # of the generators being inlined
    catching_warnings: int = 0
    copies: dict[Ref, Ref] = field(default_factory=dict)  # derivatives' own, with the originals
    mixed: set[Var] = field(default_factory=set)  # lists of floats, and integers made floats
    labels: dict[tuple[Any, ...], External] = field(default_factory=dict)  # pandas' Index objects
    unlabelled: list[External] = field(default_factory=list)  # those of rows read as arrays
    array_sites: dict[Hashable, int] = field(default_factory=dict)  # these three: see `sharing`
    places: dict[Any, Any] = field(default_factory=dict)
    stored_twice: set[tuple[type, Hashable]] = field(default_factory=set)
    reached: list[reach.Reached] = field(default_factory=list)  # by each outside call
    unread: set[Var] = field(default_factory=set)  # the old values of state that is only set
    _listed_at: dict[int, Origin] = field(default_factory=dict)
    _containers: dict[int, Ref] = field(default_factory=dict)
    _identities: dict[type, dict[int, Origin]] = field(default_factory=dict)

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

    def test(self, origin: Origin, condition: str) -> None:
        chain: list[Origin] = []
        link: Origin | None = origin
        while link is not None and link not in self.tests:
            chain.append(link)
            link = link.parent
        for link in reversed(chain):
            self.fetched.append(link)
            self.tests[link] = []
        if condition and condition not in self.tests[origin]:
            self.tests[origin].append(condition)

    def test_lacking(self, cls: type, name: str) -> None:
        """The program would be another if `cls` itself were given this member."""
        if not is_library(cls) and ("lacks", cls, name) not in self._seen:
            self._seen["lacks", cls, name] = True
            self.test(self.root(cls, "{}", name), f"{self.refer(name)} not in {{}}.__dict__")

    def test_pair(self, holds: Callable[[Any, Any], bool], first: Origin, second: Origin) -> None:
        key = ("pair", holds, first.key, second.key)
        if key not in self._seen:
            self._seen[key] = True
            self.test(first, "")
            self.test(second, f"{self.refer(holds)}({_spelled(first)}, {{}})")

    def pin(self, origin: Origin, thing: Any) -> Any:
        self.test(origin, f"{{}} is {self.refer(thing)}")
        return thing

    def identify(self, origin: Origin, thing: Any) -> None:
        """The program depends on which of the mutable things that it meets are one and the same."""
        first = self._identities.setdefault(type(thing), {}).setdefault(id(thing), origin)
        self.test(origin, "" if first.key == origin.key else f"{{}} is {_spelled(first)}")

    def identity_of(self, ref: Ref) -> int:
        """The id of the container outside that `ref` stands for, or else of `ref` itself."""
        return next((found for found, known in self._containers.items() if known is ref), id(ref))

    def test_distinctness(self) -> None:
        for origins in self._identities.values():
            *earlier, last = origins.values()
            if earlier:
                others = ", ".join(map(_spelled, earlier))
                self.test(last, f"{self.refer(_are_distinct)}({{}}, {others})")
        self._identities.clear()

    def _test_type(self, origin: Origin, value: Any) -> None:
        self.test(origin, f"type({{}}) is {self.refer(type(value))}")

    def parameter(self, of: types.Type, origin: Origin, example: Any, convert: bool = False) -> Var:
        var = Var(of, origin.name if origin.name.isidentifier() else None)
        var.serial = -var.serial  # older than any branch or loop, since it is in reach everywhere
        self.test(origin, "")
        self.parameters.append(Parameter(var, origin, convert, example))
        self.origins[var] = origin
        return var

    def as_object(self, origin: Origin, example: Any) -> Var:
        """The thing itself, for handing to outside code or back to the caller."""
        key = (*origin.key, "object")
        if key not in self._seen:
            of = types.GENERATOR if type(example) is np.random.Generator else types.OBJECT
            self._seen[key] = self.parameter(of, origin, example)
        var: Var = self._seen[key]
        return var

    def known_as(self, parameter: Parameter) -> Any:
        """The object that `parameter` is on this call; a container has no example."""
        return self.taken.get(parameter.origin.key, parameter.example)

    def take(self, value: Any, origin: Origin, varied: bool = False) -> Any:
        """What `value` is to the front end. With `varied`, it will be differentiated."""
        if origin.key not in self._seen:
            if varied:
                self.varied.add(origin.key)
            self.taken[origin.key] = value
            self._seen[origin.key] = self._take(value, origin, varied)
        return self._seen[origin.key]

    def _take(self, value: Any, origin: Origin, varied: bool) -> Any:
        if isinstance(value, _BY_IDENTITY):
            self.fixed.append((origin, value))
            return self.pin(origin, value)
        if isinstance(value, _BY_VALUE) or (
            isinstance(value, NUMBERS) and origin.key in trace().facts.static
        ):
            self._test_type(origin, value)
            self.test(origin, f"{{}} == {self.refer(value)}")
            self.fixed.append((origin, value))
            return value
        if isinstance(value, np.ndarray) and id(value) in self.uses.watched:
            return self.watched(self.pin(origin, value), origin.name)
        if isinstance(value, np.ndarray) and self.uses.watched:
            self._require_apart(value, origin)
        if numpy_type(value) is not value:
            return numpy_type(self.pin(origin, value))
        if isinstance(value, NUMBERS) or _is_plain_array(value) or is_on_device(value):
            return self._numeric(value, origin, varied)
        if isinstance(value, tuple | list | dict) and (
            type(value).__module__ in ("builtins", "collections") or hasattr(value, "_fields")
        ):
            return self._container(value, origin, varied)
        if (
            dataclasses.is_dataclass(value)
            and origin.is_argument
            and origin.key[:2] != ("argument", "self")
        ):
            return self._container(value, origin, varied)
        return self._other(value, origin)

    def watched(self, array: Any, name: str | None = None) -> Var:
        """The one variable for an array in `params`. The first path to it gives it its name."""
        key = ("watched", id(array))
        if key not in self._seen:
            if not _is_plain_array(array):
                refuse(f"a {type(array).__name__} cannot be one of `params`", "use a plain array")
            origin = self.root(array, "{}", "parameter")
            self.test(origin, f"{self.refer(is_trainable)}({{}}) is {is_trainable(array)}")
            others = [other for other in self.uses.watched.values() if other is not array]
            if is_trainable(array) and reach.Region(others).overlaps(array):
                refuse("two of `params` share memory", "list the whole array, and slice it inside")
            self._seen[key] = self._numeric(array, origin, varied=False)
        var: Var = self._seen[key]
        if name and name.isidentifier() and self.origins[var].name == "parameter":
            var.name = self.origins[var].name = name
        return var

    @functools.cached_property
    def trainable(self) -> reach.Region:
        return reach.Region([array for array in self.uses.watched.values() if is_trainable(array)])

    def _require_apart(self, array: Any, origin: Origin) -> None:
        if self.trainable.overlaps(array):
            refuse(
                f"`{origin.name}` is another array on the memory of one of `params`",
                "make the view where it is used, or store a copy if it is to be a constant",
            )
        self.test(origin, f"not {self.refer(self.trainable.overlaps)}({{}})")

    def _numeric(self, value: Any, origin: Origin, varied: bool) -> Var:
        own = of = _type_on_device(value) or types.type_of(value)
        self._test_type(origin, value)
        if is_on_device(value):
            self.test(origin, f"{self.refer(_type_on_device)}({{}}) == {self.refer(own)}")
            if own.kind not in "biufc":
                refuse(f"arrays of {own.dtype} are not supported")
        elif own.is_array:
            layout = (
                "{}.flags.c_contiguous"
                if own.layout == "C"
                else f"layout_of({{}}) == {types.layout_of(value)!r}"
            )
            self.test(origin, f"{{}}.dtype == {self.refer(own.dtype)} and {{}}.ndim == {own.ndim}")
            self.test(origin, layout)
            of = dataclasses.replace(own, dtype=own.dtype.newbyteorder("="))
        promoted = varied and own.kind in "iu" and origin.key not in trace().facts.integers
        if promoted:
            of = dataclasses.replace(of, dtype=types.FLOAT.dtype)
        elif own.kind in "iu":
            self.varied.discard(origin.key)
        exact = type(value) in (int, float, complex, np.ndarray) or isinstance(value, np.generic)
        var = self.parameter(of, origin, value, convert=of != own or not exact)
        if promoted:
            self.converted[var] = origin
        for axis in range(own.rank):
            if (*origin.key, axis) in trace().facts.static:
                length = self.child(self.child(origin, "attr", "shape"), "item", axis)
                self.test(length, f"{{}} == {value.shape[axis]}")
                self.fixed.append((length, value.shape[axis]))
                var.shape = (*var.shape[:axis], value.shape[axis], *var.shape[axis + 1 :])
        return var

    def _container(self, value: Any, origin: Origin, varied: bool) -> Any:
        self._test_type(origin, value)
        if not isinstance(value, tuple):
            self.identify(origin, value)
        first = self._containers.get(id(value))
        if first is not None and not varied and (first.origin or origin).key not in self.varied:
            return first
        if first is None and origin.key in self.uses.histories:
            history = self._containers[id(value)] = Ref(list, origin=origin)
            trace().base[history] = UNREAD
            return history
        if type(value) in (tuple, list) and (listed := self._listed(value, origin, varied)):
            self._listed_at.setdefault(id(value), origin)
            return listed
        if (other := self._listed_at.get(id(value))) and origin.key in trace().facts.static:
            trace().facts.static.add(other.key)  # it may be changed, which must show there too
            raise Restart

        def part(kind: str, key: Any, item: Any) -> Any:
            return self.take(item, self.child(origin, kind, key), varied)

        if isinstance(value, tuple):
            self.test(origin, f"len({{}}) == {len(value)}")
            return tuple.__new__(type(value), [part("item", k, v) for k, v in enumerate(value)])
        ref = self._containers[id(value)] = Ref(type(value), origin=origin)
        if first is not None:  # each has its own gradient, so they cannot share a change
            ref.is_copy = first.is_copy = True
        if isinstance(value, collections.defaultdict):
            ref.site = Factory(part("attr", "default_factory", value.default_factory))
        if isinstance(value, list):
            self.test(origin, f"len({{}}) == {len(value)}")
            trace().base[ref] = tuple(part("item", k, v) for k, v in enumerate(value))
        elif isinstance(value, dict):
            self.test(origin, f"tuple({{}}) == {self.refer(tuple(value))}")
            trace().base[ref] = {k: part("item", k, v) for k, v in value.items()}
        else:
            names = dict.fromkeys(
                [*(f.name for f in dataclasses.fields(value)), *getattr(value, "__dict__", ())]
            )
            if hasattr(value, "__dict__"):
                self.test(origin, f"len({{}}.__dict__) == {len(vars(value))}")
            trace().base[ref] = {name: part("attr", name, getattr(value, name)) for name in names}
        return ref

    def _listed(self, value: Any, origin: Origin, varied: bool) -> Listed | None:
        form = array_likes.list_form(value)
        if form is None or origin.key in trace().facts.static:
            return None
        row, kinds = form
        if varied and (row or bool in kinds):
            return None
        self.test(origin, f"{self.refer(array_likes.list_form)}({{}}) == {self.refer(form)}")
        dtype = bool if bool in kinds else np.int64 if kinds == {int} and not varied else np.float64
        array = self.parameter(types.array(dtype, 2 if row else 1), origin, value, convert=True)
        if int in kinds and len(kinds) > 1:
            self.mixed.add(array)
        return Listed(array, type(value), row)

    def converted_array(self, source: External) -> Var | None:
        """An object with `__array__` as an array, unless it holds more than numbers."""
        key = (*source.origin.key, "converted")
        if key not in self._seen:
            dtype = array_likes.dtype_for(source.target)
            test = f"{self.refer(array_likes.dtype_for)}({{}}) == {dtype!r}"
            self.test(source.origin, test)
            origin = self.child(source.origin, "array", dtype)
            self._seen[key] = dtype and self.take(np.asarray(source.target, dtype), origin)
        found: Var | None = self._seen[key]
        return found

    def _foreign(self, value: Any, origin: Origin) -> Table | Var:
        if array_likes.is_convertible(value) and origin.key not in self.uses.left_alone:
            return Table(External(value, origin))
        return self.as_object(origin, value)

    def _other(self, value: Any, origin: Origin) -> Any:
        def part(name: str) -> Any:
            return self.take(getattr(value, name), self.child(origin, "attr", name))

        if isinstance(value, python_types.FunctionType) and "__wrapped_primal__" in vars(value):
            return part("__wrapped_primal__")
        if isinstance(value, python_types.FunctionType | python_types.ModuleType):
            if is_library(value):
                return self.pin(origin, value)
            if isinstance(value, python_types.FunctionType) and value.__closure__:
                self._test_type(origin, value)  # another closure of the same code will do
                self.test(origin, f"{{}}.__globals__ is {self.refer(value.__globals__)}")
            else:
                self.pin(origin, value)
            return External(value, origin)
        if isinstance(value, Transformed):
            self.pin(origin, value)
            return Derived(part("function"), value.request)
        self._test_type(origin, value)
        if isinstance(value, Ruled):
            return WithRule(part("function"), part("rule"), part("kind"))
        if isinstance(value, python_types.MethodType) and not is_library(type(value.__self__)):
            return Partial(part("__func__"), (part("__self__"),))
        if isinstance(value, functools.partial):
            return Partial(
                part("func"), part("args"), tuple(trace().read(part("keywords")).items())
            )
        if isinstance(value, range):
            return Range(part("start"), part("stop"), part("step"))
        if isinstance(value, logging.Logger | type(np.s_)) or stand_in(value) is not None:
            return self.pin(origin, value)
        if isinstance(value, np.vectorize) and (vectorized := _vectorized()) is not None:
            self.pin(origin, value)
            options = (value.otypes, value.signature, frozenset(value.excluded))
            return Partial(vectorized, (part("pyfunc"), *options))
        if type(value).__module__.startswith("numba") and hasattr(value, "py_func"):
            from s2sad.frontend.declared import with_signatures  # which imports this

            found = with_signatures(value, function := part("py_func"))
            if found is not function:
                self.pin(origin, value)
            return found
        if isinstance(value, python_types.SimpleNamespace) or not is_library(type(value)):
            is_array_like = isinstance(value, np.ndarray | list | dict | tuple) or hasattr(
                value, "__array_ufunc__"
            )
            if is_array_like:
                return self._foreign(value, origin)
            self.identify(origin, value)
            return External(value, origin)
        is_function = callable(value) and isinstance(
            getattr(value, "__self__", None), python_types.ModuleType | None
        )
        return (
            self.pin(origin, value)
            if is_function or isinstance(value, np.finfo)
            else self._foreign(value, origin)
        )

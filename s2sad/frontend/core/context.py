"""The state of one attempt at lowering. Whatever needs it takes it as `cx`."""

from __future__ import annotations

import abc
import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from s2sad.errors import Location, S2sadError, is_installed_file
from s2sad.frontend.core import values as v
from s2sad.frontend.core.facts import Facts, Line, learn
from s2sad.frontend.core.forms import Form
from s2sad.frontend.core.values import PyValue, Site, Store
from s2sad.frontend.guards.inputs import Inputs, Origin
from s2sad.ir import builder as b
from s2sad.ir.nodes import Derivation, Function, Op, Value, Var

if TYPE_CHECKING:
    from s2sad.frontend.core.kinds import Kind

_Notes = TypeVar("_Notes")
# Makes a derivative, and says which of the primal's parameters it writes.
Expander = Callable[[Function, Derivation], tuple[Function, set[int]]]


@dataclass
class Frame:
    scope: v.Scope
    name: str
    call: Location | None
    is_overlay: bool
    callee: Hashable = None
    arguments: dict[str, PyValue] = field(default_factory=dict)
    has_break: bool = False
    position: Hashable = None  # the identity of the node being lowered


@dataclass
class Outlined:
    """A function that stays a call, lowered for one form of its arguments."""

    callee: Hashable
    node: int  # the id of its syntax tree
    takes: Form
    gives: Form
    function: Function
    reads: Store  # the variables around it that it was lowered for
    is_open: bool = True
    is_assumed: bool = False  # a recursive call has relied on `gives`


@dataclass(eq=False)
class Trial:
    """A call of constants that is lowered only if that is over by `last_step`."""

    site: Site
    last_step: float
    depth: int  # how many frames there were before it
    is_strict: bool  # and if no part of it is refused, or needs the interpreter
    source: Any  # the function or the class


@dataclass
class Context(abc.ABC):
    facts: Facts
    inputs: Inputs
    expand: Expander
    guess: Any  # the form that unseen host calls are taken to give; None to find out
    on_device: bool  # in a kernel or a device function, `math` keeps a float32
    in_kernel: bool  # where, too, arithmetic raises nothing and small integers widen
    has_host: bool  # the program can call the interpreter
    foresees: bool  # it is to stand alone, so its handlers cannot wait for a run to need them
    is_for_jit: bool
    may_scout: bool  # if it is not whole, it is run only to find out what is missing

    # What the slots hold.
    store: Store = field(default_factory=dict)  # on the path being lowered
    base: Store = field(default_factory=dict)  # what came from outside, true on every path
    reads: Store | None = None  # the slots read so far, where that is being recorded
    ever_read: set[Hashable] = field(default_factory=set)  # on any path
    # Values that have no name but will be used again, such as the left operand of an operator.
    operands: list[PyValue] = field(default_factory=list)

    # Where lowering is.
    frames: list[Frame] = field(default_factory=list)
    path: tuple[Any, ...] = ()
    loops: list[tuple[Site, PyValue]] = field(default_factory=list)  # with their lengths
    primals: list[Any] = field(default_factory=list)  # the functions being differentiated
    behind_rules: int = 0  # inside functions with rules, which are taken to have no effects
    open_rules: int = 0
    is_speculating: bool = False  # inside one option of a Choice, which may never be taken
    is_quiet: bool = False  # the code has had its effects, and is lowered again for its slopes
    catches_warnings: bool = False
    handling: PyValue = None  # the exception, inside an `except`
    trials: tuple[Trial, ...] = ()
    replacing: tuple[Any, ...] = ()  # the functions whose registered implementations these are
    unreached: tuple[Site, ...] = ()  # the branches in packages that no run is known to take
    steps: int = 0  # this and the next are held to `limits`
    depths: Counter[str] = field(default_factory=Counter)

    # What has been lowered.
    sources: dict[Var, list[Any]] = field(default_factory=dict)  # of each block parameter
    arguments: dict[Var, Value] = field(default_factory=dict)  # for a derivative's parameters
    loop_forms: dict[Site, dict[str, Form]] = field(default_factory=dict)
    loop_depths: dict[Hashable, int] = field(default_factory=dict)  # by a container's site
    loop_watchers: list[Callable[[Op], None]] = field(default_factory=list)
    outlined: list[Outlined] = field(default_factory=list)
    host_calls: list[Site] = field(default_factory=list)
    frozen: list[v.Ref] = field(default_factory=list)  # made copies by a call, on its paths
    lossy_branches: dict[Site, Value] = field(default_factory=dict)  # with their conditions
    stubs: list[tuple[Site, ...]] = field(default_factory=list)  # the ways to unexplored branches
    retries: dict[S2sadError, Callable[[], None]] = field(default_factory=dict)  # by refusal
    guarded: dict[Line, tuple[type, ...]] = field(default_factory=dict)  # what would be caught
    uncatchable: dict[Line, list[tuple[tuple[type, ...], S2sadError]]] = field(default_factory=dict)
    powers: dict[Value, list[Site]] = field(default_factory=dict)  # by the test of the exponent
    exclusive: set[Value] = field(default_factory=set)  # arrays that a derivative writes
    new_parameters: set[Var] = field(default_factory=set)  # what `nn.Parameter` has made
    stored_twice: set[tuple[type, Hashable]] = field(default_factory=set)  # on some path
    is_for_numba: bool = False
    # Levels of segments by the place of a loop: as the driver asks, and with the user's own.
    checkpoints: dict[str, int] = field(default_factory=dict)
    checkpointed: dict[str, int] = field(default_factory=dict)
    has_doubts: bool = False  # one of those may well be reached
    has_derivatives: bool = False  # which are made for one backend
    _notes: dict[type, Any] = field(default_factory=dict)

    @abc.abstractmethod
    def kind_of(self, value: PyValue) -> Kind:
        """What answers for `value`."""

    @abc.abstractmethod
    def take(self, thing: Any, origin: Origin, varied: bool = False) -> PyValue:
        """A real object from outside, guarded. With `varied`, it will be differentiated."""

    @abc.abstractmethod
    def adopt(self, thing: Any) -> PyValue:
        """A real object that was computed while lowering."""

    def take_attribute(self, holder: Any, origin: Origin, name: str) -> PyValue:
        return self.take(getattr(holder, name), self.inputs.child(origin, "attr", name))

    def type_of(self, value: PyValue) -> type:
        return self.kind_of(value).python_type()

    def notes(self, of: type[_Notes]) -> _Notes:
        """State that is one module's own business."""
        if of not in self._notes:
            self._notes[of] = of()
        found: _Notes = self._notes[of]
        return found

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def is_in_users_code(self) -> bool:
        return any(not frame.is_overlay for frame in self.frames)

    @property
    def is_in_a_package(self) -> bool:
        return b.cursor.loc is not None and is_installed_file(b.cursor.loc.file)

    def give_up(self, trial: Trial) -> NoReturn:
        """Leave its call to the host, unless it sets globals, which the program may also read."""
        sets_globals = any(frame.scope.global_names for frame in self.frames[trial.depth :])
        if sets_globals:
            learn(self.facts.must_read, trial.site)
        learn(self.facts.left_to_host, id(trial.source) if trial.is_strict else trial.site)

    @property
    def is_repeating(self) -> bool:
        """Whether the code at hand may run again, after code that is yet to be lowered."""
        return bool(self.loops) or self.reads is not None

    def here(self, *detail: Hashable) -> Site:
        return Site((*self.path, self.frame.position, *detail), b.cursor.loc)

    @contextlib.contextmanager
    def setting(self, **fields: Any) -> Iterator[None]:
        saved = {name: getattr(self, name) for name in fields}
        vars(self).update(fields)
        try:
            yield
        finally:
            vars(self).update(saved)

    def within(self, step: Hashable) -> contextlib.AbstractContextManager[None]:
        """Sites inside differ from those under any other `step`."""
        return self.setting(path=(*self.path, step))

    @contextlib.contextmanager
    def holding(self, *values: PyValue) -> Iterator[None]:
        """`values`, and what is evaluated inside, count as names for their objects."""
        depth = len(self.operands)
        self.operands += values
        try:
            yield
        finally:
            del self.operands[depth:]

    def read(self, slot: Hashable) -> PyValue:
        value = self.store[slot] if slot in self.store else self.base.get(slot, v.UNDEFINED)
        self.ever_read.add(slot)
        if self.reads is not None:
            self.reads.setdefault(slot, value)
        return value

    def contents(self, ref: v.Ref, store: Store) -> PyValue:
        return store[ref] if ref in store else self.base[ref]

    def parts_of(self, value: PyValue) -> Iterator[PyValue]:
        """`value`, and all that it holds."""
        seen: set[v.Ref] = set()
        waiting = [value]
        while waiting:
            item = waiting.pop()
            if isinstance(item, v.Ref):
                if item in seen:
                    continue
                seen.add(item)
                waiting.append(self.read(item))
            waiting += v.inner_values(item)
            yield item

    def objects_in(self, value: PyValue) -> Iterator[v.Ref]:
        """Every list, dict and instance that `value` is or holds."""
        return (part for part in self.parts_of(value) if isinstance(part, v.Ref))

    def is_outlined_parameter(self, value: Value) -> bool:
        return any(value in each.function.params for each in self.outlined)

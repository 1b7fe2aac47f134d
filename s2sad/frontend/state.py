"""The state of one attempt at lowering, and what is learnt for the next.

Lowering is optimistic: a list is taken to have a fixed length, a number not to decide a shape,
a function not to recurse. When that proves false, the fact is noted and lowering starts again.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn

from s2sad.errors import Location, S2sadError, UnsupportedError
from s2sad.frontend.values import UNDEFINED, Scope, Site
from s2sad.ir import builder as b
from s2sad.ir import templates
from s2sad.ir.nodes import Const, Derivation, Function, Value, Var
from s2sad.primitives import effects

if TYPE_CHECKING:
    from s2sad.frontend.blends import Blend
    from s2sad.frontend.forms import Form
    from s2sad.frontend.inputs import Inputs

Store = dict[Hashable, Any]
# Makes a derivative, and says which of the primal's parameters it writes.
Expander = Callable[[Function, Derivation], tuple[Function, set[int]]]


class Restart(Exception):  # noqa: N818
    """A fact has been learnt that changes code already lowered."""


class PathEnded(Exception):  # noqa: N818
    """The path being lowered always raises; the `raise` has been emitted."""


@dataclass
class Facts:
    static: set[Hashable] = field(default_factory=set)  # inputs whose value shapes the code
    integers: set[Hashable] = field(default_factory=set)  # differentiated, but used as integers
    whole_powers: set[Site] = field(default_factory=set)  # of integers, and used as integers
    unrolled: set[Site] = field(default_factory=set)
    drivers: dict[Site, int] = field(default_factory=dict)  # the source that each zip loops over
    growing: dict[Site, Form] = field(default_factory=dict)  # lists, with the form of their entries
    outlined: set[int] = field(default_factory=set)  # functions that stay calls, by node
    inlined: set[int] = field(default_factory=set)  # and those that proved unable to
    returns: dict[Hashable, Form] = field(default_factory=dict)
    opaque: dict[Site, S2sadError] = field(default_factory=dict)  # calls that could not be lowered
    tags_blends: bool = False  # something depends on which type a blend has
    names_views: bool = False  # something depends on which object an array is
    # What calls to outside code have been seen to return. Only this outlives a specialisation.
    observed: dict[Site, Any] = field(default_factory=dict)


@dataclass
class Frame:
    scope: Scope
    name: str
    call: Location | None
    is_prelude: bool
    args: Any = None
    has_break: bool = False
    position: Hashable = None  # the identity of the node being lowered


@dataclass
class Trace:
    facts: Facts
    inputs: Inputs
    expand: Expander
    guess: Any  # the form that unseen outside calls are taken to give; None to find out
    on_device: bool = False  # in a kernel or a device function, `math` keeps a float32
    in_kernel: bool = False  # where, too, arithmetic raises nothing and small integers widen
    store: Store = field(default_factory=dict)
    base: Store = field(default_factory=dict)  # what came from outside, true on every path
    frames: list[Frame] = field(default_factory=list)
    path: tuple[Any, ...] = ()
    loop_forms: dict[Site, dict[str, Form]] = field(default_factory=dict)
    loops: list[tuple[Site, Any]] = field(default_factory=list)  # those open, with their lengths
    sources: dict[Var, list[Any]] = field(default_factory=dict)  # of each block parameter
    powers: dict[Value, list[Site]] = field(default_factory=dict)  # by the test of the exponent
    blends: dict[Var, Blend] = field(default_factory=dict)
    new_views: set[Var] = field(default_factory=set)  # this and the next two are for `identity`
    reshapes: list[tuple[Var, list[Value], S2sadError]] = field(default_factory=list)
    next_trips: dict[Var, list[Value]] = field(default_factory=dict)
    instances: list[Any] = field(default_factory=list)
    inlined_sizes: dict[int, dict[Site, int]] = field(default_factory=dict)
    # For each piece of outside state that is set: what holds it, and the function whose cell it is.
    holders: dict[Hashable, tuple[Any, Any]] = field(default_factory=dict)
    reads: Store | None = None
    # Values that have no name but will be used again, such as the left operand of an operator.
    operands: list[Any] = field(default_factory=list)
    exclusive: set[Value] = field(default_factory=set)  # arrays that a derivative writes
    outside_calls: list[Site] = field(default_factory=list)
    ever_read: set[Hashable] = field(default_factory=set)  # slots, on any path
    primals: list[Any] = field(default_factory=list)  # the functions being differentiated
    behind_rules: int = 0  # inside functions with rules, which are taken to have no effects
    open_rules: int = 0
    steps: int = 0  # this and the next are held to `limits`
    depths: Counter[str] = field(default_factory=Counter)
    speculating: int = 0  # inside one option of a Choice, which may never be taken

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def is_in_users_code(self) -> bool:
        return any(not frame.is_prelude for frame in self.frames)

    @property
    def is_repeating(self) -> bool:
        """Whether the code at hand may run again, after code that is yet to be lowered."""
        return bool(self.loops) or self.reads is not None

    def read(self, slot: Hashable) -> Any:
        value = self.store[slot] if slot in self.store else self.base.get(slot, UNDEFINED)
        self.ever_read.add(slot)
        if self.reads is not None:
            self.reads.setdefault(slot, value)
        return value


_traces: list[Trace] = []


def trace() -> Trace:
    return _traces[-1]


@contextlib.contextmanager
def tracing(new: Trace) -> Iterator[None]:
    _traces.append(new)
    try:
        yield
    finally:
        _traces.pop()


@contextlib.contextmanager
def within(step: Hashable) -> Iterator[None]:
    current = trace()
    saved, current.path = current.path, (*current.path, step)
    try:
        yield
    finally:
        current.path = saved


@contextlib.contextmanager
def holding(*values: Any) -> Iterator[None]:
    """`values`, and what is evaluated inside, count as names for their objects until the end."""
    operands = trace().operands
    depth = len(operands)
    operands += values
    try:
        yield
    finally:
        del operands[depth:]


def here(*detail: Hashable) -> Site:
    current = trace()
    return Site((*current.path, current.frame.position, *detail), b.cursor.loc)


def refuse(reason: str, hint: str | None = None) -> NoReturn:
    raise UnsupportedError(reason, b.cursor.loc, hint)


def fail(error: Exception) -> NoReturn:
    """Plain Python raises `error` here, so this path does."""
    plain = all(isinstance(arg, str | int | float | None) for arg in error.args)
    kind = next(cls for cls in type(error).__mro__ if not cls.__name__.startswith(("_", "UFunc")))
    args = tuple(map(templates.Literal, error.args if plain else (str(error),)))
    effects.fail(error=templates.Invoke(templates.Literal(kind), args))
    raise PathEnded


def require(
    condition: Any, kind: type[Exception], message: str, *values: Any, native: str | None = None
) -> None:
    if trace().in_kernel and (kind is ZeroDivisionError or message.startswith("math ")):
        return
    condition = b.known(b.as_value(condition))
    if isinstance(condition, Const) and not condition.value:
        effects.fail(*values, error=templates.error(kind, message))
        raise PathEnded
    effects.require(condition, kind, message, *values, native=native)


def computed(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Call `function` now, on plain values; if it raises, so does the path."""
    try:
        return function(*args, **keywords)
    except Exception as error:
        fail(error)

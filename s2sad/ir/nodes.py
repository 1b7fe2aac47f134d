"""Values, operations, blocks and functions."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from s2sad.errors import Location
from s2sad.ir.families import Family
from s2sad.ir.types import Type, type_of

if TYPE_CHECKING:
    from s2sad.ir.primitive import Primitive

_T = TypeVar("_T")
Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-math.inf, math.inf)
next_serial = itertools.count().__next__


@dataclass(frozen=True)
class Axis:
    """The length of one axis of an array about which nothing more is known."""

    array: Var
    axis: int


@dataclass(frozen=True)
class Stretch:
    """What several lengths broadcast to."""

    parts: tuple[Extent, ...]


@dataclass(frozen=True)
class Sliced:
    """The length of a slice. A bound is None, an int or a variable."""

    whole: Extent
    start: Any
    stop: Any
    step: Any


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def method(self: Value, other: Any) -> Value:
        return Value.apply(name, other, self) if reflected else Value.apply(name, self, other)

    return method


class Value:
    """An operand. Its operators emit into the function being built; `==` stays identity."""

    __slots__ = ("bounds", "name", "op", "shape", "type")
    __array_ufunc__ = None
    apply: ClassVar[Callable[..., Value]]

    type: Type
    shape: tuple[Extent, ...]
    bounds: Bounds
    name: str | None
    op: Op | None  # what defines it, unless it is a constant or a parameter of a block

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    eq, ne = _operator("equal"), _operator("not_equal")

    def __neg__(self) -> Value:
        return Value.apply("negative", self)

    def __invert__(self) -> Value:
        return Value.apply("logical_not", self)

    @property
    def key(self) -> Hashable:
        """Equal for operands that are the same variable or the same constant."""
        return self

    def made_by(self, *prims: Primitive, pure: bool = False) -> Op | None:
        """The operation that defines this value, if it is one of `prims`.

        With `pure`, its operands must also stay unchanged, so that they can be read again later.
        """
        op = self.op
        return op if op is not None and op.prim in prims and (op.is_pure or not pure) else None


class Const(Value):
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value, self.type, self.shape = value, type_of(value), ()
        self.name = self.op = None
        self.bounds = (int(value), int(value)) if self.type.kind in "biu" else UNBOUNDED

    @property
    def key(self) -> Hashable:
        if self.type.is_object:
            return id(self.value)
        return self.type, repr(self.value)

    def __repr__(self) -> str:
        return repr(self.value)


class Var(Value):
    """An SSA variable."""

    __slots__ = ("below", "options", "serial")

    def __init__(self, type: Type, name: str | None = None) -> None:
        self.type, self.name, self.serial = type, name, next_serial()
        self.op = None
        self.bounds = UNBOUNDED
        self.shape = tuple(Axis(self, axis) for axis in range(type.rank))
        self.below: tuple[Value, int] | None = None  # a loop's index is less than this sum
        self.options: tuple[Value, ...] = ()  # the values that a branch chose this one from

    def clone(self) -> Var:
        """A new parameter that will be given the values that this variable has."""
        var = Var(self.type, self.name)
        var.bounds = self.bounds
        return var

    def __repr__(self) -> str:
        return f"%{self.name or ''}.{self.serial}"


Extent = int | Var | Axis | Stretch | Sliced


@dataclass(eq=False)
class Block:
    params: list[Var] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)

    def walk(self) -> Iterator[Op]:
        """Every operation, nested ones too, each before those it contains."""
        pending = self.ops[::-1]
        while pending:
            op = pending.pop()
            yield op
            if op.blocks:
                for block in reversed(op.blocks):
                    pending.extend(reversed(block.ops))

    def regions(self) -> list[Op]:
        """The branches, loops and calls among those, which are quicker to find."""
        found = []
        for op in [op for op in self.ops if op.blocks or op.is_call]:
            found.append(op)
            for block in op.blocks:
                found += block.regions()
        return found

    def blocks(self) -> Iterator[Block]:
        yield self
        for op in self.walk():
            yield from op.blocks

    def defined(self) -> list[Var]:
        """The variables that belong to this block itself."""
        return [*self.params, *(var for op in self.ops for var in op.results)]

    def all_defined(self) -> set[Var]:
        """Those, and the variables of every block inside it."""
        return {var for block in self.blocks() for var in block.defined()}

    def operands(self) -> Iterator[Value]:
        """Every use of a value, nested ones too."""
        for block in self.blocks():
            for op in block.ops:
                yield from op.args
            yield from block.results

    def substitute(self, mapping: dict[Var, Value]) -> None:
        def replaced(values: list[Value]) -> list[Value]:
            return [mapping.get(v, v) if isinstance(v, Var) else v for v in values]

        for block in self.blocks():
            block.results = replaced(block.results)
            for op in block.ops:
                op.args = replaced(op.args)


class _Attribute(Generic[_T]):
    """One of an operation's `attrs`, with its type."""

    def __init__(self, key: str) -> None:
        self.key = key

    def __get__(self, op: Op, _: object) -> _T:
        value: _T = op.attrs[self.key]
        return value


@dataclass(eq=False)
class Op:
    """One operation. Those with blocks are laid out like this:

    if     args: condition            blocks: then, else
    for    args: start, stop, *inits  blocks: body(index, *carried)
    while  args: *inits               blocks: test, body(*carried); the test sees `carried` too

    A loop ends early once the carried flag at position `until` is true.
    The `mark` of a `for` is "prange" or "checkpointed" if the user wrote that, or "lanes" for a
    few iterations that share no memory, except to read it or to add into it. "entries" is for one
    at each entry of an array, in any order. `primitives.device` has the marks for a GPU.
    """

    prim: Primitive
    args: list[Value]
    attrs: dict[str, Any] = field(default_factory=dict)
    results: list[Var] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    loc: Location | None = None
    is_pure: bool = False  # known to read nothing that is ever written

    callee = _Attribute["Function"]("function")
    step, mark = _Attribute[int]("step"), _Attribute[Any]("mark")
    until = _Attribute[int | None]("until")

    def __post_init__(self) -> None:
        # Every pass asks these of every operation, and attributes are quicker than properties.
        self.is_if, self.is_for, self.is_while, self.is_call = self.prim.control
        self.is_loop = self.is_for or self.is_while

    @property
    def name(self) -> str:
        return self.prim.name

    @property
    def family(self) -> Family:
        return self.prim.family

    @property
    def is_region(self) -> bool:
        """Whether it runs other operations: a branch, a loop or a call."""
        return self.is_call or bool(self.blocks)

    @property
    def is_counted(self) -> bool:
        """Whether it is a `for` that cannot end early."""
        return self.is_for and self.until is None

    @property
    def result(self) -> Var:
        return self.results[0]

    @property
    def body(self) -> Block:
        return self.blocks[-1]

    @property
    def limits(self) -> list[Value]:
        """The operands of a loop that come before its `inits`."""
        return self.args[:2] if self.is_for else []

    @property
    def indexes(self) -> list[Var]:
        """The parameters of a loop's body that come before its `carried`."""
        return self.body.params[:1] if self.is_for else []

    @property
    def index(self) -> Var:
        return self.body.params[0]

    @property
    def inits(self) -> list[Value]:
        return self.args[2:] if self.is_for else self.args

    @property
    def carried(self) -> list[Var]:
        return self.body.params[1:] if self.is_for else self.body.params

    def amend(self, **attrs: Any) -> None:
        """Copies of an operation share its attributes, so those are never changed in place."""
        self.attrs = self.attrs | attrs

    def add_result(self, type: Type, name: str | None = None) -> Var:
        var = Var(type, name)
        var.op = self
        self.results.append(var)
        return var

    def walk(self) -> Iterator[Op]:
        return Block(ops=[self]).walk()

    def free_variables(self) -> list[Var]:
        """What this operation and its blocks use from outside, in order of first use."""
        if not self.blocks:
            return [v for v in self.args if isinstance(v, Var)]
        given = (v for v in self.args if isinstance(v, Var))
        return list(dict.fromkeys((*given, *free_in(*self.blocks))))

    def __repr__(self) -> str:
        return f"{self.results} = {self.name}{self.args}"


@dataclass(eq=False)
class Function:
    name: str
    body: Block = field(default_factory=Block)
    result_types: list[Type] = field(default_factory=list)
    loc: Location | None = None
    is_derived: bool = False  # written by the compiler, not lowered from the user's code
    is_rule: bool = False  # the user's own derivative rule, just put in place
    is_helper: bool = False  # it stays a function, for the reader's sake
    summary: str = ""  # its docstring

    @property
    def params(self) -> list[Var]:
        return self.body.params

    def callees(self) -> list[Function]:
        return list(dict.fromkeys(op.callee for op in self.body.regions() if op.is_call))

    def reachable(self) -> list[Function]:
        """This function first, then all that it may call."""
        found = [self]
        seen = {self}
        for function in found:
            for callee in function.callees():
                if callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found

    def all_blocks(self) -> list[Block]:
        """Of this function and all that it may call, each before those it contains."""
        return [block for function in self.reachable() for block in function.body.blocks()]

    def all_ops(self) -> Iterator[Op]:
        for function in self.reachable():
            yield from function.body.walk()

    def is_recursive(self) -> bool:
        return any(self in callee.reachable() for callee in self.callees())


@dataclass(frozen=True)
class Derivation:
    """Which derivative of a function to make. Positions count its parameters and its results.

    "gradient": (*params) -> (*results, *cotangents of wrt), with every output seeded by ones
    "reverse":  (*params, *cotangents of outputs) -> the same
    "forward":  (*params, *tangents of wrt) -> (*results, *tangents of outputs)
    "primal":   (*params) -> (*results)
    "scout":    the same, made in haste: see `driver.surprises`
    "pattern":  as "forward", with sets of inputs for tangents; see `autodiff.sparsity`
    "path":     (*params, *tangents of wrt) -> (*results, the path); see `autodiff.paths`

    With `lanes`, a last parameter says how many directions there are, and every tangent and
    cotangent has a last axis of that length.

    With `in_place`, the outputs are parameters that are written, and the companions of arrays are
    updated where they are. So "reverse" takes a shadow for each array among `wrt` instead, and
    returns only the cotangents of the numbers.
    """

    mode: str
    wrt: tuple[int, ...]
    outputs: tuple[int, ...]
    private: tuple[int, ...] = ()  # parameters whose changes the caller must not see
    label: str | None = None
    silent: bool = False  # the function has already run once, and printed what it prints
    lanes: bool = False
    in_place: bool = False
    is_cut: bool = False  # its sweeps will run apart: see `autodiff.separation`
    is_nested: bool = False  # it will be differentiated in turn
    is_outermost: bool = False  # the user has called it
    # Takes a test of two arguments, and their positions. If they are inputs of the whole program
    # and pass it now, it makes the test a condition of every call, and returns True.
    assume: Callable[[Callable[[Any, Any], bool], int, int], bool] | None = None


def parameter_like(value: Value) -> Var:
    """For `value` in another function, where only its constant lengths mean anything."""
    var = Var(value.type, value.name)
    pairs = zip(value.shape, var.shape, strict=True)
    var.shape = tuple(n if isinstance(n, int) else own for n, own in pairs)
    return var


def free_in(*blocks: Block) -> list[Var]:
    """What `blocks` use from outside them, in order of first use."""
    inner = {var for block in blocks for var in block.all_defined()}
    uses = (value for block in blocks for value in block.operands())
    return list(dict.fromkeys(v for v in uses if isinstance(v, Var) and v not in inner))


def users_in(blocks: Iterable[Block]) -> dict[Value, list[Op | Block]]:
    """For each value, the operations that take it and the blocks that yield it."""
    users: dict[Value, list[Op | Block]] = defaultdict(list)
    for block in blocks:
        for op in block.ops:
            for arg in dict.fromkeys(op.args):
                users[arg].append(op)
        for value in block.results:
            users[value].append(block)
    return users


def constant(value: Value) -> Any:
    """The Python value of a constant operand, else None."""
    return value.value if isinstance(value, Const) else None

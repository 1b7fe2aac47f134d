"""What packages ask before they compute: about types, masks, memory and floating-point errors."""

import functools
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from s2sad.frontend.core import demands, host, operations, provenance
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.failures import computed, fail, refuse
from s2sad.frontend.core.kinds import Kind, is_sequence
from s2sad.frontend.core.registry import attribute, implements, method, native
from s2sad.frontend.objects.dicts import Dict
from s2sad.ir import builder as b
from s2sad.ir.aliases import root
from s2sad.library.numpy._memory import for_view
from s2sad.primitives import arrays, effects

# Types.


def _stand_in(cx: Context, value: Any) -> Any:
    """A real object of the same type, dtype and rank."""
    if v.is_array(value):
        return np.zeros((1,) * value.type.rank, value.type.dtype)
    return cx.type_of(value)(0) if v.is_number(value) else operations.as_plain(cx, value)


def _define_by_type(original: Any) -> None:
    @implements(original)
    @native
    def ask(cx: Context, /, *args: Any, **keywords: Any) -> Any:
        models = [_stand_in(cx, arg) for arg in args]
        if any(x is v.NEVER for x in models) or not v.is_static(tuple(keywords.values())):
            return host.call(cx, original, args, keywords)
        return cx.adopt(computed(original, *models, **keywords))


for _original in (np.can_cast, np.common_type, np.finfo, np.iinfo):
    _define_by_type(_original)


@attribute(np.ndarray, "device")
def device_of(a: Any) -> str:
    return "cpu"


@method(np.ndarray, "to_device")
def to_device(a: Any, device: Any, /) -> Any:
    if device != "cpu":
        raise ValueError('Unsupported device. Only "cpu" is accepted')
    return a


@method(np.ndarray, "__array_namespace__")
@native
def namespace_of(cx: Context, a: Any, *, api_version: Any = None) -> Any:
    return computed(np.zeros(0).__array_namespace__, api_version=api_version)


# Masks. A masked array is one of the host's objects, and does not come here.


@native
def _has_no_mask(cx: Context, a: Any) -> bool:
    if not (v.is_numeric(a) or v.is_static(a) or is_sequence(a)):
        refuse("whether this has a mask is not known", "convert it with np.asarray first")
    return a is not np.ma.masked


@implements("numpy.ma.isMaskedArray", "numpy.ma.is_masked")
def is_masked(x: Any) -> Any:
    return not _has_no_mask(x)


@implements("numpy.ma.getmask")
def getmask(a: Any) -> Any:
    return np.False_ if _has_no_mask(a) else np.True_


@implements("numpy.ma.getmaskarray")
def getmaskarray(arr: Any) -> Any:
    return np.full(np.shape(arr), getmask(arr))


@implements("numpy.ma.getdata")
def getdata(a: Any, subok: Any = True) -> Any:
    return np.asarray(a)


@implements("numpy.ma.filled")
def filled(a: Any, fill_value: Any = None) -> Any:
    return np.asarray(a)


# Memory.

_FLAGS = {"C": "c_contiguous", "F": "f_contiguous", "A": "aligned", "W": "writeable"}
_FLAGS |= {"O": "owndata", "CONTIGUOUS": "c_contiguous", "FORTRAN": "f_contiguous"}


class _Frozen(set[Any]):
    """Not empty if the program has set an array's `writeable` so far."""


def _flag_name(key: str) -> str:
    return _FLAGS.get(key.upper(), key.lower())


def _may_stand_for_view(array: Any) -> bool:
    """Some of NumPy's views are copies here, so that their memory says nothing."""
    scope: b.Scope | None = b.cursor.scope
    while scope is not None:
        copies = (op.args[0] for op in scope.block.walk() if op.prim is effects.copied_view)
        if any(root(copy) is root(array) for copy in copies):
            return True
        scope = scope.parent
    return False


@native
def _flag(cx: Context, a: Any, key: str) -> Any:
    """None if it depends on more than the program knows."""
    name, given = _flag_name(key), provenance.given_for(cx, a)
    if name not in _FLAGS.values() or (name == "writeable" and cx.notes(_Frozen)):
        return None
    if _may_stand_for_view(a):
        return None
    own = "F" if name == "f_contiguous" and a.type.rank > 1 else "C"
    if name.endswith("contiguous") and a.type.layout == own:
        return True
    window = a.made_by(arrays.view)
    if name.endswith("contiguous") and window and window.attrs["pattern"] == "s":
        whole, step = window.args[0], v.known(window.args[3])
        if whole.type.layout == "C" and v.is_static(step) and step not in (None, 1):
            return v.known(b.dims(a)[0] <= 1)
    if isinstance(example := cx.inputs.example(given), np.ndarray):
        flags = cx.inputs.child(cx.inputs.origins[given], "attr", "flags")
        return bool(cx.take_attribute(example.flags, flags, name))
    is_new = root(a) is a and a.op is not None and a.op.prim.allocates(a.op)
    return True if is_new and name in ("writeable", "aligned") else None


@dataclass(frozen=True, eq=False)
class _Flags(v.Compound, Kind):
    array: Any

    def python_type(self) -> type:
        return type(np.zeros(0).flags)

    def attribute(self, cx: Context, name: str) -> Any:
        found = _flag.run(cx, self.array, name) if v.is_array(self.array) else None
        if found is None:
            refuse(f"the flag `{name}` of this array is not known", "copy the array, or do not ask")
        return found

    def item(self, cx: Context, index: Any) -> Any:
        return self.attribute(cx, operations.key_of(cx, index))

    def set_attribute(self, cx: Context, name: str, value: Any, plainly: bool) -> None:
        if _flag_name(name) != "writeable":
            refuse(f"setting the flag `{name}` is not supported")
        setflags.run(cx, self.array, value)

    def set_item(self, cx: Context, index: Any, value: Any) -> None:
        self.set_attribute(cx, operations.key_of(cx, index), value, plainly=True)

    def export(self, exporter: Exporter) -> NoReturn:
        refuse("an array's flags cannot be handed to code outside")


@attribute(np.ndarray, "flags")
@native
def flags_of(cx: Context, a: Any) -> Any:
    return _Flags(a)


@method(np.ndarray, "setflags")
@native
def setflags(cx: Context, a: Any, write: Any = None) -> None:
    """The protection is left out, which changes no result of a program that respects it."""
    if write is not None:
        cx.notes(_Frozen).add(a)


@implements(np.require)
def require(a: Any, dtype: Any = None, requirements: Any = None) -> Any:
    wanted = [key.upper()[0] for key in requirements or ()]
    if any(key not in "CFAWOE" for key in wanted) or ("C" in wanted and "F" in wanted):
        raise ValueError("these requirements cannot be met")
    a = np.asarray(a, dtype, "C" if "C" in wanted else "F" if "F" in wanted else None)
    answers = [_flag(a, key) for key in wanted if key in "WO"]
    if False in answers or None in answers:
        copy = a.copy("F" if "F" in wanted else "C" if "C" in wanted else "A")
        return copy if False in answers else for_view(copy, a)
    return a


def _define_overlap(original: Any) -> None:
    @functools.cache
    def gives(answer: bool) -> Any:
        return lambda first, second: original(first, second) == answer

    @implements(original)
    @native
    def overlaps(cx: Context, first: Any, second: Any, /) -> Any:
        if not (v.is_array(first) and v.is_array(second)):
            if v.is_number(first) or v.is_number(second):
                return False
            refuse("whether these share memory is not known", "convert them with np.asarray first")
        pair, inputs = [provenance.given_for(cx, x) for x in (first, second)], cx.inputs
        if all(x in inputs.origins and x not in inputs.converted for x in pair):
            answer = bool(original(*map(inputs.example, pair)))
            inputs.test_pair(gives(answer), *(inputs.origins[x] for x in pair))
            return answer
        if first is second:
            return v.known(b.as_value(operations.call(cx, np.size, [first])) > 0)
        roots = [provenance.memory_of(cx, x) for x in (first, second)]
        is_unknown = all(x in inputs.origins for x in roots) or any(map(_may_stand_for_view, roots))
        if is_unknown or provenance.may_share(cx, first, second):
            refuse("whether these arrays share memory is not known", "copy one of them")
        return False


_define_overlap(np.shares_memory)
_define_overlap(np.may_share_memory)

# Floating-point errors. A derivative gives no warnings, so quiet modes change nothing.

_ERRORS = ("divide", "over", "under", "invalid")
_EARLIER_MODE = v.Poison(
    "how NumPy treats floating-point errors is not known here", "only give it back to np.seterr"
)


@implements(np.geterr)
@native
def geterr(cx: Context) -> Any:
    return Dict.new(cx, dict.fromkeys(_ERRORS, _EARLIER_MODE))


@implements(np.seterr)
@native
def seterr(cx: Context, *modes: Any, **named: Any) -> Any:
    if len(modes) > len(_ERRORS) + 1 or named.keys() - {"all", *_ERRORS}:
        fail(TypeError("seterr() takes only all, divide, over, under and invalid"))
    for mode in (*modes, *named.values()):
        if mode != _EARLIER_MODE and demands.static(cx, mode) not in (None, "ignore", "warn"):
            refuse(
                f"np.seterr with {mode!r} is not supported: a derivative would not act on it",
                "test the result with np.isfinite instead",
            )
    return geterr.run(cx)

"""What a derivative needs to know of its function before anything is compiled."""

from __future__ import annotations

import dataclasses
import dis
import functools
import inspect
import re
import types
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np

from s2sad import introspection
from s2sad.markers import Argnums, AxesByName
from s2sad.transforms.trees import map_leaves

Parameter = inspect.Parameter
_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_ANY_ARGUMENTS = inspect.Signature(
    [Parameter("args", Parameter.VAR_POSITIONAL), Parameter("keywords", Parameter.VAR_KEYWORD)]
)
_EXAMPLES = {"int": 1, "bool": True, "float32": np.float32(1), "float64": np.float64(1)}


def check_callable(function: Any) -> None:
    if not callable(function):
        raise TypeError(f"expected a function, got {type(function).__name__}")


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__name__", None) or type(function).__name__
    return "".join(c for c in unicodedata.normalize("NFKC", name) if f"_{c}".isidentifier())


def _only_passes_on(wrapper: Any) -> bool:
    """Whether its wrappers use their `*args` and `**keywords` for nothing but making calls.

    Otherwise they may see how each argument is passed, and whether it is left out.
    """
    if (code := getattr(wrapper, "__code__", None)) and hasattr(wrapper, "__wrapped__"):
        flags = (inspect.CO_VARARGS, inspect.CO_VARKEYWORDS)
        first = code.co_argcount + code.co_kwonlyargcount
        starred = code.co_varnames[first : first + sum(bool(code.co_flags & k) for k in flags)]
        steps = list(dis.get_instructions(code))
        calls = sum(step.opname == "CALL_FUNCTION_EX" for step in steps)
        loads = (x.argval for x in steps if x.opname.startswith(("LOAD_FAST", "LOAD_DEREF")))
        uses = [name for load in loads for name in (load if isinstance(load, tuple) else [load])]
        if any(uses.count(name) > calls for name in starred):
            return False
    inner = getattr(wrapper, "__wrapped__", None)
    return inner is None or _only_passes_on(inner)


def signature_of(function: Any, tangents: str | None = None) -> inspect.Signature:
    """A wrapper that passes everything on has the signature of what it wraps."""
    function = getattr(function, "py_func", function)
    # A module's `__call__` passes everything on to its `forward`.
    if target := getattr(type(function).__call__, "__delegates_to__", None):
        function = getattr(function, target)
    try:
        signature = introspection.signature(function, follow_wrapped=False)
        if all(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in signature.parameters.values()):
            signature = introspection.signature(function, follow_wrapped=_only_passes_on(function))
    except ValueError:
        signature = _ANY_ARGUMENTS
    module = getattr(function, "__module__", None) or ""
    if isinstance(function, np.ufunc) or module.split(".")[0] in ("numpy", "scipy"):
        signature = _ANY_ARGUMENTS  # their defaults are often markers that mean "not given"
    parameters = list(signature.parameters.values())
    if tangents:
        last = len(parameters) - any(p.kind is p.VAR_KEYWORD for p in parameters)
        parameters.insert(last, Parameter(tangents, Parameter.KEYWORD_ONLY))
    return signature.replace(parameters=parameters)


def unused_keyword(function: Any) -> str:
    """The keyword under which a derivative of `function` takes its tangents."""
    keyword, taken = "tangents", signature_of(function).parameters
    while keyword in taken:
        keyword += "_"
    return keyword


def with_direction(signature: inspect.Signature, position: int) -> inspect.Signature:
    """The signature of a Hessian-vector product: `v` follows the point, at `position`."""
    parameters, name = list(signature.parameters.values()), "v"
    while name in signature.parameters:
        name += "_"
    if any(p.kind is p.VAR_POSITIONAL for p in parameters[: position + 1]):
        return signature
    required = [p.replace(default=p.empty) for p in parameters[: position + 1]]
    direction = Parameter(name, parameters[position].kind)
    return signature.replace(parameters=[*required, direction, *parameters[position + 1 :]])


def without_defaults(signature: inspect.Signature) -> inspect.Signature:
    """For `vmap`, which maps what it is given, and so must see what is left out."""
    has_defaults = any(p.default is not p.empty for p in signature.parameters.values())
    return _ANY_ARGUMENTS if has_defaults else signature


def normal_axes(axes: Any) -> Any:
    """`in_axes` or `out_axes` in a form that can be hashed."""
    if dataclasses.is_dataclass(axes):
        axes = {field.name: getattr(axes, field.name) for field in dataclasses.fields(axes)}
    if isinstance(axes, dict):
        return AxesByName(tuple((key, normal_axes(part)) for key, part in axes.items()))
    if isinstance(axes, tuple | list):
        return tuple(map(normal_axes, axes))
    if axes is not None and not isinstance(axes, int | np.integer):
        raise TypeError(f"an axis must be an integer or None, not {axes!r}")
    return None if axes is None else int(axes)


def normal_argnums(argnums: Any) -> Any:
    return tuple(argnums) if isinstance(argnums, list | range) else argnums


def as_tuple(argnums: Argnums) -> tuple[int | str, ...]:
    return argnums if isinstance(argnums, tuple) else () if argnums is None else (argnums,)


def check_argnums(argnums: Argnums, signature: inspect.Signature) -> None:
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    count = sum(kind in _POSITIONAL for kind in kinds)
    for argnum in as_tuple(argnums):
        if isinstance(argnum, bool) or not isinstance(argnum, int | str):
            wanted = "a position, a name or a tuple of them"
            raise TypeError(f"argnums must be {wanted}, not {argnum!r}")
        if isinstance(argnum, str):
            is_known = argnum in signature.parameters or Parameter.VAR_KEYWORD in kinds
        else:
            is_known = -count <= argnum < count or Parameter.VAR_POSITIONAL in kinds
        if not is_known:
            raise ValueError(f"argnums names {argnum!r}, but the function takes {signature}")


def chosen_names(argnums: Argnums, signature: inspect.Signature) -> list[str]:
    names = [name for name, p in signature.parameters.items() if p.kind in _POSITIONAL]
    by_position: dict[Any, str] = dict(enumerate(names * 2, start=-len(names)))
    chosen = as_tuple(argnums)
    return [k if isinstance(k, str) else by_position.get(k, f"argument {k}") for k in chosen]


def example_arguments(signature: inspect.Signature) -> tuple[list[Any], dict[str, Any]]:
    """Arguments of the annotated types: a default where there is one, and otherwise floats."""

    def example(parameter: Parameter) -> Any:
        if parameter.default is not parameter.empty:
            return parameter.default
        annotation = parameter.annotation
        text = annotation.__name__ if type(annotation) is type else str(annotation)
        if re.search("ndarray|NDArray", text):
            return np.ones(2, "float32" if "float32" in text else int if "int" in text else float)
        return _EXAMPLES.get(text.rpartition(".")[2], 1.0)

    parameters = signature.parameters.values()
    named = {p.name: example(p) for p in parameters if p.kind is p.KEYWORD_ONLY}
    return [example(p) for p in parameters if p.kind in _POSITIONAL], named


def as_tangent(value: Any) -> Any:
    def leaf(_: Any, item: Any) -> Any:
        is_number = isinstance(item, int | np.integer | np.ndarray)
        return item * 1.0 if is_number and np.asarray(item).dtype.kind in "iu" else item

    return map_leaves(leaf, value)


class _OwnName(dict[str, Any]):
    """A module's globals, except for one name."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        super().__init__((k, namespace[k]) for k in ("__name__", "__builtins__") if k in namespace)
        self.namespace = namespace

    def __missing__(self, name: str) -> Any:
        return self.namespace[name]


def calling_itself(function: Callable[..., Any], derivative: object) -> Callable[..., Any]:
    """`function`, but where its own name has come to mean `derivative`, it means the function."""
    if not isinstance(function, types.FunctionType):
        return function
    name, code = function.__name__, function.__code__
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    namespace = function.__globals__
    if name in cells and cells[name].cell_contents is derivative:
        cells[name] = types.CellType()
    elif namespace.get(name) is derivative and name in _global_names(code):
        namespace = _OwnName(namespace)
    else:
        return function
    copy = types.FunctionType(code, namespace, name, function.__defaults__, tuple(cells.values()))
    copy.__kwdefaults__, copy.__doc__ = function.__kwdefaults__, function.__doc__
    copy.__wrapped_primal__ = function  # type: ignore[attr-defined]
    if name in cells:
        cells[name].cell_contents = copy
    else:
        namespace[name] = copy
    return copy


def _global_names(code: types.CodeType) -> set[str]:
    inner = (const for const in code.co_consts if isinstance(const, types.CodeType))
    return set(code.co_names).union(*map(_global_names, inner))

"""A generated module in the making: its global names, its imports, and the lines it quotes."""

from __future__ import annotations

import builtins
import operator
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import gast
import numpy as np

from s2sad import runtime
from s2sad.emit import support, syntax
from s2sad.emit.syntax import Node
from s2sad.emit.unparse import Source, print_source, verbatim
from s2sad.errors import UnsupportedError
from s2sad.ir import templates
from s2sad.ir.nodes import Function

_BUILTINS = frozenset(
    re.findall(
        r"\w+",
        "abs bool complex dict float getattr int len list max min print range reversed setattr "
        "slice str tuple",
    )
)
_MOST_ENTRIES_SHOWN = 16
_SUPPORT = "# The rest is support code, which is the same for any function."


def spelled(value: Any) -> Node | None:
    """An expression for `value`, if it is plain data."""
    if value is None or value is ... or type(value) in (bool, int, float, complex, str, bytes):
        return syntax.literal(value)
    if isinstance(value, np.dtype) and value.kind in "biufc":
        return syntax.expression(f"np.dtype(np.{value.name})")
    if isinstance(value, np.number | np.bool_):
        return syntax.expression(f"np.{value.dtype.name}(_0)", syntax.literal(value.item()))
    if (
        type(value) is np.ndarray
        and 0 < value.size <= _MOST_ENTRIES_SHOWN
        and value.dtype.kind in "biuf"
    ):
        return syntax.expression(f"np.array(_0, np.{value.dtype.name})", spelled(value.tolist()))
    if type(value) in (tuple, list) and len(value) <= _MOST_ENTRIES_SHOWN:
        items = [spelled(item) for item in value]
        if None not in items:
            return (gast.Tuple if type(value) is tuple else gast.List)(items, gast.Load())
    return None


def is_helper(value: Any) -> bool:
    return str(getattr(value, "__module__", "")).startswith(runtime.__name__)


def is_builtin(value: Any) -> bool:
    return getattr(builtins, getattr(value, "__name__", ""), None) is value


def _infix(function: Any) -> str:
    return (
        "_0 % _1" if function is operator.mod else "_0[_1]" if function is operator.getitem else ""
    )


def _import_path(value: Any) -> tuple[str, str] | None:
    """The module and the dotted name by which `value` can be imported."""
    owner = getattr(value, "__self__", None)
    method = getattr(value, "__name__", "")
    if owner is not None and not isinstance(owner, type(sys)):
        for module in (
            m
            for m in sorted(sys.modules, key=len)
            if m.split(".")[0] == type(owner).__module__.split(".")[0]
        ):
            for name, candidate in list(vars(sys.modules[module]).items()):
                if candidate is owner:
                    return module, f"{name}.{method}"
        return None
    module, path = getattr(value, "__module__", None) or "", getattr(value, "__qualname__", method)
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, part, None)
    is_foreign = module != "__main__" and module.split(".")[0] != "s2sad"
    valid = all(part.isidentifier() for part in module.split("."))
    return (module, path) if found is value and is_foreign and valid else None


@dataclass
class Module:
    backend: str
    objects: dict[str, Any] = field(default_factory=dict)  # the user's own, by their names here
    functions: dict[Function, str] = field(default_factory=dict)
    taken: set[str] = field(default_factory=set)
    parameter_names: set[str] = field(default_factory=set)

    def is_reserved(self, name: str) -> bool:
        is_error = name.endswith("Error") and hasattr(builtins, name)
        return (
            name in self.taken
            or name in _BUILTINS
            or name in support.helpers(self.backend)
            or is_error
        )

    def claim(self, stem: str) -> str:
        name = syntax.as_name(re.sub(r"\W+", "_", stem).strip("_") or "value")
        stem, number = name, 0
        while self.is_reserved(name) or name in self.parameter_names or hasattr(builtins, name):
            number += 1
            name = f"{stem}_{number}"
        self.taken.add(name)
        return name

    def refer(self, value: Any) -> Node:
        """An expression for any Python object."""
        if is_helper(value):
            return syntax.name(value.__name__)
        if not isinstance(value, np.ndarray | list) and (node := spelled(value)) is not None:
            return node
        stem = getattr(value, "__name__", None) or type(value).__name__.lower()
        if is_builtin(value) or value is UnsupportedError:
            self.taken.add(stem)
            return syntax.name(stem)
        for name, known in self.objects.items():
            if known is value:
                return syntax.name(name)
        name = self.claim(stem)
        self.objects[name] = value
        return syntax.name(name)

    def render(self, template: templates.Template, holes: Sequence[Node]) -> Node:
        match template:
            case templates.Hole(position):
                return holes[position]
            case templates.Literal(value):
                return self.refer(value)
            case templates.Text(parts):
                return self._text(parts, holes)
            case templates.Invoke(templates.Literal(function), (left, right), ()) if _infix(
                function
            ):
                return syntax.expression(
                    _infix(function), self.render(left, holes), self.render(right, holes)
                )
            case templates.Invoke(callee, args, keywords):
                rendered = [(key, self.render(value, holes)) for key, value in keywords]
                return syntax.call(
                    self.render(callee, holes), [self.render(a, holes) for a in args], rendered
                )
        cls, items = template.cls, [self.render(item, holes) for item in template.items]
        if cls in (tuple, list):
            return (gast.Tuple if cls is tuple else gast.List)(items, gast.Load())
        if cls is slice or issubclass(cls, tuple):
            return syntax.call(self.refer(cls), items)
        mapping = gast.Dict([self.refer(key) for key in template.keys], items)
        if issubclass(cls, dict):
            return mapping if cls is dict else syntax.call(self.refer(cls), [mapping])
        return syntax.call("rebuild", [self.refer(cls), mapping])

    def _text(self, parts: Sequence[str | templates.Field], holes: Sequence[Node]) -> Node:
        if all(isinstance(part, str) for part in parts):
            return syntax.literal("".join(map(str, parts)))
        pieces = []
        for part in filter(None, parts):
            node = syntax.literal(part) if isinstance(part, str) else self.render(part.value, holes)
            if isinstance(part, templates.Field):
                spec = gast.JoinedStr([syntax.literal(part.spec)]) if part.spec else None
                is_known = isinstance(node, gast.Constant) and type(node.value) is int and not spec
                field = gast.FormattedValue(node, part.conversion, spec)
                node = syntax.literal(str(node.value)) if is_known else field
            pieces.append(node)
        return gast.JoinedStr(pieces)

    def claim_objects(self, entry: Function, others: Sequence[templates.Template]) -> None:
        """Name the user's objects now, so that no variable takes their names."""
        used = [
            op.attrs[key] for op in entry.all_ops() for key in ("error", "call") if key in op.attrs
        ]
        named = (op.attrs.get(key) for op in entry.all_ops() for key in ("form", "catches"))
        for template in (*used, *map(templates.nested, named), *others):
            for value in templates.literals(template):
                self.refer(value)

    def bindings(self) -> str:
        """Statements that give the user's objects to a module that has been exported."""
        return "".join(f"{_binding(*item)}\n" for item in self.objects.items())

    def helpers_of(self, body: list[Node]) -> list[support.Helper]:
        return support.required(self.backend, {"np"}.union(*map(syntax.names_in, body)))

    def source(self, body: list[Node], defined: Sequence[support.Helper] = ()) -> Source:
        """`body` with the helpers that it needs, less those `defined`."""
        imports, helpers = support.paragraphs(
            [h for h in self.helpers_of(body) if h not in defined]
        )
        for_reading = self.backend == "numpy"
        if for_reading and helpers:  # nothing calls them on import, so they can come last
            last = map(verbatim, [f"{_SUPPORT}\n{helpers[0]}", *helpers[1:]])
            body = [*map(verbatim, imports), *body, *last]
        else:
            body = [*map(verbatim, [*imports, *helpers]), *body]
        return print_source(gast.Module(body, []), for_reading)


def _binding(name: str, value: Any) -> str:
    if isinstance(value, type(sys)):
        return f"import {value.__name__} as {name}"
    if path := _import_path(value):
        module, dotted = path
        if "." in dotted:
            return f"{name} = __import__({module!r}, fromlist=['_']).{dotted}"
        return f"from {module} import {dotted}" + (f" as {name}" if dotted != name else "")
    if not isinstance(value, type):
        return f"{name} = None  # cannot be imported: set it to the original object"
    if hasattr(value, "_fields"):
        return f"{name} = __import__('collections').namedtuple({name!r}, {value._fields!r})"
    base = next(cls for cls in value.__mro__ if getattr(builtins, cls.__name__, None) is cls)
    return f"class {name}({base.__name__}):\n    pass"

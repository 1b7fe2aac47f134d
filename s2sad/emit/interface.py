"""The public function of a generated module: the user's signature around a flat program."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import gast
import numpy as np

from s2sad.emit import syntax
from s2sad.emit.module import Module, spelled
from s2sad.emit.syntax import Node
from s2sad.emit.unparse import unparse
from s2sad.ir.nodes import Function, Op, Value, Var
from s2sad.ir.templates import Template

Parameter = inspect.Parameter
_OTHER_KINDS = "other kinds of arguments"


@dataclass(frozen=True)
class Path:
    """A parameter of the public function, then steps into it.

    A step is ("item", key), ("attr", name), a data frame's ("columns", names) or ("array", dtype).
    """

    parameter: str
    steps: tuple[tuple[str, Any], ...] = ()

    def follow(self, arguments: Mapping[str, Any]) -> Any:
        value = arguments[self.parameter]
        for kind, key in self.steps:
            if kind in ("attr", "array"):
                value = getattr(value, key) if kind == "attr" else np.asarray(value, key)
            else:
                value = value[list(key) if kind == "columns" else key]
        return value

    def step(self, kind: str, key: Any) -> Path:
        return Path(self.parameter, (*self.steps, (kind, key)))


@dataclass(frozen=True)
class Input:
    """Where a parameter of the program comes from."""

    path: Path
    convert: bool = False  # it may not arrive as its type yet: an integer, a list, a subclass


@dataclass
class Interface:
    name: str
    summary: str
    parameters: list[Parameter]
    inputs: list[Input]
    result: Template
    fixed: list[tuple[Path, Any]] = field(default_factory=list)  # arguments that shaped the code
    updates: list[Template] = field(default_factory=list)  # calls that store state at the end
    # Made first, in order: values that take the place of the results at these positions.
    replacements: list[tuple[tuple[int, ...], Template]] = field(default_factory=list)
    # Checked by exported source: code for something about `_0`, its path, and what it must be.
    outline: list[tuple[str, Path, Any]] = field(default_factory=list)
    passed: list[Path] = field(default_factory=list)  # objects for the holes -1, -2, ...
    # Positions among the inputs: those that are written, and those whose changes the caller sees.
    written: Sequence[int] = ()
    shared: Sequence[int] = ()
    lent: Sequence[int] = ()  # those that only host calls may write, which the driver watches
    copied: Sequence[int] = ()  # those that are done with before anything is written
    grid: Path | None = None  # for the user's own kernel: its blocks, their shape and its stream


@dataclass
class Boundary:
    """The operations of a program that Python does, `before` and `after` its compiled part."""

    params: list[Var]  # of the whole
    results: list[Value]
    taken: list[Var]  # by the compiled part
    given: list[Value]
    before: list[Op] = field(default_factory=list)
    after: list[Op] = field(default_factory=list)

    @staticmethod
    def of(entry: Function) -> Boundary:
        """With none."""
        params, results = list(entry.params), list(entry.body.results)
        return Boundary(params, results, params, results)


class Facade:
    """Writes the outside of the public function. `names` are its parameters inside it."""

    def __init__(self, interface: Interface, module: Module) -> None:
        self.interface, self.module = interface, module
        module.taken.add(interface.name)
        own = {parameter.name for parameter in interface.parameters}
        self.names = {}
        for name in sorted(own):
            self.names[name] = name
            while module.is_reserved(self.names[name]) or self.names[name] in own - {name}:
                self.names[name] += "_"
        module.parameter_names = set(self.names.values())
        self.replaced = {k: module.claim("stored") for at, _ in interface.replacements for k in at}

    def fetch(self, path: Path) -> Node:
        node = syntax.name(self.names[path.parameter])
        for kind, key in path.steps:
            if kind == "attr":
                node = syntax.attribute(node, key)
            elif kind == "array":
                node = syntax.expression(f"np.asarray(_0, np.{key})", node)
            elif kind == "columns":
                names = gast.List([self.module.refer(name) for name in key], gast.Load())
                node = gast.Subscript(node, names, gast.Load())
            else:
                node = gast.Subscript(node, self.module.refer(key), gast.Load())
        return node

    def guards(self, arrays: Sequence[int]) -> list[Node]:
        """Refuse arguments for which this source would give a wrong answer."""
        interface, written = self.interface, []
        tests: dict[str, list[Node]] = defaultdict(list)  # by what the message says
        for path, value in interface.fixed:
            if (wanted := spelled(value)) is not None and not isinstance(value, float):
                differs = "_0 is not None" if value is None else "_0 != _1"
                test = syntax.expression(differs, self.fetch(path), wanted)
                tests[f"another value of {path.parameter}"].append(test)
        rows: dict[str, list[tuple[Node, Node]]] = defaultdict(list)
        for code, path, value in interface.outline:
            rows[code].append((self.fetch(path), spelled(value)))
        for case, parts in tests.items():
            written.append(_refusal(parts, case))
        ranks = rows.pop("np.ndim(_0)", None)  # tested last, as the others make sure of its paths
        if rows:
            written.append(_refusal([_differs(*item) for item in rows.items()], _OTHER_KINDS))
        if ranks:
            test = _differs("np.ndim(_0)", ranks)
            if ranks[1:] and len(unparse(test)) > 88:
                (loop,), name = test.left.generators, syntax.name(self.module.claim("arguments"))
                written, loop.iter = [*written, syntax.assign(name, loop.iter)], name
            written.append(_refusal([test], _OTHER_KINDS))
        changed = [k for k in interface.written if k not in interface.lent]
        for first in changed:
            for second in (k for k in arrays if k not in interface.copied):
                if second != first and not (second in changed and second < first):
                    paths = [interface.inputs[k].path for k in (first, second)]
                    test = syntax.call("overlap", [self.fetch(path) for path in paths])
                    target, other = (path.parameter for path in paths)
                    message = f"{target} is written, and shares memory with {other}"
                    written.append(syntax.conditional(test, _raising("UnsupportedError", message)))
        return written

    def finish(self, results: Sequence[Node]) -> list[Node]:
        render = self.module.render
        results = [*results, *map(self.fetch, reversed(self.interface.passed))]
        updates = []
        for positions, template in self.interface.replacements:
            names = [syntax.name(self.replaced[k]) for k in positions]
            updates.append(syntax.assign(syntax.tuple_of(names), render(template, results)))
            for k, name in zip(positions, names, strict=True):
                results[k] = name
        updates += [gast.Expr(render(update, results)) for update in self.interface.updates]
        return [*updates, gast.Return(render(self.interface.result, results))]

    def define(self, body: list[Node], decorators: Sequence[Node] = ()) -> list[Node]:
        interface = self.interface
        docstring = syntax.docstring(interface.summary)
        public = syntax.function(interface.name, [], [docstring, *body], decorators)
        public.args = _arguments(interface.parameters)
        if all(name == renamed for name, renamed in self.names.items()):
            return [public]
        # A parameter would hide something that the body needs, such as `np` or `range`.
        inner = self.module.claim(f"{interface.name}_body")
        forwarded = syntax.call(inner, [syntax.name(name) for name in self.names])
        public.body, public.decorator_list = [docstring, gast.Return(forwarded)], []
        return [public, syntax.function(inner, list(self.names.values()), body, decorators)]


def _differs(code: str, rows: list[tuple[Node, Node]]) -> Node:
    """Whether `code`, which is about `_0`, fails to give for an argument what is beside it."""
    arguments, wanted = zip(*rows, strict=True)
    if len(rows) == 1:
        return syntax.expression("_0 != _1", syntax.expression(code, *arguments), *wanted)
    test = f"[{code.replace('_0', 'arg')} for arg in _0] != _1"
    return syntax.expression(test, syntax.tuple_of(arguments), gast.List([*wanted], gast.Load()))


def _refusal(tests: list[Node], case: str) -> Node:
    failure = _raising("ValueError", f"this source was written for {case}")
    return syntax.conditional(syntax.joined(False, tests), failure)


def _raising(kind: str, message: str) -> list[Node]:
    return syntax.statements(f"raise {kind}(_0)", syntax.literal(message))


def _arguments(parameters: Sequence[Parameter]) -> Node:
    def of(*kinds: Any) -> list[Parameter]:
        return [parameter for parameter in parameters if parameter.kind in kinds]

    def names(*kinds: Any) -> list[Node]:
        return [gast.Name(parameter.name, gast.Param(), None, None) for parameter in of(*kinds)]

    def default(parameter: Parameter) -> Node:
        return spelled(parameter.default) or syntax.literal(None)

    positional = of(Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
    return gast.arguments(
        args=names(Parameter.POSITIONAL_OR_KEYWORD),
        posonlyargs=names(Parameter.POSITIONAL_ONLY),
        vararg=next(iter(names(Parameter.VAR_POSITIONAL)), None),
        kwonlyargs=names(Parameter.KEYWORD_ONLY),
        kw_defaults=[spelled(p.default) for p in of(Parameter.KEYWORD_ONLY)],
        kwarg=next(iter(names(Parameter.VAR_KEYWORD)), None),
        defaults=[default(p) for p in positional if p.default is not Parameter.empty],
    )

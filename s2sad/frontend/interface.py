"""What generated code takes from its caller, and what it hands back and stores."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import itertools
from collections.abc import Hashable, Sequence
from typing import Any

from s2sad.emit.interface import Input, Interface, Path
from s2sad.emit.module import spelled
from s2sad.emit.syntax import as_name
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.exporting import Exporter
from s2sad.frontend.core.provenance import may_write, only_lent
from s2sad.frontend.core.values import PyValue
from s2sad.frontend.derivatives import sharing
from s2sad.frontend.guards.inputs import Origin
from s2sad.ir.aliases import Aliases
from s2sad.ir.closures import close_over
from s2sad.ir.nodes import Block, Function, Var
from s2sad.ir.templates import Hole

Parameter = inspect.Parameter


class InterfaceBuilder:
    def __init__(self, cx: Context, signature: inspect.Signature, kind: str, summary: str) -> None:
        self.cx, self.inputs, self.signature = cx, cx.inputs, signature
        self.kind, self.summary = kind, summary
        self.is_flat = kind == "vjp"  # so that a pullback can keep each input
        self.hidden: dict[str, Origin] = {}
        self.examples: dict[str, Any] = {}
        self._paths: dict[Hashable, Path] = {}

    def outputs(self, entry: Function, result: PyValue, with_updates: bool) -> Interface:
        """Ends `entry`, which is being built. Its inputs are not all known yet."""
        cx = self.cx
        passed: list[Path] = []

        def object_hole(var: Var) -> Hole | None:
            origin = self.inputs.origins.get(var)
            if origin is None or not (var.type.is_object or (var.type.is_array and keeps_arrays)):
                return None
            passed.append(self._path(origin, self.inputs.example(var)))
            return Hole(-len(passed))

        def is_callers(ref: v.Ref) -> bool:
            """Whether a container from outside is returned or stored as itself."""
            is_argument = ref.origin is not None and ref.origin.is_argument
            return keeps_arrays or not (is_argument or self.is_flat)

        exporter = Exporter(cx, hole=object_hole, is_itself=is_callers)
        keeps_arrays = self.kind in ("jit", "vmap")
        exporter.keeps_order = keeps_arrays and not cx.on_device
        template = exporter(result)
        exporter.keeps_order = False
        keeps_arrays, first_stored = True, len(exporter.operands)  # state may go on sharing them
        slots: list[Any] = [slot for slot in cx.store if with_updates and v.is_outside(slot)]
        repeated = sharing.repeated_containers(cx, tuple(cx.store[slot] for slot in slots))
        exporter.made_once = dict.fromkeys(repeated)
        updates = [slot.write_back(exporter) for slot in slots]
        relinked = sharing.relinking(entry, exporter, first_stored, with_result=not self.is_flat)
        entry.body.results = exporter.operands
        entry.result_types = [value.type for value in exporter.operands]
        return Interface(
            entry.name,
            self.summary,
            [],
            [],
            template,
            updates=list(filter(None, updates)),
            replacements=[*relinked, *exporter.replacements],
            passed=passed,
        )

    def _path(self, origin: Origin, example: Any) -> Path:
        """The generated function fetches an argument's parts, and is passed captured values."""
        if (direct := self._direct_path(origin)) is not None:
            return direct
        if origin.key not in self._paths:
            name = stem = as_name(origin.name)
            taken = {*self.hidden, *self.signature.parameters, "cotangents"}
            while name in taken:
                name = f"{stem}_{len(taken)}" if name == stem else f"_{name}"
            self.hidden[name], self.examples[name] = origin, example
            self._paths[origin.key] = Path(name)
        return self._paths[origin.key]

    def _direct_path(self, origin: Origin) -> Path | None:
        if self.is_flat or not origin.is_argument:
            return None
        if origin.parent is None:
            return Path(origin.name)
        above = self._direct_path(origin.parent)
        return above.step(*origin.step) if above and origin.step else None

    def complete(
        self, entry: Function, interface: Interface, seeds: Sequence[Var] | None
    ) -> Interface:
        """Gives `entry` its parameters. Only a pullback has `seeds`."""
        cx, parameters = self.cx, self.inputs.parameters
        entry.body.params = [*(parameter.var for parameter in parameters), *(seeds or ())]
        close_over(entry)
        self.inputs.test_distinctness()
        unread = (x for slot, x in cx.base.items() if slot not in cx.ever_read)
        self.inputs.unread = {x for x in unread if isinstance(x, Var)}
        inputs = [Input(self._path(p.origin, p.example), p.convert) for p in parameters]
        inputs += [Input(Path("cotangents").step("item", k)) for k in range(len(seeds or ()))]
        aliases = Aliases(entry)
        shared = [k for k, var in enumerate(entry.params) if aliases.is_written(var)]
        exclusive = [k for k, var in enumerate(entry.params) if var in cx.exclusive]
        hidden = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=_shown(self.examples[name]))
            for name in self.hidden
        ]
        hidden += [] if seeds is None else [Parameter("cotangents", Parameter.KEYWORD_ONLY)]
        own = [] if self.is_flat else self.signature.parameters.values()
        return dataclasses.replace(
            interface,
            parameters=[*own, *hidden],
            inputs=inputs,
            fixed=[
                (path, value)
                for origin, value in self.inputs.fixed
                if (path := self._direct_path(origin))
            ],
            written=[] if seeds else sorted({*shared, *exclusive}),
            shared=shared,
            lent=[k for k in only_lent(entry) if k not in exclusive and cx.guess is None],
            copied=[k for k in _read_at_once(entry) if k not in exclusive],
        )


def _read_at_once(entry: Function) -> list[int]:
    """The parameters that are only read, before the first write, branch, loop or call."""
    ops = entry.body.ops
    calm = list(itertools.takewhile(lambda op: not (op.blocks or may_write(op)), ops))
    later = set(Block([], ops[len(calm) :], entry.body.results).operands())
    later.update(op.args[0] for op in calm if op.prim.is_view(op) or op.prim.may_alias(op))
    return [k for k, param in enumerate(entry.params) if param not in later]


def _shown(example: Any) -> Any:
    """A default for the source. It is a copy, so as not to keep a larger array alive."""
    is_shown = example is not None and spelled(example) is not None
    return copy.deepcopy(example) if is_shown else Parameter.empty

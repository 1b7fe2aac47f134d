"""Specialises the derivative of a user's own CUDA kernel."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Sequence
from typing import Any

from s2sad.driver import pipeline
from s2sad.driver.specialize import Specialiser
from s2sad.emit.interface import Input, Path
from s2sad.errors import UnsupportedError
from s2sad.frontend.core.facts import Facts
from s2sad.frontend.program import Call, Program
from s2sad.ir.aliases import Aliases
from s2sad.ir.liveness import remove_dead_code
from s2sad.ir.nodes import Derivation, Function
from s2sad.lowering.device.cooperation import (
    require_common_barriers,
    take_shared_arrays,
    with_fences,
)
from s2sad.lowering.device.signs import refuse_mixed_signs
from s2sad.lowering.device.threads import LAUNCH, launch_of


@dataclasses.dataclass(eq=False)
class KernelSpecialiser(Specialiser):
    """Generated functions take the kernel's arguments, then companions and a grid by keyword."""

    mode: str
    chosen: Sequence[str]
    keywords: Sequence[str]

    def lower(
        self, call: Call, backend: str, guess_results: bool = False, known: Facts | None = None
    ) -> Program:
        program = super().lower(call, "thread", guess_results, known)
        primal, interface = program.entry, program.interface
        if primal.body.results or interface.updates:
            raise UnsupportedError("a kernel cannot return a value or set state", call.loc)
        refuse_mixed_signs(primal)
        paths = [source.path for source in interface.inputs]
        chosen = [self._position(name, paths, primal) for name in self.chosen]
        count, shared = len(primal.params), take_shared_arrays(primal)
        require_common_barriers(primal := with_fences(primal))
        aliases = Aliases(primal)
        written = [
            k for k, v in enumerate(primal.params) if v.type.is_inexact and aliases.is_written(v)
        ]
        carrying = tuple(sorted({*chosen, *written}))
        primal.body.results = [primal.params[k] for k in written]
        primal.result_types = [value.type for value in primal.body.results]
        derivation = Derivation(self.mode, carrying, tuple(range(len(written))), in_place=True)
        thread = with_fences(pipeline.expand(primal, derivation, "thread")[0])
        entry = launch_of(thread, primal, chosen, carrying, self.mode, shared)
        is_reverse = self.mode == "reverse"
        remove_dead_code(entry, scratch=entry.params[:count] if is_reverse else ())

        companions, grid = map(Path, self.keywords)
        inputs = [Input(companions.step("item", k)) for k in range(len(chosen))]
        inputs += [Input(grid.step("item", k // 3).step("item", k % 3)) for k in range(len(LAUNCH))]
        changed = [
            count + k for k, position in enumerate(chosen) if is_reverse or position in written
        ]
        extra = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in self.keywords]
        interface = dataclasses.replace(
            interface,
            parameters=[*interface.parameters, *extra],
            inputs=[*interface.inputs, *inputs],
            written=[*interface.written, *changed],
            shared=[*([] if is_reverse else interface.shared), *changed],
            copied=(),
            grid=grid,
        )
        return dataclasses.replace(program, entry=entry, interface=interface)

    def _position(self, name: str, paths: list[Path], primal: Function) -> int:
        if Path(name) in paths and primal.params[paths.index(Path(name))].type.kind == "f":
            return paths.index(Path(name))
        reason = f"`{name}` is neither a float nor an array of floats"
        raise UnsupportedError(reason, self.loc, "leave it out of argnums")

    def launch(self, signature: inspect.Signature, args: Any, companions: Any, grid: Any) -> None:
        chosen, (given, named) = self._find(lambda: signature, args, {})
        chosen.run(*given, **named, **dict(zip(self.keywords, (companions, grid), strict=True)))

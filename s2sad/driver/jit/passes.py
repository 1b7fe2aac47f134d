"""The passes of Numba's that generated source needs.

It has no closures, array expressions, dead branches or variables that change their type.
"""

from __future__ import annotations

import functools
import importlib
from typing import Any

from numba.core import typed_passes, untyped_passes
from numba.core.compiler import CompilerBase
from numba.core.compiler_machinery import PassManager, register_pass
from numba.np import linalg

from s2sad.driver.jit.libraries import Part, Whole
from s2sad.driver.jit.lowering import QuickLower


class _Remembering:
    """A typing context that answers each question once. Inference asks the same few many times."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._call_type = functools.cache(
            lambda f, args: context.resolve_function_type(f, args, {})
        )
        self.resolve_getattr = functools.cache(context.resolve_getattr)
        self.resolve_setitem = functools.cache(context.resolve_setitem)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords:
            return self._context.resolve_function_type(function, args, keywords)
        return self._call_type(function, tuple(args))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Typing(typed_passes.NopythonTypeInference):  # type: ignore[misc]
    _name = "s2sad_typing"

    def run_pass(self, state: Any) -> Any:
        context, state.typingctx = state.typingctx, _Remembering(state.typingctx)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context


@register_pass(mutates_CFG=False, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "s2sad_lowering"
    lowering_class = QuickLower

    def run_pass(self, state: Any) -> Any:
        kind = Part if state.flags.no_cpython_wrapper else Whole
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().run_pass(state)


# As it loads, Numba would import `scipy.linalg` only to see whether SciPy is installed.
_ensure_blas, linalg.ensure_blas = linalg.ensure_blas, lambda: None
try:
    importlib.import_module("numba.np.arraymath")
finally:
    linalg.ensure_blas = _ensure_blas


class Pipeline(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = PassManager("s2sad")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.RewriteDynamicRaises,
            _Typing,
            typed_passes.IRLegalization,
            _Lowering,
            typed_passes.NoPythonBackend,
        ):
            manager.add_pass(step)
        manager.finalize()
        return [manager]

"""Turns a program into a function that can be called."""

from __future__ import annotations

import re
from types import FunctionType
from typing import Any

from s2sad.driver import cache, faults, pipeline, tracebacks
from s2sad.driver.memory import memory_limit
from s2sad.driver.outside_calls import journal, sites
from s2sad.emit.generate import Generated
from s2sad.errors import UnsupportedError
from s2sad.frontend.program import Program


def generate(program: Program, backend: str) -> Generated:
    if backend != "cuda":
        return pipeline.generate(program, backend)
    from s2sad.driver import cuda_pipeline  # which most users need not load

    return cuda_pipeline.generate(program)


def _compiled(generated: Generated) -> dict[str, Any]:
    from numba.core.errors import NumbaError

    from s2sad.driver.cache import numba_cache

    if numba_cache.is_switched_off():
        hint = 'unset it, or use backend="numpy"'
        raise UnsupportedError("NUMBA_DISABLE_JIT, which switches Numba off", generated.loc, hint)
    try:
        return vars(cache.load_compiled(generated.kernels))
    except NumbaError as error:
        # Its message ends with the line of ours that it was at, below those of any helpers.
        lines = re.findall(
            r'(?:generated\.py|<s2sad generated \w+>)"?,? (?:line |\()(\d+)', str(error)
        )
        places = map(generated.compiled.place_of, map(int, lines)) if generated.compiled else ()
        raise faults.fault(error, next(filter(None, places), generated.loc)) from error


def load(generated: Generated, program: Program) -> FunctionType:
    given = _compiled(generated) if generated.kernels else {}
    given = {name: value for name, value in given.items() if not name.startswith("__")}
    namespace = vars(cache.load_plain(generated.main.text, given | generated.objects))
    namespace.update(UnsupportedError=UnsupportedError, memory_limit=memory_limit)
    namespace[tracebacks.SOURCE] = generated.main
    journal.report_once(namespace)
    if program.host_calls:
        sites.Sites(program).install(namespace)
    function: FunctionType = namespace[generated.name]
    return function

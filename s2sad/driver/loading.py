"""Turns a program into a function that can be called."""

from __future__ import annotations

import re
from types import FunctionType

from s2sad.driver import cache, faults, pipeline
from s2sad.driver.module_globals import own_globals
from s2sad.driver.outside_calls import journal, sites
from s2sad.emit.generate import Generated
from s2sad.emit.unparse import Source
from s2sad.errors import Location, UnsupportedError
from s2sad.frontend.program import Program


def generate(program: Program, backend: str) -> Generated:
    if backend != "cuda":
        return pipeline.generate(program, backend)
    from s2sad.driver import cuda_pipeline  # which most users need not load

    return cuda_pipeline.generate(program)


def _compile(kernels: Source, loc: Location | None) -> None:
    from numba.core.errors import NumbaError

    from s2sad.driver.cache import numba_cache

    if numba_cache.is_switched_off():
        hint = 'unset it, or use backend="numpy"'
        raise UnsupportedError("NUMBA_DISABLE_JIT, which switches Numba off", loc, hint)
    try:
        cache.load_compiled(kernels.text)
    except NumbaError as error:
        # Its message ends with the line of ours that it was at, below those of any helpers.
        lines = re.findall(r'<s2sad generated \w+>"?,? (?:line |\()(\d+)', str(error))
        places = map(kernels.place_of, map(int, lines))
        raise faults.fault(error, next(filter(None, places), loc)) from error


def load(generated: Generated, program: Program) -> FunctionType:
    if kernels := generated.kernels:
        _compile(kernels, generated.loc)
    module = cache.load_plain(
        generated.main.text, generated.objects, kernels.text if kernels else ""
    )
    namespace = vars(module)
    if generated.launched and not namespace["SIMULATED"]:
        from s2sad.driver.cache.cuda_kernels import keep_on_disk

        keep_on_disk(namespace, generated.main.text)
    namespace.update(own_globals(generated.main.place_of))
    journal.report_once(namespace)
    if program.host_calls:
        sites.Sites(program).install(namespace)
    function: FunctionType = namespace[generated.name]
    return function

"""Generated kernels go through the real NVVM and linker, for sm_90. No GPU is needed."""

import importlib.util
import re
from pathlib import Path

import numpy as np
import pytest

import s2sad
import s2sad.cuda
from s2sad.driver.gpu import compile_ptx
from tests.cuda.kernels import KERNELS
from tests.cuda.programs import PROGRAMS
from tests.support.processes import ROOT, run_python

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("numba_cuda") is None, reason="needs the `cuda` extra"
)
SPREAD = ["loop_on_what_it_writes", "stencil_with_a_halo"]
# One has a table of them, and in the other a sum of no terms is a Python float.
WITH_FLOAT64 = ["constant_memory", "pairs_within_reach"]


def as_float32(args):
    is_narrowed = [isinstance(arg, np.ndarray) and arg.dtype.kind == "f" for arg in args]
    return [a.astype(np.float32) if n else a for a, n in zip(args, is_narrowed, strict=True)]


def generated(derivative, args):
    return derivative._specialiser.for_cuda(derivative._call_like(args, {}))


def module_for(name):
    if name in PROGRAMS:
        f, argnums, arguments = PROGRAMS[name]
        return generated(s2sad.value_and_grad(f, argnums), arguments(np.float32))
    kernel, _, argnums, args = KERNELS[name]
    narrow = [np.float32(arg) if type(arg) is float else arg for arg in as_float32(args)]
    return s2sad.cuda.adjoint(kernel, argnums)._generate(tuple(narrow))


def widens(ptx):
    """Trigonometry reduces its range in float64 by itself, but converts no float32 for that."""
    has_trigonometry = "0d3BF921FB54442D19" in ptx  # pi / 2**65
    return bool(re.search(r"cvt\.f64\.f32" if has_trigonometry else r"\.f64", ptx))


def spilled_bytes(ptx):
    from cuda.core import Linker, LinkerOptions, ObjectCode

    options = LinkerOptions(arch="sm_90", verbose=True, no_cache=True)
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    linker.link("cubin")
    (stores,) = re.findall(r"(\d+) bytes spill stores", linker.get_info_log())[:1]
    return int(stores)


def test_float32_kernels_have_no_float64(pytestconfig):
    every = [name for name in (*PROGRAMS, *KERNELS) if name not in WITH_FLOAT64]
    names = every if pytestconfig.getoption("compile_all") else SPREAD
    modules = list(map(module_for, names))
    wide = [
        (name, kernel)
        for name, module, texts in zip(names, modules, compile_ptx(modules, (9, 0)), strict=True)
        for (kernel, _), ptx in zip(module.launched, texts, strict=True)
        if widens(ptx) or ".entry" not in ptx
    ]
    assert wide == []


@pytest.mark.exhaustive
def test_the_benchmarks_kernels_do_not_spill(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    cases = importlib.import_module("gpu_cases").CASES
    modules = [
        generated(s2sad.value_and_grad(case.objective, case.argnums), case.toy_inputs())
        for case in cases.values()
    ]
    for case, texts in zip(cases.values(), compile_ptx(modules, (9, 0)), strict=True):
        assert list(map(spilled_bytes, texts)) == [0] * len(texts), case.objective
        if case.toy_inputs()[0].dtype == np.float32:
            assert not any(map(widens, texts)), case.objective


def test_helpers_and_device_functions_compile():
    """Those that no generated module lists, since only a call shows whether they are needed."""
    run_python(Path(__file__).with_name("compile_helpers.py"), NUMBA_ENABLE_CUDASIM=0)


@pytest.mark.exhaustive
def test_the_command_line_prints_ptx(tmp_path):
    (tmp_path / "model.py").write_text("def squares(x):\n    return x * x\n")
    words = ["dump", "model.py:squares", "--args", "float32[:]", "--stage", "ptx"]
    ptx = run_python("-m", "s2sad", *words, cwd=tmp_path)
    assert ".target sm_90" in ptx and ".entry" in ptx and not widens(ptx)

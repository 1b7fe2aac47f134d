"""Every case on the NumPy backend, and a fixed spread compiled (all, with `--compile-all`)."""

import importlib
import pkgutil
import re
import zlib
from pathlib import Path

import pytest

import s2sad
from tests import cases
from tests.support.checks import assert_case_is_right, unless_refused

# Cases may evaluate a singular branch and discard it, and need not all compile.
pytestmark = pytest.mark.filterwarnings(
    "ignore::RuntimeWarning", "ignore::s2sad.errors.FallbackWarning"
)

# One case in so many is compiled. The sparser files take several times as long for each.
COMPILED_SHARE, CUDA_SHARE = 5, 8
SPARSER = {
    "laziness": 10,
    "numpy_ops": 48,
    "linalg_special": 64,
    "programs": 64,
    "more_programs": 64,
}
BY_NAME = {
    f"{module.name}.{case.name}": case
    for module in pkgutil.iter_modules(cases.__path__)
    for case in getattr(importlib.import_module(f"{cases.__name__}.{module.name}"), "CASES", ())
}


def backends_for(name, compile_all):
    # A hash of the name, so that adding a case does not change which others are compiled.
    share = 1 if compile_all else SPARSER.get(name.partition(".")[0], COMPILED_SHARE)
    compiled = zlib.crc32(name.encode()) % share == 0
    return {
        "compiled": ["numpy", *["numba"] * compiled],
        "right": ["auto" if compiled else "numpy"],
        "either": ["numpy", *["auto"] * compiled, *["numba"] * compile_all],
        "refused": ["auto"],
    }[BY_NAME[name].outcome]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_on_cuda:
        share = 1 if metafunc.config.getoption("compile_all") else CUDA_SHARE
        names = [name for name in BY_NAME if name.startswith("numpy_ops.")]
        return metafunc.parametrize(
            "name", [n for n in names if zlib.crc32(n.encode()) % share == 0]
        )
    outcomes = {
        test_gradient_is_right: ("compiled", "right"),
        test_gradient_is_right_or_refused: ("either",),
        test_refusal_names_the_line: ("refused",),
    }[metafunc.function]
    runs = [
        pytest.param(case, backend, id=f"{name}-{backend}")
        for name, case in BY_NAME.items()
        if case.outcome in outcomes
        for backend in backends_for(name, metafunc.config.getoption("compile_all"))
    ]
    metafunc.parametrize(("case", "on"), runs)


def test_gradient_is_right(case, on):
    assert_case_is_right(case, on)


def test_gradient_is_right_or_refused(case, on):
    with unless_refused(case.reason):
        assert_case_is_right(case, on)


def test_refusal_names_the_line(case, on):
    place = f"{Path(case.fn.__code__.co_filename).name}:{case.refused_line()}"
    with pytest.raises(s2sad.S2sadError, match=re.escape(place) + r"\b") as caught:
        s2sad.grad(case.fn, argnums=case.argnums, backend=on)(*case.fresh_args())
    assert case.reason in caught.value.reason


def test_on_cuda(name, quick_turns):
    try:
        assert_case_is_right(BY_NAME[name], "cuda")
    except s2sad.UnsupportedError as error:
        assert error.reason.startswith("CUDA cannot") and error.location.file.endswith(
            "numpy_ops.py"
        )

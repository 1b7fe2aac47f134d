"""Other processors, other versions of Python, and Numba's own settings."""

import re
import runpy
import sys

import llvmlite.binding as llvm
import numpy as np
import pytest
from numba import prange
from numba.core import codegen, config
from numpy.testing import assert_allclose

import s2sad
from s2sad.cli.main import main
from tests.support.processes import run_python


def uses_every_helper(x, a):
    y = np.tanh(a @ x) + np.sin(x) * np.exp(x) + np.log1p(x * x) ** 1.7
    for i in prange(len(y)):
        y[i] = np.sin(y[i])
    s = np.max(y)
    while s < 100.0:
        s = s * s + np.cos(s)
    return s + np.sum((a @ a) * y)


@pytest.mark.exhaustive
def test_compiled_code_builds_for_arm(tmp_path):
    """In another process, since LLVM ends one on an instruction that it cannot select."""
    said = run_python("-m", __name__, S2SAD_CACHE_DIR=tmp_path, NUMBA_NUM_THREADS=2)
    assert {"must_stop", "pthread_create", "realloc", "mend_sin", "llvm.fmuladd"} <= {*said.split()}


def build_for_arm():
    modules, add = [], codegen.CPUCodeLibrary.add_ir_module

    def keep(library, module):
        modules.append(re.sub(r"(?m)^target .*", "", str(module)))
        add(library, module)

    codegen.CPUCodeLibrary.add_ir_module = keep
    s2sad.grad(uses_every_helper, (0, 1), backend="numba")(np.ones(9), np.eye(9))
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for triple in ("aarch64-unknown-linux-gnu", "arm64-apple-darwin"):
        machine = llvm.Target.from_triple(triple).create_target_machine(opt=0)
        for text in modules:
            machine.emit_object(llvm.parse_assembly(text))
    print(*set(re.findall(r'@"?(mend_sin|llvm\.\w+|\w+)', "".join(modules))))


ANNOTATED = """
import dataclasses
import typing

import s2sad

if typing.TYPE_CHECKING:
    from somewhere import Number


@dataclasses.dataclass
class Pair:
    first: Number
    second: Number = 2.0


def cube(x: Number) -> Number:
    return x**3


class Scaled:
    def __call__(self, x: Number.Real, n: int = 2) -> Number:
        def twice(y: Number) -> Number:
            return n * y

        pair: Pair[Number] = Pair(x)
        return twice(pair.first * pair.second) + s2sad.grad(cube, "x")(x=x)
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Python evaluates annotations at once")
def test_annotations_may_name_what_is_not_imported(tmp_path, capsys):
    (path := tmp_path / "annotated.py").write_text(ANNOTATED)
    found = runpy.run_path(str(path))
    df = s2sad.grad(found["Scaled"](), backend="numpy")
    assert df(1.0) == 10.0
    assert "x: 'Number.Real'" in repr(df)
    s2sad.check_grad(found["cube"], 2.0, backend="numpy")
    main(["dump", f"{path}:cube"])
    assert "def grad_cube" in capsys.readouterr().out


def square_until(x):
    while x < 100.0:
        x = x * x
    return x


def differences(x):
    return x[1:] * x[:-1]


JIT_OFF = """
import numpy as np, pytest, s2sad
from tests.driver.test_platforms import differences, square_until

with pytest.warns(s2sad.FallbackWarning, match="NUMBA_DISABLE_JIT"):
    assert s2sad.grad(square_until)(2.0) == 1024.0
    found = s2sad.jacobian(differences, sparse=True)(np.arange(3.0))
assert found.toarray().tolist() == [[1, 0, 0], [0, 2, 1]]
with pytest.raises(s2sad.UnsupportedError, match="test_platforms.py.*NUMBA_DISABLE_JIT"):
    s2sad.grad(square_until, backend="numba")(2.0)
print(s2sad.grad(square_until).compile(1.0)(2.0))
"""


def test_numba_may_be_switched_off():
    assert run_python("-c", JIT_OFF, NUMBA_DISABLE_JIT=1) == "1024.0"


def test_numbas_cache_locators_are_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path))
    config.reload_config()
    monkeypatch.setattr(config, "CACHE_LOCATOR_CLASSES", "InTreeCacheLocator", raising=False)
    assert_allclose(s2sad.grad(square_until, backend="numba")(2.0), 1024.0)
    assert list(tmp_path.rglob("*.pickle")) and not list(tmp_path.rglob("__pycache__"))
    assert config.CACHE_LOCATOR_CLASSES == "InTreeCacheLocator"


if __name__ == "__main__":
    build_for_arm()

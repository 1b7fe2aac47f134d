"""The command line, as a user meets it. Dumped source is run, and compared with calculus."""

import math
import os
import runpy
import sys

import numpy as np
import pytest

from s2sad.cli import arguments
from s2sad.cli.main import main
from tests.support.processes import run_python

MODEL = """\
import math, struct
import numpy as np
from s2sad import grad

print("loading")
RATE = 0.5

def power(x: float, n: int) -> float:
    y = 1.0
    for _ in range(n):
        y *= x
    return y

def norm2(v, k):
    return k * np.sum(v * v)

@grad
def wave(t):
    return math.sin(t)

def packed(x):
    return struct.unpack("d", struct.pack("d", x))[0]

def jump(x):
    return x + 1.0 if x > 1.0 else x

def root(x):
    return math.sqrt(x)

if __name__ == "__main__":
    raise SystemExit("the main block ran")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "broken.py").write_text("x = 1\ny = x / 0\n")
    (tmp_path / "plain.py").write_text("def only(x):\n    return x\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("S2SAD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in list(sys.modules):
        if name.rstrip("_") in ("model", "broken", "plain"):
            del sys.modules[name]


@pytest.fixture
def run(capsys):
    def run(*words):
        try:
            status = main(words)
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run


def defined_by(source):
    namespace = {}
    exec(source, namespace)
    return namespace


@pytest.mark.parametrize("target", ["model.py:power", "model:power"])
def test_dump_reads_annotations(run, target):
    status, out, err = run("dump", target)
    assert (status, err) == (0, "loading\n")
    assert defined_by(out)["grad_power"](2.0, 5) == 80.0


def test_dump_to_a_file(run):
    words = ["model.py:norm2", "--args", "float64[:], float", "--wrt", "k,v", "-o", "out.py"]
    assert run("dump", *words)[:2] == (0, "")
    d_k, d_v = runpy.run_path("out.py")["grad_norm2"](np.array([1.0, 2.0]), 3.0)
    assert (d_k, d_v.tolist()) == (5.0, [6.0, 12.0])


def test_dump_of_a_whole_file(run):
    assert defined_by(run("dump", "model.py")[1])["grad_wave"](0.5) == math.cos(0.5)


@pytest.mark.parametrize(
    ("options", "expected"),
    [("--mode forward", "def jvp_power"), ("--stage ssa", "float"), ("--backend numba", "njit")],
)
def test_dump_options(run, options, expected):
    status, out, _ = run("dump", "model.py:power", *options.split())
    assert status == 0 and expected in out


def test_dump_has_colour_only_on_a_terminal_that_wants_it(run, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[" not in run("dump", "model.py")[1]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "\x1b[" in run("dump", "model.py")[1]
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[" not in run("dump", "model.py")[1]


def test_refusal_points_at_the_line(run):
    status, out, err = run("dump", "model.py:packed")
    assert (status, out) == (1, "") and "model.py:22" in err


@pytest.mark.parametrize(
    ("words", "expected_status", "expected"),
    [
        (["model.py:norm2", "--at", "[1, 2], 3.0", "--wrt", "v,k"], 0, "3 entries"),
        (["model.py:power", "--at", "-1.5,3"], 0, "agrees"),
        (["model.py:jump", "--at", "1.0"], 1, "disagrees"),
        (["model.py:root", "--at", "-1.0"], 1, "ValueError"),
    ],
)
def test_check(run, words, expected_status, expected):
    status, out, err = run("check", *words)
    assert status == expected_status and expected in (err if status else out)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", "COMMAND"),
        ("dump absent.py:f", "absent.py"),
        ("dump absent.module:f", "absent"),
        ("dump model.py:powr", "did you mean power"),
        ("dump model.py:RATE", "not a function"),
        ("dump plain.py", "only"),
        ("dump broken.py:f", "broken.py:2: ZeroDivisionError"),
        ("dump model.py:power --wrt z", "x, n"),
        ("dump model.py:power --args float", "missing"),
        ("dump model.py:power --args double,int", "double"),
        ("dump model.py:power --args float64[3],int", "float64[3]"),
        ("dump model.py:power --args float[,", "comma-separated"),
        ("dump model.py:power -o absent/out.py", "cannot write"),
        ("check model.py:power --at print(1),2", "literals"),
        ("check model.py:power --at 1,2,3", "too many"),
    ],
)
def test_wrong_usage_is_explained(run, command, expected):
    status, out, err = run(*command.split())
    assert (status, out) == (2, "") and expected in err


def test_types_become_examples():
    matrix, count, (scale,) = arguments.examples_of_types("float32[:, :], int, (float64,)")
    assert (matrix.dtype, matrix.ndim, matrix.flags.c_contiguous) == (np.float32, 2, True)
    assert (type(count), type(scale)) == (int, np.float64)


def test_cache_info_and_clear(run):
    # In a new process, since this one may already hold the compiled code and store nothing.
    run_python("-m", "s2sad", "check", "model.py:root", "--at", "2.0", cwd=os.getcwd())
    assert os.listdir("cache")
    assert os.environ["S2SAD_CACHE_DIR"] in run("cache", "info")[1]
    assert run("cache", "clear")[0] == 0
    assert not os.listdir("cache")


def test_runs_as_a_module():
    assert "examples:" in run_python("-m", "s2sad", "dump", "--help")

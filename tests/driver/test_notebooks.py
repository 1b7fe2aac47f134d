"""What a person at a notebook, a debugger or a terminal sees."""

import html
import io
import pdb
import re
import sys
import threading
import tomllib

import numpy as np
import pytest

import s2sad
from s2sad.driver import compiling, pipeline
from tests.support.processes import ROOT, run_python

SESSION = r"""
from IPython.core.interactiveshell import InteractiveShell

shell = InteractiveShell.instance(colors="nocolor")
for cell in (
    "import numpy as np, s2sad",
    "def inner(x):\n    return x[1] ** 2",
    "@s2sad.grad(backend='numpy')\ndef df(x):\n    return 3 * inner(x)",
    "print(df(np.ones(2)))",
    "def inner(x):\n    return x[1] ** 3",
    "print(df(np.ones(2)))",
    "df",
    "print(sorted(shell.display_formatter.format(df)[0]))",
    "df(np.ones(1))",
):
    shell.user_ns["shell"] = shell
    shell.run_cell(cell, store_history=True)
"""


def second(x):
    return x[1] ** 2


def test_a_session_in_ipython(tmp_path):
    pytest.importorskip("IPython")
    shown = run_python("-c", SESSION, IPYTHONDIR=tmp_path)
    in_order = [
        "[0. 6.]",
        "[0. 9.]",
        "def grad_df(x):",
        "['text/html', 'text/plain']",
        "<s2sad generated",
        "return 3 * inner(x)",
        "return x[1] ** 3",
        "IndexError: index 1",
    ]
    assert re.search(".*".join(map(re.escape, in_order)), shown, re.DOTALL), shown


def test_html_is_the_source_in_colour_once_the_types_are_known():
    derivative = s2sad.grad(second, backend="numpy")
    assert "Call it once" in derivative._repr_html_()
    derivative(np.ones(2))
    page = derivative._repr_html_()
    assert html.unescape(re.sub("<[^>]*>", "", page)).strip() == derivative.source().strip()
    assert len(set(re.findall(r"color: #\w+", page))) > 3


def test_pdb_lists_the_generated_lines_above_the_users():
    with pytest.raises(IndexError) as caught:
        s2sad.grad(second, backend="numpy")(np.ones(1))
    shown = io.StringIO()
    debugger = pdb.Pdb(stdin=io.StringIO("list\nup\nlist\np x\nq\n"), stdout=shown, readrc=False)
    debugger.reset()
    debugger.interaction(None, caught.tb)
    in_order = r"-> return x\[1\] \*\* 2.*s2sad generated.*# return x\[1\].*array\(\[1\.\]\)"
    assert re.search(in_order, shown.getvalue(), re.DOTALL), shown.getvalue()


@pytest.mark.parametrize(("is_terminal", "is_slow"), [(True, True), (True, False), (False, True)])
def test_a_slow_compile_says_so_on_a_terminal(is_terminal, is_slow, monkeypatch):
    stream, generate = io.StringIO(), pipeline.generate
    stream.isatty = lambda: is_terminal

    def slowly(*args):
        for thread in threading.enumerate():
            if is_slow and isinstance(thread, threading.Timer):
                thread.join()
        return generate(*args)

    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(compiling, "_PATIENCE", 0.0 if is_slow else 3600.0)
    monkeypatch.setattr(pipeline, "generate", slowly)
    s2sad.grad(second, backend="numpy")(np.ones(2))
    assert stream.getvalue().count("compiling second (test_notebooks.py") == (
        is_terminal and is_slow
    )


def test_the_package_declares_its_types():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    assert "py.typed" in settings["package-data"]["s2sad"] and (ROOT / "s2sad/py.typed").exists()


def test_importing_loads_nothing_heavy():
    script = "import sys, s2sad, s2sad.interop; print(*sys.modules)"
    heavy = {"dask", "gast", "jax", "numba", "pandas", "pygments", "scipy", "torch"}
    assert heavy.isdisjoint(run_python("-c", script).split())

"""The survey's verdicts, on toy cases that need no other package."""

import json
import subprocess
import sys
from pathlib import Path

TOYS = """
import os

import numpy as np

import s2sad
from survey import Case

steep = s2sad.custom_vjp(lambda x: x * x, lambda g, out, x: (2.001 * g * x,))
fatal = s2sad.custom_vjp(lambda x: x * x, lambda g, out, x: (g * np.ones(2)[int(x)],))
hidden = eval("lambda x: x * x")

CASES = {
    "right": Case(lambda x, k: {"a": k * np.sin(x), "b": (k * k, 3)}, np.array([0.3, 2.0]), 1e-6),
    "wrong": Case(steep, 1.5),
    "refused": Case(hidden, 1.5),
    "crashed": Case(fatal, 2.5),
    "died": Case(lambda x: os._exit(3), 1.5),
    "kink": Case(lambda x: x + abs(x - 1.5), 1.5),
}
"""


def test_verdicts_are_told_apart(tmp_path):
    (tmp_path / "toy.py").write_text(TOYS)
    saved = tmp_path / "verdicts.json"
    options = ["--cases", tmp_path, "--backend", "numpy", "--json", saved, "--markdown"]

    done = subprocess.run(
        [sys.executable, "-m", "survey", *options],
        capture_output=True,
        text=True,
        cwd=Path(__file__).parents[2],
    )

    assert done.returncode == 1, done.stderr
    cases = json.loads(saved.read_text())["cases"]
    assert {name: verdict["status"] for name, verdict in cases.items()} == {
        "toy.right": "uncompiled",
        "toy.wrong": "wrong",
        "toy.refused": "refused",
        "toy.crashed": "crashed",
        "toy.died": "crashed",
        "toy.kink": "bad case",
    }
    assert "| toy | 6 | 0 | 1 | 1 | 2 | 1 | 0 | 1 |" in done.stdout

"""The benchmark's summary, from made-up measurements. Nothing is timed."""

import json
import subprocess
import sys
from pathlib import Path

RUN = Path(__file__).parents[2] / "benchmarks" / "run.py"


def timed(**seconds):
    keys = ("first_s", "min_s", "median_s", "first_mb", "steady_mb")
    return {tool: {"status": "ok", **dict.fromkeys(keys, s)} for tool, s in seconds.items()}


def test_summary_judges_only_what_was_measured_and_right(tmp_path):
    cases = {
        "wave": timed(s2sad=1, jax=2, torch=9, hand=1),
        "gmm": timed(s2sad=1, jax=9, torch=4, hand=1),
        "elementwise": timed(s2sad=1, jax=8, torch=8, hand=1),
        "mlp": timed(s2sad=4, jax=3, torch=2),
        "rosenbrock": timed(s2sad=1, torch=10) | {"jax": {"status": "wrong", "detail": "NaN"}},
    }
    grown = {"wave": timed(s2sad=20, hand=10), "gmm": timed(s2sad=10, hand=10)}
    saved = tmp_path / "results.json"
    saved.write_text(json.dumps({"setup": {"scale": 1}, "cases": cases, "grown": grown}))

    command = [sys.executable, RUN, "--load", saved, "--markdown"]
    done = subprocess.run(command, capture_output=True, text=True)

    assert done.returncode == 1, done.stderr
    for row in (
        "array workloads, mean | 4 | 1.5 or more | met |",
        "mlp | 0.5 | 1 or more | missed |",
        "rosenbrock (latency) | 10 | 8 or more | incomplete (0 of 1)",
        "loop workloads, mean | - | 3.2 or more | not measured |",
        "growth of time at 10x, s2sad / hand, worst | 2 (wave) |",
        "rosenbrock, jax: wrong: NaN",
    ):
        assert row in done.stdout

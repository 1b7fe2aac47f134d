"""Measure a case, each variant in a process of its own, and keep only right answers."""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Collection
from pathlib import Path

from cases import Case
from measure import TORCH_LIMIT_S

# Lets XLA compile a loop over little data into one kernel, not one dispatch per operation.
XLA_FLAGS = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=65536"


def launch(name: str, variant: str, scale: float, timeout: float) -> dict:
    """Run ``measure.py`` in a fresh process with empty caches."""
    with tempfile.TemporaryDirectory(prefix="s2sad-bench-") as scratch:
        output = Path(scratch, "result.pickle")
        env = {"XLA_FLAGS": XLA_FLAGS, **os.environ}
        for variable in ("S2SAD_CACHE_DIR", "NUMBA_CACHE_DIR"):
            env[variable] = tempfile.mkdtemp(dir=scratch)
        script = Path(__file__).with_name("measure.py")
        command = [sys.executable, script, name, variant, str(scale), output]
        try:
            done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout)
        except subprocess.TimeoutExpired:
            return {"status": "timeout", "detail": f"over {timeout:g} s"}
        if variant == "torch" and done.returncode == -signal.SIGALRM:
            return {"status": "skipped", "detail": f"one gradient takes over {TORCH_LIMIT_S} s"}
        if done.returncode != 0:
            print(done.stderr, file=sys.stderr)
            last = done.stderr.strip().splitlines()[-1:] or [f"exit status {done.returncode}"]
            return {"status": "error", "detail": last[0][:100]}
        return pickle.loads(output.read_bytes())


def benchmark(case: Case, tools: Collection[str], scale: float, timeout: float) -> dict:
    """The results of the variants of `case` that belong to `tools`."""
    variants = [variant for variant, tool in case.variants.items() if tool in tools]
    results, reference, trusted = {}, None, None
    for variant in sorted(variants, key=lambda variant: variant == "s2sad"):  # others judge s2sad
        print(f"{case.name}: {variant}, scale {scale:g}", file=sys.stderr, flush=True)
        result = launch(case.name, variant, scale, timeout)
        if result["status"] == "ok":
            outputs = result.pop("outputs")
            reference = reference or launch(case.name, "reference", scale, timeout)
            if reference["status"] != "ok":
                result = {"status": "unchecked", "detail": f"reference: {reference['detail']}"}
            elif fault := next(case.faults(variant, outputs, reference, trusted), None):
                result = {"status": "wrong", "detail": fault}
            else:
                trusted = trusted or outputs[0][1]
        results[variant] = result
    return results

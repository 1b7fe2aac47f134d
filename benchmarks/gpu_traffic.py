"""Count what one gradient asks of a GPU: launches, waits by the host, and bytes moved.

It needs no GPU: each case runs at toy size in the simulator. A kernel is taken to move each array
that it reads once, and each that it writes once, as if the caches held a stencil's neighbours.
Arrays of a few entries, which hold sums and reports of failure, are left out. `least` is what the
case's own note in gpu_cases.py derives.
"""

import ast
import collections
import os
import sys

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # before Numba is imported

from gpu_cases import CASES
from numba import cuda

import s2sad

FEW_ENTRIES = 4
# Kernels of the runtime whose accesses are in helpers: how often each array argument moves.
KNOWN = {"tiled_product": {0: 1, 2: 1, 4: 1}, "copy_entries": {0: 1, 1: 1}}


def passes_over_arguments(kernel):
    read, written = set(), set()
    for node in ast.walk(kernel):
        match node:
            case ast.Subscript(ast.Name(name), _, context):
                (read if isinstance(context, ast.Load) else written).add(name)
            case ast.AugAssign(ast.Subscript(ast.Name(name))):
                read.add(name)
            case ast.Call(callee, [ast.Name(name), *_]) if "atomic" in ast.unparse(callee):
                read.add(name)
                written.add(name)
    names = (arg.arg for arg in kernel.args.args)
    return {k: (name in read) + (name in written) for k, name in enumerate(names)}


def count(case, args):
    derivative = s2sad.value_and_grad(case.objective, case.argnums)
    source, module, counts = derivative.source(*args, backend="cuda"), {}, collections.Counter()
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    passes = {node.name: passes_over_arguments(node) for node in functions} | KNOWN
    exec(source, module)

    class Counting(module["Device"]):
        def launch(self, kernel, threads, *given):
            counts["launches"] += 1
            for k, times in passes[kernel.fn.__name__].items():
                entries = getattr(given[k], "data", None) if times else None
                if getattr(entries, "size", 0) > FEW_ENTRIES:
                    counts["bytes"] += times * entries.size * entries.dtype.itemsize
            super().launch(kernel, threads, *given)

        def to_host(self, data):
            counts["waits"] += 1
            return super().to_host(data)

    module["Device"] = Counting
    on_device = [cuda.to_device(arg) if hasattr(arg, "ndim") else arg for arg in args]
    module[f"value_and_grad_{case.objective.__name__}"](*on_device)
    return counts


def main():
    sys.setswitchinterval(2e-5)  # the simulator's threads wait for each other by polling
    print("".join(f"{cell:15}" for cell in ("case", "launches", "least", "waits", "bytes / least")))
    for name in sys.argv[1:] or CASES:
        case = CASES[name]
        args = (case.counted_inputs or case.toy_inputs)()
        counts = count(case, args)
        moved = f"{counts['bytes'] / case.traffic(*args):.2f}" if case.traffic else "-"
        cells = name, counts["launches"], case.launches(*args), counts["waits"], moved
        print("".join(f"{cell!s:15}" for cell in cells).rstrip(), flush=True)


if __name__ == "__main__":
    main()

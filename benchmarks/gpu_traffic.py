"""Count what one gradient asks of a GPU: launches, waits by the host, and bytes moved.

It needs no GPU. A kernel is taken to move each array that it reads once, and each that it writes
once, as if the caches held a stencil's neighbours; of a tape it moves an entry for each thread.
Bytes are counted at full size with the kernels left unrun, in the cases that memory bounds. The
others run at toy size in the simulator. `least` is what gpu_cases.py derives for each.
"""

import ast
import collections
import os
import sys

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # before Numba is imported

from gpu_cases import CASES
from numba import cuda

import s2sad

# Kernels of the runtime whose accesses are in helpers: how often each array argument moves.
KNOWN = {"tiled_product": {0: 1, 2: 1, 4: 1}, "copy_entries": {0: 1, 1: 1}}


def passes_over_arguments(kernel, args):
    """How often each is read or written. A branch on an argument goes the way that it says."""
    given = dict(zip((arg.arg for arg in kernel.args.args), args, strict=False))
    read, written, waiting = set(), set(), [kernel]
    while waiting:
        match node := waiting.pop():
            case ast.If(ast.Name(name), then, otherwise) if name in given:
                waiting += then if given[name] else otherwise
                continue
            case ast.Subscript(ast.Name(name), _, context):
                (read if isinstance(context, ast.Load) else written).add(name)
            case ast.AugAssign(ast.Subscript(ast.Name(name))):
                read.add(name)
            case ast.Call(callee, [ast.Name(name), *_]) if "atomic" in ast.unparse(callee):
                read.add(name)
                written.add(name)
        waiting += ast.iter_child_nodes(node)
    return {k: (name in read) + (name in written) for k, name in enumerate(given)}


def count(case, args):
    derivative = s2sad.value_and_grad(case.objective, case.argnums)
    source, module, counts = derivative.source(*args, backend="cuda"), {}, collections.Counter()
    kernels = {node.name: node for node in ast.parse(source).body if hasattr(node, "name")}
    exec(source, module)

    class Counting(module["Device"]):
        def launch(self, kernel, threads, *given):
            counts["launches"] += 1
            name = kernel.fn.__name__
            for k, times in (
                KNOWN.get(name) or passes_over_arguments(kernels[name], given)
            ).items():
                if times and case.traffic:
                    entries = given[k].data
                    count = 1 if isinstance(threads, tuple) else threads
                    moved = count if entries.size > 2 * count else entries.size
                    counts["bytes"] += times * moved * entries.dtype.itemsize
            if not case.traffic:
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
        args = case.inputs() if case.traffic else case.toy_inputs()
        counts = count(case, args)
        moved = f"{counts['bytes'] / case.traffic(*args):.3f}" if case.traffic else "-"
        cells = name, counts["launches"], case.launches(*args), counts["waits"], moved
        print("".join(f"{cell!s:15}" for cell in cells).rstrip(), flush=True)


if __name__ == "__main__":
    main()

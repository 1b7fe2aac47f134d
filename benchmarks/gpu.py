"""Time value and gradient on a GPU: s2sad, JAX (jit) and eager PyTorch, each in its own process.

Inputs are on the device before the clock starts, and results stay there. A time is the shortest of
several calls, each awaited. Every result must match s2sad's on the CPU. For a case that is bound
by memory, `of copy` is the fewest bytes that it must move, per second, as a share of what a plain
copy on the device moves.

The aims: 70% of a copy on those cases, and ahead of both peers on the loops (lennard_jones and
first_passage). A peer that is not installed, or that finds no GPU, shows as `absent`.

With --toy the sizes are tiny, s2sad runs in the simulator and the peers on the CPU. That shows
that the benchmark works; its times mean nothing.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import time

import numpy as np

TOOLS = ("s2sad", "jax", "torch")
COPY = "copy"


def prepare_s2sad(case, args, toy):
    from numba import cuda

    import s2sad

    derivative = s2sad.value_and_grad(case.objective, case.argnums, backend="cuda")
    args = [cuda.to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    return lambda: derivative(*args), lambda _: cuda.synchronize(), lambda x: x.copy_to_host()


def prepare_jax(case, args, toy):
    from workloads._support import load_jax

    jax, _ = load_jax()
    if jax.default_backend() == "cpu" and not toy:
        return None
    static = [k for k, arg in enumerate(args) if isinstance(arg, int)]
    args = [arg if k in static else jax.device_put(arg) for k, arg in enumerate(args)]
    derivative = jax.jit(jax.value_and_grad(case.ports["jax"], case.argnums), static_argnums=static)
    return lambda: derivative(*args), jax.block_until_ready, np.asarray


def prepare_torch(case, args, toy):
    import torch

    if not torch.cuda.is_available() and not toy:
        return None
    device = "cpu" if toy else "cuda"
    args = [
        torch.tensor(arg, device=device) if isinstance(arg, np.ndarray) else arg for arg in args
    ]
    wanted = [args[k].requires_grad_() for k in case.argnums]

    def call():
        value = case.ports["torch"](*args)
        return value.detach(), torch.autograd.grad(value, wanted)

    return call, lambda _: toy or torch.cuda.synchronize(), lambda x: x.cpu().numpy()


def shortest_time(call, wait, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        wait(call())
        times.append(time.perf_counter() - start)
    return min(times)


def measure_copy(toy):
    from numba import cuda

    source, target = (cuda.device_array(8 if toy else 2**27) for _ in range(2))
    seconds = shortest_time(lambda: target.copy_to_device(source), lambda _: cuda.synchronize(), 10)
    return {"seconds": seconds, "bytes": 2 * source.nbytes}


def measure(name, tool, toy):
    from gpu_cases import CASES

    import s2sad

    case = CASES[name]
    args = case.toy_inputs() if toy else case.inputs()
    prepared = globals()[f"prepare_{tool}"](case, args, toy)
    if prepared is None:
        return {}
    call, wait, to_host = prepared
    value, gradients = call()
    on_cpu = s2sad.value_and_grad(case.objective, case.argnums, backend="numpy" if toy else "numba")
    want, slopes = on_cpu(*args)
    tolerance = 1e-2 if args[0].dtype == np.float32 else 1e-7
    pairs = [(float(value), want), *zip(map(to_host, gradients), slopes, strict=True)]
    if not all(np.linalg.norm(got - own) <= tolerance * np.linalg.norm(own) for got, own in pairs):
        raise SystemExit("its result differs from the CPU's")
    seconds = shortest_time(call, wait, 1 if toy else 10)
    return {"seconds": seconds, "bytes": case.traffic and case.traffic(*args)}


def in_a_process(name, tool, toy):
    """JAX takes most of the device's memory for itself, so the tools cannot share a process."""
    if importlib.util.find_spec(tool) is None:
        return {}
    command = [sys.executable, __file__, name, "--tools", tool, "--child", *["--toy"] * toy]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        return {"error": done.stderr.strip()[-600:]}
    return json.loads(done.stdout.splitlines()[-1])


def row(name, results, copy_rate):
    cells = [
        "ERROR" if "error" in result else f"{1e3 * result['seconds']:.3g}" if result else "absent"
        for result in results.values()
    ]
    own = results.get("s2sad", {})
    peers = [
        each["seconds"] for tool, each in results.items() if tool != "s2sad" and "seconds" in each
    ]
    lead = f"{min(peers) / own['seconds']:.2f}" if peers and "seconds" in own else "-"
    share = f"{own['bytes'] / own['seconds'] / copy_rate:.0%}" if own.get("bytes") else "-"
    return [name, *cells, lead, share]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="cases; default: all")
    parser.add_argument("--tools", default=",".join(TOOLS), help="default: %(default)s")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, in the simulator")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["NUMBA_ENABLE_CUDASIM"] = str(int(options.toy))  # before Numba is imported
    from gpu_cases import CASES

    names, tools, toy = options.names or list(CASES), options.tools.split(","), options.toy
    if options.child:
        sys.setswitchinterval(2e-5)  # the simulator's threads wait for each other by polling
        print(json.dumps(measure_copy(toy) if names == [COPY] else measure(*names, *tools, toy)))
        return 0
    if unknown := {*names} - {*CASES} | {*tools} - {*TOOLS}:
        parser.error(f"unknown case or tool: {', '.join(sorted(unknown))}")
    copy = in_a_process(COPY, "s2sad", toy)
    if "error" in copy:
        print(f"{copy['error']}\nThere is no GPU to use; --toy needs none.", file=sys.stderr)
        return 1
    rate, errors = copy["bytes"] / copy["seconds"], []
    print(f"A copy on the {'simulator' if toy else 'device'} moves {rate / 1e9:.3g} GB/s.\n")
    header = ["case", *(f"{tool} ms" for tool in tools), "peer / s2sad", "of copy"]
    print("".join(f"{cell:15}" for cell in header).rstrip())
    for name in names:
        results = {tool: in_a_process(name, tool, toy) for tool in tools}
        errors += [
            f"{name}, {t}: {each['error']}" for t, each in results.items() if "error" in each
        ]
        print("".join(f"{cell:15}" for cell in row(name, results, rate)).rstrip(), flush=True)
    print(*errors, sep="\n", file=sys.stderr)
    return int(bool(errors))


if __name__ == "__main__":
    sys.exit(main())

"""Compiles generated kernels with numba-cuda-mlir, which is to take numba-cuda's place.

    python -m tests.cuda.successor OTHER_PYTHON

The two cannot share an environment, so the other interpreter is given the modules as text.
"""

import json
import subprocess
import sys
import types


def write_modules(other_python):
    from tests.cuda.test_ptx import KERNELS, PROGRAMS, module_for

    modules = {name: module_for(name) for name in [*PROGRAMS, *KERNELS]}
    request = {name: (module.main.text, module.launched) for name, module in modules.items()}
    command = [other_python, "-P", __file__]
    return subprocess.run(command, input=json.dumps(request), text=True).returncode


def compile_modules():
    from numba_cuda_mlir import cuda, tools
    from numba_cuda_mlir import types as kinds

    tools.get_gpu_compute_capability = lambda as_type=str: (9, 0) if as_type is tuple else "sm_90"
    config = types.SimpleNamespace(ENABLE_CUDASIM=False)
    sys.modules["numba"] = types.SimpleNamespace(cuda=cuda, config=config, uint64=kinds.uint64)
    count = failures = 0
    for name, (source, kernels) in json.load(sys.stdin).items():
        module = {"__name__": "generated"}
        exec(source, module)
        for kernel, signature in kernels:
            count += 1
            try:
                cuda.compile_ptx(
                    module[kernel].py_func, eval(f"({signature})", vars(kinds)), cc=(9, 0)
                )
            except Exception as error:
                failures += 1
                print(f"{name}, {kernel}: {error!r:.300}", flush=True)
    print(f"{count - failures} of {count} kernels compile")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(write_modules(sys.argv[1]) if sys.argv[1:] else compile_modules())

"""A program that reads generated modules, and prints the PTX of their kernels; see `gpu`."""

import json
import sys
from types import SimpleNamespace
from typing import Any
from unittest import mock

from numba import cuda, types


def compile_module(source: str, kernels: list[tuple[str, str]], cc: Any) -> list[str]:
    module: dict[str, Any] = {"__name__": "generated"}
    exec(source, module)
    return [
        cuda.compile_ptx(module[name].py_func, eval(f"({signature})", vars(types)), cc=cc)[0]
        for name, signature in kernels
    ]


if __name__ == "__main__":
    request = json.load(sys.stdin)
    cc = tuple(request["cc"])
    # A device function is compiled for the current device, of which there may be none.
    gpu = SimpleNamespace(compute_capability=cc)
    with mock.patch("numba.cuda.dispatcher.get_current_device", lambda: gpu):
        found = [compile_module(text, kernels, cc) for text, kernels in request["modules"]]
    print(json.dumps(found))

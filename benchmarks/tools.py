"""How each tool is given a workload.

A `prepare` function does what is not timed (imports, conversions) and returns `build`. The first
call is `build()` and one call of what that returns.
"""

from collections.abc import Callable
from types import ModuleType

import numpy as np

Call = Callable[[], tuple]  # returns (a value or None, arrays), fully computed
Build = Callable[[], Call]

PACKAGES = {"s2sad": "s2sad", "jax": "jax", "torch": "torch", "hand": "numba"}
PEERS = ("jax", "torch")


def prepare_s2sad(workload: ModuleType, args: tuple) -> Build:
    import s2sad

    def build() -> Call:
        f = s2sad.value_and_grad(workload.objective, argnums=workload.ARGNUMS, backend="numba")
        return lambda: f(*args)

    return build


def prepare_primal(workload: ModuleType, args: tuple) -> Build:
    import s2sad

    def build() -> Call:
        f = s2sad.jit(workload.objective, backend="numba")
        return lambda: (f(*args), ())

    return build


def configured_jax() -> ModuleType:
    from workloads._support import load_jax

    jax, _ = load_jax()
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def prepare_jax(workload: ModuleType, args: tuple) -> Build:
    jax = configured_jax()
    static = [i for i, arg in enumerate(args) if isinstance(arg, int)]
    args = tuple(arg if i in static else jax.device_put(arg) for i, arg in enumerate(args))
    jax.block_until_ready(args)

    def build() -> Call:
        f = jax.value_and_grad(workload.jax_objective, argnums=workload.ARGNUMS)
        f = jax.jit(f, static_argnums=static)

        def call() -> tuple:
            value, gradients = f(*args)
            for gradient in gradients:
                gradient.block_until_ready()
            return value.block_until_ready(), gradients

        return call

    return build


def prepare_torch(workload: ModuleType, args: tuple) -> Build:
    import torch

    args = tuple(torch.tensor(arg) if isinstance(arg, np.ndarray) else arg for arg in args)
    wanted = [args[i].requires_grad_() for i in workload.ARGNUMS]

    def call() -> tuple:
        value = workload.torch_objective(*args)
        return value.detach(), torch.autograd.grad(value, wanted)

    return lambda: call


def prepare_hand(workload: ModuleType, args: tuple) -> Build:
    f = workload.hand_gradient
    return lambda: lambda: f(*args)

"""What is measured: each case's variants, and how their answers are checked.

Every comparison here is written so that NaN fails it.
"""

import importlib
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from types import ModuleType

import kernels
import numpy as np
import tools
import workloads
from tools import Build, Call

STEP = 1e-6
# Largest relative error in the value, against a finite difference, and against another tool.
TOLERANCES = {"float64": (1e-8, 1e-3, 1e-6), "float32": (1e-4, 5e-3, 5e-3)}


class Case(ABC):
    variants: dict[str, str]
    """Each thing that is timed, and the tool that it belongs to."""

    def __init__(self, name: str, module: str) -> None:
        self.name, self._module = name, module

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(self._module)

    def inputs(self, scale: float) -> tuple:
        return self.module.inputs(scale)

    @abstractmethod
    def prepare(self, variant: str, args: tuple) -> Build | None:
        """See tools.py. None if there is no such port."""

    @abstractmethod
    def reference(self, args: tuple) -> dict:
        """What `faults` needs, computed without s2sad."""

    @abstractmethod
    def faults(
        self, variant: str, outputs: list[tuple], reference: dict, trusted: list | None
    ) -> Iterator[str]:
        """What is wrong in the first and last calls' results. `trusted` passed earlier."""


def _differs(found: np.ndarray | float, expected: np.ndarray | float, rtol: float) -> bool:
    if np.shape(found) != np.shape(expected):
        return True
    return not np.linalg.norm(found - expected) <= rtol * np.linalg.norm(expected) < np.inf


def _central_difference(f, args: tuple, i: int, direction: np.ndarray) -> np.ndarray:
    ahead, behind = (f(*args[:i], args[i] + h * direction, *args[i + 1 :]) for h in (STEP, -STEP))
    return (ahead - behind) / (2 * STEP)


class Gradient(Case):
    """The value and gradient of a module's `objective`."""

    def reference(self, args: tuple) -> dict:
        """The plain objective in float64, and its slope along a direction for each argument."""
        objective, argnums = self.module.objective, self.module.ARGNUMS
        dtype = args[argnums[0]].dtype.name
        args = tuple(
            a.astype(float) if getattr(a, "dtype", None) == np.float32 else a for a in args
        )
        rng = np.random.default_rng(0)
        along = {i: rng.standard_normal(np.shape(args[i])) for i in argnums}
        return {
            "value": float(objective(*args)),
            "directions": list(along.values()),
            "slopes": [_central_difference(objective, args, i, along[i]) for i in argnums],
            "dtype": dtype,
        }

    def faults(self, variant, outputs, reference, trusted):
        value_tol, slope_tol, tool_tol = getattr(
            self.module, "TOLERANCES", TOLERANCES[reference["dtype"]]
        )
        directions = reference["directions"]
        for value, gradients in outputs:
            if _differs(value, reference["value"], value_tol):
                yield f"value is {value!r}, expected {reference['value']!r}"
            if variant == "primal":
                continue
            if [g.shape for g in gradients] != [d.shape for d in directions]:
                yield "gradient shapes differ from the arguments'"
                continue
            for k, gradient in enumerate(gradients):
                slope, expected = np.vdot(gradient, directions[k]), reference["slopes"][k]
                if not abs(slope - expected) <= slope_tol * np.linalg.norm(gradient) < np.inf:
                    yield f"gradient {k} has slope {slope:.8g}, finite difference {expected:.8g}"
                if trusted and _differs(gradient, trusted[k], tool_tol):
                    yield f"gradient {k} differs from another variant's"


class Workload(Gradient):
    variants = {tool: tool for tool in tools.PACKAGES}

    def prepare(self, variant, args):
        attribute, prepare = {
            "s2sad": ("objective", tools.prepare_s2sad),
            "jax": ("jax_objective", tools.prepare_jax),
            "torch": ("torch_objective", tools.prepare_torch),
            "hand": ("hand_gradient", tools.prepare_hand),
        }[variant]
        return getattr(self.module, attribute) and prepare(self.module, args)


class AgainstHand(Workload):
    variants = {"s2sad": "s2sad", "hand": "hand"}


class CompiledCaller(Case):
    """A program's own `derivative()`, against its `by_hand` and its finite `differences`."""

    variants = AgainstHand.variants

    def prepare(self, variant, args):
        program = self.module

        def build() -> Call:
            f = program.derivative() if variant == "s2sad" else program.by_hand
            return lambda: (None, (program.sampled(f(*args)),))

        return build

    def reference(self, args):
        return {"slopes": self.module.differences(*args)}

    def faults(self, variant, outputs, reference, trusted):
        rtol = getattr(self.module, "RTOL", 1e-6)
        if any(_differs(found, reference["slopes"], rtol) for _, (found,) in outputs):
            yield "differs from finite differences"


class Alternatives(CompiledCaller):
    """A program's `by_s2sad` against its `by_<other>`. Each takes the inputs and gives a call."""

    def __init__(self, name: str, other: str) -> None:
        super().__init__(name, f"programs.{name}")
        self.variants = {"s2sad": "s2sad", other: other if other in tools.PACKAGES else "s2sad"}

    def prepare(self, variant, args):
        program = self.module
        if variant == "jax":
            tools.configured_jax()

        def build() -> Call:
            call = getattr(program, f"by_{variant}")(*args)
            return lambda: (None, (program.sampled(call()),))

        return build


class Pullback(Gradient):
    """One call of a workload's pullback, against its value and gradient."""

    variants = {"s2sad": "s2sad", "gradient": "s2sad"}

    def prepare(self, variant, args):
        import s2sad

        program = self.module
        if variant == "gradient":
            return tools.prepare_s2sad(program, args)

        def build() -> Call:
            options = {"argnums": program.ARGNUMS, "backend": "numba"}
            value, pullback = s2sad.vjp(program.objective, *args, **options)
            return lambda: (value, pullback(1.0))

        return build


class Kernel(Gradient):
    variants = {"s2sad": "s2sad", "primal": "s2sad"}

    def prepare(self, variant, args):
        prepare = tools.prepare_primal if variant == "primal" else tools.prepare_s2sad
        return prepare(self.module, args)


class WithSciPy(Gradient):
    """Against one plain call of the objective, and against its port to JAX if it has one."""

    variants = {"s2sad": "s2sad", "primal": "s2sad", "jax": "jax"}

    def prepare(self, variant, args):
        program = self.module
        if variant == "primal":
            return lambda: lambda: (program.objective(*args), ())
        if variant == "s2sad":
            return tools.prepare_s2sad(program, args)
        return tools.prepare_jax(program, args) if hasattr(program, "jax_objective") else None


class SparseSolve(WithSciPy):
    def prepare(self, variant, args):
        if variant != "s2sad":
            return super().prepare(variant, args)
        import s2sad

        f = s2sad.value_and_grad(self.module.objective, self.module.ARGNUMS, backend="numba")
        f(*self.module.inputs(0))  # compiles, so that the first call's memory is the solve's alone
        return lambda: lambda: f(*args)


class Checkpointing(Gradient):
    variants = {"s2sad": "s2sad", "save all": "s2sad"}

    def prepare(self, variant, args):
        import s2sad

        program = self.module
        objective = program.checkpointed_objective if variant == "s2sad" else program.objective
        f = s2sad.value_and_grad(objective, argnums=program.ARGNUMS, backend="numba")
        f(*args[:-1], 2)  # compiles, so that the first call's memory is the simulation's alone
        return lambda: lambda: f(*args)


class PastTheLimit(Checkpointing):
    """The loop has no mark, and the limit is a tenth of what it would save."""

    def prepare(self, variant, args):
        if variant == "s2sad":
            os.environ["S2SAD_MEMORY_LIMIT"] = str(self.module.saved_bytes(*args) / 10)
        build = super().prepare("save all", args)
        if variant == "s2sad":
            build()()  # compiles the loop with checkpoints too
        return build


class HostCalls(Gradient):
    variants = {"s2sad": "s2sad", "without": "s2sad"}

    def prepare(self, variant, args):
        import s2sad

        program = self.module
        objective = program.timed_objective if variant == "s2sad" else program.objective

        def build() -> Call:
            f = s2sad.value_and_grad(objective, argnums=program.ARGNUMS, backend="numba")
            return lambda: f(*args)

        return build


class HessianProduct(Case):
    """`hvp` and `grad` by a workload's first argument, checked by its hand-written gradient."""

    variants = {"s2sad": "s2sad", "gradient": "s2sad"}

    def __init__(self, workload: str, scale: float = 1) -> None:
        super().__init__(f"hvp_{workload}", f"workloads.{workload}")
        self._scale = scale

    def inputs(self, scale):
        x, *rest = super().inputs(scale * self._scale)
        return x, np.random.default_rng(0).standard_normal(x.shape), *rest

    def prepare(self, variant, args):
        import s2sad

        objective = self.module.objective
        transform, given = s2sad.grad, (args[0], *args[2:])
        if variant == "s2sad":
            transform, given = s2sad.hvp, args

        def build() -> Call:
            f = transform(objective, backend="numba")
            return lambda: (None, (f(*given),))

        return build

    def reference(self, args):
        def gradient(*args):
            return self.module.hand_gradient(*args)[1][0]

        x, v, *rest = args
        product = _central_difference(gradient, (x, *rest), 0, v)
        return {"gradient": gradient(x, *rest), "s2sad": product}

    def faults(self, variant, outputs, reference, trusted):
        if any(_differs(found, reference[variant], 1e-6) for _, (found,) in outputs):
            yield "differs from what the hand-written gradient gives"


class Jacobian(Case):
    variants = {"s2sad": "s2sad", "jax": "jax"}

    def prepare(self, variant, args):
        return self._prepare_jax(*args) if variant == "jax" else self._prepare_s2sad(args)

    def _prepare_s2sad(self, args: tuple) -> Build:
        import s2sad

        advance = self.module.advance

        def build() -> Call:
            f = s2sad.jacobian(advance, backend="numba")
            return lambda: (None, (f(*args),))

        return build

    def _prepare_jax(self, phase: np.ndarray, frequency: np.ndarray, steps: int) -> Build:
        jax, advance = tools.configured_jax(), self.module.jax_advance
        arrays = jax.block_until_ready(jax.device_put((phase, frequency)))

        def build() -> Call:
            f = jax.jit(jax.jacfwd(advance), static_argnums=2)
            return lambda: (None, (f(*arrays, steps).block_until_ready(),))

        return build

    def reference(self, args):
        directions = np.random.default_rng(0).standard_normal((4, len(args[0])))
        slopes = [_central_difference(self.module.advance, args, 0, d) for d in directions]
        return {"directions": directions, "slopes": np.array(slopes)}

    def faults(self, variant, outputs, reference, trusted):
        directions = reference["directions"]
        for _, (matrix,) in outputs:
            if matrix.shape != (directions.shape[1],) * 2:
                yield f"the Jacobian has shape {matrix.shape}"
            elif _differs(directions @ matrix.T, reference["slopes"], 1e-6):
                yield "differs from finite differences"
            elif trusted and _differs(matrix, trusted[0], 1e-9):
                yield "differs from the other tool's"


class TrainingStep(Case):
    """Each call trains, so only the first loss is known beforehand. The size is fixed."""

    variants = {"s2sad": "s2sad", "torch": "torch"}

    def inputs(self, scale):
        return ()

    def prepare(self, variant, args):
        importlib.import_module(tools.PACKAGES[variant])
        make_step = getattr(self.module, f"{variant}_training_step")

        def build() -> Call:
            step = make_step()
            return lambda: (step(), ())

        return build

    def reference(self, args):
        return {"loss": float(self.module.torch_training_step()())}

    def faults(self, variant, outputs, reference, trusted):
        (first, _), (last, _) = outputs
        if _differs(first, reference["loss"], TOLERANCES["float32"][0]):
            yield f"the first loss is {first!r}, PyTorch's {reference['loss']!r}"
        if not last < first:
            yield f"the loss went from {first!r} to {last!r}"


WORKLOADS = [Workload(name, f"workloads.{name}") for name in workloads.NAMES]
KERNELS = [Kernel(name, f"kernels.{name}") for name in kernels.NAMES]
PRODUCTS = [HessianProduct("rosenbrock", 10_000), HessianProduct("garch"), HessianProduct("wave")]
FEATURES = [
    *PRODUCTS,
    Jacobian("jacobian", "programs.oscillators"),
    Checkpointing("checkpointed", "programs.fronts"),
    HostCalls("host_calls", "programs.host_calls"),
    TrainingStep("training", "models"),
]
LIKELIHOODS = [WithSciPy(name, f"programs.{name}") for name in ("student_t", "student_t_small")]
SCIPY = [*LIKELIHOODS, *(WithSciPy(name, f"programs.{name}") for name in ("epidemic", "kinetics"))]
SCIPY.append(SparseSolve("poisson", "programs.poisson"))
PATTERNS = [
    *(CompiledCaller(name, f"programs.{name}") for name in ("camera", "skinning")),
    *(AgainstHand(name, f"programs.{name}") for name in ("tree", "histogram", "covariance")),
    AgainstHand("lstm_by_hand", "kernels.lstm"),
]
PULLBACKS = [Pullback(f"pullback_{name}", f"workloads.{name}") for name in workloads.NAMES[:7]]
BATCHES = [
    *(Alternatives(name, "jax") for name in ("ensemble", "per_example")),
    *PULLBACKS,
    PastTheLimit("past_the_limit", "programs.fronts"),
    Alternatives("sparse_bundle", "blocks"),
]
GROUPS = {"workloads": WORKLOADS, "kernels": KERNELS, "features": FEATURES}
GROUPS |= {"patterns": PATTERNS, "scipy": SCIPY, "batches": BATCHES}
CASES = {case.name: case for group in GROUPS.values() for case in group}

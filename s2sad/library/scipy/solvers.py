"""Solvers with no rule are not read: the derivative of their iterations is not the solution's."""

import sys
from typing import Any

from s2sad.frontend.core import host
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native

_SOLVERS = {
    "integrate": "solve_bvp cubature tanhsinh",
    "optimize": """
        linearmixing diagbroyden excitingmixing fmin_ncg fmin_l_bfgs_b fmin_tnc fmin_slsqp
        fmin_cobyla linprog brute basinhopping differential_evolution dual_annealing shgo direct""",
    "optimize.elementwise": "find_root find_minimum",
    "sparse.linalg": "lsqr lsmr eigs svds lobpcg",
}


def _define(module: str, name: str) -> None:
    @implements(f"{module}.{name}")
    @native
    def solve(cx: Context, /, *args: Any, **keywords: Any) -> Any:
        return host.call(cx, getattr(sys.modules[module], name), args, keywords)


for _module, _names in _SOLVERS.items():
    for _name in _names.split():
        _define(f"scipy.{_module}", _name)

"""Special functions for Numba source: SciPy's own, called by symbol so that they can be cached."""

import math
import re
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic
from scipy.special import cython_special


def on_numbers(function: Any) -> Any:
    return njit(error_model="numpy")(function)


def for_each_entry(function: Any) -> Any:
    return on_numbers(function)


def special_function(name: str, arity: int = 1, outputs: int = 0, position: int = 0) -> Any:
    """The variant for doubles, which also serves float32. One with `outputs` writes those."""
    inputs = "double, " * arity
    wanted = f'"void ({inputs}double *' if outputs else f'"double ({inputs}int'
    # Cython numbers the variants of a function in no fixed order.
    exported = next(
        key
        for key, capsule in cython_special.__pyx_capi__.items()
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", key) and wanted in repr(capsule)
    )
    symbol = f"s2sad_special_{name}"
    binding.add_symbol(symbol, get_cython_function_address(cython_special.__name__, exported))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        double = ir.DoubleType()
        cells = [cgutils.alloca_once(builder, double) for _ in range(outputs)]
        wide = [context.cast(builder, x, signature.return_type, types.float64) for x in args]
        given = [*wide, *(cells or [ir.IntType(32)(0)])]
        prototype = ir.FunctionType(ir.VoidType() if cells else double, [x.type for x in given])
        function = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        result = builder.call(function, given)
        result = builder.load(cells[position]) if cells else result
        return context.cast(builder, result, types.float64, signature.return_type)

    by_arity = {
        1: lambda typer, x: (x(x), generate),
        2: lambda typer, a, x: (x(x, x), generate),
        3: lambda typer, a, b, x: (x(x, x, x), generate),
        4: lambda typer, a, b, c, x: (x(x, x, x, x), generate),
    }
    return intrinsic(by_arity[arity])


scipy_expit = special_function("expit")
scipy_log_expit = special_function("log_expit")
scipy_logit = special_function("logit")
scipy_psi = special_function("psi")
scipy_loggamma = special_function("loggamma")
scipy_gamma = special_function("gamma")
scipy_gammasgn = special_function("gammasgn")
scipy_betaln = special_function("betaln", 2)
scipy_beta = special_function("beta", 2)
scipy_gammainc = special_function("gammainc", 2)
scipy_gammaincc = special_function("gammaincc", 2)
scipy_betainc = special_function("betainc", 3)
scipy_stdtr = special_function("stdtr", 2)
scipy_erfinv = special_function("erfinv")
scipy_erfcinv = special_function("erfcinv")
scipy_erfcx = special_function("erfcx")
scipy_erfi = special_function("erfi")
scipy_dawsn = special_function("dawsn")
scipy_ndtr = special_function("ndtr")
scipy_log_ndtr = special_function("log_ndtr")
scipy_ndtri = special_function("ndtri")
scipy_exp1 = special_function("exp1")
scipy_expi = special_function("expi")
scipy_xlogy = special_function("xlogy", 2)
scipy_xlog1py = special_function("xlog1py", 2)
scipy_entr = special_function("entr")
scipy_rel_entr = special_function("rel_entr", 2)
scipy_kl_div = special_function("kl_div", 2)
scipy_jv = special_function("jv", 2)
scipy_yv = special_function("yv", 2)
scipy_iv = special_function("iv", 2)
scipy_kv = special_function("kv", 2)
scipy_ive = special_function("ive", 2)
scipy_kve = special_function("kve", 2)
scipy_j0 = special_function("j0")
scipy_j1 = special_function("j1")
scipy_y0 = special_function("y0")
scipy_y1 = special_function("y1")
scipy_i0 = special_function("i0")
scipy_i1 = special_function("i1")
scipy_k0 = special_function("k0")
scipy_k1 = special_function("k1")
scipy_i0e = special_function("i0e")
scipy_i1e = special_function("i1e")
scipy_k0e = special_function("k0e")
scipy_k1e = special_function("k1e")
scipy_betaincc = special_function("betaincc", 3)
scipy_betaincinv = special_function("betaincinv", 3)
scipy_betainccinv = special_function("betainccinv", 3)
scipy_gammaincinv = special_function("gammaincinv", 2)
scipy_gammainccinv = special_function("gammainccinv", 2)
scipy_stdtrit = special_function("stdtrit", 2)
scipy_ndtri_exp = special_function("ndtri_exp")
scipy_owens_t = special_function("owens_t", 2)
scipy_ellipk = special_function("ellipk")
scipy_ellipkm1 = special_function("ellipkm1")
scipy_ellipe = special_function("ellipe")
scipy_ellipkinc = special_function("ellipkinc", 2)
scipy_ellipeinc = special_function("ellipeinc", 2)
scipy_elliprf = special_function("elliprf", 3)
scipy_elliprd = special_function("elliprd", 3)
scipy_elliprj = special_function("elliprj", 4)
scipy_hyp0f1 = special_function("hyp0f1", 2)
scipy_hyp1f1 = special_function("hyp1f1", 3)
scipy_hyp2f1 = special_function("hyp2f1", 4)
scipy_hyperu = special_function("hyperu", 3)
scipy_expn = special_function("expn", 2)
scipy_spence = special_function("spence")
scipy_wrightomega = special_function("wrightomega")
scipy_struve = special_function("struve", 2)
scipy_modstruve = special_function("modstruve", 2)
scipy_rgamma = special_function("rgamma")
scipy_binom = special_function("binom", 2)
scipy_poch = special_function("poch", 2)
scipy_airy_0 = special_function("airy", 1, 4, 0)
scipy_airy_1 = special_function("airy", 1, 4, 1)
scipy_airy_2 = special_function("airy", 1, 4, 2)
scipy_airy_3 = special_function("airy", 1, 4, 3)
scipy_sici_0 = special_function("sici", 1, 2, 0)
scipy_sici_1 = special_function("sici", 1, 2, 1)
scipy_shichi_0 = special_function("shichi", 1, 2, 0)
scipy_shichi_1 = special_function("shichi", 1, 2, 1)
scipy_fresnel_0 = special_function("fresnel", 1, 2, 0)
scipy_fresnel_1 = special_function("fresnel", 1, 2, 1)
scipy_ellipj_3 = special_function("ellipj", 2, 4, 3)

# B(2k) / (2k)! for k = 1, 2, ..., where B are the Bernoulli numbers.
EULER_MACLAURIN = (
    0.08333333333333333,
    -0.001388888888888889,
    3.306878306878307e-05,
    -8.267195767195768e-07,
    2.08767569878681e-08,
    -5.284190138687493e-10,
    1.3382536530684679e-11,
    -3.3896802963225827e-13,
    8.586062056277845e-15,
    -2.174868698558062e-16,
)


@njit(error_model="numpy")
def hurwitz_series(s: float, x: float) -> float:
    """The sum of (x + k) ** -s over k = 0, 1, ..., which SciPy does not export to compiled code."""
    if s == 1 or (s > 1 and x <= 0 and x == np.floor(x)):
        return math.inf
    if not s > 1 or x != x or (x < 0 and s != np.floor(s)):
        return math.nan
    total = 0.0
    while x < s + 16:
        term = 1.0 / (x * x) if s == 2 else x**-s
        total += term
        if x > 0 and term <= 1e-18 * abs(total):
            return total
        x += 1.0
    tail, factor = 1.0 / (s - 1) + 0.5 / x, s / (x * x)
    for k, coefficient in enumerate(EULER_MACLAURIN):
        tail += coefficient * factor
        factor *= (s + 2 * k + 1) * (s + 2 * k + 2) / (x * x)
    return float(total + tail * x ** (1 - s))


@intrinsic
def hurwitz_zeta(typer: Any, s: Any, x: Any) -> Any:
    """In the precision of `x`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.compile_internal(
            builder, lambda s, x: hurwitz_series(np.float64(s), np.float64(x)), signature, args
        )

    return x(x, x), generate

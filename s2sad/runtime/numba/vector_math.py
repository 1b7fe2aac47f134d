"""Elementary functions as straight-line instructions, so that the loops around them vectorise.

Each takes a float64 or a float32 and computes in that type, to within 4 ulp, with NumPy's results
for special values. None relies on a fused multiply-add, a conversion between integers and floats
or an arithmetic shift: AVX2 lacks the last two for 64 bits.
"""

import functools
import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from s2sad.runtime.numba.llvm import call_c, subroutine

# Beyond this, vector_sin and vector_cos ask the C library: the number of quarter turns must fit in
# 16 bits for its products with HALF_PI_PARTS to be exact.
VECTOR_TRIG_LIMIT = 1e5

# Each table has a row for float64 and one for float32. A row of TERMS is the polynomial, lowest
# power first, that interpolates a function at the Chebyshev nodes of its range (mpmath.chebyfit):
#   EXP  (exp(r) - 1 - r) / r**2         in r,     |r| <= log(2) / 2
#   LOG  (2 * atanh(s) / s - 2) / s**2   in s**2,  |s| <= 3 - 2 * sqrt(2)
#   SIN  (sin(r) / r - 1) / r**2         in r**2,  r**2 <= 0.617 (0.63 for float32)
#   COS  (cos(r) - 1) / r**2             likewise
# A row of PARTS sums to the constant. All but the last are short, so their multiples are exact.
EXP_TERMS = (
    (0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062,
     0.0013888888917213717, 0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
     2.7620088445409746e-07, 2.510038549551032e-08),
    (0.5, 0.16666576, 0.041666556, 0.008363179, 0.0013926184),
)  # fmt: skip
LOG_TERMS = (
    (0.666666666666667, 0.39999999999899505, 0.28571428625975487, 0.2222221113479508,
     0.18182889125261723, 0.15331721600556042, 0.14616449685043406),
    (0.66666687, 0.3998878, 0.2957995),
)  # fmt: skip
SIN_TERMS = (
    (-0.16666666666666666, 0.008333333333330946, -0.000198412698367542, 2.7557316100283695e-06,
     -2.5051131372218632e-08, 1.5918095236696272e-10),
    (-0.16666664, 0.008332723, -0.00019582524),
)  # fmt: skip
COS_TERMS = (
    (-0.5, 0.04166666666666664, -0.0013888888888880764, 2.4801587293685802e-05,
     -2.755731556368349e-07, 2.0875886316733245e-09, -1.1367973821512816e-11),
    (-0.5, 0.04166665, -0.0013887533, 2.4456634e-05),
)  # fmt: skip
LN2_PARTS = (
    (0.6931471805598903, 5.497923018708371e-14),
    (0.693145751953125, 1.4286068e-06),
)  # fmt: skip
HALF_PI_PARTS = (
    (1.5707963267923333, 2.5633441515839558e-12, 1.0562999066987428e-23),
    (1.5703125, 0.000484466552734375, -6.407499313354492e-07, 9.89530235528946e-10, 2.563344e-12),
)  # fmt: skip


def lane_operator(on_floats: str, on_bits: str = "") -> Any:
    def apply(a: Any, b: Any) -> Any:
        if hasattr(a.value.type, "width"):
            return Lane(a.builder, getattr(a.builder, on_bits)(a.value, a.like(b).value))
        # Numba adds a caller's fastmath flags only to instructions that have none.
        emit = getattr(a.builder, on_floats)
        return Lane(a.builder, emit(a.value, a.like(b).value, flags=("contract",)))

    return apply


class Lane:
    """A float, or its bits, whose operators emit LLVM instructions."""

    __add__ = __radd__ = lane_operator("fadd", "add")
    __mul__ = __rmul__ = lane_operator("fmul")
    __sub__, __truediv__ = lane_operator("fsub", "sub"), lane_operator("fdiv")
    __and__, __xor__ = lane_operator("", "and_"), lane_operator("", "xor")
    __lshift__, __rshift__ = lane_operator("", "shl"), lane_operator("", "lshr")

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        self.single = str(value.type) in ("float", "i32")
        self.width, self.digits, self.bias = (32, 23, 127) if self.single else (64, 52, 1023)

    def like(self, other: Any) -> Any:
        return other if isinstance(other, Lane) else Lane(self.builder, self.value.type(other))

    def bits(self) -> Any:
        return Lane(self.builder, self.builder.bitcast(self.value, ir.IntType(self.width)))

    def number(self) -> Any:
        kind = ir.FloatType() if self.single else ir.DoubleType()
        return Lane(self.builder, self.builder.bitcast(self.value, kind))

    def sign_bit(self) -> Any:
        return self.bits() & (1 << self.width - 1)

    def flipped(self, sign_bit: Any) -> Any:
        return (self.bits() ^ sign_bit).number()

    def choose(self, relation: str, bound: float, then: Any, otherwise: Any) -> Any:
        """`then if self <relation> bound else otherwise`"""
        a, b, *options = (self.like(v).value for v in (self, bound, then, otherwise))
        holds = self.builder.fcmp_ordered(relation, a, b, flags=("contract",))
        return Lane(self.builder, self.builder.select(holds, *options))

    def clipped(self, low: float, high: float) -> Any:
        raised = self.choose("<", low, low, self)
        return raised.choose(">", high, high, raised)

    def polynomial(self, table: Any) -> Any:
        """Estrin's scheme, whose steps wait less for each other than Horner's."""
        terms, power = table[self.single], self
        while len(terms) > 1:
            pairs = [terms[i] + power * terms[i + 1] for i in range(0, len(terms) - 1, 2)]
            terms, power = [*pairs, *terms[2 * len(pairs) :]], power * power
        return terms[0]

    def reduced(self, table: Any, offset: int) -> Any:
        """With self = k * period + r: an integer whose low bits are k + offset, and r."""
        rounder = 1.5 * 2**self.digits + offset
        rounded = self * (1 / sum(table[0])) + rounder
        k, r = rounded - rounder, self
        for part in table[self.single]:
            r = r - k * part
        return rounded.bits(), r


def lane_function(formula: Any) -> Any:
    def define(typer: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return formula(Lane(builder, args[0])).value

        return (x(x), generate) if isinstance(x, types.Float) else None

    define.__name__ = formula.__name__
    return intrinsic(define)


def exp_pieces(x: Any, offset: int) -> Any:
    """With exp(x) = 2**k * (1 + q): k + offset, and q."""
    k, r = x.reduced(LN2_PARTS, offset)
    return k, r + r * r * r.polynomial(EXP_TERMS)


@lane_function
def vector_exp(x: Any) -> Any:
    # 2**k is applied in two halves, which reach the subnormals; at the lower limit both are 0.
    limit = 2 * x.bias * math.log(2)
    k, q = exp_pieces(x.clipped(-limit, limit), 2 * x.bias)
    half = (k >> 1 << x.digits).number()
    return (half + half * q) * ((k << x.digits) - half.bits()).number()


@lane_function
def vector_expm1(x: Any) -> Any:
    k, q = exp_pieces(x.clipped(-40.0, (x.bias + 1.25) * math.log(2)), x.bias - 1)
    half = (k << x.digits).number()  # 2**k itself may overflow when the result does not
    return x.flipped(x.sign_bit()).choose("<", 1e-17, x, (half * q + (half - 0.5)) * 2.0)


@lane_function
def vector_tanh(x: Any) -> Any:
    twice = x.flipped(x.sign_bit()) * 2.0
    k, q = exp_pieces(twice.choose(">", 40.0, 40.0, twice), x.bias)
    scale = (k << x.digits).number()
    expm1 = scale * q + (scale - 1.0)
    return (expm1 / (expm1 + 2.0)).flipped(x.sign_bit())


def half_exp(size: Any) -> Any:
    """exp(size) / 2, which is finite for a little longer than exp(size) is, and expm1(size)."""
    k, q = exp_pieces(size.clipped(0.0, (size.bias + 2.25) * math.log(2)), size.bias - 2)
    quarter = (k << size.digits).number()
    return (quarter + quarter * q) * 2.0, quarter * 4.0 * q + (quarter * 4.0 - 1.0)


@lane_function
def vector_cosh(x: Any) -> Any:
    half = half_exp(x.flipped(x.sign_bit()))[0]
    return half + x.like(0.25) / half


@lane_function
def vector_sinh(x: Any) -> Any:
    size = x.flipped(x.sign_bit())
    half, expm1 = half_exp(size)
    near = size.choose("<", 1e-17, size, (expm1 + expm1 / (expm1 + 1.0)) * 0.5)
    return size.choose(">", 20.0, half, near).flipped(x.sign_bit())


@intrinsic
def vector_hypot(typer: Any, x: Any, y: Any) -> Any:
    """It scales by a power of two, so whole sides with a whole hypotenuse give it exactly."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        p, q = (leg.flipped(leg.sign_bit()) for leg in (Lane(builder, arg) for arg in args))
        size, far, unit = p + q, 2.0 ** (p.bias // 3), 2.0 ** (3 * p.bias // 4)
        scale, back = (
            size.choose(">", far, 1 / factor, size.choose("<", 1 / far, factor, 1.0))
            for factor in (unit, 1 / unit)
        )
        squares = ((p * scale) * (p * scale) + (q * scale) * (q * scale)).value
        root = call_c(builder, f"llvm.sqrt.{squares.type.intrinsic_name}", squares.type, squares)
        length = back * Lane(builder, root)
        return p.choose("==", math.inf, p, q.choose("==", math.inf, q, length)).value

    return x(x, x), generate


def log_exponent(x: Any) -> Any:
    """The bits to take from those of x to leave a number between sqrt(1/2) and sqrt(2)."""
    return (x.bits() - x.like(math.sqrt(0.5)).bits()) & (-1 << x.digits)


def log_from_pieces(x: Any, exponent: Any, f: Any, excess: Any) -> Any:
    """log(x), where x * 2**excess = 2**k * (1 + f) and k is the top bits of `exponent`."""
    unit = 2.0**x.digits  # Its last place is 1, so adding to its bits converts an integer.
    shifted = ((exponent + x.like(1.0).bits() >> x.digits) ^ x.like(unit).bits()).number()
    k = shifted - (excess + (unit + x.bias))
    k = x.choose(">", 0.0, x.choose("<", math.inf, k, x), x.choose("==", 0.0, -math.inf, math.nan))
    s = f / (f + 2.0)
    square = s * s
    return (k * math.log(2) + f) - s * (f - square * square.polynomial(LOG_TERMS))


@lane_function
def vector_log(x: Any) -> Any:
    smallest = 2.0 ** (1 - x.bias)
    normal = x.choose("<", smallest, x * 2.0**x.digits, x)
    exponent = log_exponent(normal)
    f = (normal.bits() - exponent).number() - 1.0
    return log_from_pieces(x, exponent, f, x.choose("<", smallest, x.digits, 0.0))


@lane_function
def vector_log1p(x: Any) -> Any:
    # 1 and x are scaled apart, since their sum has lost the low digits of x.
    exponent = log_exponent(x + 1.0)
    one = x.choose("<", 1e20, (x.like(1.0).bits() - exponent).number(), 0.0)
    f = (x.bits() - exponent).number() + (one - 1.0)
    return x.choose("==", 0.0, x, log_from_pieces(x + 1.0, exponent, f, 0.0))


def turned_sine(x: Any, quarters: int) -> Any:
    """sin(|x| + quarters * pi / 2). All but the last steps are common to sine and cosine."""
    k, r = x.flipped(x.sign_bit()).reduced(HALF_PI_PARTS, 0)
    square = r * r
    sine = r + r * square * square.polynomial(SIN_TERMS)
    cosine = 1.0 + square * square.polynomial(COS_TERMS)
    odd = x.builder.trunc(k.value, ir.IntType(1))
    options = (sine.value, cosine.value) if quarters else (cosine.value, sine.value)
    chosen = Lane(x.builder, x.builder.select(odd, *options))
    return chosen.flipped((k + quarters << x.width - 2).sign_bit())


def define_mending(name: str, builder: Any, x: Any, y: Any) -> None:
    """Returns y, but with the C library's result in each lane where the angle x is too large."""
    count = getattr(x.type, "count", 0)
    mask = ir.IntType(count or 1)
    beyond = builder.fcmp_ordered(">", builder.fmul(x, x), x.type(VECTOR_TRIG_LIMIT**2))
    with builder.if_then(
        builder.icmp_unsigned("==", builder.bitcast(beyond, mask), mask(0)), likely=True
    ):
        builder.ret(y)
    if not count:
        builder.ret(call_c(builder, f"llvm.{name}.{x.type.intrinsic_name}", x.type, x))
        return
    exact = call_c(builder, f"llvm.{name}.v{count}{x.type.element.intrinsic_name}", x.type, x)
    builder.ret(builder.select(beyond, exact, y))


def mended(name: str, x: Any, y: Any) -> Any:
    """A branch would stop vectorising, so it hides in a function that has vector variants."""
    builder, number, names = x.builder, x.value.type, []
    for count in (0, 4, 8):
        kind = ir.VectorType(number, count) if count else number
        names.append(f"mend_{name}_{number}_{count}")
        function = subroutine(
            builder, names[-1], kind, [kind, kind], functools.partial(define_mending, name)
        )
        function.linkage = "weak_odr"  # or the variants would be dropped before they are used
    call = builder.call(builder.module.globals[names[0]], [x.value, y.value])
    variants = ",".join(
        f"_ZGV_LLVM_N{count}vv_{names[0]}({v})" for count, v in zip((4, 8), names[1:], strict=True)
    )
    set.update(
        call.attributes,
        ("nounwind", "readnone", "willreturn", f'"vector-function-abi-variant"="{variants}"'),
    )
    return Lane(builder, call)


@lane_function
def vector_sin(x: Any) -> Any:
    return mended("sin", x, turned_sine(x, 0).flipped(x.sign_bit()))


@lane_function
def vector_cos(x: Any) -> Any:
    return mended("cos", x, turned_sine(x, 1))

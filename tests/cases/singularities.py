"""Kinks, ties, and points where the textbook rule gives NaN. Every gradient is spelled out."""

import math

import numpy as np

from tests.support.case import Case


def vec(*values):
    return np.array(values, dtype=np.float64)


# Kinks and ties.


def abs_at_zero(x, s):
    return np.sum(np.abs(x)) + abs(s)


def elementwise_ties_are_split(x, y):
    return np.maximum(x, y) + 10.0 * np.minimum(x, y)


def reduction_ties_are_split(x):
    return np.max(x) + 10.0 * x.min()


def ties_are_counted_per_row(m):
    return np.max(m, axis=1)


def builtins_pick_the_first(a, b):
    return max(a, b) + 10.0 * min(b, a)


def stable_softplus_at_zero(x):
    # Smooth overall: the two kinks cancel only if maximum splits its tie and abs'(0) is 0.
    return np.maximum(x, 0.0) + np.log1p(np.exp(-np.abs(x)))


def steps_have_no_slope(x):
    return x * (np.floor(x) + np.sign(x) + np.round(x) + (x >= 2.0))


def special_case_hides_no_slope(x):
    if x == 1.0:
        return 1.0
    return x * x


# Powers and roots.


def power_zero(x, s):
    return np.sum(x**0) + s**0.0


def polynomial_at_zero(x, coefficients):
    total = 0.0
    for k in range(len(coefficients)):
        total += coefficients[k] * x**k  # k * x**(k - 1) divides by zero when k is 0
    return total


def zero_base(x, y):
    return x**y


def negative_base_with_constant_exponent(x, y):
    return x**y  # log(x) is NaN, but only the unwanted derivative uses it


def root_at_zero(x):
    return np.sqrt(x)


def scalar_root_at_zero(x):
    return math.sqrt(x)  # an infinite slope, not a ZeroDivisionError


def zero_times_root(x):
    return x * x**0.5


# Lengths.


def norm_at_zero(x):
    return np.linalg.norm(x) + np.linalg.norm(x) ** 2


def norms_with_a_zero_row(m):
    return np.linalg.norm(m, axis=1)


def hypot_at_origin(x, y):
    return np.hypot(x, y)


# NaN or infinity in a value that does not reach the result.


def where_guards_root(x):
    return np.where(x > 0, np.sqrt(x), 0.0)


def where_guards_entropy(p):
    return -np.sum(np.where(p > 0, p * np.log(p), 0.0))


def where_guards_division(x, y):
    return np.where(y != 0, x / y, x)


def where_guards_overflow(x):
    return np.where(x > 30.0, x, np.log1p(np.exp(x)))


def bad_entry_is_overwritten(x):
    y = np.log(x)
    y[0] = 0.0
    return y


def missing_data_is_masked_out(slope, t):
    residual = slope * t - 1.0
    return np.sum(residual[~np.isnan(t)] ** 2)


def missing_row_is_masked_after_matmul(w, data):
    fitted = data @ w  # data.T @ cotangent would multiply NaN by zero
    return np.where(np.isnan(fitted), 0.0, fitted)


def root_of_clamped_value(x):
    return np.sqrt(np.maximum(x, 0.0))  # constant for x < 0: the infinite slope must not leak


# Smooth functions whose usual rule divides by zero or overflows.


def product_with_zeros(x):
    return np.prod(x)


def running_product_with_zeros(x):
    return np.cumprod(x)


def determinant_of_singular_matrix(m):
    return np.linalg.det(m)


def logaddexp_at_extremes(x, y):
    return np.logaddexp(x, y)


def saturated_activations(x):
    return np.tanh(x) + 1.0 / (1.0 + np.exp(-x))


def spread_of_equal_values(x):
    return np.std(x) + np.nanstd(x)


def missing_data_is_skipped(s, data):
    return np.nanmean(s * data) + np.nanmedian(s * data) + np.fmax(s * data, 0.0).sum()


def missing_sample_is_masked_after_filter(kernel, data):
    smooth = np.convolve(data, kernel, "valid")
    return np.where(np.isnan(smooth), 0.0, smooth)


def interpolation_at_knots(x):
    return np.interp(x, [0.0, 1.0, 1.0, 2.0], [0.0, 2.0, 5.0, 8.0])


CASES = [
    Case(spread_of_equal_values, (vec(2, 2, 2),), expect=(vec(0, 0, 0),)),
    Case(missing_data_is_skipped, (2.0, vec(1, np.nan, 3)), expect=(8.0,)),
    Case(
        missing_sample_is_masked_after_filter, (vec(1, 2), vec(np.nan, 3, 5)), expect=(vec(5, 3),)
    ),
    Case(interpolation_at_knots, (vec(-np.inf, 0, 1, 2, 3),), expect=(vec(0, 2, 3, 3, 0),)),
    Case(abs_at_zero, (vec(-2, 0, -0.0, 3), 0.0), (0, 1), expect=(vec(-1, 0, 0, 1), 0.0)),
    Case(
        elementwise_ties_are_split,
        (vec(1, 2, 3), vec(2, 2, 2)),
        (0, 1),
        expect=(vec(10, 5.5, 1), vec(1, 5.5, 10)),
    ),
    Case(
        reduction_ties_are_split,
        (vec(4, -1, 4, 0, 4, -1),),
        expect=(vec(1 / 3, 5, 1 / 3, 0, 1 / 3, 5),),
    ),
    Case(
        ties_are_counted_per_row,
        (vec([2, 2, 1], [0, 2, 5]),),
        expect=(vec([0.5, 0.5, 0], [0, 0, 1]),),
    ),
    Case(builtins_pick_the_first, (1.5, 1.5), (0, 1), expect=(1.0, 10.0)),
    Case(stable_softplus_at_zero, (vec(0, math.log(3)),), expect=(vec(0.5, 0.75),)),
    Case(steps_have_no_slope, (vec(0, 2, -1.25),), expect=(vec(0, 6, -4),)),
    Case(special_case_hides_no_slope, (1.0,), expect=(2.0,)),
    Case(power_zero, (vec(0, -2, 3), 0.0), (0, 1), expect=(vec(0, 0, 0), 0.0)),
    Case(polynomial_at_zero, (0.0, vec(2, 3, 4)), (0, 1), expect=(3.0, vec(1, 0, 0))),
    Case(
        zero_base,
        (vec(0, 0, 2), vec(1, 2.5, 3)),
        (0, 1),
        expect=(vec(1, 0, 12), vec(0, 0, 8 * math.log(2))),
        tag="array",
    ),
    Case(zero_base, (0.0, 2.0), (0, 1), expect=(0.0, 0.0), tag="float"),
    Case(negative_base_with_constant_exponent, (-2.0, 3.0), expect=(12.0,)),
    Case(root_at_zero, (vec(0, 4),), expect=(vec(np.inf, 0.25),)),
    Case(scalar_root_at_zero, (0.0,), expect=(np.inf,)),
    Case(zero_times_root, (vec(0, 4),), expect=(vec(0, 3),)),
    Case(norm_at_zero, (vec(0, 0, 0),), expect=(vec(0, 0, 0),)),
    Case(norms_with_a_zero_row, (vec([3, -4], [0, 0]),), expect=(vec([0.6, -0.8], [0, 0]),)),
    Case(hypot_at_origin, (vec(0, 3), vec(0, 4)), (0, 1), expect=(vec(0, 0.6), vec(0, 0.8))),
    Case(where_guards_root, (vec(-1, 0, 4),), expect=(vec(0, 0, 0.25),)),
    Case(where_guards_entropy, (vec(0, 1, 0.5),), expect=(vec(0, -1, math.log(2) - 1),)),
    Case(
        where_guards_division,
        (vec(3, 0, 3), vec(0, 0, 2)),
        (0, 1),
        expect=(vec(1, 1, 0.5), vec(0, 0, -0.75)),
    ),
    Case(where_guards_overflow, (vec(0, 1000),), expect=(vec(0.5, 1),)),
    Case(bad_entry_is_overwritten, (vec(0, 2, 4),), expect=(vec(0, 0.5, 0.25),)),
    Case(missing_data_is_masked_out, (2.0, vec(1, np.nan, 3)), expect=(32.0,)),
    Case(
        missing_row_is_masked_after_matmul,
        (vec(0.5, -1), vec([1, 2], [np.nan, 7], [3, 4])),
        expect=(vec(4, 6),),
    ),
    Case(root_of_clamped_value, (vec(-1, 4),), expect=(vec(0, 0.25),)),
    Case(product_with_zeros, (vec(5, -2, 0, 1.5),), expect=(vec(0, 0, -15, 0),), tag="one"),
    Case(product_with_zeros, (vec(0, -2, 0, 1.5),), expect=(vec(0, 0, 0, 0),), tag="two"),
    Case(running_product_with_zeros, (vec(3, 0, 5, 0, 2),), expect=(vec(1, 18, 0, 0, 0),)),
    Case(determinant_of_singular_matrix, (vec([2, 6], [1, 3]),), expect=(vec([3, -1], [-6, 2]),)),
    Case(
        logaddexp_at_extremes,
        (vec(0, 1000, -np.inf, 900), vec(0, 1000, 2, -900)),
        (0, 1),
        expect=(vec(0.5, 0.5, 0, 1), vec(0.5, 0.5, 1, 0)),
    ),
    Case(saturated_activations, (vec(-1000, 0, 1000),), expect=(vec(0, 1.25, 0),)),
]

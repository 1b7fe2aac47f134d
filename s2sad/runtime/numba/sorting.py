"""Sorting and searching, in NumPy's order. Arrays are C-contiguous."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, objmode, types, uint64
from numba.extending import intrinsic

from s2sad.runtime.common.routines import partition_order
from s2sad.runtime.numba.llvm import WORD, parts_of

SHORT_RUN = 24
DIGIT_BITS = 11


def real_before(p: Any, q: Any) -> Any:
    return (p < q) | ((q != q) & (p == p))


def complex_before(p: Any, q: Any) -> Any:
    mine, theirs = 2 * np.isnan(p.real) + np.isnan(p.imag), 2 * np.isnan(q.real) + np.isnan(q.imag)
    if mine != theirs:
        return mine < theirs
    return p.real < q.real or (not p.real > q.real and p.imag < q.imag)


@intrinsic
def sorts_before(typer: Any, p: Any, q: Any) -> Any:
    """p < q, with NaN after everything else."""
    before = complex_before if isinstance(p, types.Complex) else real_before
    return types.boolean(p, q), lambda context, builder, *call: context.compile_internal(
        builder, before, *call
    )


def key_of_float(context: Any, builder: Any, x: Any, kind: Any) -> Any:
    wide = context.cast(builder, x, kind, types.float64)
    bits = builder.bitcast(builder.fadd(wide, ir.DoubleType()(0)), WORD)  # -0.0 becomes 0.0
    key = builder.xor(bits, builder.or_(builder.ashr(bits, WORD(63)), WORD(-(2**63))))
    return builder.select(builder.fcmp_unordered("uno", wide, wide), WORD(-1), key)


@intrinsic
def sort_key(typer: Any, x: Any, turn: Any) -> Any:
    """An unsigned integer that sorts as `x` does, in this turn of `row_argsort`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if isinstance(x, types.Float):
            return key_of_float(context, builder, args[0], x)
        if not isinstance(x, types.Complex):
            wide = context.cast(builder, args[0], x, types.int64)
            return wide if x == types.uint64 else builder.xor(wide, WORD(-(2**63)))
        parts = parts_of(builder, args[0])
        real, imaginary = (key_of_float(context, builder, p, x.underlying_float) for p in parts)
        first, second = (builder.zext(builder.fcmp_unordered("uno", p, p), WORD) for p in parts)
        nans = builder.add(builder.add(first, first), second)
        is_first, is_second = (builder.icmp_signed("==", args[1], WORD(k)) for k in (0, 1))
        return builder.select(is_first, imaginary, builder.select(is_second, real, nans))

    return types.uint64(x, types.int64), generate


@njit
def sort_by_keys(keys: Any, order: Any, room: Any) -> None:
    """Sorts both, stably: into buckets by the leading bits that differ, and each bucket likewise.

    `room` has five rows, each longer than they are.
    """
    moved_keys, moved, starts, stops, counts = room[0], room[1], room[2], room[3], room[4]
    starts[0], stops[0], waiting = 0, keys.size, int(keys.size > SHORT_RUN)
    while waiting:
        waiting -= 1
        start, stop = starts[waiting], stops[waiting]
        low = high = keys[start]
        for k in range(start, stop):
            low, high = min(low, keys[uint64(k)]), max(high, keys[uint64(k)])
        if low == high:
            continue
        shift, buckets = uint64(0), min((stop - start) >> 1, 1 << DIGIT_BITS)
        while (high - low) >> shift >= uint64(buckets):
            shift += uint64(1)
        for k in range(buckets):
            counts[k] = 0
        for k in range(start, stop):
            counts[(keys[uint64(k)] - low) >> shift] += 1
        end = start
        for k in range(buckets):
            counts[k], begin, end = end, end, end + counts[k]
            if end - begin > SHORT_RUN:
                starts[waiting], stops[waiting], waiting = begin, end, waiting + 1
        for k in range(start, stop):
            bucket = (keys[uint64(k)] - low) >> shift
            place = uint64(counts[bucket])
            moved_keys[place], moved[place] = np.int64(keys[uint64(k)]), order[uint64(k)]
            counts[bucket] += 1
        for k in range(start, stop):
            keys[uint64(k)], order[uint64(k)] = uint64(moved_keys[uint64(k)]), moved[uint64(k)]
    for k in range(1, keys.size):  # no entry is far from its place by now
        key, index, place = keys[uint64(k)], order[uint64(k)], k
        while place > 0 and keys[uint64(place - 1)] > key:
            keys[uint64(place)], order[uint64(place)] = (
                keys[uint64(place - 1)],
                order[uint64(place - 1)],
            )
            place -= 1
        keys[uint64(place)], order[uint64(place)] = key, index


@njit
def row_argsort(a: Any) -> Any:
    """It is stable. Complex numbers sort by imaginary part, then by real part, then by NaNs."""
    count, passes = a.shape[1], 3 if np.iscomplexobj(a) else 1
    order, keys = np.empty(a.shape, np.int64), np.empty(count, np.uint64)
    room = np.empty((5, count + 1), np.int64)
    for i in range(a.shape[0]):
        row = order[i]
        for k in range(count):
            row[k] = k
        for turn in range(passes):
            for k in range(count):
                keys[k] = sort_key(a[i, uint64(row[k])], turn)
            sort_by_keys(keys, row, room)
    return order


@njit
def has_ties(a: Any, order: Any) -> bool:
    for i in range(a.shape[0]):
        for k in range(1, a.shape[1]):
            if not sorts_before(a[i, order[i, k - 1]], a[i, order[i, k]]):
                return True
    return False


@njit
def row_unstable_argsort(a: Any, heap: Any) -> Any:
    """Without ties there is only one order, and a few entries are not worth a call of NumPy."""
    if a.size < 256:
        stable = row_argsort(a)
        if not has_ties(a, stable):
            return stable
    with objmode(order="int64[:, ::1]"):
        order = np.ascontiguousarray(np.argsort(a, 1, "heapsort" if heap else None), np.int64)
    return order


@njit
def row_partition_order(a: Any, pivots: Any, by_value: Any) -> Any:
    with objmode(order="int64[:, ::1]"):
        order = partition_order(a, pivots, by_value)
    return order


@njit
def row_best(a: Any, largest: Any) -> Any:
    """Where each row has its first NaN, or else its first largest or smallest entry."""
    places = np.empty(a.shape[0], np.int64)
    for i in range(a.shape[0]):
        place, best = 0, a[i, 0]
        for j in range(1, a.shape[1]):
            entry = a[i, j]
            ours, theirs = (best + 0.0).real, (entry + 0.0).real
            if entry == entry and (theirs < ours if largest else theirs > ours):  # as it mostly is
                continue
            wins = sorts_before(best, entry) if largest else sorts_before(entry, best)
            if best == best and (wins or entry != entry):
                place, best = j, entry
        places[i] = place
    return places


@njit
def sorted_place(a: Any, value: Any, right: Any) -> Any:
    low, high = 0, a.size
    while low < high:
        middle = (low + high) >> 1
        if not sorts_before(value, a[middle]) if right else sorts_before(a[middle], value):
            low = middle + 1
        else:
            high = middle
    return low


@njit(error_model="numpy")
def sorted_places(a: Any, values: Any, right: Any) -> Any:
    """Most tables are evenly spaced, or are read in order. So it guesses, while that works."""
    places, last, credit = np.empty(values.size, np.int64), a.size - 1, 16 * (a.size > 8)
    first = (a[0] + 0.0).real if credit else 0.0
    scale = last / ((a[last] + 0.0).real - first) if credit else 0.0
    for k in range(values.size):
        value, place, is_found = values[k], 0, False
        if credit:
            steps = ((value + 0.0).real - first) * scale
            guess = int(min(max(steps, 0.0), last - 1.0)) + 1 if steps == steps else 1
            before = min(max(places[k - 1], 1), last) if k else guess
            is_even = sorts_before(a[guess - 1], value) & sorts_before(value, a[guess])
            place = guess if is_even else before
            is_found = sorts_before(a[place - 1], value) & sorts_before(value, a[place])
            credit = min(credit + 1, 64) if is_found else credit - 1
        places[k] = place if is_found else sorted_place(a, value, right)
    return places

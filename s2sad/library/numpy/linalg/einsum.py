"""`np.einsum`, as sums and matrix products of two operands at a time."""

import itertools
import math
import string
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2sad.frontend.arrays.elementwise import elementwise
from s2sad.frontend.arrays.operands import check_broadcast, operand
from s2sad.frontend.core import demands, operations
from s2sad.frontend.core import values as v
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.failures import fail, require
from s2sad.frontend.core.registry import implements, native
from s2sad.ir import builder as b
from s2sad.ir import shapes, types
from s2sad.library.numpy._arguments import as_array, as_dtype
from s2sad.library.numpy._memory import regrouped
from s2sad.library.numpy.linalg.products import contracted
from s2sad.library.numpy.ndarray import shape_of
from s2sad.library.numpy.shape import transpose
from s2sad.primitives import arrays
from s2sad.primitives import functions as f

# A letter, or for an axis of the ellipsis its position counted from the end.
Label = str | int
_LETTERS = string.ascii_uppercase + string.ascii_lowercase


@dataclass
class _Term:
    array: Any
    labels: list[Label]

    def axes(self, labels: Sequence[Label]) -> tuple[int, ...]:
        return tuple(map(self.labels.index, labels))

    def lengths(self, labels: Sequence[Label]) -> tuple[Any, ...]:
        return tuple(v.known(b.measure(self.array.shape[k])) for k in self.axes(labels))

    def arranged(self, cx: Context, labels: Sequence[Label]) -> Any:
        """With its axes in the order of `labels`, and one of length 1 for each that it lacks."""
        if not self.labels:
            return self.array
        ordered = transpose.run(cx, self.array, self.axes([x for x in labels if x in self.labels]))
        return arrays.expand(ordered, [k for k, x in enumerate(labels) if x not in self.labels])


def _as_text(cx: Context, arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The subscripts and the operands, also from the form that interleaves them."""
    if isinstance(arguments[0], str):
        return arguments[0].replace(" ", ""), arguments[1:]

    def spelled(numbers: Any) -> str:
        known = demands.static(cx, numbers, "the subscripts of einsum")
        if not all(k is ... or 0 <= k < len(_LETTERS) for k in known):
            fail(ValueError("an einsum subscript is not within the valid range [0, 52)"))
        return "".join("..." if k is ... else _LETTERS[k] for k in known)

    text = ",".join(map(spelled, arguments[1::2]))
    if len(arguments) % 2:
        return f"{text}->{spelled(arguments[-1])}", arguments[:-1:2]
    return text, arguments[::2]


def _labels(text: str, hidden: int) -> list[Label]:
    before, dots, after = text.partition("...")
    if not all(letter in _LETTERS for letter in before + after):
        fail(ValueError("einsum subscripts must be letters, and at most one ellipsis"))
    return [*before, *range(-hidden if dots else 0, 0), *after]


def _parse(text: str, ranks: Sequence[int]) -> tuple[list[list[Label]], list[Label]]:
    left, arrow, right = text.partition("->")
    parts = left.split(",")
    if len(parts) != len(ranks):
        fail(ValueError("einsum needs one list of subscripts for each operand"))
    inputs = [_labels(part, rank - len(part) + 3) for part, rank in zip(parts, ranks, strict=True)]
    if list(map(len, inputs)) != list(ranks):
        fail(ValueError("einsum needs one subscript for each axis of an operand"))
    used = [label for labels in inputs for label in labels]
    hidden = len({label for label in used if isinstance(label, int)})
    if not arrow:
        right = "..." + "".join(letter for letter in _LETTERS if used.count(letter) == 1)
    output = _labels(right, hidden)
    if len(set(output)) < len(output) or not set(output) <= set(used):
        fail(ValueError("each output subscript of einsum must appear once, and in some input"))
    if hidden and "..." not in right:
        fail(ValueError("the output of einsum needs an ellipsis, since an input has such axes"))
    return inputs, output


def _without_repeats(cx: Context, term: _Term, is_view: bool) -> _Term:
    for label in dict.fromkeys(term.labels):
        while term.labels.count(label) > 1:
            first, second, *_ = (k for k, other in enumerate(term.labels) if other == label)
            m, n = b.dims(term.array)[first], b.dims(term.array)[second]
            require(m.eq(n), ValueError, "einsum: a repeated subscript has lengths {} and {}", m, n)
            rest = [x for k, x in enumerate(term.labels) if k not in (first, second)]
            source = term.array if is_view else arrays.copy(term.array)
            term = _Term(
                operations.call(cx, np.diagonal, [source, 0, first, second]), [*rest, label]
            )
    return term


def _summed(cx: Context, term: _Term, kept: Sequence[Label]) -> _Term:
    axes = term.axes([label for label in term.labels if label not in kept])
    if not axes:
        return term
    total = operations.call(cx, np.sum, [term.array, axes, term.array.type.dtype])
    return _Term(total, [label for label in term.labels if label in kept])


def _stretched(cx: Context, term: _Term, lengths: dict[Label, Any]) -> _Term:
    """A subscript of length 1 broadcasts, which a matrix product would not do by itself."""
    own = shape_of.run(cx, term.array)
    wanted = [lengths.get(label, n) for label, n in zip(term.labels, own, strict=True)]
    if all(b.as_value(m).key == b.as_value(n).key for m, n in zip(own, wanted, strict=True)):
        return term
    return _Term(operations.call(cx, _stretched_copy, [term.array, tuple(wanted)]), term.labels)


def _stretched_copy(a: Any, shape: Any) -> Any:
    return a if a.shape == shape else np.full(shape, a)


def _product(cx: Context, left: _Term, right: _Term, kept: Sequence[Label]) -> _Term:
    left, right = (
        _summed(cx, left, [*kept, *right.labels]),
        _summed(cx, right, [*kept, *left.labels]),
    )
    shared = [label for label in left.labels if label in right.labels]
    rows, columns = ([x for x in term.labels if x not in shared] for term in (left, right))
    stack, paired = [x for x in shared if x in kept], [x for x in shared if x not in kept]
    if not (paired and rows and columns):
        # The products are no more than the entries of the larger operand, or of the result.
        larger, smaller = sorted((left.labels, right.labels), key=len, reverse=True)
        labels = list(dict.fromkeys([*larger, *smaller] if paired else [*kept, *larger, *smaller]))
        labels = [label for label in labels if label in (*larger, *smaller)]
        terms = elementwise(cx, f.multiply, left.arranged(cx, labels), right.arranged(cx, labels))
        return _summed(cx, _Term(v.known(terms), labels), kept)
    lengths = {}
    for label, m, n in zip(shared, left.lengths(shared), right.lengths(shared), strict=True):
        sides = [arrays.broadcast(0, m), arrays.broadcast(0, n)]
        check_broadcast(sides)
        lengths[label] = v.known(b.measure(shapes.stretch(*(side.shape[0] for side in sides))))
    left, right = _stretched(cx, left, lengths), _stretched(cx, right, lengths)
    if not stack:
        operands = [left.array, right.array, left.axes(paired), right.axes(paired)]
        return _Term(operations.call(cx, contracted, operands), [*rows, *columns])
    sides = [
        left.arranged(cx, [*stack, *rows, *paired]),
        right.arranged(cx, [*stack, *paired, *columns]),
    ]
    groups = [left.lengths(stack), left.lengths(rows), left.lengths(paired), right.lengths(columns)]
    return _Term(
        operations.call(cx, _stacked_product, [*sides, *groups]), [*stack, *rows, *columns]
    )


def _stacked_product(
    left: Any, right: Any, stack: Any, rows: Any, paired: Any, columns: Any
) -> Any:
    count, m, k, n = [math.prod(lengths) for lengths in (stack, rows, paired, columns)]
    product = np.matmul(regrouped(left, (count, m, k)), regrouped(right, (count, k, n)))
    return regrouped(product, stack + rows + columns)


def _needed(terms: Sequence[_Term], pair: tuple[int, int], output: list[Label]) -> list[Label]:
    return [*output, *(x for k, term in enumerate(terms) if k not in pair for x in term.labels)]


def _cheapest_pair(terms: Sequence[_Term], output: list[Label]) -> tuple[int, int]:
    """Lengths are not known yet, so the fewest axes stand for the least memory and work."""

    def cost(pair: tuple[int, int]) -> tuple[bool, int, int]:
        first, second = (set(terms[k].labels) for k in pair)
        is_outer = bool(first and second and not first & second)
        kept = (first | second) & set(_needed(terms, pair, output))
        return is_outer, len(kept), len(first | second)

    return min(itertools.combinations(range(len(terms)), 2), key=cost)


@implements(np.einsum)
@native
def einsum(cx: Context, first: Any, /, *rest: Any, dtype: Any = None, optimize: Any = False) -> Any:
    text, given = _as_text(cx, (first, *rest))
    operands = [as_array(cx, operand) for operand in given]
    inputs, output = _parse(text, [operand.type.rank for operand in operands])
    is_view = len(inputs) == 1 and set(inputs[0]) == set(output)
    result = (
        np.result_type(*(x.type.dtype for x in operands)) if dtype is None else as_dtype(cx, dtype)
    )
    counts_truths = result.kind == "b" and not is_view
    element = types.scalar(np.dtype(np.int64) if counts_truths else result)
    terms = [
        _without_repeats(cx, _Term(v.known(b.convert(operand(cx, x), element)), labels), is_view)
        for x, labels in zip(operands, inputs, strict=True)
    ]
    while len(terms) > 1:
        pair = _cheapest_pair(terms, output)
        product = _product(cx, terms[pair[0]], terms[pair[1]], _needed(terms, pair, output))
        terms = [product, *(term for k, term in enumerate(terms) if k not in pair)]
    made = _summed(cx, terms[0], output).arranged(cx, output)
    return v.known(b.as_value(made).ne(0)) if counts_truths else made

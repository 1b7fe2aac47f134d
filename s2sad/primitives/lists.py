"""Lists of records: the user's lists that grow, and the tapes of the reverse sweep.

Their derivative is a second list that mirrors the first; see `autodiff.companions`.
"""

from __future__ import annotations

from collections.abc import Sequence

from s2sad.ir.families import Family
from s2sad.ir.nodes import Bounds, Op, Value
from s2sad.ir.primitive import Primitive
from s2sad.ir.types import INT, Type, list_of
from s2sad.primitives.extents import LONGEST


class _OnList(Primitive):
    family, host_only = Family.LIST, True


class _New(_OnList):
    def infer(self, op: Op) -> Sequence[Type]:
        return [list_of(op.attrs["fields"])]


class _Put(_OnList):
    writes = True

    def record(self, op: Op) -> list[Value]:
        return op.args[2 if self is put else 1 :]


class _Fetch(_OnList):
    hands_on = True

    def infer(self, op: Op) -> Sequence[Type]:
        return op.args[0].type.fields or ()

    def reads(self, op: Op) -> list[Value]:
        return op.args[:1]

    def record(self, op: Op) -> list[Value]:
        return list(op.results)


class _Borrow(_OnList):
    """A list with the same records, to pop them from. The first must outlive it, unchanged."""

    hands_on = True

    def infer(self, op: Op) -> Sequence[Type]:
        return [op.args[0].type]

    def may_alias(self, op: Op) -> bool:
        return True


class _Length(_OnList):
    gives = (INT,)

    def bounds(self, op: Op) -> Bounds:
        return 0, LONGEST


new, length = _New("list_new"), _Length("list_length")
push, pop = _Put("list_push"), _Fetch("list_pop", writes=True)  # (list, *record), and (list)
put, get = _Put("list_set"), _Fetch("list_get")  # (list, index, *record), and (list, index)
rewind = _Put("list_rewind")  # empties a list of numbers, once it is lowered
borrow = _Borrow("list_borrow")

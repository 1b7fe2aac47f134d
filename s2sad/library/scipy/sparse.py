"""The tests for sparse matrices. One that is sparse is an object of the host's, which answers."""

import sys
from typing import Any

from s2sad.frontend.core import operations
from s2sad.frontend.core.context import Context
from s2sad.frontend.core.registry import implements, native


def _define(name: str, *bases: str) -> None:
    @implements(f"scipy.sparse.{name}")
    @native
    def test(cx: Context, x: Any) -> Any:
        classes = tuple(getattr(sys.modules["scipy.sparse"], base) for base in bases)
        return operations.call(cx, isinstance, [x, classes])


_define("issparse", "sparray", "spmatrix")
_define("isspmatrix", "spmatrix")

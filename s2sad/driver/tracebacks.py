"""Puts the user's own lines into the traceback of an error raised by generated code."""

from __future__ import annotations

import ast
from types import ModuleType, TracebackType
from typing import Any

from s2sad.emit.module import Source
from s2sad.errors import Location, S2sadError

_SOURCE = "__s2sad_source__"


def register(module: ModuleType, source: Source) -> None:
    vars(module)[_SOURCE] = source


def _frame_at(place: Location, below: TracebackType | None) -> TracebackType:
    start, end = (len(place.text[:k].encode()) for k in (place.column, place.end_column))
    tree = ast.parse("raise KeyError")
    for node in ast.walk(tree):
        vars(node).update(lineno=place.line, end_lineno=place.line)
        vars(node).update(col_offset=start, end_col_offset=max(start, end))
    code = compile(tree, place.file, "exec")
    try:
        exec(code.replace(co_name=place.function), {})
    except KeyError as error:
        assert error.__traceback__ is not None and error.__traceback__.tb_next is not None
        frame = error.__traceback__.tb_next.tb_frame
    # It needs a real instruction: IPython searches for ever for one that is not there.
    return TracebackType(below, frame, frame.f_lasti, place.line)


def add_users_lines(error: BaseException, function: Location | None = None) -> None:
    innermost: Any = None
    place = None
    link = error.__traceback__
    while link is not None:
        if (source := link.tb_frame.f_globals.get(_SOURCE)) and (
            found := source.place_of(link.tb_lineno)
        ):
            innermost, place = link, found
        link = link.tb_next
    if isinstance(error, S2sadError) and error.location is None:
        error.location = place or function
    if place is not None:
        for call in place.stack():
            innermost.tb_next = _frame_at(call, innermost.tb_next)

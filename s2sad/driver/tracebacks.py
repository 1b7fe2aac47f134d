"""Puts the user's own lines into the traceback of an error raised by generated code."""

from __future__ import annotations

import ast
from types import ModuleType, TracebackType
from typing import Any

from s2sad.driver import faults
from s2sad.emit.module import Source
from s2sad.errors import Location, S2sadError

_SOURCE = "__s2sad_source__"


def register(module: ModuleType, source: Source) -> None:
    vars(module)[_SOURCE] = source


def _frame_at(place: Location, below: TracebackType | None) -> TracebackType:
    """A paused generator's frame has no caller, whose locals would tie the error in a cycle."""
    start, end = (len(place.text[:k].encode()) for k in (place.column, place.end_column))
    tree = ast.parse("lambda: (yield)", mode="eval")
    for node in ast.walk(tree):
        vars(node).update(lineno=place.line, end_lineno=place.line)
        vars(node).update(col_offset=start, end_col_offset=max(start, end))
    pause = eval(compile(tree, place.file, "eval"), {})
    pause.__code__ = pause.__code__.replace(co_name=place.function)
    paused = pause.__globals__["__paused__"] = pause()
    next(paused)
    frame = paused.gi_frame
    # It needs a real instruction: IPython searches for ever for one that is not there.
    return TracebackType(below, frame, frame.f_lasti, place.line)


def _innermost(error: BaseException) -> tuple[Any, Location | None]:
    """The last link of the traceback that is in generated code, and the user's line for it."""
    innermost, place, link = None, None, error.__traceback__
    while link is not None:
        if (source := link.tb_frame.f_globals.get(_SOURCE)) and (
            found := source.place_of(link.tb_lineno)
        ):
            innermost, place = link, found
        link = link.tb_next
    return innermost, place


def place_of(error: BaseException) -> Location | None:
    return _innermost(error)[1]


def add_users_lines(error: BaseException, function: Location | None = None) -> None:
    """Or raise an InternalError in its stead, if the generated code is to blame."""
    innermost, place = _innermost(error)
    if faults.is_in_generated_code(error):
        raise faults.fault(error, place or function) from error
    if isinstance(error, S2sadError) and error.location is None:
        error.location = place or function
        # For the sake of exported source, the message may have the place and the hint in it.
        if (text := error.reason.removeprefix(f"{place}: ")) != error.reason:
            error.reason, error.hint = text.partition("\n")[0], text.partition("  hint: ")[2]
            error.args = error.reason, error.location, error.hint
    if place is not None:
        for call in place.stack():
            innermost.tb_next = _frame_at(call, innermost.tb_next)

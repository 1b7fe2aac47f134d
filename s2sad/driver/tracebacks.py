"""Puts the user's own lines into the traceback of an error raised by generated code."""

from __future__ import annotations

import ast
import dis
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from s2sad.driver import faults
from s2sad.driver.module_globals import PLACE_OF
from s2sad.errors import Location, S2sadError
from s2sad.ir.call_sites import CallSite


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


def _links_from_inside(error: BaseException) -> list[TracebackType]:
    links = [error.__traceback__]
    while links[-1] is not None:
        links.append(links[-1].tb_next)
    return [link for link in reversed(links) if link]


def _generated(error: BaseException) -> Iterator[tuple[Any, Location | None]]:
    """The links that are in generated code, from the inside out, each with the user's line."""
    for link in _links_from_inside(error):
        place_of = link.tb_frame.f_globals.get(PLACE_OF)
        if place_of and (place := place_of(link.tb_lineno)):
            yield link, place


def innermost(
    error: BaseException, module: dict[str, Any] | None = None
) -> tuple[Any, Location | None]:
    """In any generated module, or else in the one whose globals these are."""
    links = (x for x in _generated(error) if module is None or x[0].tb_frame.f_globals is module)
    return next(links, (None, None))


def _is_undefined_in_generated_code(error: BaseException) -> bool:
    """The user's own NameError is spelled with `raise` there."""
    if not isinstance(error, NameError) or not (links := _links_from_inside(error)):
        return False
    code = links[0].tb_frame.f_code
    is_raised = dis.opname[code.co_code[links[0].tb_lasti]] == "RAISE_VARARGS"
    return code.co_filename.startswith("<s2sad ") and not is_raised


def add_users_lines(error: BaseException, function: Location | None = None) -> None:
    """Or raise an InternalError in its stead, if the generated code is to blame."""
    link, place = innermost(error)
    if _is_undefined_in_generated_code(error):
        raise faults.fault(error, place or function) from error
    if isinstance(error, S2sadError) and error.location is None:
        error.location = place or function
        # For the sake of exported source, the message may have the place and the hint in it.
        prefix = f"{place and place.in_users_code()}: "
        if (text := error.reason.removeprefix(prefix)) != error.reason:
            error.reason, error.hint = text.partition("\n")[0], text.partition("  hint: ")[2]
            error.args = error.reason, error.location, error.hint
    callers = [place for _, place in _generated(error)][1:]
    while place:
        link.tb_next = _frame_at(place, link.tb_next)
        place = place.caller
        if isinstance(place, CallSite) and place.outlined_as and callers:
            place = callers.pop(0)  # a helper's lines know only one of its calls

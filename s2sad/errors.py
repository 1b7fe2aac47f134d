"""Places in the user's source, and the errors that point at them."""

from __future__ import annotations

import functools
import os
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

_FOR_A_PACKAGE = "give the package's function a rule or an implementation, with s2sad.register"


@functools.cache
def is_installed_file(file: str) -> bool:
    """Whether it is part of Python or of an installed package, which the user cannot edit."""
    is_package = not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)
    return is_package or file.startswith((sysconfig.get_path("stdlib"), "<frozen "))


@dataclass(frozen=True, eq=False)
class Location:
    """A span of one source line. Columns count characters; `caller` is the call that led here."""

    file: str
    line: int
    column: int
    end_column: int
    text: str
    function: str
    caller: Location | None = None

    @staticmethod
    def of(code: CodeType) -> Location:
        """Where a function is defined."""
        name = code.co_name
        return Location(code.co_filename, code.co_firstlineno, 0, 0, f"def {name}", name)

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    def stack(self) -> Iterator[Location]:
        """This place, then its callers from the inside out."""
        place: Location | None = self
        while place is not None:
            yield place
            place = place.caller

    def in_users_code(self) -> Location:
        """This place, or else the innermost of its callers that is not inside a package."""
        return next((place for place in self.stack() if not is_installed_file(place.file)), self)

    def excerpt(self) -> str:
        """The user's line, the calls that led there, and those that lead on into a package."""
        own, places = self.in_users_code(), list(self.stack())
        rows = own._marked()
        for call in list(own.stack())[1:]:
            rows.append(f"  called from {call}, in {call.function}: {call.text.strip()}")
        for call in reversed(places[: places.index(own)]):
            folder = os.path.basename(os.path.dirname(call.file))
            rows.append(f"  which leads to {folder}/{call}, in {call.function}:")
            rows += call._marked() if call is self else [f"{rows.pop()} {call.text.strip()}"]
        return "\n".join(rows)

    def _marked(self) -> list[str]:
        """The source line, with a caret under the span."""
        line = self.text.strip()
        start = max(0, self.column - (len(self.text) - len(self.text.lstrip())))
        width = max(1, min(self.end_column - self.column, len(line) - start))
        return [f"    {line}".replace("\t", " "), "    " + " " * start + "^" * width]


class S2sadError(Exception):
    """The base of every error that s2sad raises on its own account."""

    def __init__(
        self, reason: str, location: Location | None = None, hint: str | None = None
    ) -> None:
        if location and location.in_users_code() is not location and "s2sad" not in (hint or ""):
            hint = _FOR_A_PACKAGE if isinstance(self, UnsupportedError) else hint  # not to edit it
        super().__init__(reason, location, hint)
        self.reason, self.location, self.hint = reason, location, hint

    def advise(self, callee: str, hint: str) -> None:
        """For a package's code, in place of any hint to edit it."""
        if self.hint == _FOR_A_PACKAGE or "s2sad" not in (self.hint or ""):
            self.reason = f"`{callee}` is given a differentiated value, but {self.reason}"
            self.hint, self.args = hint, (self.reason, self.location, hint)

    def __str__(self) -> str:
        rows = [self.reason]
        if self.location is not None:
            rows = [f"{self.location.in_users_code()}: {self.reason}", self.location.excerpt()]
        if self.hint:
            rows.append(f"  hint: {self.hint}")
        return "\n".join(rows)

    def for_a_check(self) -> str:
        """The message for generated code to raise, in which `{}` would take an operand."""
        return str(self).replace("{}", "{ }")


class UnsupportedError(S2sadError):
    """The code cannot be differentiated, or cannot run on the backend that was asked for."""


class LimitError(S2sadError):
    """The program is past a stated limit of size or nesting."""


class InternalError(S2sadError):
    """A fault in s2sad itself, which the code at this place has brought out."""


def note_place(error: Exception, place: Location | None) -> None:
    """Remember the innermost line that the compiler was at, in case `error` proves a fault."""
    vars(error)["s2sad_place"] = noted_place(error) or place


def noted_place(error: Exception) -> Location | None:
    place: Location | None = vars(error).get("s2sad_place")
    return place


def users_own(error: Exception) -> Exception:
    """`error`, marked as the user's mistake although the compiler raises it."""
    vars(error)["s2sad_is_users"] = True
    return error


def is_users(error: Exception) -> bool:
    return "s2sad_is_users" in vars(error)


class FallbackWarning(UserWarning):
    """Something runs in a slower way: as NumPy source under "auto", or in order on a GPU."""

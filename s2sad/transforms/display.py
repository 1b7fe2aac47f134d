"""How generated source is shown in a notebook and on a terminal."""

from __future__ import annotations

import ast
import html
import os
import sys
from typing import Any

_UNKNOWN = "Call it once, or use .source(*args), to see its source."


def for_stdout(code: str) -> str:
    """`code`, in colour if standard output is a terminal."""
    declined = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if declined or not sys.stdout.isatty():
        return code
    from pygments.formatters.terminal import TerminalFormatter

    return _highlighted(code, TerminalFormatter())


def _highlighted(code: str, formatter: Any) -> str:
    from pygments import highlight
    from pygments.lexers.python import PythonLexer

    return str(highlight(code, PythonLexer(), formatter))


def _always_raises(source: str, name: str) -> bool:
    functions = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef))
    bodies = (function.body for function in functions if function.name.endswith(name))
    return any(isinstance(statement, ast.Raise) for body in bodies for statement in body)


class ShowsSource:
    """In IPython and in notebooks, a derivative displays as its source."""

    __name__: str

    def _shown_source(self) -> str | None:
        """None if there has been no call, and floats do not suit the function."""
        try:
            source: str = self.source()  # type: ignore[attr-defined]
        except Exception:  # a display must not raise; a call will say what is wrong
            return None
        return None if _always_raises(source, self.__name__) else source

    def _repr_html_(self) -> str:
        from pygments.formatters.html import HtmlFormatter

        if (source := self._shown_source()) is None:
            return f"<code>{html.escape(repr(self))}</code><p>{_UNKNOWN}</p>"
        # Its own colours throughout, so that it reads on a dark page and a light one alike.
        style = "color: #000; background: #f8f8f8; padding: 0.5em"
        return _highlighted(source, HtmlFormatter(noclasses=True, prestyles=style))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        source = self._shown_source()
        return {"text/plain": f"{self!r}\n{_UNKNOWN}" if source is None else for_stdout(source)}

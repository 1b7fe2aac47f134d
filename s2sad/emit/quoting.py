"""Put arbitrary text into source code so that it stays text."""

from __future__ import annotations

import re


def escaped(text: str, quote: str = '"') -> str:
    """The inside of a one-line string literal whose value is `text`."""
    return _printable(text.replace("\\", "\\\\").replace(quote, "\\" + quote))


def string_literal(text: str, quote: str = '"') -> str:
    return quote + escaped(text, quote) + quote


def docstring_literal(text: str, indent: str) -> str:
    """`text` in triple quotes, with its later lines indented to match the first."""
    text = text.replace("\\", "\\\\")
    # Only a quote before another, or before the closing three, could end the literal.
    first, *rest = map(_printable, re.sub(r'"(?="|\Z)', r'\\"', text).split("\n"))
    lines = [first, *(line and indent + line for line in rest)]
    if rest and not rest[-1]:
        lines[-1] = indent
    return '"""' + "\n".join(lines) + '"""'


def comment_line(text: str) -> str:
    """`text` as one comment line, which nothing in it can end."""
    text = _printable(re.sub(r"[\t\r\n]+", " ", text)).rstrip()
    return f"# {text}".rstrip()


def without_encoding_declaration(comment: str) -> str:
    """In a file's first two lines, `coding: name` would change how the rest is decoded."""
    return re.sub(r"coding(?=[:=])", "coding ", comment)


def _printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)

"""Breaks a printed statement that is too long, at its loosest operators or inside its brackets."""

from __future__ import annotations

import math
import re

WIDTH = 100
INDENT = "    "

Items = list["str | Items"]  # a nested list is a bracket, what it holds, and the closing bracket

_STRING = r'[fb]?"(?:\\.|[^"\\])*"' + r"|b'(?:\\.|[^'\\])*'"
# The printer puts spaces round binary operators, and round no others.
_TOKEN = re.compile(_STRING + r"|, | (?:if|else|for|or|and|[-+*/%@&|^<>=!]+) |[\w.]+|.")
_CHARACTER = re.compile(r"\\(?:x..|u....|U.{8}|.)|.")
_ASSIGNMENT = re.compile(r" [^<>=!]*= ")
_LOOSEST_FIRST = [
    {f" {operator} " for operator in level.split()} or {", "}
    for level in ("for", "", "else", "if", "or", "and", "== != < <= > >=", "| ^ &", "+ -", "* / @")
]


def wrapped(line: str) -> list[str]:
    code = line.lstrip()
    indent, items = line.removesuffix(code), _parsed(code)
    signs = (k for k, x in enumerate(items) if isinstance(x, str) and _ASSIGNMENT.fullmatch(x))
    if (sign := next(signs, None)) is not None:
        targets, value = items[:sign], items[sign + 1 :]
        is_long = len(indent + _flat(targets)) > WIDTH * 3 // 4
        start = [*(_bracketed(targets) if is_long else targets), items[sign]]
        lines = _opened([*start, *_bracketed(value)], indent)
        if len(lines[0]) <= WIDTH:
            return lines
        return [
            *_opened([*start, "("], indent),
            *_inside_brackets(value, indent + INDENT),
            f"{indent})",
        ]
    if items[0] in ("return", "if", "elif", "while"):
        end = len(items) - (items[-1] == ":")
        items = [*items[:2], *_bracketed(items[2:end]), *items[end:]]
    return _opened(items, indent)


def _parsed(code: str) -> Items:
    open_groups: list[Items] = [[]]
    for token in _TOKEN.findall(code):
        if token in "([{":
            open_groups.append([])
            open_groups[-2].append(open_groups[-1])
        open_groups[-1].append(token)
        if token in ")]}":
            open_groups.pop()
    return open_groups[0]


def _flat(items: str | Items) -> str:
    return items if isinstance(items, str) else "".join(map(_flat, items))


def _pieces(items: Items) -> list[Items]:
    """`items` cut after each comma, or before each of its loosest operators."""
    for separators in _LOOSEST_FIRST:
        found = (k for k, x in enumerate(items) if isinstance(x, str) and x in separators)
        if cuts := [cut for k in found if 0 < (cut := k + (items[k] == ", ")) < len(items)]:
            return [items[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    return [items]


def _bracketed(items: Items) -> Items:
    is_text = any(isinstance(item, str) and re.fullmatch(_STRING, item) for item in items)
    return [["(", *items, ")"]] if is_text or len(_pieces(items)) > 1 else items


def _inside_brackets(items: Items, indent: str) -> list[str]:
    pieces = _pieces(items)
    if len(indent + _flat(items).strip()) <= WIDTH or len(pieces) == 1:
        return _opened(items, indent)
    is_list = pieces[0][-1] == ", "
    if is_list and ("=" in items or max(len(_flat(piece)) for piece in pieces) > WIDTH // 4):
        pieces[-1] += [] if pieces[-1][-1] == "," else [","]
        return [line for piece in pieces for line in _inside_brackets(piece, indent)]
    rows: list[Items] = []
    for piece in pieces:
        if (
            not rows
            or piece[0] == " else "
            or len(indent + _flat(rows[-1] + piece).strip()) > WIDTH
        ):
            rows.append([])
        rows[-1] += piece
    return [line for row in rows for line in _inside_brackets(row, indent)]


def _opened(items: Items, indent: str) -> list[str]:
    """Break `items` inside the longest of them."""
    line = indent + _flat(items).strip()
    k = max(range(len(items)), key=lambda k: len(_flat(items[k])))
    before, longest, after = items[:k], items[k], items[k + 1 :]
    if len(line) <= WIDTH or (isinstance(longest, str) and not re.fullmatch(_STRING, longest)):
        return [line]
    if isinstance(longest, str):
        start, end = _flat(before).lstrip(), _flat(after).rstrip()
        rows = _literals(longest, WIDTH - len(indent + start + end))
        return [indent + row for row in (start + "\n".join(rows) + end).split("\n")]
    inside: Items = [longest]
    while len(inside) == 1 and isinstance(inside[0], list):  # as in `np.array([`
        opening, *inside, closing = inside[0]
        before, after = [*before, opening], [closing, *after]
    middle = _inside_brackets(inside, indent + INDENT) if inside else []
    return [*_opened(before, indent), *middle, *_opened(after, indent)]


def _literals(literal: str, room: int) -> list[str]:
    """Shorter literals that join to this one. They end at newlines, and at spaces if they can."""
    opening = literal[: 1 + (literal[0] in "fb")]
    room = max(room, 40) - len(opening) - 1
    words, depth = [""], math.inf if "{{" in literal or "}}" in literal else 0
    for character in _CHARACTER.findall(literal[len(opening) : -1]):
        words[-1] += character
        depth += (character == "{") - (character == "}")
        is_in_field = depth and opening[0] == "f"
        if not is_in_field and (character in (" ", "\\n") or len(words[-1]) > room - 10):
            words.append("")
    rows = [""]
    for word in filter(None, words):
        if rows[-1] and (len(rows[-1] + word) > room or rows[-1].endswith("\\n")):
            rows.append("")
        rows[-1] += word
    return [opening + row + literal[-1] for row in rows]

"""The one lexer of Lean text in Python, for text that no worker has read yet."""

import re
from collections.abc import Iterator
from typing import NamedTuple

HOLES = frozenset({"sorry", "admit"})


class Token(NamedTuple):
    text: str
    start: int
    end: int


_PART = r"(?:«[^«»]*+»|(?![λΠΣ])[^\W\d](?:(?![λΠΣ])[\w'!?])*+)"
# A pattern for an identifier, with or without dots.
NAME = rf"{_PART}(?:\.{_PART})*+"
_PIECE = re.compile(
    rf"""(?P<skip>--[^\n]*+)|(?P<character>'(?:\\(?:x..|u....|.)|[^'\\\n])')
    |(?P<comment>/-)|(?P<raw>r\#*+")|(?P<template>[smf]!")|(?P<string>")
    |(?P<word>[\#.]?{NAME})|(?P<mark>:=|0[xX][0-9a-fA-F]++|\d++|\.\.++|\S)""",
    re.VERBOSE,
)
_COMMENT_EDGE = re.compile(r"/-|-/")
_STRING_REST = re.compile(r'(?:[^"\\]|\\.)*+"?', re.DOTALL)
_TEMPLATE_REST = re.compile(r'(?:[^"\\{]|\\.)*+["{]?', re.DOTALL)


def _skip(rest: re.Pattern[str], text: str, position: int) -> int:
    found = rest.match(text, position)
    return found.end() if found else len(text)


def _skip_comment(text: str, position: int, depth: int) -> tuple[int, int]:
    """Skip to the end of `depth` nested comments. Return the position and how many stay open."""
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += 1 if edge[0] == "/-" else -1
        if depth == 0:
            return edge.end(), 0
    return len(text), depth


def code_tokens(text: str) -> Iterator[Token]:
    """All but comments. A dotted name is one token, and a quoted literal's text is one quote."""
    position = 0
    # One entry per open brace: whether its closing brace goes back into an interpolated string.
    braces: list[bool] = []
    while found := _PIECE.search(text, position):
        position, kind = found.end(), found.lastgroup
        if kind == "comment":
            # Lean takes the character after `/-` as part of the opener, as in `/--` and `/-!`.
            position, _ = _skip_comment(text, position + 1, 1)
        elif kind == "raw":
            closer = '"' + found[0][1:-1]
            end = text.find(closer, position)
            position = len(text) if end < 0 else end + len(closer)
        elif kind == "string":
            position = _skip(_STRING_REST, text, position)
        elif kind == "template" or (found[0] == "}" and braces and braces.pop()):
            kind = "template"
            position = _skip(_TEMPLATE_REST, text, position)
            if text[position - 1] == "{":
                braces.append(True)
        elif found[0] == "{":
            braces.append(False)
        if kind not in ("skip", "comment"):
            yield Token(found[0] if kind in ("word", "mark") else '"', found.start(), position)


def comment_depth(line: str, depth: int) -> int:
    """How many block comments are open after `line`, given that `depth` were open before it."""
    if depth:
        position, depth = _skip_comment(line, 0, depth)
        line = line[position:]
    if "/-" in line:
        # Only comments follow the last token.
        position = max((token.end for token in code_tokens(line)), default=0)
        while (found := _PIECE.search(line, position)) and found.lastgroup == "comment":
            position, depth = _skip_comment(line, found.end() + 1, 1)
    return depth

"""The changes in a reply that is written as a diff."""

import re
from collections.abc import Iterator

_SEARCH = re.compile(r"<{5,9} ?SEARCH")
_DIVIDER = re.compile(r"={5,9}")
_REPLACE = re.compile(r">{5,9} ?REPLACE")

# The lines before, and the lines after.
type Hunk = tuple[list[str], list[str]]


def _search_replace(lines: list[str]) -> Iterator[Hunk]:
    sides: list[list[str]] = []
    for line in lines:
        if _SEARCH.fullmatch(line.strip()):
            sides = [[]]
        elif len(sides) == 1 and _DIVIDER.fullmatch(line.strip()):
            sides.append([])
        elif len(sides) == 2 and _REPLACE.fullmatch(line.strip()):
            yield sides[0], sides[1]
            sides = []
        elif sides:
            sides[-1].append(line)


def _unified(lines: list[str]) -> list[Hunk]:
    """Hunks are found by their context, since models miscount lines."""
    hunks: list[Hunk] = []
    inside = False
    for line in lines:
        if line.startswith("@@") or line.strip() == "```diff":
            hunks.append(([], []))
            inside = True
        elif line.startswith(("--- ", "+++ ", "diff ", "index ", "\\")):
            continue
        elif inside := inside and line[:1] in ("", " ", "+", "-"):
            for side, skipped in zip(hunks[-1], "+-", strict=True):
                side.extend([] if line.startswith(skipped) else [line[1:]])
    return [(old, new) for old, new in hunks if old != new]


def diff_hunks(reply: str) -> list[Hunk]:
    """Those of its SEARCH/REPLACE blocks or, with none, of its unified diff."""
    lines = reply.split("\n")
    return list(_search_replace(lines)) or _unified(lines)

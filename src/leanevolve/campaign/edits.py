"""From a model's reply to a child's block. Diffs, whole files, blocks and bare theorems all do."""

import re
import textwrap
from collections.abc import Iterator

from leanevolve.campaign.frame import Frame, block_of, commands, graft
from leanevolve.kernel.gate import END_MARKER, START_MARKER, GateError
from leanevolve.llm.replies import lean_blocks, lean_code

_SEARCH = re.compile(r"<{5,9} ?SEARCH")
_DIVIDER = re.compile(r"={5,9}")
_REPLACE = re.compile(r">{5,9} ?REPLACE")
_LEADING_PROSE = re.compile(r"\A(?:(?:[A-Z].*)?\n)++")

type Hunk = tuple[list[str], list[str]]


class UnusableError(Exception):
    """The reply gives no child. The text says why, for the model's next turn."""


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


def _apply(text: str, hunk: Hunk) -> str:
    old, new = ("\n".join(side).strip("\n") for side in hunk)
    end = text.rfind("\n", 0, text.rfind(END_MARKER)) + 1
    if not old.strip():
        return f"{text[:end]}{new}\n\n{text[end:]}"
    # Models seldom copy the white space exactly.
    loose = re.compile(r"\s+".join(map(re.escape, old.split())))
    for start in (max(text.find(START_MARKER), 0), 0):
        if (at := text.find(old, start)) >= 0:
            return text[:at] + new + text[at + len(old) :]
        if found := loose.search(text, start):
            return text[: found.start()] + new.lstrip(" ") + text[found.end() :]
    raise UnusableError(f"the text to replace is not in the file: {old.strip()[:200]}")


def _between_markers(text: str) -> str:
    try:
        return block_of(text)
    except GateError as fault:
        raise UnusableError(str(fault)) from None


def _with_declarations(frame: Frame, block: str, code: str) -> str:
    """Add what `code` declares. It may repeat the frame, as a whole file without markers does."""
    code = code.replace(START_MARKER, "").replace(END_MARKER, "")
    fixed = {command.code for command in frame.fixed}
    own = [c for c in commands(code) if c.code not in fixed and c.keyword != "import"]
    incoming = frame.commands("\n".join(command.text for command in own))
    if not any(command.name or command.keyword == "mutual" for command in incoming):
        return block
    return graft(frame.commands(block), incoming)


def child_block(frame: Frame, block: str, reply: str, wanted: str = "") -> str:
    """`wanted` is the start of the theorem that a bare `by …` is taken to prove."""
    lines = reply.split("\n")
    fenced = lean_blocks(reply)
    codes = fenced or [_LEADING_PROSE.sub("", lean_code(reply))]
    marked = [code for code in codes if START_MARKER in code and END_MARKER in code]
    child = block
    if hunks := list(_search_replace(lines)) or _unified(lines):
        text = frame.text(block)
        for hunk in hunks:
            text = _apply(text, hunk)
        child = _between_markers(text)
    elif marked:
        child = _between_markers(marked[-1])
    else:
        for code in codes:
            if wanted and fenced and re.match(r"by\s", code):
                code = f"{wanted} := {textwrap.dedent(code)}"
            child = _with_declarations(frame, child, code)
    if [c.code for c in frame.commands(child)] == [c.code for c in frame.commands(block)]:
        raise UnusableError("it held no new Lean code for the part between the markers")
    return child

"""From a model's reply to a child's block. It may be a diff, a file, a block or bare theorems."""

import re
import textwrap

from leanevolve.campaign.frame import Frame, block_of, graft
from leanevolve.kernel.gate import END_MARKER, START_MARKER, GateError
from leanevolve.llm.diffs import Hunk, diff_hunks
from leanevolve.llm.replies import lean_blocks, lean_code
from leanevolve.syntax.commands import split_commands

_LEADING_PROSE = re.compile(r"\A(?:(?:[A-Z].*)?\n)++")


class UnusableError(Exception):
    """The reply gives no child. The text says why, for the model's next turn."""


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
    own = [c for c in split_commands(code) if c.code not in fixed and c.kind != "import"]
    incoming = frame.commands("\n".join(command.text for command in own))
    if not any(command.name or command.kind == "mutual" for command in incoming):
        return block
    return graft(frame.commands(block), incoming)


def child_block(frame: Frame, block: str, reply: str, wanted: str = "") -> str:
    """`wanted` is the start of the theorem that a bare `by …` is taken to prove."""
    fenced = lean_blocks(reply)
    codes = fenced or [_LEADING_PROSE.sub("", lean_code(reply))]
    marked = [code for code in codes if START_MARKER in code and END_MARKER in code]
    child = block
    if hunks := diff_hunks(reply):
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

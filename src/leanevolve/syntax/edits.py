"""Putting a tactic block where a `sorry` stood, laid out as Lean and a reader need it."""

import bisect
import codecs
import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from leanevolve.core.values import Span

MAX_COLUMNS = 100
_LEAD = re.compile(r"[\s·.|]*")
_NEXT_LINE = re.compile(r"[^\n]*\n(?:[ \t]*(?:--[^\n]*)?\n)*( *)")
# Text that cannot swallow what follows it on its line.
_SEALED = re.compile(r"[\w']+|[\w' ]+\[[^\n;]*\]")


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def apply_edits(text: str, edits: Iterable[Edit]) -> str:
    pieces, position = [], 0
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join([*pieces, text[position:]])


def edited_span(text: str, span: Span, edits: Iterable[Edit]) -> str:
    """One part of `text`, after edits that lie inside it."""
    start, end = span
    return apply_edits(text[start:end], (Edit(a - start, b - start, new) for a, b, new in edits))


def line_starts(text: str) -> list[int]:
    return [0, *(found.end() for found in re.finditer("\n", text))]


def column_of(text: str, offset: int) -> int:
    return offset - text.rfind("\n", 0, offset) - 1


def hanging(text: str, columns: int) -> str:
    """Indent every line but the first."""
    return re.sub(r"\n(?=[^\n])", "\n" + " " * columns, text)


def bullet(proof: str) -> str:
    return f"· {hanging(proof, 2)}"


def any_of(proofs: Sequence[str]) -> str:
    """One block for a hole that runs once per goal."""
    distinct = list(dict.fromkeys(proofs))
    if len(distinct) == 1:
        return distinct[0]
    return "\n".join(["solve", *(f"| {hanging(proof, 2)}" for proof in distinct)])


def filling(
    text: str, start: int, end: int, position: Literal["tactic", "term"], proof: str
) -> Edit:
    """The edit that puts `proof` in the hole `text[start:end]`, and touches nothing else."""
    before = text[text.rfind("\n", 0, start) + 1 : start]
    line_end = text.find("\n", end)
    after = text[end : len(text) if line_end < 0 else line_end].strip()
    ends_line = not after or after.startswith("--")
    following = _NEXT_LINE.match(text, end)
    column, next_column = len(before), len(following[1]) if following else -1
    lead = len(before) - len(before[_LEAD.match(before).end() :])  # type: ignore[union-attr]
    opens_block = re.search(r"(\bby|=>)\s*$" if position == "tactic" else r"(:=|=>)\s*$", before)
    too_long = column + len(proof) + len("by ") * (position == "term") > MAX_COLUMNS
    goes_below = too_long and opens_block and ends_line and next_column <= lead
    one_line = "\n" not in proof and "--" not in proof and not goes_below
    if "--" in proof.rpartition("\n")[2] and not ends_line:
        proof += "\n"  # or the comment would swallow the rest of the line
    below = f"\n{' ' * (lead + 2)}{hanging(proof, lead + 2)}"
    alone = ends_line and (opens_block or lead == column)

    if position == "term":
        if alone and next_column <= lead:
            return Edit(start, end, f"by {proof}" if one_line else f"by{below}")
        if _SEALED.fullmatch(proof) and after[:1] in ",⟩)" and before.rstrip()[-1:] in ",⟨(":
            return Edit(start, end, f"by {proof}")
        return Edit(start, end, f"(by {hanging(proof, column + 4)})")
    if _SEALED.fullmatch(proof) and not goes_below:
        return Edit(start, end, proof)
    if alone and next_column == column and lead == column:
        # Other goals are waiting their turn, and the proof must not touch them.
        return Edit(start, end, hanging(bullet(proof), column))
    if alone and (one_line or lead == column):
        return Edit(start, end, hanging(proof, column))
    if alone and next_column <= lead:
        return Edit(start - len(before) + len(before.rstrip(" ")), end, below)
    return Edit(start, end, f"({hanging(proof, column + 1)})")


def as_saved(original: bytes, edits: Iterable[Edit]) -> bytes:
    """Apply edits of the text as Lean reads it to the file as saved, keeping its line ends."""
    text = original.decode("utf-8-sig")
    # Where Lean's text has each line end that is two characters in the file.
    doubled = [found.start() - i for i, found in enumerate(re.finditer("\r\n", text))]

    def moved(edit: Edit) -> Edit:
        start, end = (at + bisect.bisect_left(doubled, at) for at in edit[:2])
        nearest = max(text.find("\n", start), text.rfind("\n", 0, start))
        crlf = nearest > 0 and text[nearest - 1] == "\r"
        return Edit(start, end, edit.text.replace("\n", "\r\n") if crlf else edit.text)

    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    return mark + apply_edits(text, map(moved, edits)).encode()

"""Getting the working parts out of a proof that failed, by the positions of Lean's errors."""

import itertools
import re
from typing import NamedTuple

from rapidfuzz import fuzz, process

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal, Span
from leanevolve.kernel.workbench import Workbench
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.edits import Edit, column_of
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import last_part, mentioned
from leanevolve.syntax.proofs import edited_proposal

MAX_CUTS = 12
_STAND_INS = ("simp_all", "simp", "omega", "grind", "simp at *", "intros", "constructor", "split")
_LOOSER = (
    ("rw ", "simp only "),
    ("rw ", "simp "),
    ("simp only ", "simp "),
    ("simp ", "simp_all "),
    ("exact ", "simpa using "),
    ("exact ", "apply "),
)


class _Fault(NamedTuple):
    text: str
    offset: int
    message: str
    # The tactics of the innermost block from the failing one on; empty when Lean could not parse.
    tactics: tuple[Span, ...]


def _first_fault(attempt: Attempt) -> _Fault | None:
    if attempt.failure != "error" or not attempt.errors:
        return None
    error = attempt.errors[0]
    text = laid_out(attempt.proposal)
    offset = sum(len(line) + 1 for line in text.split("\n")[: error.line - 1]) + error.column
    around = (
        block[index:]
        for block in attempt.outline
        for index, (start, end) in enumerate(block)
        if start <= offset < end
    )
    return _Fault(text, offset, error.text, max(around, key=lambda rest: rest[0][0], default=()))


def _unparsed(fault: _Fault) -> tuple[Span, int]:
    """The tactic on the line of a syntax error, and where its block ends, going by indentation."""
    text = fault.text
    offset = len(text[: fault.offset + 1].rstrip()) - 1
    line_start = text.rfind("\n", 0, offset) + 1
    line = text[line_start:].partition("\n")[0]
    opener = re.match(r"(?:[\s·.]|\|[^\n]*?=>|case [^\n]*?=>)*", line)
    start = line_start + (opener.end() if opener else 0)
    column, indent = start - line_start, len(line) - len(line.lstrip())
    depth = column if column == indent else indent + 1
    block_end = re.compile(rf"\n(?! {{{depth}}})(?=[ \t]*\S)|\Z").search(text, start)
    return (start, line_start + len(line)), block_end.start() if block_end else len(text)


def _respellings(fault: _Fault, context: str) -> list[Edit]:
    """An unknown name, replaced by those most like it in the file."""
    token = next(code_tokens(fault.text[fault.offset :]), None)
    if token is None or not re.search(r"[Uu]nknown|Invalid field", fault.message):
        return []
    written = last_part(token.text)
    near = process.extract(
        written, sorted(mentioned(context) - {written}), scorer=fuzz.ratio, limit=3, score_cutoff=70
    )
    end = fault.offset + token.end
    return [Edit(end - len(written), end, name) for name, _, _ in near]


def _with_cited_lemmas(fault: _Fault) -> list[Edit]:
    """The rest of the block, replaced by automation that is given the lemmas that it cites."""
    if not fault.tactics:
        return []
    start, end = fault.tactics[0][0], fault.tactics[-1][1]
    tokens = list(code_tokens(fault.text[start:end]))
    cited = {
        token.text: 0
        for before, token in itertools.pairwise(tokens)
        if before.text in ("[", ",", "←", "exact", "apply", "using")
        and len(token.text) > 3
        and token.text[0].isalpha()
        and f"`{token.text}`" not in fault.message
    }
    names = ", ".join(cited)
    return [Edit(start, end, f"{tactic} [{names}]") for tactic in ("simp_all", "grind") if cited]


def error_offset(attempt: Attempt) -> int | None:
    """Where the first error is, counted from the start of the proof."""
    fault = _first_fault(attempt)
    return fault and fault.offset - len(fault.text) + len(attempt.proposal.proof)


def repairs(attempt: Attempt, context: str, stand_ins: bool = True) -> list[Proposal]:
    """Small changes at the first failing tactic, likeliest first. `context` is the file's text."""
    fault = _first_fault(attempt)
    if fault is None or fault.message.startswith("unsolved goals"):
        return []
    start, end = fault.tactics[0] if fault.tactics else _unparsed(fault)[0]
    tactic = fault.text[start:end]
    looser = (new + tactic.removeprefix(old) for old, new in _LOOSER if tactic.startswith(old))
    edits = [Edit(start, end, stand_in) for stand_in in (*looser, *_STAND_INS * stand_ins)]
    line_start = start - column_of(fault.text, start)
    if not fault.text[line_start:start].strip() and fault.text[end : end + 1] == "\n":
        edits.insert(0, Edit(line_start, end + 1, ""))
    else:
        edits.insert(0, Edit(start, end, "skip"))
    # A lemma that does not exist, or does not fit, may not be needed in its list.
    entry = re.compile(r"[^,\[\]]*(?:,\s*|(?=\]))").match(fault.text, fault.offset)
    if entry and fault.text[: fault.offset].rstrip("← ")[-1:] in "[,":
        edits.insert(0, Edit(len(fault.text[: fault.offset].rstrip("← ")), entry.end(), " "))
    edits = [*_respellings(fault, context), *edits, *_with_cited_lemmas(fault)]
    return [edited_proposal(attempt.proposal, [edit]) for edit in edits]


def _stated_value(text: str, span: Span) -> int | None:
    """Where the proof of a `have h : P := …` begins."""
    tokens = list(code_tokens(text[span[0] : span[1]]))
    depth, stated = 0, False
    for token in tokens if tokens[0].text in ("have", "obtain", "replace") else ():
        depth += (token.text in "([{⟨") - (token.text in ")]}⟩")
        stated = stated or (depth == 0 and token.text == ":")
        if depth == 0 and token.text == ":=":
            return span[0] + token.end if stated else None
    return None


def _cut(attempt: Attempt, fault: _Fault) -> Edit | None:
    text = fault.text
    if fault.message.startswith("unsolved goals"):
        later = [block for block in attempt.outline if block[0][0] >= fault.offset]
        if later and not (fault.tactics and text[fault.offset :].startswith(("calc", "simp"))):
            block = min(later, key=lambda block: block[0][0])
            hole = f"\n{' ' * column_of(text, block[0][0])}sorry"
            return Edit(block[-1][1], block[-1][1], hole * max(1, fault.message.count("\n⊢")))
    if not fault.tactics:
        if fault.offset <= len(attempt.proposal.helpers) and attempt.outline:
            return _whole_helper(attempt, fault)
        (start, _), end = _unparsed(fault)
        return Edit(start, end, "sorry")
    (start, end), block_end = fault.tactics[0], fault.tactics[-1][1]
    if fault.message.lower().startswith("no goals"):
        return Edit(len(text[:start].rstrip().removesuffix(";")), block_end, "")
    value = _stated_value(text, (start, end))
    if value is not None and value <= fault.offset:
        return Edit(value, end, " sorry")
    return Edit(start, block_end, "sorry")


def _whole_helper(attempt: Attempt, fault: _Fault) -> Edit | None:
    """A helper's term proof becomes a hole. One whose statement is wrong is dropped."""
    for helper in reversed(split_commands(attempt.proposal.helpers)):
        if helper.start <= fault.offset:
            if helper.value is not None and helper.start + helper.value <= fault.offset:
                return Edit(helper.start + helper.value, helper.end, " sorry")
            return Edit(helper.start, helper.end, "")
    return None


def without_failure(attempt: Attempt) -> Proposal | None:
    """The proof with its first failing part cut out."""
    fault = _first_fault(attempt)
    edit = fault and _cut(attempt, fault)
    proposal = edit and edited_proposal(attempt.proposal, [edit])
    return None if proposal == attempt.proposal else proposal


def with_holes(
    workbench: Workbench, goal: Goal, attempt: Attempt, time: Deadline
) -> Proposal | None:
    """The proof with each failing part cut out, unless that leaves nothing of it."""
    for _ in range(MAX_CUTS):
        if not (proposal := without_failure(attempt)) or time.left <= 0:
            return None
        attempt = workbench.submit(goal, proposal, time.left)
        if attempt.step:
            return proposal
    return None

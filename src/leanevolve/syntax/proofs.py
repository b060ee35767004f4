"""Small changes to the text of a proposal."""

import itertools
import re
import textwrap
from collections.abc import Iterable, Iterator

from leanevolve.core.attempts import laid_out
from leanevolve.core.values import Proposal
from leanevolve.syntax.commands import DEFINING_WORDS, THEOREM_WORDS, Command, split_commands
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.lexer import code_tokens
from leanevolve.syntax.names import last_part, mentioned

NOTATION_WORDS = ("notation", "infix", "infixl", "infixr", "prefix", "postfix")
_DECLARING = (*THEOREM_WORDS, *DEFINING_WORDS)
_LOCAL_ATTRIBUTES = re.compile(r"(?<=[\[,])(\s*)(?=(?:simp|grind|ext|congr|instance)\b)")
_REACHING = {"instance", "attribute", "deriving", "export", "alias", "notation3", *NOTATION_WORDS}


def _modifiers(helper: Command) -> set[str]:
    return mentioned(helper.text[: helper.heading[0]])


def is_used_unnamed(helper: Command) -> bool:
    """Whether a proof may depend on it without naming it, as on an instance or a simp lemma."""
    return any(m.kind in _REACHING or "@" in _modifiers(m) for m in helper.members)


def without_unused(proposal: Proposal) -> Proposal:
    """Drop the helpers that nothing uses."""
    needed, kept = mentioned(proposal.proof), []
    for helper in reversed(split_commands(proposal.helpers)):
        if needed & {*map(last_part, helper.names)} or is_used_unnamed(helper):
            kept.append(helper.text)
            needed |= helper.words
    return proposal.model_copy(update={"helpers": "\n\n".join(reversed(kept))})


def _hiding(helper: Command) -> Iterator[Edit]:
    tokens = list(code_tokens(helper.text))
    before = [token for token in tokens if token.start < helper.heading[0]]
    words, keyword = {token.text for token in before}, helper.start + helper.heading[0]
    for opener, bracket in itertools.pairwise(tokens):
        is_list = opener.text == "attribute" or (opener.text == "@" and opener in before)
        if is_list and bracket.text == "[":
            end = helper.text.find("]", bracket.end)
            for found in _LOCAL_ATTRIBUTES.finditer(helper.text, bracket.end, end):
                yield Edit(helper.start + found.end(), helper.start + found.end(), "local ")
    for token in (token for token in before if token.text == "public"):
        yield Edit(helper.start + token.start, helper.start + token.end, "private")
    if helper.kind in _DECLARING and not words & {"private", "public"}:
        later = (t.start for t in before if t.text in ("protected", "noncomputable", "nonrec"))
        at = helper.start + next(later, helper.heading[0])
        if before and before[-1].text in ("local", "scoped"):
            at = min(at, helper.start + before[-1].start)
        yield Edit(at, at, "private ")
    if helper.kind in ("instance", *NOTATION_WORDS) and not words & {"local", "scoped"}:
        yield Edit(keyword, keyword, "local ")


def made_private(text: str) -> str:
    """Helpers as they are written, so that a module that imports this one sees nothing of them."""
    members = (member for helper in split_commands(text) for member in helper.members)
    return apply_edits(text, (edit for member in members for edit in _hiding(member)))


def reaches_beyond(text: str, modules: bool = False) -> bool:
    """Whether new text could change how later commands are read or, with `modules`, importers."""
    if modules:
        text = re.sub(r"@\[local \w+\]|\blocal \w+", "", text)
    words = [token.text for token in code_tokens(text)]
    is_public = any(
        word in _DECLARING and "private" not in words[max(at - 3, 0) : at]
        for at, word in enumerate(words)
    )
    return is_public or ("@", "[") in itertools.pairwise(words) or not _REACHING.isdisjoint(words)


def as_tactics(value: str) -> str:
    """What follows a theorem's `:=`, as a tactic block at the left margin."""
    first, _, rest = value.strip().partition("\n")
    if first.split()[:1] != ["by"]:
        return f"exact {value.strip()}"
    inline = first.removeprefix("by").strip()
    # After a first tactic on the line of `by`, the next lines either align with it or continue it.
    continues = inline.endswith(("with", "by", "=>", "<;>", ",", ":="))
    return "\n".join(filter(None, [inline, rest if continues else textwrap.dedent(rest)]))


def edited_proposal(proposal: Proposal, edits: Iterable[Edit]) -> Proposal:
    """After edits of the text that `laid_out` gives. No edit reaches from one part to the other."""
    seam, start = len(proposal.helpers), len(laid_out(proposal)) - len(proposal.proof)
    helpers, proof = [], []
    for edit in edits:
        if edit.start <= seam:
            helpers.append(edit._replace(end=min(edit.end, seam)))
        else:
            proof.append(Edit(max(0, edit.start - start), edit.end - start, edit.text))
    edited = apply_edits(proposal.helpers, helpers), apply_edits(proposal.proof, proof)
    return Proposal(helpers=edited[0], proof=edited[1], in_place=proposal.in_place)

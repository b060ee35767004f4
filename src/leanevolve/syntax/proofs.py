"""Small changes to the text of a proposal."""

import textwrap
from collections.abc import Iterable

from leanevolve.core.attempts import laid_out
from leanevolve.core.values import Proposal
from leanevolve.syntax.commands import Command, split_commands
from leanevolve.syntax.edits import Edit, apply_edits
from leanevolve.syntax.names import last_part, mentioned


def _modifiers(helper: Command) -> set[str]:
    return mentioned(helper.text[: helper.heading[0]])


def without_unused(proposal: Proposal) -> Proposal:
    """Drop the helpers that nothing names. One with an attribute may be used unnamed."""
    needed, kept = mentioned(proposal.proof), []
    for helper in reversed(split_commands(proposal.helpers)):
        if last_part(helper.name) in needed or "@" in _modifiers(helper):
            kept.append(helper.text)
            needed |= helper.words
    return Proposal(proof=proposal.proof, helpers="\n\n".join(reversed(kept)))


def made_private(text: str) -> str:
    """A private helper cannot clash with a name in a module that imports this one."""
    helper = split_commands(text)[0]
    if _modifiers(helper) & {"private", "protected", "public"}:
        return text
    keyword = helper.start + helper.heading[0]
    return f"{text[:keyword]}private {text[keyword:]}"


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
    return Proposal(
        helpers=apply_edits(proposal.helpers, helpers), proof=apply_edits(proposal.proof, proof)
    )

"""Lean's errors as a model is shown them."""

import re
from collections.abc import Sequence

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.values import Message, Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.syntax.edits import hanging

MAX_ERRORS = 4
MAX_MESSAGE = 1500


def written(proposal: Proposal) -> str:
    """A proposal in the form that prompts ask for."""
    proof = proposal.proof if proposal.in_place else f"by\n  {hanging(proposal.proof, 2)}"
    return f"{proposal.helpers}\n\n{proof}".lstrip("\n")


def lean_errors(messages: Sequence[Message], text: str, limit: int = MAX_ERRORS) -> list[str]:
    """The errors or, with none, the warnings. Each quotes its line of `text`."""
    lines = text.split("\n")
    errors = [message for message in messages if message.severity == "error"]
    shown = []
    for message in (errors or [m for m in messages if m.severity == "warning"])[:limit]:
        line = "".join(lines[message.line - 1 : message.line]).strip()[:200]
        place = f"At `{line}`: " if line not in ("", "by") else ""
        shown.append(place + clipped(message.text, MAX_MESSAGE))
    if errors[limit:]:
        shown.append(f"{len(errors) - limit} later errors are not shown.")
    return shown


def attempt_errors(attempt: Attempt, with_proof: bool = True) -> list[str]:
    """Each quotes its line, whose number the model cannot know.

    Without `with_proof`, the model wrote only the helpers, and hears only of those.
    """
    last = attempt.proposal.helpers.count("\n") + 1
    errors = [
        error.model_copy(update={"text": re.sub(r"\Aline \d+: ", "", error.text)})
        for error in attempt.errors
        if with_proof or error.line <= last
    ]
    has_lines = attempt.failure in ("error", "gate")
    return lean_errors(errors, laid_out(attempt.proposal) * has_lines)


def file_errors(messages: Sequence[Message], text: str) -> str:
    """The errors of a whole file, with the numbers of their lines."""
    located = [m.model_copy(update={"text": str(m)}) for m in messages]
    return "\n\n".join(lean_errors(located, text, 2 * MAX_ERRORS))


def in_brief(text: str) -> str:
    """For the one line of a result's reason."""
    line = " ".join(text.split())
    return line if len(line) <= 200 else f"{line[:199]}…"

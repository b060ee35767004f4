"""Lean's refusals, as a model should hear them."""

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.values import Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.syntax.edits import hanging

MAX_ERRORS = 4
MAX_MESSAGE = 1500


def written(proposal: Proposal) -> str:
    """A proposal in the form that prompts ask for."""
    return f"{proposal.helpers}\n\nby\n  {hanging(proposal.proof, 2)}".lstrip("\n")


def lean_errors(attempt: Attempt) -> list[str]:
    """Each error with the line that it is about, since a model's lines are numbered otherwise."""
    errors = attempt.errors[:MAX_ERRORS]
    if attempt.failure != "error":
        return [clipped(error.text, MAX_MESSAGE) for error in errors]
    lines = laid_out(attempt.proposal).split("\n")
    quoted = ("".join(lines[error.line - 1 : error.line]).strip()[:200] for error in errors)
    return [
        (f"At `{line}`: " if line not in ("", "by") else "") + clipped(error.text, MAX_MESSAGE)
        for line, error in zip(quoted, errors, strict=True)
    ]


def in_brief(text: str) -> str:
    """For the one line of a result's reason."""
    line = " ".join(text.split())
    return line if len(line) <= 200 else f"{line[:199]}…"

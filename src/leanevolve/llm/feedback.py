"""Lean's errors as a model is shown them."""

from collections.abc import Sequence

from leanevolve.core.attempts import Attempt, laid_out
from leanevolve.core.values import Message, Proposal
from leanevolve.llm.excerpt import clipped
from leanevolve.syntax.edits import hanging

MAX_ERRORS = 4
MAX_MESSAGE = 1500


def written(proposal: Proposal) -> str:
    """A proposal in the form that prompts ask for."""
    return f"{proposal.helpers}\n\nby\n  {hanging(proposal.proof, 2)}".lstrip("\n")


def lean_errors(messages: Sequence[Message], text: str, limit: int = MAX_ERRORS) -> list[str]:
    """The errors or, with none, the warnings. Each quotes its line of `text`."""
    lines = text.split("\n")
    errors = [message for message in messages if message.severity == "error"]
    shown = []
    for message in (errors or [m for m in messages if m.severity == "warning"])[:limit]:
        line = "".join(lines[message.line - 1 : message.line]).strip()[:200]
        place = f"At `{line}`: " if line not in ("", "by") else ""
        shown.append(place + clipped(message.text, MAX_MESSAGE))
    return shown


def attempt_errors(attempt: Attempt) -> list[str]:
    """Only an error of Lean's own is about a line."""
    return lean_errors(attempt.errors, laid_out(attempt.proposal) * (attempt.failure == "error"))


def file_errors(messages: Sequence[Message], text: str) -> str:
    """The errors of a whole file, with the numbers of their lines."""
    located = [m.model_copy(update={"text": str(m)}) for m in messages]
    return "\n\n".join(lean_errors(located, text, 2 * MAX_ERRORS))


def in_brief(text: str) -> str:
    """For the one line of a result's reason."""
    line = " ".join(text.split())
    return line if len(line) <= 200 else f"{line[:199]}…"

"""What Lean has told the built-in prover at one goal, so that a later search need not ask again.

The search is deterministic. So it is continued by running it again over its transcript, which takes
little time, and needs nothing of the process that began it.
"""

from dataclasses import dataclass, field
from typing import Self

from leanevolve.core.attempts import Attempt
from leanevolve.core.validation import Strict
from leanevolve.core.values import Failure, Message, Proposal, Span

# Lean's account of a failure can fill pages.
_KEPT_OF_A_MESSAGE = 300


class Outcome(Strict):
    """An attempt, without the goals that it leaves: Lean has those only if it runs it again."""

    heartbeats: int
    leaves_goals: bool = False
    failure: Failure | None = None
    messages: tuple[Message, ...] = ()
    outline: tuple[tuple[Span, ...], ...] = ()

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        if attempt.premises:
            return cls(heartbeats=attempt.heartbeats, leaves_goals=True)
        kept = _KEPT_OF_A_MESSAGE if attempt.failure else None
        return cls(
            heartbeats=attempt.heartbeats,
            failure=attempt.failure,
            messages=tuple(m.model_copy(update={"text": m.text[:kept]}) for m in attempt.messages),
            outline=attempt.outline,
        )

    def attempt(self, proposal: Proposal) -> Attempt:
        return Attempt(
            proposal, self.failure, self.messages, outline=self.outline, heartbeats=self.heartbeats
        )


@dataclass
class Transcript:
    # By the hash of the request. An answer is JSON text, since its reader may change it.
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    # How far the search has come, and whether it then had no move left.
    work: float = 0
    exhausted: bool = False
    # The schemas of the library that have been tried.
    schemas: tuple[str, ...] = ()

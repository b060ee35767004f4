"""The outcome of checking one proposal at a goal."""

from dataclasses import dataclass

from leanevolve.core.values import Failure, Gap, Goal, Message, Proposal, Span, Step


def laid_out(proposal: Proposal) -> str:
    """The text that the lines of an attempt's messages, and its outline, refer to."""
    return f"{proposal.helpers}\nby\n{proposal.proof}"


@dataclass(frozen=True)
class Attempt:
    """What came of a proposal. Only one with a `step` was checked by the kernel."""

    proposal: Proposal
    failure: Failure | None = None
    messages: tuple[Message, ...] = ()
    # The goals that it leaves: those at its holes, and those open at its end.
    premises: tuple[Goal, ...] = ()
    gaps: tuple[Gap, ...] = ()
    rest: tuple[str, ...] = ()
    step: Step | None = None
    # For each tactic block, where its tactics are.
    outline: tuple[tuple[Span, ...], ...] = ()
    # The helpers whose names are declared already.
    clashes: tuple[str, ...] = ()
    seconds: float = 0.0
    # In thousands, as `maxHeartbeats` counts them.
    heartbeats: int = 0

    @property
    def closes(self) -> bool:
        return self.failure is None and not self.premises

    @property
    def errors(self) -> list[Message]:
        """A failing tactic also leaves the blocks around it unfinished, so it comes first."""
        errors = (message for message in self.messages if message.severity == "error")
        return sorted(errors, key=lambda m: (m.text.startswith("unsolved goals"), m.line, m.column))


def failed(proposal: Proposal, failure: Failure, text: str, line: int = 1) -> Attempt:
    return Attempt(proposal, failure, (Message(severity="error", line=line, column=0, text=text),))


@dataclass(frozen=True)
class Reduction:
    """A kernel-checked partial proof, and the goals at its `sorry`s, in order."""

    proof: str
    goals: tuple[Goal, ...]


@dataclass(frozen=True)
class Refutation:
    """A complete proposal for the negation of a goal, and the values that make the goal false."""

    goal: Goal
    proposal: Proposal
    values: str

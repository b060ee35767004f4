"""The values that all layers share: goals, proposals, steps, verdicts and results."""

import operator
from typing import Any, Literal

from pydantic import Field

from leanevolve.core.events import EventData
from leanevolve.core.validation import Strict

STANDARD_AXIOMS = ("Classical.choice", "Quot.sound", "propext")

type Json = dict[str, Any]
type Span = tuple[int, int]
# How far a result was checked. Only `audited` is ever reported as proved.
type Rung = Literal["none", "elaborated", "kernel_checked", "audited"]
type Truth = Literal["proved", "refuted", "unresolved"]
type GoalStatus = Literal["accepted", "refused", "unresolved"]
# Why a whole candidate or proposal earned nothing. The last two say nothing about the proof.
type Failure = Literal["gate", "error", "kernel", "timeout", "crash"]
type Stop = Literal[
    "", "search", "budget", "provider", "statement", "axioms", "waits", "data", "audit", "changed"
]


class Message(Strict):
    """One of Lean's messages. Lines count from 1; columns count code points from 0."""

    severity: Literal["error", "warning", "information"]
    line: int
    column: int
    text: str

    def __str__(self) -> str:
        return f"line {self.line}:{self.column}: {self.severity}: {self.text}"


class GoalVerdict(Strict):
    name: str
    status: GoalStatus
    reason: str = ""
    axioms: tuple[str, ...] = ()


class Verdict(Strict):
    """The judgement of one campaign candidate."""

    candidate_sha256: str
    # One hash over the candidate, project, config and toolchain.
    input_hash: str
    rung: Rung
    failure: Failure | None = None
    reason: str = ""
    score: int | float
    possible: int | float
    accepted: tuple[str, ...]
    goals: tuple[GoalVerdict, ...]
    messages: tuple[Message, ...] = ()
    seconds: float = 0.0

    @property
    def is_final(self) -> bool:
        """A timeout or a crash says nothing about the text, so such a verdict is never reused."""
        return self.failure not in ("timeout", "crash")


class Goal(Strict):
    """A closed, frozen proposition. `id` covers it and every definition that it reaches."""

    id: str
    # Equal for goals that differ only in the names of their variables.
    shape: str
    # As Lean shows a goal: hypotheses, then `⊢` and the conclusion.
    state: str


class Proposal(Strict):
    """A tactic block, and helper commands to put before the declaration. Both may have holes."""

    proof: str
    helpers: str = ""
    # `proof` is then the theorem's whole command, with other values. There it can call itself.
    in_place: bool = Field(default=False, exclude_if=operator.not_)


class Gap(Strict):
    """Where a proposal leaves premises: a `sorry`, as a range of characters in one of its parts."""

    part: Literal["proof", "helpers"]
    start: int
    end: int
    position: Literal["tactic", "term"]
    # Several when the `sorry` runs once per goal, as after `<;>`.
    goals: tuple[str, ...]


class Step(Strict):
    """A kernel-checked proof that the premises, and the open lemmas it waits on, give the goal."""

    goal: str
    proposal: Proposal
    premises: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    # Goals that the tactic block leaves open at its end, in order.
    rest: tuple[str, ...] = ()
    # The declarations whose `sorry` it rests on, each as `module:name`.
    waits_on: tuple[str, ...] = ()
    axioms: tuple[str, ...] = ()
    # Who proposed it: `builtin`, `library`, a model's role, and so on.
    origin: str = ""


class UnfilledHole(Strict):
    """A goal that a search left open: where its `sorry` is, and how far the built-in prover got."""

    goal: str
    # As in Lean's messages: lines count from 1, and columns from 0.
    line: int
    column: int
    # Kernel-checked tactics to put there, and the goals at their own `sorry`s.
    sketch: str = ""
    remaining: tuple[str, ...] = ()
    # Whether the built-in prover had no move left, so that more time would not help it.
    exhausted: bool = False
    # Values on which it seems false. `None` if there is no sign of that.
    false_when: str | None = None


class Result(EventData):
    """How one named goal or problem ended. Only `kernel.audit.audit` makes it proved or refuted."""

    KIND = "result"

    name: str
    status: Truth
    rung: Rung = "none"
    reason: str = ""
    # What stopped an unresolved search. Only `search` counts as a failure to prove.
    stop: Stop = ""
    statement: str = ""
    # Hash of the statement and of the project that gives it its meaning.
    statement_hash: str = ""
    # The user's file, relative to the project, and the line of the declaration.
    source: str = ""
    module: str = ""
    line: int = 0
    # For an unresolved result: the holes that its search left, and one thing to do about it.
    holes: tuple[UnfilledHole, ...] = ()
    next_step: str = ""
    proof: str = ""
    # An unresolved declaration with those of its holes filled that have a kernel-checked proof.
    draft: str = ""
    # The audited Lean file, relative to the run folder.
    file: str = ""
    axioms: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    counterexample: str = ""
    # The root goals of this result in the run's proof graph.
    goals: tuple[str, ...] = ()
    stage: str = ""
    error_classes: tuple[str, ...] = ()
    attempts: int = 0
    calls: int = 0
    tokens: int = 0
    cost_usd: float = 0.0
    nominal_usd: float = 0.0
    seconds: float = 0.0
    # A model's own claim to have proved it, under the C2 preset. Never counted as a proof.
    claimed: bool | None = None

    def moved(self, lines: int) -> Result:
        """This result, after so many lines were added above its declaration."""
        holes = tuple(hole.model_copy(update={"line": hole.line + lines}) for hole in self.holes)
        return self.model_copy(update={"line": self.line + lines, "holes": holes})

    def stopped(self, stop: Stop, reason: str, depends_on: tuple[str, ...] = ()) -> Result:
        """This result as an unresolved one, and why."""
        unsettled = {"status": "unresolved", "rung": "none", "proof": "", "axioms": ()}
        why = {"stop": stop, "reason": reason, "depends_on": depends_on or self.depends_on}
        return self.model_copy(update=unsettled | why)


class Fill(Strict):
    """The proofs for one hole, one for each goal that it runs on.

    A proof in place serves every hole. Its one shape is the hash of the command that it replaces.
    """

    hole: int
    shapes: tuple[str, ...]
    proposals: tuple[Proposal, ...]
    waits_on: tuple[str, ...] = ()

    @property
    def in_place(self) -> bool:
        return any(proposal.in_place for proposal in self.proposals)


class Disproof(Strict):
    statement: str
    proposal: Proposal


class CutShort(Strict):
    """The error that ended a search early: a cap's, or a fault of the provider or the cluster."""

    exit_code: Literal[3, 5, 6]
    message: str
    recovery: str


class UnauditedProof(Strict):
    """What a search found for one declaration, as text. Its `result` is still unresolved."""

    result: Result
    fills: tuple[Fill, ...] = ()
    # Whether every hole has a fill.
    complete: bool = False
    disproof: Disproof | None = None
    cut_short: CutShort | None = None

    @property
    def found(self) -> bool:
        """Whether there is a proof or a disproof to audit."""
        return self.complete or self.disproof is not None

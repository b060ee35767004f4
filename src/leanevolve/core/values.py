"""What proposers, the kernel, the record and the views say to each other."""

from typing import Any, Literal

from leanevolve.core.schema import Strict

STANDARD_AXIOMS = ("Classical.choice", "Quot.sound", "propext")

type Json = dict[str, Any]
# How far a result was checked. Only `audited` is ever reported as proved.
type Rung = Literal["none", "elaborated", "kernel_checked", "audited"]
type Truth = Literal["proved", "refuted", "unresolved"]
type GoalStatus = Literal["accepted", "refused", "unresolved"]
# Why a whole candidate or proposal earned nothing. The last two say nothing about the proof.
type Failure = Literal["gate", "error", "kernel", "timeout", "crash"]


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


class Goal(Strict):
    """A closed, frozen proposition. `id` covers it and every definition that it reaches."""

    id: str
    # Equal for goals that differ only in the names of their variables.
    shape: str
    # As Lean shows a goal: hypotheses, then `⊢` and the conclusion.
    state: str


class Proposal(Strict):
    """A tactic block, and helper theorems to put before the declaration. Both may have holes."""

    proof: str
    helpers: str = ""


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
    waits_on: tuple[str, ...] = ()
    axioms: tuple[str, ...] = ()


class Result(Strict):
    """How one named goal or problem ended. Every kind of run records it as a `result` event."""

    name: str
    status: Truth
    rung: Rung = "none"
    reason: str = ""
    # What stopped an unresolved search. Only `search` counts as a failure to prove.
    stop: Literal["", "search", "budget", "provider", "statement", "waits", "data", "audit"] = ""
    statement: str = ""
    # Hash of the statement and of the project that gives it its meaning.
    statement_hash: str = ""
    # The user's file, relative to the project, and the line of the declaration.
    source: str = ""
    line: int = 0
    proof: str = ""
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

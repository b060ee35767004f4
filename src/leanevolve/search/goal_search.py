"""The state of the search for one declaration: its graph of steps, its clock and its record."""

import re
import textwrap
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

from leanevolve.core.attempts import Attempt, Reduction, Refutation
from leanevolve.core.deadline import Deadline
from leanevolve.core.events import EventData
from leanevolve.core.run_events import (
    AttemptRefused,
    GoalAdded,
    StepAdded,
    StepWithdrawn,
    SubjectEvent,
)
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Goal, Message, Proposal, Step
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Store
from leanevolve.llm.exchange import Model
from leanevolve.search.graph import ProofGraph
from leanevolve.search.mutual import MutualProofs
from leanevolve.search.rounds import Round
from leanevolve.search.salvage import repairs, with_holes
from leanevolve.search.settings import StrategySettings

if TYPE_CHECKING:
    from leanevolve.library.retriever import Retriever

# The most that one proposal may take, and the least that it is given.
MAX_CHECK_SECONDS, MIN_CHECK_SECONDS = 120.0, 10.0

type Record = Callable[[EventData, Mapping[str, bytes] | None], object]


@dataclass(frozen=True)
class Tools:
    """What the searches of one run share."""

    settings: StrategySettings = field(default_factory=StrategySettings)
    model: Model | None = None
    library: Store | None = None
    # Takes an event's data and files, as `Run.append` does.
    record: Record = lambda data, files: None
    # The lemma search for a list of imported modules. It is built on first use.
    retriever: Callable[[tuple[str, ...]], Retriever] | None = None
    mutual: MutualProofs = field(default_factory=MutualProofs)

    @property
    def timeout(self) -> float:
        return self.settings.seconds(self.model is not None)


def error_class(attempt: Attempt) -> str:
    if attempt.failure != "error":
        return attempt.failure or ""
    text = next((m.text for m in attempt.messages if m.severity == "error"), "")
    if re.match(r"unexpected |expected |unterminated ", text):
        return "syntax"
    if re.search(r"[Uu]nknown (identifier|constant)|environment does not contain", text):
        return "missing_lemma"
    return "timeout" if "(deterministic) timeout" in text else "tactic_failure"


class GoalSearch:
    """Safe to share between the threads of one strategy."""

    def __init__(
        self, workbench: Workbench, subject: str, tools: Tools, informal: str = ""
    ) -> None:
        self.workbench = workbench
        self.subject = subject
        self.tools = tools
        self.informal = informal
        self.graph = ProofGraph()
        self.deadline = Deadline(tools.timeout)
        self.round = Round()
        # The longest that a reply of the model has taken, and how long one that never came took.
        self.slowest_reply: float | None = None
        self.silence = 0.0
        # The user's open lemmas that a proof may rest on, each as `module:name`.
        self.usable: frozenset[str] = frozenset()
        # What a strategy leaves for the result: where it got to, and why it gave up.
        self.stage = ""
        self.diagnosis = ""
        # Why the audit would refuse the latest proof, if that passed by itself.
        self.objection = ""
        self.claimed: bool | None = None
        self.attempts = 0
        self.error_classes: list[str] = []
        self.counterexamples: dict[str, Refutation] = {}
        # For each goal that the built-in prover left open: how far it got, given time to say so.
        self.reducers: dict[str, Callable[[float], Reduction | None]] = {}
        self.reductions: dict[str, Reduction] = {}
        self.transcripts: dict[str, Transcript] = {}
        # Values on which the statement evaluates to false, with no proof of that.
        self.suspicion = ""
        # What the user should hear if the goal stays open, whatever else was tried.
        self.remarks: dict[str, None] = {}
        # For a hole inside a sketch: the whole theorem, once a proof in place was tried for it,
        # and tactics that hold only in place, since they call the theorem.
        self.wholes: dict[str, Goal] = {}
        self.recursive: dict[str, Proposal] = {}
        self.mutex = threading.RLock()

    @property
    def left(self) -> float:
        return self.deadline.left

    @property
    def check_seconds(self) -> float:
        """The time for one proposal."""
        return max(min(self.left, MAX_CHECK_SECONDS), MIN_CHECK_SECONDS)

    def grant(self, lemmas: Collection[str]) -> None:
        self.usable = frozenset(lemmas)
        self.graph.grant(lemmas)

    def record(self, data: SubjectEvent, files: Mapping[str, bytes] | None = None) -> None:
        self.tools.record(data.model_copy(update={"subject": self.subject}), files)

    def add_goal(self, goal: Goal, root: Literal["", "hole", "negation"] = "") -> None:
        with self.mutex:
            if self.graph.add_goal(goal):
                self.record(GoalAdded(**dict(goal), root=root))

    def add_step(self, step: Step) -> None:
        """Add a step that the kernel has checked."""
        with self.mutex:
            self.graph.add_step(step)
            self.record(StepAdded(**dict(step)))

    def closed(self, goal: Goal) -> bool:
        with self.mutex:
            whole = self.wholes.get(goal.id, goal)
            return goal.id in self.recursive or any(self.graph.closed(g.id) for g in (goal, whole))

    def proved_at(self, goal: Goal) -> Goal:
        """The goal whose best step holds the proof of this one."""
        whole = self.wholes.get(goal.id, goal)
        return whole if self.graph.closed(whole.id) else goal

    def withdraw(self, goal: Goal, reason: str) -> None:
        """Open a closed goal again, by dropping the steps that could be at fault."""
        with self.mutex:
            self.recursive.pop(goal.id, None)
            while self.closed(goal):
                top, *below = (s for _, s in self.graph.walk(self.proved_at(goal).id) if s)
                for step in [top, *(step for step in below if step.proposal.helpers)]:
                    self.graph.withdraw(step)
                    self.record(StepWithdrawn(**dict(step), reason=reason))

    def _proved_in_place(self, goal: Goal) -> Goal:
        """A proof in place proves the whole theorem, which may be the goal at its only hole."""
        owner = self.workbench.owner(goal)
        if not (owner and owner.whole) or [g.shape for g in owner.goals] == [owner.whole.shape]:
            return owner.goals[0] if owner else goal
        self.add_goal(owner.whole)
        self.wholes |= {hole.id: owner.whole for hole in owner.goals}
        return owner.whole

    def open_goals(self, goal: Goal) -> list[Goal]:
        """What is left under the best steps from `goal`."""
        with self.mutex:
            return self.graph.open_goals(goal.id)

    def submit(self, goal: Goal, proposal: Proposal, origin: str) -> Attempt:
        """Have the kernel check a proposal, and add its step. A failed attempt is recorded too."""
        proof, helpers = (
            textwrap.dedent(t).strip("\n") for t in (proposal.proof, proposal.helpers)
        )
        if proposal.in_place:
            goal, proof = self._proved_in_place(goal), proposal.proof
        proposal = Proposal(proof=proof, helpers=helpers, in_place=proposal.in_place)
        attempt = self.workbench.submit(goal, proposal, self.check_seconds)
        with self.mutex:
            self.attempts += 1
            self.add_goal(goal)
            for premise in attempt.premises if attempt.step else ():
                self.add_goal(premise)
            if attempt.step and self.graph.would_cycle(attempt.step):
                text = "a hole restates a goal that this one serves, so nothing is gained"
                cycle = Message(severity="error", line=1, column=0, text=text)
                attempt = replace(attempt, failure="error", step=None, messages=(cycle,))
            if attempt.step:
                step = attempt.step.model_copy(update={"origin": origin})
                attempt = replace(attempt, step=step)
                self.add_step(step)
                if self.closed(goal):
                    self.stage = self.stage or origin
                return attempt
            self.error_classes.append(error_class(attempt))
        refusal = AttemptRefused(
            origin=origin,
            goal=goal.id,
            proposal=proposal,
            failure=attempt.failure,
            error_class=error_class(attempt),
            messages=tuple(m.model_copy(update={"text": m.text[:4000]}) for m in attempt.messages),
        )
        self.record(refusal)
        return attempt

    def add_refutation(self, goal: Goal, found: Refutation) -> bool:
        """Mark the goal as false, if the kernel accepts the proof of its negation."""
        stage = self.stage
        self.submit(found.goal, found.proposal, "counterexample")
        self.stage = stage
        with self.mutex:
            if self.closed(found.goal):
                self.graph.refuted.add(goal.id)
                self.counterexamples[goal.id] = found
            return goal.id in self.counterexamples

    def salvage(self, goal: Goal, failed: Attempt, seconds: float) -> Attempt | None:
        """Keep what works of a failed proof: mend a step, or cut the failing parts into holes.

        Returns the checked step, whose holes have not been tried yet.
        """
        time = Deadline(min(seconds, self.left))
        mended = self.workbench.try_each(
            goal,
            repairs(failed, self.workbench.source.text),
            time.left / 3,
            each=max(1, time.left / 10),
        )
        best = next((attempt.proposal for attempt in mended if attempt.closes), None)
        best = best or with_holes(self.workbench, goal, failed, time)
        attempt = self.submit(goal, best, "salvage") if best else None
        return attempt if attempt and attempt.step else None

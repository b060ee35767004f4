"""The search for one declaration: the moves that every strategy shares, over one graph."""

import re
import textwrap
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Message, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.library.store import Store
from leanevolve.llm.exchange import Model
from leanevolve.prover import builtin, schemas
from leanevolve.prover.counterexamples import refute
from leanevolve.search.graph import ProofGraph
from leanevolve.search.salvage import repairs, with_holes
from leanevolve.search.settings import StrategySettings

if TYPE_CHECKING:
    from leanevolve.library.retriever import Retriever

# The most that one proposal may take, and the least that it is given.
CHECK_SECONDS = (120.0, 10.0)
# The built-in prover's first try, before the library is opened.
QUICK_SECONDS = 1.5

type Record = Callable[[str, Mapping[str, Any], Mapping[str, bytes] | None], object]


@dataclass(frozen=True)
class Tools:
    """What the searches of one run share."""

    settings: StrategySettings = field(default_factory=StrategySettings)
    model: Model | None = None
    library: Store | None = None
    # Takes an event's kind, data and files, as `Run.append` does.
    record: Record = lambda kind, data, files: None
    # The lemma search for a list of imported modules. It is built on first use.
    retriever: "Callable[[tuple[str, ...]], Retriever] | None" = None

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
        # The user's open lemmas that a proof may rest on.
        self.usable: frozenset[str] = frozenset()
        # What a strategy leaves for the result: where it got to, and why it gave up.
        self.stage = ""
        self.diagnosis = ""
        self.claimed: bool | None = None
        self.attempts = 0
        self.error_classes: list[str] = []
        self.counterexamples: dict[str, refute.Refutation] = {}
        self._mutex = threading.RLock()

    @property
    def left(self) -> float:
        return self.deadline.left

    @property
    def check_seconds(self) -> float:
        """The time for one proposal."""
        return max(min(self.left, CHECK_SECONDS[0]), CHECK_SECONDS[1])

    def grant(self, lemmas: Collection[str]) -> None:
        self.usable = frozenset(lemmas)
        self.graph.grant(lemmas)

    def record(
        self, kind: str, data: Mapping[str, Any], files: Mapping[str, bytes] | None = None
    ) -> None:
        self.tools.record(kind, {"subject": self.subject, **data}, files)

    def add_goal(self, goal: Goal, root: str = "") -> None:
        with self._mutex:
            if self.graph.add_goal(goal):
                self.record("goal", {**goal.model_dump(), "root": root})

    def closed(self, goal: Goal) -> bool:
        with self._mutex:
            return self.graph.closed(goal.id)

    def open_goals(self, goal: Goal) -> list[Goal]:
        """What is left under the best steps from `goal`."""
        with self._mutex:
            return self.graph.open_goals(goal.id)

    def submit(self, goal: Goal, proposal: Proposal, origin: str) -> Attempt:
        """The only way into the graph. A failed attempt is recorded too."""
        proof, helpers = (
            textwrap.dedent(t).strip("\n") for t in (proposal.proof, proposal.helpers)
        )
        proposal = Proposal(proof=proof, helpers=helpers)
        attempt = self.workbench.submit(goal, proposal, self.check_seconds)
        with self._mutex:
            self.attempts += 1
            self.add_goal(goal)
            for premise in attempt.premises if attempt.step else ():
                self.add_goal(premise)
            if attempt.step and self.graph.would_cycle(attempt.step):
                text = "a hole restates a goal that this one serves, so nothing is gained"
                cycle = Message(severity="error", line=1, column=0, text=text)
                attempt = replace(attempt, failure="error", step=None, messages=(cycle,))
            if attempt.step:
                self.graph.add_step(attempt.step)
                self.record("step", {**attempt.step.model_dump(), "origin": origin})
                if self.closed(goal):
                    self.stage = self.stage or origin
                return attempt
            self.error_classes.append(error_class(attempt))
        self.record(
            "attempt",
            {
                "origin": origin,
                "goal": goal.id,
                "proposal": proposal.model_dump(),
                "failure": attempt.failure,
                "error_class": error_class(attempt),
                "messages": [m.model_dump() | {"text": m.text[:4000]} for m in attempt.messages],
            },
        )
        return attempt

    def builtin(self, goal: Goal, seconds: float) -> bool:
        """Try the built-in prover, and say whether the goal is now closed."""
        seconds = min(seconds, self.left)
        self.add_goal(goal)
        if not self.closed(goal) and seconds > 0:
            found = builtin.prove(self.workbench, goal, seconds, usable=self.usable)
            if found:
                self.submit(goal, found, "builtin")
        return self.closed(goal)

    def recombine(self, goal: Goal, seconds: float) -> bool:
        """Try to close the goal with schemas from the library."""
        library = self.tools.library
        if library and (
            found := schemas.close_with(library, self.workbench, goal, min(seconds, self.left))
        ):
            self.submit(goal, found, "library")
        return self.closed(goal)

    def free(self, goal: Goal, seconds: float) -> bool:
        """All that costs nothing: the built-in prover and the library."""
        time = Deadline(min(seconds, self.left))
        library = self.tools.library
        if library and library.relevant(goal.state, 1):
            quick = min(QUICK_SECONDS, time.left / 4)
            if self.builtin(goal, quick) or self.recombine(goal, time.left / 2):
                return True
        return self.builtin(goal, time.left)

    def refute(self, goal: Goal, seconds: float, root: str = "") -> refute.Refutation | None:
        """A counterexample whose proof the kernel has checked, if there is a small one."""
        found = refute.examine(self.workbench, goal, min(seconds, self.left))
        if isinstance(found, refute.Suspicion) and root:
            self.diagnosis = f"it evaluates to false when {found.values}, but that is not proved"
        if not isinstance(found, refute.Refutation):
            return None
        self.add_goal(found.goal, root)
        stage = self.stage
        self.submit(found.goal, found.proposal, "counterexample")
        self.stage = stage
        if not self.closed(found.goal):
            return None
        with self._mutex:
            self.graph.refuted.add(goal.id)
            self.counterexamples[goal.id] = found
        return found

    def salvage(self, goal: Goal, failed: Attempt, seconds: float) -> Attempt | None:
        """Keep what works of a failed proof: mend a step, or cut the failing parts into holes.

        Returns the checked step, whose holes have not been tried yet; `close_premises` does that.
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

    def close_premises(self, attempt: Attempt, seconds: float) -> list[Goal]:
        """Give each hole of a step to the free provers. Returns those that stay open."""
        time = Deadline(min(seconds, self.left))
        pending = [premise for premise in attempt.premises if not self.closed(premise)]
        for index, premise in enumerate(pending):
            self.free(premise, time.left / (len(pending) - index))
        return [premise for premise in pending if not self.closed(premise)]

    def mend(
        self, goal: Goal, proposal: Proposal, seconds: float, origin: str = "draft"
    ) -> Attempt:
        """Submit a proof, salvage it if it fails, and give its holes to the free provers.

        Returns the first attempt; `open_goals` says what is left.
        """
        time = Deadline(seconds)
        first = self.submit(goal, proposal, origin)
        if working := first if first.step else self.salvage(goal, first, time.left):
            self.close_premises(working, time.left)
        return first

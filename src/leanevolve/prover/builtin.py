"""The search for a complete proof of one goal, and how far it got if it finds none."""

from collections.abc import Collection

from leanevolve.core.attempts import Reduction
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.arithmetic import methods as arithmetic
from leanevolve.prover.cleanup.proof_text import Writer
from leanevolve.prover.engine import Engine, Node
from leanevolve.prover.goal_info import Inspector
from leanevolve.prover.reduction import furthest, unvisited
from leanevolve.prover.rules.moves import moves_for

# The rest of the time is kept for tidying a proof that is found late.
_SEARCH_SHARE = 0.95
_OPENING_SECONDS = 1
_TIDYING_SECONDS = 5
_SECONDS_PER_PART = 0.5
_CHECK_SECONDS = 10


class Prover:
    """One goal's search. It uses no lemma that rests on `sorry` unless it is in `usable`."""

    def __init__(
        self, workbench: Workbench, goal: Goal, seconds: float, usable: Collection[str] = ()
    ) -> None:
        self._workbench, self._usable, self._seconds = workbench, usable, seconds
        self._end, deadline = Deadline(seconds), Deadline(seconds * _SEARCH_SHARE)
        self._root = Node(goal)
        inspector = Inspector(workbench, goal, deadline, usable)
        self._engine = Engine(workbench, inspector, deadline, moves_for)

    def prove(self) -> Proposal | None:
        """A proposal with no holes, not yet judged, or `None`."""
        engine, root, seconds = self._engine, self._root, self._seconds
        if not engine.solve(root, min(_OPENING_SECONDS, seconds / 3)):
            if found := _by_arithmetic(self._workbench, root.goal, engine.deadline):
                return found
            if not engine.solve(root, seconds):
                return None
        tidying = Deadline(min(self._end.left, max(_TIDYING_SECONDS, seconds / 5)))
        writer = Writer(self._workbench, tidying, engine.inspector)
        return Proposal(proof=writer.unbarred(root.goal, writer.proof(root), self._usable))

    def reduction(self, seconds: float) -> Reduction | None:
        """After `prove` has failed: what it reduced the goal to, if that is real progress."""
        engine, root, end = self._engine, self._root, Deadline(seconds)
        engine.deadline = engine.inspector.deadline = Deadline(seconds * 2 / 3)
        while engine.deadline.left > 0 and (parts := unvisited(root, set())):
            engine.solve(parts[0], _SECONDS_PER_PART)
        if not (partial := furthest(root)):
            return None
        writer = Writer(self._workbench, Deadline(end.left / 2), engine.inspector, partial.steps)
        proposal = Proposal(proof=writer.proof(root))
        attempt = self._workbench.submit(root.goal, proposal, max(end.left, _CHECK_SECONDS))
        if not attempt.step or not {*attempt.step.waits_on} <= {*self._usable}:
            return None
        gaps = sorted(attempt.gaps, key=lambda gap: gap.start)
        goals = (self._workbench.goal(goal) for gap in gaps for goal in gap.goals)
        return Reduction(proposal.proof, tuple(goals))


def prove(
    workbench: Workbench, goal: Goal, seconds: float, usable: Collection[str] = ()
) -> Proposal | None:
    return Prover(workbench, goal, seconds, usable).prove()


def _by_arithmetic(workbench: Workbench, goal: Goal, deadline: Deadline) -> Proposal | None:
    for proposal in arithmetic.proposals(workbench, goal) if deadline.left > 0 else ():
        if (seconds := deadline.left / 3) <= 0:
            break
        if any(attempt.closes for attempt in workbench.try_each(goal, [proposal], seconds)):
            return proposal
    return None

"""The search for a complete proof of one goal, and how far it got if it finds none."""

import math
from collections.abc import Collection

from leanevolve.core.attempts import Reduction
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.cleanup.proof_text import Writer
from leanevolve.prover.engine import Engine, Node, Policy
from leanevolve.prover.goal_info import Inspector
from leanevolve.prover.meter import Meter
from leanevolve.prover.reduction import furthest, unvisited
from leanevolve.prover.rules import table

_TIDYING_SECONDS = 5
_WORK_PER_PART = 0.5
_CHECK_SECONDS = 10


class Prover:
    """One goal's search. It uses no lemma that rests on `sorry` unless it is in `usable`."""

    def __init__(
        self,
        workbench: Workbench,
        goal: Goal,
        seconds: float,
        usable: Collection[str] = (),
        policy: Policy | None = None,
    ) -> None:
        self._workbench, self._usable, self._seconds = workbench, usable, seconds
        self.root, self.meter = Node(goal), Meter(workbench, Deadline(seconds))
        self.engine = Engine(Inspector(self.meter, goal, usable), policy or table.policy())

    def prove(self, work: float = math.inf) -> Proposal | None:
        """A proposal with no holes, not yet judged, or `None`."""
        engine, root = self.engine, self.root
        self.meter.limit = work
        if not engine.solve(root):
            return None
        writer = Writer(self._workbench, Deadline(_TIDYING_SECONDS), engine.inspector)
        return Proposal(proof=writer.unbarred(root.goal, writer.proof(root), self._usable))

    def reduction(self, seconds: float) -> Reduction | None:
        """After `prove` has failed: what it reduced the goal to, if that is real progress."""
        engine, root, end = self.engine, self.root, Deadline(seconds)
        self.meter.deadline, self.meter.limit = Deadline(seconds * 2 / 3), math.inf
        while not self.meter.is_over and (parts := unvisited(root, set())):
            engine.solve(parts[0], _WORK_PER_PART)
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

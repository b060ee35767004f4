"""The search for a complete proof of one goal, and how far it got if it finds none."""

import math
from collections.abc import Callable, Collection, Mapping

from leanevolve.core.attempts import Attempt, Reduction
from leanevolve.core.deadline import Deadline
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.cleanup.proof_text import Writer
from leanevolve.prover.engine import Edge, Engine, Node, Policy
from leanevolve.prover.goal_info import CHECK_SECONDS, Inspector
from leanevolve.prover.meter import Meter
from leanevolve.prover.reduction import furthest, unvisited
from leanevolve.prover.rules import table
from leanevolve.prover.rules.context import wants_lemmas
from leanevolve.prover.rules.rule import Site
from leanevolve.syntax.names import last_part, mentioned

# The most work for tidying a proof, and how far past the search's time limit that may go.
_TIDYING_WORK, _OVERTIME_SECONDS = 3, 2
# The work for a second search, which looks for a shorter proof or for one that unfolds nothing.
_SHORTENING_WORK, _FOLDING_WORK = 1, 2
_WORK_PER_PART = 0.5

# Has the kernel check a proposal for the goal.
type Judge = Callable[[Proposal], Attempt]


class Prover:
    """One goal's search. It uses no lemma that rests on `sorry` unless it is in `usable`."""

    def __init__(
        self,
        workbench: Workbench,
        goal: Goal,
        seconds: float,
        usable: Collection[str] = (),
        policy: Policy | None = None,
        transcript: Transcript | None = None,
    ) -> None:
        """With the `transcript` of an earlier search, this one goes on from where that stopped."""
        self._workbench, self._usable, self._policy = workbench, usable, policy or table.policy()
        self.meter = Meter(workbench, Deadline(seconds), math.inf, transcript)
        self.engine = Engine(Inspector(self.meter, goal, usable), self._policy)
        self.root = self.engine.root

    def prove(self, work: float = math.inf, judge: Judge | None = None) -> Proposal | None:
        """A proof with no holes that the judge has accepted, or `None`. `work` is a total."""
        may_improve = True
        while self.search(work):
            if may_improve:
                self._improve()
            seconds = max(self.meter.deadline.left, 0) + _OVERTIME_SECONDS
            for proposal in (Proposal(proof=proof) for proof in self._versions(self.root, seconds)):
                attempt = (judge or self._submit)(proposal)
                if attempt.closes and self.engine.inspector.permits(attempt.step):
                    return proposal
            self.engine.retract()
            may_improve = False
        return None

    def search(self, work: float) -> bool:
        """Whether it finds a proof. That has not been written out or judged."""
        root, meter = self.root, self.meter
        meter.limit = work
        with meter.catching_up():
            self.engine.solve(root)
        meter.transcript.exhausted = root.exhausted and not meter.has_spared
        return root.proof is not None

    def _submit(self, proposal: Proposal) -> Attempt:
        seconds = max(self.meter.deadline.left, CHECK_SECONDS)
        return self._workbench.submit(self.root.goal, proposal, seconds)

    def _versions(self, node: Node, seconds: float, steps: Mapping[Node, Edge] = {}) -> list[str]:
        tidying = Meter(self._workbench, Deadline(seconds), _TIDYING_WORK, None, self.meter.search)
        return Writer(tidying, self.engine.inspector, steps).versions(node)

    def _improve(self) -> None:
        """A long proof, or one that unfolds a definition, often comes before the lemmas' turn."""
        engine, root = self.engine, self.root
        # Mathlib's reviewers ask for lemmas. Elsewhere, loading them is not worth it for this.
        has_mathlib, rules = bool(engine.inspector.tactics), {step.move.rule for step in root.steps}
        unfolds = has_mathlib and not rules.isdisjoint(table.UNFOLDING)
        is_long = len(root.steps) > 1 and engine.neighbours is not None
        if (unfolds or is_long) and wants_lemmas(Site(engine, root)):
            self.meter.limit = self.meter.work + (_FOLDING_WORK if unfolds else _SHORTENING_WORK)
            again = engine.restarted(table.by_lemmas(self._policy))
            if again.solve(again.root) and self._is_better(again.root, unfolds):
                root.proof = again.root.proof

    def _is_better(self, other: Node, unfolds: bool) -> bool:
        """Accept a proof of one line, or one that unfolds nothing and is at most a line longer."""
        old, new = (self._versions(node, 0)[-1] for node in (self.root, other))
        definitions = {last_part(each.name) for each in self.engine.view(other).definitions}
        is_folded = definitions.isdisjoint(mentioned(new))
        is_short = is_folded and new.count("\n") < old.count("\n") + 2 * unfolds
        # It must not wait on an open lemma, since the first proof may not.
        return (is_short or "\n" not in new) and self.engine.inspector.stands_alone(other.goal, new)

    def reduction(self, seconds: float) -> Reduction | None:
        """After `prove` has failed: what it reduced the goal to, if that is real progress."""
        engine, root, end = self.engine, self.root, Deadline(seconds)
        self.meter.deadline, self.meter.limit = Deadline(seconds * 2 / 3), math.inf
        # Building one would take far longer than the time that is given.
        self.meter.spares_indexes = True
        while not self.meter.is_over and (parts := unvisited(root, set())):
            engine.solve(parts[0], _WORK_PER_PART)
        if not (partial := furthest(root)):
            return None
        sketches = self._versions(root, end.left / 2, partial.steps)
        checked = (checked_reduction(self._workbench, root.goal, s, self._usable) for s in sketches)
        return next(filter(None, checked), None)


def checked_reduction(
    workbench: Workbench, goal: Goal, sketch: str, usable: Collection[str]
) -> Reduction | None:
    """The sketch with the goals that it leaves, if the kernel accepts it."""
    attempt = workbench.submit(goal, Proposal(proof=sketch), CHECK_SECONDS)
    if not attempt.step or attempt.rest or not {*attempt.step.waits_on} <= {*usable}:
        return None
    gaps = sorted(attempt.gaps, key=lambda gap: gap.start)
    return Reduction(sketch, tuple(workbench.goal(left) for gap in gaps for left in gap.goals))


def prove(
    workbench: Workbench,
    goal: Goal,
    seconds: float,
    usable: Collection[str] = (),
    work: float = math.inf,
) -> Proposal | None:
    return Prover(workbench, goal, seconds, usable).prove(work)

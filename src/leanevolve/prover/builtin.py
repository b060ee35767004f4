"""The search for a complete proof of one goal, and how far it got if it finds none."""

import math
from collections.abc import Collection

from leanevolve.core.attempts import Reduction
from leanevolve.core.deadline import Deadline
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.cleanup.proof_text import Writer
from leanevolve.prover.engine import Engine, Node, Policy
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

    def prove(self, work: float = math.inf) -> Proposal | None:
        """A proposal with no holes, not yet judged, or `None`."""
        writer = self.search(work)
        return Proposal(proof=writer.proof(self.root)) if writer else None

    def search(self, work: float) -> Writer | None:
        """If it finds a proof, the writer for that."""
        engine, root, meter = self.engine, self.root, self.meter
        meter.limit = work
        with meter.catching_up():
            engine.solve(root)
        meter.transcript.exhausted = root.exhausted and not meter.has_spared
        if not root.proof:
            return None
        self._improve()
        seconds = max(meter.deadline.left, 0) + _OVERTIME_SECONDS
        tidying = Meter(self._workbench, Deadline(seconds), _TIDYING_WORK)
        return Writer(tidying, engine.inspector)

    def _improve(self) -> None:
        """A long proof, or one that unfolds a definition, often comes before the lemmas' turn."""
        engine, root, inspector = self.engine, self.root, self.engine.inspector
        # Mathlib's reviewers ask for lemmas. Elsewhere, loading them is not worth it for this.
        unfolds = bool(inspector.tactics) and any(
            s.move.rule in table.UNFOLDING for s in root.steps
        )
        is_long = len(root.steps) > 1 and engine.neighbours is not None
        if (unfolds or is_long) and wants_lemmas(Site(engine, root)):
            self.meter.limit = self.meter.work + (_FOLDING_WORK if unfolds else _SHORTENING_WORK)
            again = engine.restarted(table.by_lemmas(self._policy))
            if again.solve(again.root) and self._is_better(again.root, unfolds):
                root.proof = again.root.proof

    def _is_better(self, other: Node, unfolds: bool) -> bool:
        """One step always is. Any other proof must unfold nothing, and may be little longer."""
        engine, length = self.engine, len(other.steps)
        *_, proof = Writer(Meter(self._workbench, Deadline(0)), engine.inspector).versions(other)
        definitions = {last_part(definition.name) for definition in engine.view(other).definitions}
        is_folded = definitions.isdisjoint(mentioned(proof))
        is_short = length == 1 or (is_folded and length < len(self.root.steps) + 2 * unfolds)
        # It must not wait on an open lemma, since the first proof may not.
        return is_short and engine.inspector.stands_alone(other.goal, proof)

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
        tidying = Meter(self._workbench, Deadline(end.left / 2), _TIDYING_WORK)
        writer = Writer(tidying, engine.inspector, partial.steps)
        return checked_reduction(self._workbench, root.goal, writer.proof(root), self._usable)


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

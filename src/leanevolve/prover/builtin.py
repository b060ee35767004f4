"""The search for a complete proof of one goal."""

from collections.abc import Collection

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.arithmetic import methods as arithmetic
from leanevolve.prover.cleanup.proof_text import Writer
from leanevolve.prover.engine import Engine, Node
from leanevolve.prover.goal_info import Inspector
from leanevolve.prover.rules.moves import moves_for

# The rest of the time is kept for tidying a proof that is found late.
_SEARCH_SHARE = 0.95
_OPENING_SECONDS = 1
_TIDYING_SECONDS = 5


def prove(
    workbench: Workbench,
    goal: Goal,
    seconds: float,
    usable: Collection[str] = (),
) -> Proposal | None:
    """A proposal with no holes, not yet judged, or `None`.

    It uses no lemma that rests on `sorry` unless it is in `usable`.
    """
    end, deadline = Deadline(seconds), Deadline(seconds * _SEARCH_SHARE)
    inspector = Inspector(workbench, goal, deadline, usable)
    root = Node(goal)
    search = Engine(workbench, inspector, deadline, moves_for)
    if not search.solve(root, min(_OPENING_SECONDS, seconds / 3)):
        if found := _by_arithmetic(workbench, goal, deadline):
            return found
        if not search.solve(root, seconds):
            return None
    tidying = Deadline(min(end.left, max(_TIDYING_SECONDS, seconds / 5)))
    writer = Writer(workbench, tidying, inspector)
    return Proposal(proof=writer.unbarred(goal, writer.proof(root), usable))


def _by_arithmetic(workbench: Workbench, goal: Goal, deadline: Deadline) -> Proposal | None:
    for proposal in arithmetic.proposals(workbench, goal) if deadline.left > 0 else ():
        if (seconds := deadline.left / 3) <= 0:
            break
        if any(attempt.closes for attempt in workbench.try_each(goal, [proposal], seconds)):
            return proposal
    return None

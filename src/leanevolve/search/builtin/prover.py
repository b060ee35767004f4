"""The search for a complete proof of one goal."""

from collections.abc import Collection

from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.steps import Workbench
from leanevolve.search.builtin import arithmetic
from leanevolve.search.builtin.moves import moves_for
from leanevolve.search.builtin.search import Node, Search
from leanevolve.search.builtin.view import Inspector
from leanevolve.search.builtin.writing import Writer

# The rest of the time is kept for tidying a proof that is found late.
_SEARCH_SHARE = 0.95
_OPENING_SECONDS = 1
_TIDYING_SECONDS = 5


def prove(
    bench: Workbench,
    goal: Goal,
    seconds: float,
    usable: Collection[str] = (),
) -> Proposal | None:
    """A proposal with no holes, not yet judged, or `None`.

    It uses no lemma that rests on `sorry` unless it is in `usable`.
    """
    end, deadline = Deadline(seconds), Deadline(seconds * _SEARCH_SHARE)
    inspector = Inspector(bench, goal, deadline, usable)
    root = Node(goal)
    search = Search(bench, inspector, deadline, moves_for)
    if not search.solve(root, min(_OPENING_SECONDS, seconds / 3)):
        if found := _by_arithmetic(bench, goal, deadline):
            return found
        if not search.solve(root, seconds):
            return None
    tidying = Deadline(min(end.left, max(_TIDYING_SECONDS, seconds / 5)))
    writer = Writer(bench, tidying, inspector)
    return Proposal(proof=writer.unbarred(goal, writer.proof(root), usable))


def _by_arithmetic(bench: Workbench, goal: Goal, deadline: Deadline) -> Proposal | None:
    for proposal in arithmetic.proposals(bench, goal) if deadline.left > 0 else ():
        if (seconds := deadline.left / 3) <= 0:
            break
        if any(attempt.closes for attempt in bench.try_each(goal, [proposal], seconds)):
            return proposal
    return None

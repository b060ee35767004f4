"""The built-in prover, the library and counterexamples, as moves of a goal's search."""

import math

from leanevolve.core.attempts import Attempt, Reduction, Refutation
from leanevolve.core.deadline import Deadline
from leanevolve.core.transcript import Transcript
from leanevolve.core.values import Goal, Proposal
from leanevolve.prover import builtin, schemas
from leanevolve.prover.counterexamples import refute
from leanevolve.search.goal_search import GoalSearch

# The built-in prover's first try. It comes before the library, and does without `exact?`, whose
# index takes many times as long to build.
QUICK_WORK = 3


def by_prover(search: GoalSearch, goal: Goal, seconds: float, work: float = math.inf) -> bool:
    """Let the built-in prover go on, up to `work` in all; return whether the goal closed."""
    seconds = min(seconds, search.left)
    search.add_goal(goal)
    transcript = search.transcripts.setdefault(goal.id, Transcript())
    if not search.closed(goal) and seconds > 0 and transcript.work < work:
        prover = builtin.Prover(search.workbench, goal, seconds, search.usable, None, transcript)
        prover.meter.spares_indexes = work <= QUICK_WORK
        if not prover.prove(work, lambda proposal: search.submit(goal, proposal, "builtin")):
            search.reducers[goal.id] = prover.reduction
    return search.closed(goal)


def reduction(search: GoalSearch, goal: Goal, seconds: float) -> Reduction | None:
    """What the built-in prover's last try reduced an open goal to. It is worked out only once.

    That takes a look at the parts that the try never reached, which may close the goal.
    """
    if reduce := search.reducers.pop(goal.id, None):
        found = reduce(seconds)
        if found and found.goals:
            search.reductions[goal.id] = found
        elif found:
            search.submit(goal, Proposal(proof=found.proof), "builtin")
    return search.reductions.get(goal.id)


def by_library(search: GoalSearch, goal: Goal, seconds: float) -> bool:
    """Try the library's schemas, if any is new to the goal; return whether the goal closed."""
    library, time = search.tools.library, Deadline(min(seconds, search.left))
    search.add_goal(goal)
    if library and not search.closed(goal) and library.relevant(goal.state, 1):
        applicable = schemas.ApplicableSchemas(library, search.workbench, goal, time.left)
        transcript = search.transcripts.setdefault(goal.id, Transcript())
        if new := [s.name for s in applicable.schemas if s.name not in transcript.schemas]:
            if found := schemas.close_with(applicable, time.left, search.usable):
                search.submit(goal, found, "library")
            else:
                transcript.schemas += tuple(new)
    return search.closed(goal)


def close(search: GoalSearch, goal: Goal, seconds: float, work: float = math.inf) -> bool:
    """Try the built-in prover, up to `work`, and the library; return whether the goal closed."""
    time = Deadline(min(seconds, search.left))
    transcript = search.transcripts.setdefault(goal.id, Transcript())
    if work <= QUICK_WORK:
        return by_prover(search, goal, time.left, work) or (
            transcript.exhausted and by_library(search, goal, time.left)
        )
    return (
        (not transcript.work and by_prover(search, goal, time.left / 2, QUICK_WORK))
        or by_library(search, goal, time.left / 2)
        or by_prover(search, goal, time.left, work)
    )


def disprove(
    search: GoalSearch, goal: Goal, seconds: float, is_root: bool = False
) -> Refutation | None:
    """A counterexample whose proof the kernel has checked, if there is a small one."""
    found = refute.examine(search.workbench, goal, min(seconds, search.left))
    if isinstance(found, refute.Suspicion) and is_root:
        search.suspicion = found.values
        search.diagnosis = f"it evaluates to false when {found.values}, but that is not proved"
    if not isinstance(found, Refutation):
        return None
    search.add_goal(found.goal, "negation" if is_root else "")
    return found if search.add_refutation(goal, found) else None


def mend_proof(search: GoalSearch, goal: Goal, proposal: Proposal, seconds: float) -> Attempt:
    """Submit a proof, salvage it if it fails, and try to close its holes. Returns its attempt."""
    time = Deadline(min(seconds, search.left))
    first = search.submit(goal, proposal, "draft")
    working = first if first.step else search.salvage(goal, first, time.left)
    pending = (
        [premise for premise in working.premises if not search.closed(premise)] if working else []
    )
    for index, premise in enumerate(pending):
        close(search, premise, time.left / (len(pending) - index))
    return first

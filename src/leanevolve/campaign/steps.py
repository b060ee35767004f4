"""A campaign's proved goals as steps of the proof graph, and as schemas of the library."""

from collections.abc import Sequence

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.population import Candidate
from leanevolve.core.values import Proposal, Step
from leanevolve.kernel.targets import UNIVERSES
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.config import GoalSpec
from leanevolve.prover import schemas
from leanevolve.search.goal_search import MAX_CHECK_SECONDS, GoalSearch, Tools
from leanevolve.syntax.commands import Command
from leanevolve.syntax.names import mentioned
from leanevolve.syntax.proofs import without_unused
from leanevolve.workers.pool import Pool

ORIGIN = "campaign"


def _stating(frame: Frame, goals: Sequence[GoalSpec]) -> str:
    """The frame with one open theorem for each goal."""
    used = mentioned("\n".join(goal.target_type for goal in goals)).intersection(UNIVERSES)
    lines = [f"universe {name}" for name in sorted(used)]
    lines += (
        f"theorem _root_._goal{i} : (\n{g.target_type}\n) := sorry" for i, g in enumerate(goals)
    )
    return frame.text("".join(f"{line}\n" for line in lines))


def _proposal(frame: Frame, parts: Sequence[Command], goal: GoalSpec) -> Proposal:
    helpers = "\n\n".join(part.text for part in parts)
    return without_unused(
        Proposal(helpers=helpers, proof=f"exact {frame.local_name(goal.declaration)}")
    )


def record_steps(
    pool: Pool, frame: Frame, candidate: Candidate, goals: Sequence[GoalSpec], tools: Tools
) -> dict[str, str]:
    """Record a step for each of these audited goals. Returns the id of each in the graph."""
    workbench, parts = Workbench(pool, _stating(frame, goals)), frame.commands(candidate.block)
    stated, ids = {found.name: found.goals for found in workbench.declarations}, {}
    for index, spec in enumerate(goals):
        for goal in stated.get(f"_goal{index}", ())[:1]:
            search, proposal = (
                GoalSearch(workbench, spec.name, tools),
                _proposal(frame, parts, spec),
            )
            search.add_goal(goal, "hole")
            ids[spec.name] = goal.id
            step = workbench.submit(goal, proposal, MAX_CHECK_SECONDS).step
            stands_alone = step and not (step.premises or step.waits_on)
            # A proof that needs more of the candidate than its helpers is a step, but no schema.
            search.add_step(Step(goal=goal.id, proposal=proposal, origin=ORIGIN))
            if stands_alone:
                schemas.keep(search, goal)
    return ids

"""A campaign's proved goals, as proofs of the project's open theorems of the same names."""

from pathlib import Path

from leanevolve.campaign.steps import ORIGIN
from leanevolve.core.errors import NoResultError
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress
from leanevolve.core.run_events import StepAdded
from leanevolve.core.values import Step, UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.runs.verify import checked_events
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.unaudited import as_submitted
from leanevolve.workers.pool import Pool
from leanevolve.workflows.inputs import find_inputs, read_files


def _fitted(workbench: Workbench, declaration: Declaration, step: Step) -> UnauditedProof:
    """The step proves the whole statement, and a hole comes after the theorem's binders."""
    search = GoalSearch(workbench, declaration.name, Tools())
    exact, name = step.proposal.proof, step.proposal.proof.removeprefix("exact ")
    for goal in declaration.goals:
        search.add_goal(goal)
        for proof in (
            exact,
            f"apply {name} <;> assumption",
            f"intros\napply {name} <;> assumption",
        ):
            if not search.closed(goal):
                search.submit(goal, step.proposal.model_copy(update={"proof": proof}), ORIGIN)
    return as_submitted(search, declaration, "the campaign's proof does not check in this file")


def campaign_proofs(
    pool: Pool, folder: Path, progress: Progress
) -> dict[str, list[UnauditedProof]]:
    """By file. A goal that names no open theorem, as one that `init` did not write, has none."""
    steps = {added.subject: added.step for added in StepAdded.among(checked_events(folder))}
    proofs: dict[str, list[UnauditedProof]] = {}
    for file in read_files(pool, find_inputs(pool, (), progress), progress):
        for declaration in file.declarations:
            if file.workbench and declaration.name in steps:
                fitted = _fitted(file.workbench, declaration, steps[declaration.name])
                proofs.setdefault(file.given.source, []).append(fitted)
    if not proofs:
        raise NoResultError(
            f"No goal that {shown(folder)} proved has the name of an open theorem of the project.",
            "`leanevolve init` writes a campaign whose goals are the project's open theorems.",
        )
    return proofs

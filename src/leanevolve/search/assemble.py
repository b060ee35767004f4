"""From the best steps under a goal to one proposal. Goals that are still open stay `sorry`."""

from collections.abc import Sequence

from leanevolve.core.values import Gap, Proposal
from leanevolve.search.graph import ProofGraph
from leanevolve.search.helpers import last_part, merge, split_commands, without_unused
from leanevolve.syntax.edits import Edit, any_of, apply_edits, bullet, edited_span, filling


def assemble(graph: ProofGraph, goal: str) -> Proposal:
    proposal = _assemble(graph, goal)
    return without_unused(proposal) if graph.closed(goal) else proposal


def _assemble(graph: ProofGraph, goal: str) -> Proposal:
    step = graph.best_step(goal)
    if step is None:
        return Proposal(proof="sorry")
    text = step.proposal.helpers
    commands = split_commands(text)
    own = {last_part(command.name) for command in commands}
    helpers: dict[str, str] = {}

    def proofs(goals: Sequence[str]) -> list[str]:
        return [merge(helpers, _assemble(graph, premise), own) for premise in goals]

    def fill(part: str, gap: Gap) -> Edit:
        return filling(part, gap.start, gap.end, gap.position, any_of(proofs(gap.goals)))

    for start, end, name, _ in commands:
        gaps = [gap for gap in step.gaps if gap.part == "helpers" and start <= gap.start < end]
        edits = [fill(text, gap) for gap in gaps]
        helpers[last_part(name)] = edited_span(text, (start, end), edits).strip("\n")
    proof = step.proposal.proof
    proof = apply_edits(proof, [fill(proof, gap) for gap in step.gaps if gap.part == "proof"])
    rest = proofs(step.rest)
    lines = [proof.rstrip(), *(rest if len(rest) == 1 else map(bullet, rest))]
    return Proposal(proof="\n".join(lines), helpers="\n\n".join(helpers.values()))

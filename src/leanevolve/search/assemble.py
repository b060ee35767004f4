"""From the best steps under a goal to one proposal. Goals that are still open stay `sorry`."""

import itertools
from collections.abc import Collection, Container, Sequence

from leanevolve.core.attempts import laid_out
from leanevolve.core.values import Gap, Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.search.graph import ProofGraph
from leanevolve.syntax.commands import declared_names, split_commands
from leanevolve.syntax.edits import Edit, any_of, apply_edits, bullet, edited_span, filling
from leanevolve.syntax.names import last_part, mentioned, suffixed
from leanevolve.syntax.proofs import edited_proposal, without_unused

RENAME_SECONDS = 120


def renamed(
    workbench: Workbench,
    goal: Goal,
    proposal: Proposal,
    names: Container[str],
    taken: Collection[str],
) -> Proposal:
    """The proposal with fresh names for those of its helpers that are in `names`.

    Lean says which identifiers mean a helper, so a field or a variable that is spelt alike stays.
    """
    text = laid_out(proposal)
    used, edits = {*map(last_part, taken), *mentioned(text)}, []
    for name, ends in workbench.references(goal, proposal, RENAME_SECONDS).items():
        if name in names:
            old = last_part(name)
            new = next(n for i in itertools.count(2) if (n := suffixed(old, f"_{i}")) not in used)
            used.add(new)
            edits += [Edit(end - len(old), end, new) for end in ends if text.endswith(old, 0, end)]
    return edited_proposal(proposal, edits)


def merge(
    workbench: Workbench,
    goal: Goal,
    proposal: Proposal,
    known: dict[str, str],
    taken: Collection[str] = (),
) -> str:
    """Add the helpers of a proposal at `goal` to `known`, by name, and return its proof.

    A helper that is known already is shared. One whose name is in use gets another.
    """
    while True:
        helpers = split_commands(proposal.helpers)
        texts = {n: text for text in known.values() for n in declared_names(text)}
        clashing = {
            name
            for helper in helpers
            for name in helper.names
            if texts.get(name, helper.text) != helper.text or name in taken
        }
        earlier = proposal
        if clashing:
            proposal = renamed(workbench, goal, proposal, clashing, [*texts, *taken])
        if proposal == earlier:
            known.update({h.key: h.text for h in helpers if h.key not in known})
            return proposal.proof


def assemble(workbench: Workbench, graph: ProofGraph, goal: str) -> Proposal:
    proposal = _assemble(workbench, graph, goal)
    return without_unused(proposal) if graph.closed(goal) else proposal


def _assemble(workbench: Workbench, graph: ProofGraph, goal: str) -> Proposal:
    step = graph.best_step(goal)
    if step is None:
        return Proposal(proof="sorry")
    text = step.proposal.helpers
    commands = split_commands(text)
    own = set(declared_names(text))
    helpers: dict[str, str] = {}

    def proofs(goals: Sequence[str]) -> list[str]:
        return [
            merge(workbench, graph.goals[g], _assemble(workbench, graph, g), helpers, own)
            for g in goals
        ]

    def fill(part: str, gap: Gap) -> Edit:
        return filling(part, gap.start, gap.end, gap.position, any_of(proofs(gap.goals)))

    for helper in commands:
        gaps = (
            g for g in step.gaps if g.part == "helpers" and helper.start <= g.start < helper.end
        )
        edits = [fill(text, gap) for gap in gaps]
        helpers[helper.key] = edited_span(text, (helper.start, helper.end), edits)
    proof = step.proposal.proof
    proof = apply_edits(proof, [fill(proof, gap) for gap in step.gaps if gap.part == "proof"])
    rest = proofs(step.rest)
    lines = [proof.rstrip(), *(rest if len(rest) == 1 else map(bullet, rest))]
    parts = {"proof": "\n".join(lines), "helpers": "\n\n".join(helpers.values())}
    return step.proposal.model_copy(update=parts)

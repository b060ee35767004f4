"""What a campaign does without a model: prove, refute, repair, and share proofs."""

import contextlib

from leanevolve.campaign.frame import Frame, block_of, graft, join
from leanevolve.campaign.population import Candidate, Generation
from leanevolve.campaign.results import refutation
from leanevolve.core.values import Proposal
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.gate import GateError, check_text
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.config import GoalSpec
from leanevolve.prover.counterexamples.refute import contradictory, refute
from leanevolve.prover.whole_file import fill_holes, mend
from leanevolve.syntax.commands import Command
from leanevolve.syntax.edits import hanging
from leanevolve.workers.protocol import (
    WorkerError,
)

PRUNING_ROUNDS = 4
# A command after the end marker, so that the prover never takes the marker for part of a proof.
_FOOT = "\nsection\nend\n"
_HOLE = Proposal(proof="sorry")


def _passes_gate(text: str) -> bool:
    with contextlib.suppress(GateError):
        check_text(text)
        return True
    return False


def _statement(
    evaluator: Evaluator, generation: Generation, parent: Candidate, goal: GoalSpec
) -> str:
    """Later proofs can rewrite with a statement that is spelt out, if Lean can read it back."""
    spelt = evaluator.statements[goal.name]
    same = f"example : ({spelt}) = ({goal.target_type}) := rfl\n"
    unreadable = (
        spelt != goal.target_type and generation.population.judge(parent.block + same).failure
    )
    return goal.target_type if unreadable else spelt


def _with_theorem(
    frame: Frame, parent: Candidate, name: str, statement: str, proof: Proposal = _HOLE
) -> str:
    heading = f"theorem {frame.local_name(name)} : {hanging(statement, 2)}"
    code = f"{proof.helpers}\n{heading} := by\n  {hanging(proof.proof, 2)}\n"
    return graft(frame.commands(parent.block), frame.commands(code))


def prove(
    evaluator: Evaluator, generation: Generation, parent: Candidate, goal: GoalSpec, seconds: float
) -> Candidate | None:
    """A child in which the built-in prover has proved the goal."""
    frame, statement = generation.population.frame, _statement(evaluator, generation, parent, goal)
    text = frame.text(_with_theorem(frame, parent, goal.declaration, statement))
    block = block_of(fill_holes(evaluator.pool, text + _FOOT, seconds))
    proved = goal.name in generation.population.judge(block).accepted
    return generation.add(block, parent, "builtin") if proved else None


class RefutationCheck:
    """Checks, before anything is spent on a goal, whether it is false or vacuously true."""

    def __init__(
        self, evaluator: Evaluator, generation: Generation, base: Candidate, goal: GoalSpec
    ) -> None:
        self._generation, self._base, self._name = generation, base, refutation(goal).declaration
        self._statement = _statement(evaluator, generation, base, goal)
        frame = generation.population.frame
        text = frame.text(_with_theorem(frame, base, self._name, self._statement))
        self._workbench = Workbench(evaluator.pool, text)
        self._goals = [found.whole for found in self._workbench.declarations if found.whole]

    def refuted(self, seconds: float) -> Candidate | None:
        """A child that proves the goal's negation."""
        population = self._generation.population
        for goal in self._goals:
            if found := refute(self._workbench, goal, seconds):
                negation = f"¬ ({self._statement})"
                block = _with_theorem(
                    population.frame, self._base, self._name, negation, found.proposal
                )
                if population.judge(block).failure is None:
                    return self._generation.add(block, self._base, "builtin")
        return None

    def vacuous(self, seconds: float) -> bool:
        return any(contradictory(self._workbench, goal, seconds) for goal in self._goals)


def _pruned(generation: Generation, child: Candidate, parent: Candidate | None) -> str | None:
    """The child without the commands that fail, or with its parent's versions of them."""
    population, frame = generation.population, generation.population.frame
    earlier = {c.key: c for c in frame.commands(parent.block)} if parent else {}
    block, verdict = child.block, child.verdict
    for _ in range(PRUNING_ROUNDS):
        parts = frame.commands(block)
        if verdict.failure == "gate":
            broken = [part for part in parts if not _passes_gate(part.text)]
        else:
            errors = [m.line for m in verdict.messages if m.severity == "error"]
            broken = frame.at_lines(block, errors or [m.line for m in verdict.messages])
        if not broken:
            break
        kept: list[Command] = []
        for part in parts:
            if part not in broken:
                kept.append(part)
            elif (before := earlier.get(part.key)) and before.code != part.code:
                kept.append(before)
        block = join(kept)
        if (
            parent
            and parent.correct
            and {p.code for p in kept} <= {p.code for p in earlier.values()}
        ):
            break
        if (verdict := population.judge(block)).failure is None:
            return block
    return None


def repair(
    evaluator: Evaluator,
    generation: Generation,
    child: Candidate,
    parent: Candidate | None,
    seconds: float,
) -> Candidate:
    """One error costs a file all its goals, so mend what can be mended, or else drop it."""
    if child.verdict.failure == "error" and seconds:
        # A model's text may hang or crash Lean, and that must not end the campaign.
        with contextlib.suppress(GateError, WorkerError):
            mended = mend(
                evaluator.pool, generation.population.frame.text(child.block) + _FOOT, seconds
            )
            if mended and generation.population.judge(block_of(mended)).failure is None:
                return generation.add(block_of(mended), child, "repair")
    block = None if child.correct else _pruned(generation, child, parent)
    return child if block is None else generation.add(block, child, "repair")


def catch_up(generation: Generation, member: Candidate, other: Candidate) -> Candidate:
    """`member` with the proofs of `other` as well, so that no goal is paid for twice."""
    if not member.correct or other.accepted <= member.accepted:
        return member
    frame = generation.population.frame
    ours, theirs = frame.commands(member.block), frame.commands(other.block)
    if {part.code for part in ours} <= {part.code for part in theirs}:
        return other
    for replace in (True, False):
        block = graft(ours, theirs, replace)
        if set(generation.population.judge(block).accepted) >= member.accepted | other.accepted:
            return generation.add(block, member, "merge")
    return member

"""What a campaign does without a model: prove, refute, repair, and share proofs."""

import contextlib

from leanevolve.campaign.blocks import Command, block_of, graft, join
from leanevolve.campaign.population import Brood, Candidate
from leanevolve.campaign.results import refutation
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.gate import GateError, check_text
from leanevolve.project.config import GoalSpec

PRUNING_ROUNDS = 4


def _passes_gate(text: str) -> bool:
    with contextlib.suppress(GateError):
        check_text(text)
        return True
    return False


def prove(
    evaluator: Evaluator,
    brood: Brood,
    parent: Candidate,
    goal: GoalSpec,
    seconds: float,
    negated: bool = False,
) -> Candidate | None:
    """A child in which the built-in prover has proved the goal, or its negation."""
    from leanevolve.search.fill import fill_holes

    frame = brood.population.frame
    name = frame.local_name(refutation(goal).declaration if negated else goal.declaration)

    def stated(statement: str) -> str:
        statement = f"¬ ({statement})" if negated else statement
        theorem = f"theorem {name} : {statement} := by\n  sorry\n"
        return graft(frame.commands(parent.block), frame.commands(theorem))

    # Later proofs can rewrite with a statement that is spelt out, but Lean cannot always read
    # back what it prints.
    for statement in dict.fromkeys([evaluator.statements[goal.name], goal.target_type]):
        unfolded = f"example : ({statement}) = ({goal.target_type}) := rfl\n"
        if (
            statement != goal.target_type
            and brood.population.judge(parent.block + unfolded).failure
        ):
            continue
        block = block_of(fill_holes(evaluator.pool, frame.text(stated(statement)), seconds))
        verdict = brood.population.judge(block)
        if verdict.failure is None and (negated or goal.name in verdict.accepted):
            return brood.add(block, parent, "builtin")
        break
    return None


def _pruned(brood: Brood, child: Candidate, parent: Candidate | None) -> str | None:
    """The child without the commands that fail, or with its parent's versions of them."""
    population, frame = brood.population, brood.population.frame
    earlier = {c.key: c for c in frame.commands(parent.block)} if parent else {}
    block, verdict = child.block, child.verdict
    for _ in range(PRUNING_ROUNDS):
        parts = frame.commands(block)
        if verdict.failure == "gate":
            broken = [part for part in parts if not _passes_gate(part.text)]
        else:
            errors = [m.line for m in verdict.messages if m.severity == "error"]
            broken = frame.at_lines(parts, errors or [m.line for m in verdict.messages])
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
    evaluator: Evaluator, brood: Brood, child: Candidate, parent: Candidate | None, seconds: float
) -> Candidate:
    """One error costs a file all its goals, so mend what can be mended, or else drop it."""
    if child.verdict.failure == "error" and seconds:
        from leanevolve.search.fill import mend

        mended = mend(evaluator.pool, brood.population.frame.text(child.block), seconds)
        if mended and brood.population.judge(block_of(mended)).failure is None:
            return brood.add(block_of(mended), child, "repair")
    block = None if child.correct else _pruned(brood, child, parent)
    return child if block is None else brood.add(block, child, "repair")


def catch_up(brood: Brood, member: Candidate, other: Candidate) -> Candidate:
    """`member` with the proofs of `other` as well, so that no goal is paid for twice."""
    if not member.correct or other.accepted <= member.accepted:
        return member
    frame = brood.population.frame
    ours, theirs = frame.commands(member.block), frame.commands(other.block)
    if {part.code for part in ours} <= {part.code for part in theirs}:
        return other
    for replace in (True, False):
        block = graft(ours, theirs, replace)
        if set(brood.population.judge(block).accepted) >= member.accepted | other.accepted:
            return brood.add(block, member, "merge")
    return member

"""Refute a goal: find a counterexample by evaluation, then use it to prove the negation."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from leanevolve.core.attempts import Attempt, Refutation
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.prover.counterexamples import counterexample_proof, linear, samples
from leanevolve.prover.meter import Meter
from leanevolve.syntax.edits import hanging

# The time limit for an uncertain counterexample. It is short, since true goals have those too.
DOUBTFUL_SECONDS = 1.5
CLOSER_SECONDS = 3
_DOUBTFUL_HEARTBEATS = 500
# With fewer samples that meet its hypotheses, a goal has hardly been tested.
_FEW_SAMPLES = 20
# How many of the linear solver's solutions are tested.
_CANDIDATES = 2
_COMPUTE = "decide +kernel"
_UNROLLING = ("Nat.fold", "Finset.sum_range_succ", "Finset.prod_range_succ")


@dataclass(frozen=True)
class Suspicion:
    """Values on which the goal evaluates to false, with no proof of it. It refutes nothing."""

    values: str


def _closers(finding: samples.TestOutcome) -> Iterator[str]:
    """Ways to prove a fact about particular values, cheapest first. Each fits on one line."""
    simp = f"simp [{', '.join(finding.definitions)}]" if finding.definitions else "simp"
    unfold = f"simp only [{', '.join(finding.predicates)}]; " if finding.predicates else ""
    # The kernel cannot unfold all of Lean's library; `cbv` uses equations in place of it.
    deeply = "set_option maxRecDepth 20000 in"
    yield from (_COMPUTE, "omega", unfold + _COMPUTE, f"{_COMPUTE} +revert")
    # For types with no decidable equality, and the laws of a function that was built from them.
    yield from (
        "intros; rfl",
        "intro h; cases h",
        "rintro (_ | _ | _ | n) _ <;> first | omega | rfl",
    )
    # For real numbers. It fails at once without Mathlib.
    yield f"norm_num [{', '.join((*finding.definitions, *_UNROLLING))}]"
    yield f"{simp} <;> omega"
    yield from (f"{deeply} decide_cbv", f"{unfold}{deeply} decide_cbv", f"{deeply} cbv")
    yield f"intro h; ({deeply} cbv at h) <;> first | omega | grind"
    yield from (f"{simp} <;> {last}" for last in (_COMPUTE, "grind"))
    yield f"simp [{', '.join(finding.predicates)}] <;> {deeply} decide_cbv"
    yield f"simp +ground{simp.removeprefix('simp')} <;> grind"
    # For indices with no visible bound: compute the first few cases, use arithmetic for the rest.
    last = f"first | {_COMPUTE} +revert | ({simp} <;> omega) | grind"
    for names in ("i", "ij", "ijk"):
        cases = "".join(
            f"rcases {name} with {'_ | ' * (6 - len(names))}{name} <;> " for name in names
        )
        yield f"intro {' '.join(names)}; {cases}{last}"
        yield f"intro ⟨{', '.join(names)}, h⟩; revert h; {cases}{last}"


def _attempt(workbench: Workbench, goal: Goal, proof: str, seconds: float) -> Attempt | None:
    return next(iter(workbench.try_each(goal, [Proposal(proof=proof)], seconds)), None)


def _complete(
    workbench: Workbench, goal: Goal, outline: str, finding: samples.TestOutcome, deadline: Deadline
) -> Proposal | None:
    """Fill an outline's holes in order, since a later one may mention the proof of an earlier."""
    attempt = _attempt(
        workbench, goal, outline.replace(counterexample_proof.HOLE, _COMPUTE), deadline.left / 2
    )
    closers = [Proposal(proof=proof) for proof in dict.fromkeys(_closers(finding))]
    while not (attempt and attempt.closes):
        attempt = _attempt(workbench, goal, outline, deadline.left)
        if not attempt or attempt.failure or attempt.rest:
            return None
        if not attempt.gaps:
            break
        gap = min(attempt.gaps, key=lambda gap: gap.start)
        tried = workbench.try_each(
            workbench.goal(gap.goals[0]), closers, deadline.left, CLOSER_SECONDS
        )
        if not (tried and tried[-1].closes):
            return None
        # The next hole is likely to be of the same kind.
        closers = list(dict.fromkeys([tried[-1].proposal, *closers]))
        outline = outline[: gap.start] + closers[0].proof + outline[gap.end :]
    return attempt.proposal


def _following(
    workbench: Workbench,
    goal: Goal,
    reason: samples.Reason,
    finding: samples.TestOutcome,
    deadline: Deadline,
) -> Proposal | None:
    outline = counterexample_proof.outline(reason)
    if (
        attempt := _attempt(workbench, goal, outline, deadline.left)
    ) and attempt.failure == "error":
        # An `if` or a `match` in the statement is stuck on a value that needs more unfolding.
        outline = "with_unfolding_all\n  " + hanging(outline, 2)
    return _complete(workbench, goal, outline, finding, deadline)


def _tested(
    workbench: Workbench, goal: Goal, deadline: Deadline, given: Mapping[int, str] | None = None
) -> samples.TestOutcome:
    # Compiling the test takes a fixed time, however few samples follow.
    meter = Meter(workbench, Deadline(max(deadline.left, 1)))
    return samples.counterexamples(meter, goal, samples.THOROUGH, given)


def _solved_for(
    workbench: Workbench, goal: Goal, finding: samples.TestOutcome, deadline: Deadline
) -> samples.TestOutcome:
    """Test the inputs that a linear solver finds, where sampling is likely to have missed them."""
    problem = linear.Problem(finding.constraints)
    if not problem.has_large_numbers or not (problem.is_exact or finding.tested < _FEW_SAMPLES):
        return finding
    # Most such goals are true, and Lean shows that sooner than the solver loads.
    unfold = f"simp only [{', '.join(finding.definitions)}] at *\n" if finding.definitions else ""
    proofs = [Proposal(proof=f"intros\n{unfold}{closer}") for closer in ("omega", "grind")]
    tried = workbench.try_each(goal, proofs, deadline.left, heartbeats=_DOUBTFUL_HEARTBEATS)
    if any(attempt.closes for attempt in tried):
        return samples.TestOutcome()
    for given in itertools.islice(problem.solutions(), _CANDIDATES if deadline.left > 0 else 0):
        if (found := _tested(workbench, goal, deadline, given)).reasons:
            return found
    return finding


def examine(workbench: Workbench, goal: Goal, seconds: float) -> Refutation | Suspicion | None:
    """Look for a counterexample, and for a proof of the negation if there is one."""
    deadline = Deadline(seconds)
    finding = _tested(workbench, goal, deadline)
    if finding.constraints:
        finding = _solved_for(workbench, goal, finding, deadline)
    if not finding.reasons or not (negation := workbench.negation(goal)):
        return None
    best, reasons = finding.reasons[0], finding.reasons
    if best.score > -samples.LIKELY:
        deadline, reasons = Deadline(min(deadline.left, DOUBTFUL_SECONDS)), (best,)
    for reason in reasons:
        if proposal := _following(workbench, negation, reason, finding, deadline):
            return Refutation(negation, proposal, counterexample_proof.values(reason))
    return Suspicion(counterexample_proof.values(best)) if best.score == -samples.CERTAIN else None


def refute(workbench: Workbench, goal: Goal, seconds: float) -> Refutation | None:
    found = examine(workbench, goal, seconds)
    return found if isinstance(found, Refutation) else None


def witnessed(workbench: Workbench, goal: Goal, seconds: float) -> Proposal | None:
    """Prove a goal that has no context, using the counterexamples to its negation as witnesses."""
    deadline = Deadline(seconds)
    if not (negation := workbench.negation(goal)):
        return None
    finding = _tested(workbench, negation, deadline)
    reasons = (reason.parts[0] for reason in finding.reasons if reason.parts)
    proofs = (_following(workbench, goal, reason, finding, deadline) for reason in reasons)
    return next(filter(None, proofs), None)


def contradictory(workbench: Workbench, goal: Goal, seconds: float) -> bool:
    """Whether the goal's hypotheses alone prove `False`, which makes it vacuously true."""
    deadline = Deadline(seconds)
    described = workbench.ask(goal, "describe", seconds, hints=[]) or {}
    unfoldings = [f"try unfold {name} at *\n" for name in described.get("local_constants", ())]
    # A goal that concludes `False` is meant to have such hypotheses.
    opening = "intros\nfail_if_success show False\nexfalso\n" + "".join(unfoldings)
    proposals = [Proposal(proof=opening + closer) for closer in ("omega", "simp_all", "grind")]
    attempts = workbench.try_each(goal, proposals, deadline.left, seconds / 2, heartbeats=2000)
    return any(attempt.closes for attempt in attempts)

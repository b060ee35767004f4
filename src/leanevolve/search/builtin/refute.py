"""False goals: a counterexample by evaluation, then a proof of the negation that follows it."""

from collections.abc import Iterator
from dataclasses import dataclass

from leanevolve.core.values import Goal, Proposal
from leanevolve.kernel.pool import Deadline
from leanevolve.kernel.steps import Workbench
from leanevolve.search.builtin import evidence, samples

# What a counterexample that may well be none is worth, since it is paid for on true goals.
DOUBTFUL_SECONDS = 1.5
_COMPUTE = "decide +kernel"


@dataclass(frozen=True)
class Refutation:
    """A complete proposal for the negation. It has elaborated; the judge has yet to check it."""

    goal: Goal
    proposal: Proposal
    values: str


@dataclass(frozen=True)
class Suspicion:
    """Values on which the goal evaluates to false, with no proof of it. It refutes nothing."""

    values: str


def _closers(finding: samples.Finding) -> Iterator[str]:
    """Ways to prove a fact about particular values, cheapest first."""
    definitions = ", ".join(finding.definitions)
    simp = f"simp [{definitions}]" if definitions else "simp"
    unfold = f"simp only [{', '.join(finding.predicates)}]; " if finding.predicates else ""
    yield from (_COMPUTE, "omega", unfold + _COMPUTE, f"{_COMPUTE} +revert")
    yield from (
        "cbv",
        "decide_cbv",
        simp,
        f"{simp}; {_COMPUTE}",
        f"{simp}; omega",
        f"{simp}; grind",
    )


def _complete(
    bench: Workbench, goal: Goal, outline: str, finding: samples.Finding, deadline: Deadline
) -> Proposal | None:
    """Fill an outline's holes in order, since a later one may mention the proof of an earlier."""
    computed = Proposal(proof=outline.replace(evidence.HOLE, _COMPUTE))
    if any(attempt.closes for attempt in bench.try_each(goal, [computed], deadline.left / 2)):
        return computed
    closers = [Proposal(proof=proof) for proof in dict.fromkeys(_closers(finding))]
    while True:
        attempts = bench.try_each(goal, [Proposal(proof=outline)], deadline.left)
        if not attempts or attempts[0].failure or attempts[0].rest:
            return None
        if attempts[0].closes:
            return attempts[0].proposal
        gap = min(attempts[0].gaps, key=lambda gap: gap.start)
        tried = bench.try_each(bench.goal(gap.goals[0]), closers, deadline.left, deadline.left / 3)
        if not (tried and tried[-1].closes):
            return None
        outline = outline[: gap.start] + tried[-1].proposal.proof + outline[gap.end :]


def examine(bench: Workbench, goal: Goal, seconds: float) -> Refutation | Suspicion | None:
    """Look for a counterexample, and for a proof of the negation if there is one."""
    deadline = Deadline(seconds)
    finding = samples.counterexamples(bench, goal, seconds)
    if not finding.reasons or not (negation := bench.negation(goal)):
        return None
    best = finding.reasons[0]
    if best.score > -samples.LIKELY:
        deadline = Deadline(min(deadline.left, DOUBTFUL_SECONDS))
    for reason in finding.reasons:
        outline = evidence.outline(reason)
        if proposal := _complete(bench, negation, outline, finding, deadline):
            return Refutation(negation, proposal, evidence.values(reason))
    return Suspicion(evidence.values(best)) if best.score == -samples.CERTAIN else None


def refute(bench: Workbench, goal: Goal, seconds: float) -> Refutation | None:
    found = examine(bench, goal, seconds)
    return found if isinstance(found, Refutation) else None


def witnessed(bench: Workbench, goal: Goal, seconds: float) -> Proposal | None:
    """A proof of a goal with no context, from the witnesses that falsify its negation."""
    deadline = Deadline(seconds)
    if not (negation := bench.negation(goal)):
        return None
    finding = samples.counterexamples(bench, negation, seconds)
    outlines = (evidence.outline(reason.parts[0]) for reason in finding.reasons if reason.parts)
    return next(
        filter(None, (_complete(bench, goal, o, finding, deadline) for o in outlines)), None
    )


def contradictory(bench: Workbench, goal: Goal, seconds: float) -> bool:
    """Whether the goal's hypotheses alone prove `False`, so that it holds for no good reason."""
    deadline = Deadline(seconds)
    described = bench.ask(goal, "describe", seconds, hints=[]) or {}
    unfoldings = [f"try unfold {name} at *\n" for name in described.get("local_constants", ())]
    # A goal that concludes `False` is meant to have such hypotheses.
    opening = "intros\nfail_if_success show False\nexfalso\n" + "".join(unfoldings)
    proposals = [Proposal(proof=opening + closer) for closer in ("omega", "simp_all", "grind")]
    attempts = bench.try_each(goal, proposals, deadline.left, seconds / 2, heartbeats=2000)
    return any(attempt.closes for attempt in attempts)

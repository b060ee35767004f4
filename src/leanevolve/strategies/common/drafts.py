"""One line of attack: a checked step for each goal on the way. Closed goals are common to all."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

from leanevolve.core.attempts import Attempt
from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.llm.excerpt import pieces
from leanevolve.search.assemble import assemble
from leanevolve.search.goal_search import GoalSearch, error_class
from leanevolve.search.graph import ProofGraph
from leanevolve.search.helpers import last_part, split_commands


@dataclass(frozen=True)
class Draft:
    search: GoalSearch
    root: Goal
    steps: Mapping[str, Step] = field(default_factory=dict)
    # Premises that one tactic of the free provers closed. They weigh nothing.
    trivial: frozenset[str] = frozenset()

    def extended(self, step: Step) -> Self:
        """With this step for its goal. Call it once the free provers have had its premises."""
        graph = self.search.graph
        proofs = (graph.best_step(premise) for premise in step.premises if graph.closed(premise))
        trivial = {p.goal for p in proofs if p and "\n" not in p.proposal.proof and not p.premises}
        return replace(self, steps={**self.steps, step.goal: step}, trivial=self.trivial | trivial)

    def _step(self, goal: str) -> Step | None:
        graph = self.search.graph
        return graph.best_step(goal) if graph.closed(goal) else self.steps.get(goal)

    def walk(self) -> Iterator[tuple[Goal, Step | None, int]]:
        """Each goal once, in the order of the proof, with its step and its depth."""
        seen, pending = set(), [(self.root.id, 0)]
        while pending:
            goal, depth = pending.pop()
            if goal not in seen:
                seen.add(goal)
                step = self._step(goal)
                yield self.search.graph.goals[goal], step, depth
                pending += [(p, depth + 1) for p in reversed(step.premises)] if step else []

    @property
    def open_goals(self) -> list[Goal]:
        return [goal for goal, step, _ in self.walk() if step is None]

    @property
    def viable(self) -> bool:
        """Whether proofs of its open goals, none of which is known to be false, would finish it."""
        return all(
            self.search.usable.issuperset(step.waits_on)
            if step
            else goal.id not in self.search.graph.refuted
            for goal, step, _ in self.walk()
        )

    @property
    def closure(self) -> Fraction:
        """Verified closure: 1 exactly when the root is proved."""
        known: dict[str, Fraction] = {}

        def of(goal: str) -> Fraction:
            step, closed = self.steps.get(goal), self.search.graph.closed(goal)
            if closed or not step:
                return Fraction(closed)
            if goal not in known:
                parts = [of(premise) for premise in step.premises if premise not in self.trivial]
                parts += [Fraction(0) for name in step.waits_on if name not in self.search.usable]
                known[goal] = sum(parts, Fraction(0)) / len(parts)
            return known[goal]

        return of(self.root.id)

    def proposal(self) -> Proposal:
        """The proof so far, with `sorry` at each open goal."""
        graph = ProofGraph(self.search.usable)
        graph.steps = {goal.id: [step] if step else [] for goal, step, _ in self.walk()}
        return assemble(graph, self.root.id)


def proved_helpers(
    helpers: str, attempt: Attempt | None = None, waiting: Iterable[str] = ()
) -> dict[str, str]:
    """By name, the helpers that rest on no hole, no error of `attempt` and none of `waiting`."""
    if attempt and (attempt.failure not in (None, "error") or error_class(attempt) == "syntax"):
        return {}
    lines = [error.line - 1 for error in attempt.errors] if attempt else []
    proved: dict[str, str] = {}
    unproved = set(waiting)
    for command, piece in zip(split_commands(helpers), pieces(helpers), strict=True):
        first, last = (helpers.count("\n", 0, at) for at in command[:2])
        if piece.unfinished or unproved & piece.words or any(first <= n <= last for n in lines):
            unproved.add(last_part(piece.name))
        else:
            proved[last_part(piece.name)] = piece.text
    return proved

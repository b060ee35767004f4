"""A draft: one line of attack, as a choice of steps in the search's graph."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Self

from leanevolve.core.attempts import Attempt
from leanevolve.core.values import Goal, Proposal, Step
from leanevolve.search.assemble import assemble
from leanevolve.search.goal_search import GoalSearch, error_class
from leanevolve.search.graph import ProofGraph
from leanevolve.syntax.commands import split_commands
from leanevolve.syntax.names import last_part


@dataclass(frozen=True)
class Draft:
    search: GoalSearch
    root: Goal
    # The chosen step of each open goal. A goal that is closed counts in every draft.
    steps: Mapping[str, Step] = field(default_factory=dict)

    def extended(self, step: Step) -> Self:
        return replace(self, steps={**self.steps, step.goal: step})

    @property
    def graph(self) -> ProofGraph:
        return self.search.graph.restricted(self.root.id, self.steps)

    @property
    def open_goals(self) -> list[Goal]:
        return self.graph.open_goals(self.root.id)

    @property
    def viable(self) -> bool:
        """Whether proofs of its open goals, none of which is known to be false, would finish it."""
        grounded = self.search.usable.issuperset(self.graph.waits_on(self.root.id))
        return grounded and self.search.graph.refuted.isdisjoint(g.id for g in self.open_goals)

    @property
    def closure(self) -> Fraction:
        return self.graph.closure(self.root.id)

    def proposal(self) -> Proposal:
        """The proof so far, with `sorry` at each open goal."""
        return assemble(self.search.workbench, self.graph, self.root.id)


def proved_helpers(
    helpers: str, attempt: Attempt | None = None, waiting: Iterable[str] = ()
) -> dict[str, str]:
    """By name, the helpers that rest on no hole, no error of `attempt` and none of `waiting`."""
    if attempt and (attempt.failure not in (None, "error") or error_class(attempt) == "syntax"):
        return {}
    lines = [error.line - 1 for error in attempt.errors] if attempt else []
    proved: dict[str, str] = {}
    unproved = set(map(last_part, waiting))
    for helper in split_commands(helpers):
        first, last = (helpers.count("\n", 0, at) for at in (helper.start, helper.end))
        if helper.unfinished or unproved & helper.words or any(first <= n <= last for n in lines):
            unproved.update(map(last_part, helper.names))
        elif not helper.name:
            break  # it cannot be asked for by name, and those after it may need it
        else:
            proved[helper.name] = helper.text
    return proved

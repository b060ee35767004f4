"""The critic of `plan`: fixed rules class a failure, and a pure policy chooses what comes next."""

from collections.abc import Collection
from typing import Literal

from leanevolve.core.attempts import Attempt
from leanevolve.search.goal_search import error_class
from leanevolve.search.settings import PlanSettings
from leanevolve.syntax.commands import split_commands

type Action = Literal["give_up", "replan", "formalize", "retrieve", "generate"]

STRATEGIES_BEFORE_REPLAN = 3


def classify(attempt: Attempt | None, strategies: Collection[str], refuted: bool = False) -> str:
    """`strategies` are those of the sketches that have failed at this subgoal."""
    if refuted:
        return "misformalization"
    if len(set(strategies)) >= STRATEGIES_BEFORE_REPLAN:
        return "planning"
    kind = error_class(attempt) if attempt else "syntax"
    if kind in ("syntax", "gate"):
        return "syntax"
    if kind in ("missing_lemma", "timeout"):
        return kind
    return "misformalization" if attempt and _in_statement(attempt) else "tactic_failure"


def _in_statement(attempt: Attempt) -> bool:
    """Whether the first error is in the statement of a theorem that the reply declares."""
    helpers = attempt.proposal.helpers
    for error in attempt.errors[:1]:
        offset = sum(len(line) + 1 for line in helpers.split("\n")[: error.line - 1]) + error.column
        return any(0 <= offset - p.start < (p.value or 0) for p in split_commands(helpers))
    return False


def decide(kind: str, attempts: int, replans: int, calls: int, limits: PlanSettings) -> Action:
    """`attempts` are those at this subgoal; `replans` and `calls` are those for the theorem."""
    spent, may_replan = attempts >= limits.attempts, replans < limits.replans
    if calls >= limits.calls or (spent and not may_replan):
        return "give_up"
    if may_replan and (spent or kind == "planning"):
        return "replan"
    if kind == "syntax":
        return "formalize"
    return "retrieve" if kind == "missing_lemma" else "generate"

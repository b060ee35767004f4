"""Strategies choose the next goal and move. Each works on one goal until it closes or time ends."""

from typing import TYPE_CHECKING

from leanevolve.core.values import Goal

if TYPE_CHECKING:
    from leanevolve.search.goal_search import GoalSearch


def run_strategy(search: "GoalSearch", goal: Goal) -> None:
    model = search.tools.model
    if model is None or search.tools.settings.name == "builtin":
        search.free(goal, search.left)
        return
    # They build on the session, which needs this package for its settings.
    from leanevolve.strategies.registry import run_with

    run_with(search, model, goal)

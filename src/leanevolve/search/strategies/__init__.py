"""Strategies choose the next goal and move. Each works on one goal until it closes or time ends."""

from typing import TYPE_CHECKING

from leanevolve.core.values import Goal

if TYPE_CHECKING:
    from leanevolve.search.session import Search


def run_strategy(search: "Search", goal: Goal) -> None:
    search.free(goal, search.left)

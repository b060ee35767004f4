"""Lemma search for prompts. It uses as much of the index as is ready, and may find nothing."""

import functools
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from leanevolve.core.attempts import Attempt
from leanevolve.core.run_events import LemmaSearchFailed
from leanevolve.core.values import Goal
from leanevolve.llm.excerpt import clipped
from leanevolve.prover.schemas import OFFERED
from leanevolve.search.goal_search import GoalSearch

if TYPE_CHECKING:
    from leanevolve.library.retriever import Hit, Retriever

_UNKNOWN = re.compile(
    r"(?:[Uu]nknown (?:identifier|constant)|environment does not contain) [`'](\S+)[`']"
)


def unknown_names(attempt: Attempt) -> list[str]:
    names = (name for message in attempt.messages for name in _UNKNOWN.findall(message.text))
    return list(dict.fromkeys(names))[:3]


def _signature(hit: Hit) -> str:
    return clipped(re.sub(r"^(\S+)\.\{.*?\}", r"\1", " ".join(hit.signature.split())), 400)


class LemmaSearch:
    def __init__(self, search: GoalSearch, count: int, unfolded: Callable[[Goal], Goal]) -> None:
        self._search, self._unfolded = search, unfolded
        self.count = count
        self._failed = False

    @functools.cached_property
    def _retriever(self) -> Retriever | None:
        search = self._search
        if not self.count or not search.tools.retriever:
            return None
        retriever = search.tools.retriever(tuple(search.workbench.source.modules))
        # This waits for a new index, and shows whether it can be read.
        retriever.lookup("True")
        return retriever

    def _note_failure(self) -> None:
        if (failure := self._retriever and self._retriever.failure) and not self._failed:
            self._failed = True
            self._search.record(LemmaSearchFailed(error=type(failure).__name__))

    @property
    def works(self) -> bool:
        """Whether lemma search is on, and its index has not failed."""
        return self._retriever is not None and not self._retriever.failure

    def find(self, query: str, constants: tuple[str, ...] = (), times: int = 1) -> list[str]:
        """Signatures of theorems that are declared where the goal is."""
        count = times * self.count
        hits = self._retriever.search(query, count + OFFERED, constants) if self._retriever else []
        self._note_failure()
        return [_signature(hit) for hit in hits if hit.kind == "theorem"][:count]

    def about(self, goal: Goal, words: str = "", times: int = 1) -> list[str]:
        if not self._retriever:
            return []
        goal = self._unfolded(goal)
        facts = self._search.workbench.ask(goal, "describe", hints=[])
        constants = tuple(facts["constants"]) if facts else ()
        return self.find(f"{words}\n{goal.state}", constants, times)

    def near(self, name: str) -> list[str]:
        return list(map(_signature, self._retriever.near_names(name))) if self._retriever else []

    def lookup(self, name: str) -> str:
        hit = self._retriever.lookup(name) if self._retriever else None
        return f"{_signature(hit)}\n{clipped(hit.doc, 1000)}".strip() if hit else ""

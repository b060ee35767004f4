"""A model as one goal's search may use it: within the goal's time, and a number of calls."""

import threading
import time
from collections import Counter
from collections.abc import Sequence

from leanevolve.core.hashing import hash_json
from leanevolve.llm.exchange import (
    ChatMessage,
    FilteredError,
    Model,
    OutOfTimeError,
    Reply,
    Tool,
    Totals,
)
from leanevolve.search.goal_search import GoalSearch


class GiveUpError(Exception):
    """A strategy has reached a limit of its own. The text says which."""


class OutOfCallsError(GiveUpError):
    """The calls that were allowed are made."""


class Calls:
    """A `Model` that fills in the subject, the sample and the time. Threads may share it."""

    def __init__(self, search: GoalSearch, model: Model) -> None:
        self._search, self._model = search, model
        self.asked: Counter[str] = Counter()
        self._mutex = threading.Lock()
        self.made = 0
        self.limit = 0
        # The text of the latest reply.
        self.last = ""

    def begin(self, stage: str, calls: int) -> None:
        """A strategy starts, and may make this many calls."""
        self._search.stage = stage
        self.limit = self.made + calls

    def complete(
        self,
        messages: Sequence[ChatMessage],
        role: str = "prover",
        subject: str = "",
        sample: int = 0,
        tools: Sequence[Tool] = (),
        seconds: float | None = None,
    ) -> Reply:
        search = self._search
        with self._mutex:
            if search.left <= 0:
                raise GiveUpError("")
            if self.made >= self.limit:
                raise OutOfCallsError(f"it has made its {self.limit} calls")
            self.made += 1
            # The same question again must get a new answer, and the same one after a resume.
            question = hash_json(list(messages))
            sample = self.asked[question] + search.tools.settings.seed * 2**20
            self.asked[question] += 1
        try:
            reply = self._timed(messages, role, sample, tools)
        except FilteredError:
            # A filter may have refused only that one reply.
            reply = self._timed(messages, role, sample, tools)
        self.last = reply.text
        return reply

    def _timed(
        self, messages: Sequence[ChatMessage], role: str, sample: int, tools: Sequence[Tool]
    ) -> Reply:
        search, started = self._search, time.monotonic()
        try:
            reply = self._model.complete(messages, role, search.subject, sample, tools, search.left)
        except OutOfTimeError:
            with self._mutex:
                search.silence = max(search.silence, time.monotonic() - started)
            raise
        with self._mutex:
            search.slowest_reply = max(search.slowest_reply or 0, time.monotonic() - started)
        return reply

    def supports_tools(self, role: str = "prover") -> bool:
        return self._model.supports_tools(role)

    def totals(self, subject: str | None = None) -> Totals:
        return self._model.totals(subject)

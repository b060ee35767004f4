"""The prover's requests to Lean, and the work that they add up to.

Work is counted from Lean's heartbeats, in units of about a second on an idle machine. Every choice
of the search depends on work, so a busy machine finds the same proofs, later. The clock only ends a
tactic that takes `_SLACK` times as long as its heartbeats should.
"""

import contextlib
import itertools
import json
import math
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline, rewinder
from leanevolve.core.hashing import sha256
from leanevolve.core.transcript import Outcome, Transcript
from leanevolve.core.values import Goal, Json, Proposal
from leanevolve.kernel.workbench import Workbench
from leanevolve.workers.protocol import indexes_for

HEARTBEATS_PER_SECOND = 4000
# What a request costs beyond its heartbeats.
_OVERHEAD = 0.002
# Some tactics, and the kernel under them, work for long without a heartbeat. The clock ends those,
# with enough slack for a busy machine.
_SLACK = 6


def _key(goal: Goal, *request: object) -> str:
    return sha256(json.dumps([goal.id, *request], sort_keys=True))[:16]


class Meter:
    """Stands between the prover and a workbench. It refuses requests once a limit is reached.

    A request that is in the transcript is answered from there, and costs the work that it did then.
    """

    def __init__(
        self,
        workbench: Workbench,
        deadline: Deadline,
        limit: float = math.inf,
        transcript: Transcript | None = None,
        search: str = "",
    ) -> None:
        self.workbench, self.deadline, self.limit = workbench, deadline, limit
        self.transcript = transcript or Transcript()
        self.work = 0.0
        # Lean keeps resolved instances under this name. Sharing them with an earlier search would
        # make heartbeats depend on which worker had run it.
        self.search = search or uuid.uuid4().hex
        # Whether to leave out the tactics that need an index of the imports, and whether any was.
        self.spares_indexes = self.has_spared = False
        self._free_until, self._rewind = 0.0, rewinder()

    @contextlib.contextmanager
    def catching_up(self) -> Iterator[None]:
        """Inside, the work that the transcript's search has done already is off the clock."""
        self._free_until, self._rewind = self.transcript.work, rewinder()
        try:
            yield
        finally:
            self._free_until = 0
            self.transcript.work = max(self.transcript.work, self.work)

    @property
    def is_over(self) -> bool:
        return self.work >= self.limit or self.deadline.left <= 0

    def charge(self, heartbeats: float) -> None:
        if self.work < self._free_until:
            self._rewind()
        self.work += heartbeats / HEARTBEATS_PER_SECOND + _OVERHEAD

    def try_each(self, goal: Goal, scripts: Sequence[str], heartbeats: int) -> list[Attempt]:
        """Try scripts in one round trip, up to the first that closes the goal."""
        if self.is_over:
            return []
        if self.spares_indexes and any(map(indexes_for, scripts)):
            self.has_spared = True
            return []
        attempts = []
        for attempt in self._attempts(goal, scripts, heartbeats):
            self.charge(heartbeats if attempt.failure == "timeout" else attempt.heartbeats)
            attempts.append(attempt)
            if attempt.closes:
                break
        return attempts

    def _attempts(self, goal: Goal, scripts: Sequence[str], heartbeats: int) -> Iterator[Attempt]:
        """Each run of scripts that Lean has to see is one round trip."""
        outcomes = self.transcript.outcomes
        trials = [(_key(goal, script, heartbeats), Proposal(proof=script)) for script in scripts]
        leaves_goals = {key: outcomes[key].leaves_goals for key, _ in trials if key in outcomes}
        for is_step, run in itertools.groupby(trials, lambda trial: leaves_goals.get(trial[0])):
            keys, proposals = zip(*run, strict=True)
            if is_step is False:
                yield from (outcomes[k].attempt(p) for k, p in zip(keys, proposals, strict=True))
                continue
            seconds = self.deadline.left
            # A step that worked is run again for its goals, now with fewer instances at hand.
            limit = heartbeats * (_SLACK if is_step else 1)
            each = min(seconds, 1 + _SLACK * limit / HEARTBEATS_PER_SECOND)
            attempts = self.workbench.try_each(
                goal, proposals, seconds, each, limit, search=self.search
            )
            for key, attempt in zip(keys, attempts, strict=False):
                if key in outcomes:
                    # A worker with other caches counts other heartbeats.
                    attempt = replace(attempt, heartbeats=outcomes[key].heartbeats)
                elif attempt.failure != "timeout" or self.deadline.left > 0:
                    outcomes[key] = Outcome.of(attempt)
                yield attempt
            if len(attempts) < len(keys):
                return

    def attempt(self, goal: Goal, script: str, heartbeats: int) -> Attempt | None:
        return next(iter(self.try_each(goal, [script], heartbeats)), None)

    def ask(self, goal: Goal, op: str, **arguments: Any) -> Json | None:
        """Put one of the elaborator's questions about a goal; `None` if it has no answer."""
        if self.is_over:
            return None
        key, answers = _key(goal, op, arguments), self.transcript.answers
        reply: Json | None
        if key in answers:
            reply = json.loads(answers[key])
        elif reply := self.workbench.ask(
            goal, op, self.deadline.left, search=self.search, **arguments
        ):
            answers[key] = json.dumps(reply, ensure_ascii=False)
        self.charge(reply["heartbeats"] if reply else 0)
        return reply

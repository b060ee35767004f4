"""The prover's requests to Lean, and the work that they add up to.

Work is counted from Lean's heartbeats, in units of about a second on an idle machine. Every choice
of the search depends on work and none on the clock, so a busy machine finds the same proofs, later.
"""

import math
from collections.abc import Sequence
from typing import Any

from leanevolve.core.attempts import Attempt
from leanevolve.core.deadline import Deadline
from leanevolve.core.values import Goal, Json, Proposal
from leanevolve.kernel.workbench import Workbench

HEARTBEATS_PER_SECOND = 4000
# What a request costs beyond its heartbeats.
_OVERHEAD = 0.002
# Some tactics, and the kernel under them, work for long without a heartbeat. The clock ends those,
# with enough slack for a busy machine.
_SLACK = 6


class Meter:
    """Stands between the prover and a workbench. It refuses requests once a limit is reached."""

    def __init__(self, workbench: Workbench, deadline: Deadline, limit: float = math.inf) -> None:
        self.workbench, self.deadline, self.limit = workbench, deadline, limit
        self.work = 0.0

    @property
    def is_over(self) -> bool:
        return self.work >= self.limit or self.deadline.left <= 0

    def charge(self, heartbeats: float) -> None:
        self.work += heartbeats / HEARTBEATS_PER_SECOND + _OVERHEAD

    def try_each(self, goal: Goal, scripts: Sequence[str], heartbeats: int) -> list[Attempt]:
        """Try scripts in one round trip, up to the first that closes the goal."""
        if self.is_over:
            return []
        proposals, seconds = [Proposal(proof=script) for script in scripts], self.deadline.left
        each = min(seconds, 1 + _SLACK * heartbeats / HEARTBEATS_PER_SECOND)
        attempts = self.workbench.try_each(goal, proposals, seconds, each, heartbeats)
        for attempt in attempts:
            self.charge(heartbeats if attempt.failure == "timeout" else attempt.heartbeats)
        return attempts

    def attempt(self, goal: Goal, script: str, heartbeats: int) -> Attempt | None:
        return next(iter(self.try_each(goal, [script], heartbeats)), None)

    def ask(self, goal: Goal, op: str, **arguments: Any) -> Json | None:
        """Put one of the elaborator's questions about a goal; `None` if it has no answer."""
        if self.is_over:
            return None
        reply = self.workbench.ask(goal, op, self.deadline.left, **arguments)
        self.charge(reply["heartbeats"] if reply else 0)
        return reply

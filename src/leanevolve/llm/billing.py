"""What a model call may cost and has cost: its reservations, its charges and its event."""

import contextlib
import math
import re
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from leanevolve.llm.budget import NANO, Budget, Reservation
from leanevolve.llm.call_log import LOST, CallLog
from leanevolve.llm.config import Models
from leanevolve.llm.exchange import BudgetError, ChatMessage, Tool
from leanevolve.llm.meter import Meter
from leanevolve.llm.routes import Completion, transcript
from leanevolve.llm.target import Target


@dataclass
class Call:
    target: Target
    messages: list[ChatMessage]
    tools: Sequence[Tool]
    # The cache key, and a bound on the tokens that are sent.
    request: str
    size: int
    role: str
    subject: str
    caller_deadline: float
    # The provider's time runs from the first attempt, not while the call waits for budget.
    started: float | None = None
    # What each attempt holds, and what it is to be charged.
    charges: dict[Reservation, float] = field(default_factory=dict)
    max_tokens: int = 0
    ticket: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def provider_deadline(self) -> float:
        return self.started + self.target.spec.timeout_seconds if self.started else math.inf


class Billing:
    """Each attempt at a call goes: `hold`, `begin`, then `refused` or `answered`."""

    def __init__(self, models: Models, call_log: CallLog) -> None:
        self._call_log, self._scrub = call_log, models.scrubber()
        past = call_log.totals(None)
        self._budget = Budget(models.caps, call_log.run_id, past.calls, past.cost_usd)
        self._meters = {target: Meter(target) for target in models.targets}

    def close(self) -> None:
        self._budget.close()

    def cached(self, call: Call) -> Completion | None:
        if (completion := self._call_log.cached(call.request)) is None:
            return None
        if self._call_log.is_repeat(call.request):
            # What the provider showed of its billing before the resume still holds.
            self._meters[call.target].learn(completion, call.target.max_tokens, math.inf)
        else:
            self._budget.count_free_call()
            self.conclude(call, completion)
        return completion

    def _reserve(self, call: Call, wait: Callable[[], None]) -> Reservation:
        """Reserve for the longest reply that the caps allow."""

        def reserve(max_tokens: int) -> Reservation:
            call.max_tokens = max_tokens
            worst = self._meters[call.target].worst_case(call.size, max_tokens)
            first = not call.charges
            return self._budget.reserve(worst, call.request, first, wait)

        for lost, usd in call.charges.items():
            self._budget.settle(lost, usd)
        *longer, shortest = call.target.limits
        for max_tokens in longer:
            with contextlib.suppress(BudgetError):
                return reserve(max_tokens)
        return reserve(shortest)

    def hold(self, call: Call, wait: Callable[[], None]) -> Reservation:
        """`wait` is called while other calls hold what is left of the budget."""
        # An attempt that was turned away cost nothing, so its reservation serves the next.
        unused = next((held for held, usd in call.charges.items() if not usd), None)
        held = unused or self._reserve(call, wait)
        call.charges[held] = 0.0
        return held

    def begin(self, call: Call, held: Reservation) -> None:
        """From here on the attempt counts at its worst case, even if the process is killed."""
        at_most = sum(call.charges.values()) + held.amount / NANO
        self._call_log.expect(call.ticket, self._event(call, at_most, True, LOST))
        call.started = call.started or time.monotonic()
        call.charges[held] = held.amount / NANO

    def refused(self, call: Call, held: Reservation, charge: str) -> None:
        """`charge` is what the provider bills for the attempt: "all", "prompt" or "nothing"."""
        if charge != "all":
            prompt = self._meters[call.target].worst_case(call.size, 0)
            call.charges[held] = prompt if charge == "prompt" else 0.0

    def answered(self, call: Call, held: Reservation, completion: Completion) -> Iterable[str]:
        """Charge what the reply cost. Returns warnings about how the provider bills."""
        meter = self._meters[call.target]
        if (cost := meter.cost(completion)) is not None:
            call.charges[held] = cost
        return meter.learn(completion, call.max_tokens, held.amount / NANO)

    def store(self, call: Call, completion: Completion) -> None:
        paid = self._event(call, sum(call.charges.values()), not completion.counted, LOST)
        self._call_log.expect(call.ticket, paid)
        self._call_log.store(call.request, completion)

    def _event(self, call: Call, usd: float, estimated: bool, error: str) -> dict[str, Any]:
        event = {
            "role": call.role,
            "model": call.target.name,
            "subject": call.subject,
            "request": call.request,
            "cost_usd": round(usd, 9) if call.charges else 0.0,
            "nominal_usd": round(usd, 9),
            "priced": call.target.price is not None,
            "estimated": estimated,
            "seconds": round(time.monotonic() - call.started, 3) if call.started else 0.0,
            "from_cache": not call.charges,
            # A command's complaint may name files, and a run holds no absolute path.
            "error": re.sub(r"(?<![\w:/.])/(?:[^\s/]+/)+", "", error),
        }
        return dict(self._scrub(event))

    def conclude(self, call: Call, completion: Completion, error: str = "") -> None:
        meter = self._meters[call.target]
        usd = sum(call.charges.values()) if call.charges else meter.cost(completion)
        if usd is None:
            usd = meter.worst_case(call.size, call.target.max_tokens)
        event = self._event(call, usd, not completion.counted, error)
        try:
            self._call_log.record(call.ticket, event, transcript(call.messages), completion)
        finally:
            for reservation, charged in call.charges.items():
                self._budget.settle(reservation, charged)

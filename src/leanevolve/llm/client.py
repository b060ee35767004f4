"""The one model client. A call goes: cache, reserve, send, cache, event, settle.

A kill between any two of those steps loses no reply that was stored and forgets no spending.
"""

import contextlib
import dataclasses
import json
import math
import re
import signal
import sys
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, Self

from leanevolve.core.errors import InterruptError, LeanEvolveError
from leanevolve.core.hashing import sha256
from leanevolve.llm.billing import Billing, Call
from leanevolve.llm.call_log import CallLog
from leanevolve.llm.config import Models
from leanevolve.llm.exchange import (
    NATIVE,
    ChatMessage,
    ContextFullError,
    FilteredError,
    OutOfTimeError,
    ProviderError,
    Reply,
    Tool,
    ToolsRefusedError,
    Totals,
)
from leanevolve.llm.refusals import REWORD
from leanevolve.llm.replies import drop_reasoning
from leanevolve.llm.retry import with_retries
from leanevolve.llm.routes import (
    POLL_SECONDS,
    CommandRoute,
    Completion,
    Route,
    abridged,
)
from leanevolve.llm.target import Target
from leanevolve.runs.record import Run

FAILURES_IN_A_ROW = 3
# After a fatal failure, how long the requests already sent may take to bring their replies.
GRACE_SECONDS = 2


def _most_tokens(messages: Sequence[ChatMessage], tools: Sequence[Tool]) -> int:
    """No token is under a byte. A reply that goes back in its own form was counted when written."""
    plain = [{key: value for key, value in m.items() if key != NATIVE} for m in messages]
    carried: int = sum(message[NATIVE]["tokens"] for message in messages if NATIVE in message)
    return len(_serialized(plain, tools).encode()) + carried


def _serialized(messages: Sequence[ChatMessage], tools: Sequence[Tool]) -> str:
    return json.dumps([messages, [dataclasses.asdict(t) for t in tools]], ensure_ascii=False)


def _print_warning(text: str) -> None:
    print(f"warning: {''.join(filter(str.isprintable, text))}", file=sys.stderr)


class Client:
    """Safe to share between threads. Leave its `with` block before the run is finished."""

    def __init__(
        self, models: Models, run: Run, warn: Callable[[str], None] = _print_warning
    ) -> None:
        self.models = models
        # The error that has ended all calls, if one has.
        self.failure: LeanEvolveError | None = None
        self.warnings: list[str] = []
        self._show_warning = warn
        self._scrub = models.scrubber()
        self._call_log = CallLog(run)
        self._billing = Billing(models, self._call_log)
        self._state = threading.Condition()
        self._routes: dict[Target, Route] = {}
        self._active: set[str] = set()
        self._failures: Counter[Target] = Counter()
        self._given_up: dict[Target, ProviderError] = {}
        self._answered: set[Target] = set()
        # How long calls have waited in vain for a model that has yet to answer one.
        self._silence: defaultdict[Target, float] = defaultdict(float)
        self._handlers: dict[signal.Signals, Any] = {}
        self._closed = False
        self._failed_at = 0.0

    def __enter__(self) -> Self:
        # Python interrupts only the main thread, which may then wait for threads that wait on us.
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if callable(signal.getsignal(number)):
                    self._handlers[number] = signal.signal(number, self._on_signal)
        return self

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._closed = True
        self._handlers[signal.Signals(number)](number, frame)

    def __exit__(self, *_: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        self.close()

    def close(self) -> None:
        """End the calls in flight at once, and wait until each has its event."""
        self._closed = True
        with self._state:
            self._state.wait_for(lambda: not self._active)
        self._billing.close()

    def totals(self, subject: str | None = None) -> Totals:
        return self._call_log.totals(subject)

    def supports_tools(self, role: str = "prover") -> bool:
        chain = self.models.chain(role)
        return self._route(next((t for t in chain if t not in self._given_up), chain[0])).tools

    def complete(
        self,
        messages: Sequence[ChatMessage],
        role: str = "prover",
        subject: str = "",
        sample: int = 0,
        tools: Sequence[Tool] = (),
        seconds: float | None = None,
    ) -> Reply:
        """Raises `BudgetError`, `ContextFullError`, `OutOfTimeError` or `ProviderError`.

        With `tools` it may raise `ToolsRefusedError` too.
        """
        deadline = math.inf if seconds is None else time.monotonic() + seconds
        clean = self._scrub(list(messages))
        asked, size = _serialized(clean, tools), _most_tokens(clean, tools)
        chain = self.models.chain(role)
        calls = [
            Call(t, clean, tools, self._key(t, asked, sample), size, role, subject, deadline)
            for t in chain
        ]
        # After a resume, the model that answered before answers again.
        calls.sort(key=lambda call: not self._call_log.answered(call.request))
        for call in calls:
            try:
                with self._alone(call):
                    return self._from_cache(call) or self._from_model(call)
            except ProviderError as error:
                failure = error
                if self.failure:
                    raise
                if call is not calls[-1]:
                    self._warn(f"Using the fallback, because {call.target.label} failed.")
        failure.fatal = all(target in self._given_up for target in chain)
        if failure.fatal:
            self._failed_at, self.failure = time.monotonic(), failure
        raise failure

    def _key(self, target: Target, asked: str, sample: int) -> str:
        spec = target.spec
        scope = "" if self.models.share_cache else self._call_log.run_id
        model = [spec.command or target.url, spec.name, target.limits[-1], spec.parameters]
        model += [spec.protocol] if spec.protocol else []
        return sha256(json.dumps([scope, model, spec.tools, asked, sample], sort_keys=True))

    @contextlib.contextmanager
    def _alone(self, call: Call) -> Iterator[None]:
        """Of equal calls made together, one pays and the others wait for its reply."""
        with self._state:
            self._check(call)
            while call.request in self._active:
                self._state.wait(POLL_SECONDS)
                self._check(call)
            self._active.add(call.request)
        try:
            yield
        finally:
            with self._state:
                self._active.remove(call.request)
                self._state.notify_all()

    def _check(self, call: Call, grace: float = 0) -> None:
        if self._closed:
            raise InterruptError("The model call was stopped.", "Resume the run with --resume.")
        now = time.monotonic()
        if self.failure and time.monotonic() >= self._failed_at + grace:
            raise self.failure
        if now > call.provider_deadline:
            raise self._no_answer(call.target)
        if now > call.caller_deadline:
            raise OutOfTimeError("Time ran out before the model answered.", "Raise --timeout.")

    def _no_answer(self, target: Target) -> ProviderError:
        late = ProviderError(
            f"No answer came from {target.label} in {target.spec.timeout_seconds:g} seconds.",
            "Check the provider, or raise timeout_seconds under [model]; then resume the run.",
        )
        late.fatal = target not in self._answered
        return late

    def _pause(self, call: Call, seconds: float = POLL_SECONDS) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            time.sleep(min(left, POLL_SECONDS))
            self._check(call)

    def _route(self, target: Target) -> Route:
        with self._state:
            if target not in self._routes:
                if target.spec.command:
                    self._routes[target] = CommandRoute(target, self._scrub)
                else:
                    from leanevolve.llm.endpoint import EndpointRoute  # the SDK loads slowly

                    self._routes[target] = EndpointRoute(target, self._scrub)
            return self._routes[target]

    def _from_cache(self, call: Call) -> Reply | None:
        completion = self._billing.cached(call)
        return self._reply(call, completion) if completion is not None else None

    def _attempt(self, call: Call) -> Completion:
        route = self._route(call.target)
        held = self._billing.hold(call, lambda: self._pause(call))
        self._check(call)
        self._billing.begin(call, held)
        try:
            completion = route.send(
                call.messages, call.tools, call.max_tokens, lambda: self._check(call, GRACE_SECONDS)
            )
        except (ProviderError, ContextFullError, ToolsRefusedError) as error:
            if error is not self.failure:
                charge = "nothing" if isinstance(error, ToolsRefusedError) else error.charge
                self._billing.refused(call, held, charge)
            raise
        for warning in self._billing.answered(call, held, completion):
            self._warn(warning)
        return completion

    def _from_model(self, call: Call) -> Reply:
        target = call.target
        if target in self._given_up:
            raise self._given_up[target]
        if call.tools and not self._route(target).tools:
            raise ToolsRefusedError(f"{target.label} takes no tools.", "Ask without tools.")
        try:
            completion = with_retries(
                lambda: self._attempt(call),
                target.spec.retries,
                lambda: min(call.caller_deadline, call.provider_deadline),
                lambda seconds: self._pause(call, seconds),
            )
            self._billing.store(call, completion)
        except BaseException as error:
            self._count_failure(call, error)
            if call.charges:
                reason = str(error) if isinstance(error, LeanEvolveError) else type(error).__name__
                self._billing.conclude(call, Completion(counted=False), reason)
            raise
        self._failures[target] = 0
        self._answered.add(target)
        if completion.filtered:
            reason = f"The provider of {target.label} refused: {abridged(completion.filtered)}"
            self._billing.conclude(call, completion, reason)
            raise FilteredError(reason, REWORD)
        self._billing.conclude(call, completion)
        if completion.model and not _same_model(target.name, completion.model):
            self._warn(f"{target.name} was asked for, and {completion.model} answered.")
        return self._reply(call, completion)

    def _count_failure(self, call: Call, error: BaseException) -> None:
        target = call.target
        if isinstance(error, ProviderError) and not isinstance(error, FilteredError):
            self._failures[target] += 1
            if error.fatal or self._failures[target] >= FAILURES_IN_A_ROW:
                self._given_up.setdefault(target, error)
        elif isinstance(error, OutOfTimeError) and call.started and target not in self._answered:
            # A goal's timeout may be shorter than a call's, and must not hide a dead endpoint.
            self._silence[target] += time.monotonic() - call.started
            if self._silence[target] > target.spec.timeout_seconds:
                self._given_up.setdefault(target, self._no_answer(target))

    def _reply(self, call: Call, completion: Completion) -> Reply:
        return Reply(
            text=drop_reasoning(completion.text),
            tool_calls=completion.tool_calls,
            cut_off=completion.cut_off,
            model=completion.model or call.target.name,
            input_tokens=completion.usage.input_tokens,
            output_tokens=completion.usage.output_tokens,
            cost_usd=round(sum(call.charges.values()), 9),
            from_cache=not call.charges,
            echo=completion.echo,
        )

    def _warn(self, text: str) -> None:
        with self._state:
            if text in self.warnings:
                return
            self.warnings.append(text)
        self._show_warning(text)


def _same_model(asked: str, answered: str) -> bool:
    """Providers add a maker before the name, and a date or a revision after it."""
    suffix = r"([-@](\d{4}-\d\d-\d\d|\d{3,8}|latest|main)|:latest|\.gguf)$"
    names = {re.sub(suffix, "", name.lower().rpartition("/")[2]) for name in (asked, answered)}
    return len(names) == 1

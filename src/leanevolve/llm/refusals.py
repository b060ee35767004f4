"""Classify a provider's error. Providers share no error codes, so this often reads the message."""

import contextlib
import email.utils
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leanevolve.llm.exchange import (
    AccessError,
    Charge,
    ContextFullError,
    FilteredError,
    ProviderError,
    RefusedError,
)
from leanevolve.llm.protocols.fields import count, field, text
from leanevolve.llm.routes import TransientError, abridged
from leanevolve.llm.target import Target

BAD_KEY = r"api[ _]key[ _](not valid|invalid|expired)|(incorrect|invalid|pass a valid) api key"
NO_CREDIT = (
    r"insufficient_quota|credit[ _]balance|spend[ _]limit|billing_(error|hard_limit|not_active)"
    r"|reached your specified .*usage limits"
)
CONTEXT_FULL = (
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (prompt|model) length|input token count|reduce the length"
)
# One request that is larger than a whole minute's allowance: no wait can help it.
OVER_ALLOWANCE = r"request too large"
FLAGGED = (
    r"flagged|content[ _](filter|policy|management policy)|content exists risk"
    r"|invalid_prompt|\w_policy\b|policy_violation"
)
# Reasoning that was sent back, and that this account or model cannot read.
REASONING = r"signature|encrypted[ _]content|thinking.? blocks?|type 'reasoning'|not persisted"
LIMIT = r"max_(completion_|output_|new_)?tokens|max(imum)? (number of )?output tokens"
UNSUPPORTED = r"support|unknown|unrecognized|not (permitted|allowed|enabled)|requires"
TOOLS = r"\btools?\b|tool[ _-](choice|use|call)|function[ _]call"
REWORD = "Reword the prompt, or use another model."
# A gateway gave up waiting, while the model behind it may have gone on working.
GATEWAY_TIMEOUTS = (504, 524)
# The status that an error's name stands for, when it comes inside a successful response.
STATUSES = {
    "authentication_error|invalid_api_key": 401,
    "permission_error": 403,
    "not_found": 404,
    "request_too_large": 413,
    "rate_limit": 429,
    "server_error|api_error": 500,
    "timeout": 504,
    "overloaded": 529,
    f"invalid_|data_residency|{NO_CREDIT}|{CONTEXT_FULL}|{FLAGGED}": 400,
}


def _names(error: Any) -> list[str]:
    found = (text(error, "code"), text(error, "type"), text(error, "details", "error_code"))
    return [name for name in dict.fromkeys(found) if name not in ("", "error")]


def status_of(error: Any) -> int:
    if 400 <= (code := count(error, "code")) < 600:
        return code
    names = " ".join(_names(error))
    return next((status for name, status in STATUSES.items() if re.search(name, names)), 502)


def complaint(data: Any) -> str:
    """The provider's error message, with its codes and the field that it is about."""
    error = field(data, "error") or data
    if message := text(error, "message"):
        codes = ", ".join(filter(None, [*_names(error), text(error, "param")]))
        # A gateway's own message says only that the provider behind it failed.
        message = f"{message} {text(error, 'metadata', 'raw')}".strip()
        return f"{message} ({codes})" if codes else message
    return str(error)


@dataclass(frozen=True)
class Refusal:
    status: int
    said: str
    headers: Mapping[str, str]
    # The model had begun its reply.
    midway: bool = False
    # The provider had opened a stream for the request.
    accepted: bool = False

    @property
    def charge(self) -> Charge:
        if self.midway or self.status in GATEWAY_TIMEOUTS:
            return "all"
        return "prompt" if self.accepted and self.status >= 500 else "nothing"

    def _says(self, pattern: str) -> bool:
        return re.search(pattern, self.said, re.IGNORECASE) is not None

    @property
    def _unsupported(self) -> bool:
        return self.status not in (401, 403, 429) and self._says(UNSUPPORTED)

    @property
    def of_length_field(self) -> bool:
        """Only when the provider names the newer field: a server that ignores it has no limit."""
        named = self._says("max_completion_tokens") and not self._says("too large")
        return named and self._unsupported

    def of_field(self, name: str) -> bool:
        return self.status in (400, 422) and self._says(rf"\b{name}\b") and not self.of_context

    @property
    def of_reasoning(self) -> bool:
        return self.status in (400, 404) and self._says(REASONING)

    @property
    def of_context(self) -> bool:
        return self.status == 413 or self._says(
            OVER_ALLOWANCE if self.status == 429 else CONTEXT_FULL
        )

    def of_limit(self, max_tokens: int) -> bool:
        """Whether the same prompt may pass with a lower `max_tokens`."""
        if self.of_context:
            return self._says(f"{LIMIT}|{OVER_ALLOWANCE}|{max_tokens}")
        return self.status in (400, 402, 422) and self._says(LIMIT)

    @property
    def of_tools(self) -> bool:
        return self._unsupported and self._says(TOOLS)

    @property
    def is_cut_off_reply(self) -> bool:
        """Reasoning took all of `max_tokens`, which some models report as a bad request."""
        return self.status == 400 and self._says("output limit was reached")

    def _retry_after(self) -> float:
        given = self.headers.get("retry-after", "")
        with contextlib.suppress(ValueError):
            return float(self.headers.get("retry-after-ms", "")) / 1000
        with contextlib.suppress(ValueError):
            return float(given)
        with contextlib.suppress(ValueError, OverflowError):
            return email.utils.parsedate_to_datetime(given).timestamp() - time.time()
        told = re.search(r"(?:retry|try again) in (\d+(?:\.\d+)?)s", self.said)
        return float(told[1]) if told else 0.0

    def error(self, target: Target) -> ProviderError | ContextFullError:
        error = self._classified(target)
        error.charge = self.charge
        return error

    def _classified(self, target: Target) -> ProviderError | ContextFullError:
        status = self.status
        message = f"The provider of {target.label} answered HTTP {status}: {abridged(self.said)}"
        if status == 401 or (status in (400, 403) and self._says(BAD_KEY)):
            # The message often quotes part of the key, which no scrubbing would recognise.
            verdict = "refused the key" if target.key() else "says that the key is missing"
            refused = f"The provider of {target.label} {verdict} (HTTP {status})."
            return AccessError(refused, target.key_advice)
        if status in (400, 403) and self._says(FLAGGED):
            return FilteredError(message, REWORD)
        if status == 402 or self._says(NO_CREDIT):
            advice = "Add credit or raise the spend limit with the provider, then resume the run."
            return AccessError(message, advice)
        if self.of_context:
            return ContextFullError(message, "Lower --max-tokens, or use a larger model.")
        if status == 403:
            return AccessError(message, target.key_advice)
        if status in (408, 409, 429) or status >= 500:
            failure = TransientError(message, "Wait for the provider, then resume the run.")
            failure.retry_after = max(0.0, self._retry_after())
            return failure
        if status in (404, 405) or status < 400:
            return RefusedError(message, "Correct --model, --base-url or --protocol.")
        return RefusedError(message, "Correct --model, --protocol, --max-tokens or the parameters.")

"""Classify a provider's error. Providers share no error codes, so this often reads the message."""

import contextlib
import email.utils
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass

from leanevolve.llm.exchange import AccessError, ContextFullError, RefusedError
from leanevolve.llm.routes import TransientError, abridged
from leanevolve.llm.target import Target

BAD_KEY = r"api[ _]key[ _](not valid|invalid|expired)|(incorrect|invalid|pass a valid) api key"
NO_CREDIT = r"insufficient_quota|credit balance is too low"
CONTEXT_FULL = (
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens"
    r"|maximum (prompt|model) length|input token count|reduce the length"
)
# One request that is larger than a whole minute's allowance: no wait can help it.
OVER_ALLOWANCE = r"request too large"
FLAGGED = r"flagged|content[ _](filter|policy|management policy)|content exists risk"
UNSUPPORTED = r"support|unknown|unrecognized|not (permitted|allowed|enabled)|requires"
TOOLS = r"\btools?\b|tool[ _-](choice|use|call)|function[ _]call"
# A gateway gave up waiting, while the model behind it may have gone on working.
GATEWAY_TIMEOUTS = (504, 524)


@dataclass(frozen=True)
class Refusal:
    status: int
    said: str
    headers: Mapping[str, str]
    # The model had begun its reply.
    midway: bool = False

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

    def error(self, target: Target) -> Exception:
        status, key = self.status, target.spec.api_key_env or "api_key_env"
        message = f"The provider of {target.label} answered HTTP {status}: {abridged(self.said)}"
        set_key = f"Set {key} to a key for this model, in the environment or in .env."
        if status == 401 or (status in (400, 403) and self._says(BAD_KEY)):
            # The message often quotes part of the key, which no scrubbing would recognise.
            refused = f"The provider of {target.label} refused the key (HTTP {status})."
            return AccessError(refused, set_key)
        if status in (400, 403) and self._says(FLAGGED):
            flagged = RefusedError(message, "Reword the prompt, or use another model.")
            flagged.fatal = False
            return flagged
        if status == 402 or self._says(NO_CREDIT):
            return AccessError(message, "Add credit with the provider, then resume the run.")
        if status == 403:
            return AccessError(message, set_key)
        if status == 413 or self._says(OVER_ALLOWANCE if status == 429 else CONTEXT_FULL):
            return ContextFullError(message, "Lower --max-tokens, or use a larger model.")
        if status in (408, 409, 429) or status >= 500:
            failure = TransientError(message, "Wait for the provider, then resume the run.")
            failure.retry_after = max(0.0, self._retry_after())
            failure.charged = self.midway or status in GATEWAY_TIMEOUTS
            return failure
        return RefusedError(message, "Correct --model, --base-url, --max-tokens or the parameters.")

"""The one layer of retries: the SDK's own is switched off."""

import time
from collections.abc import Callable

import tenacity

from leanevolve.llm.routes import TransientError

_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.25)


def with_retries[T](
    attempt: Callable[[], T],
    retries: int,
    deadline: Callable[[], float],
    sleep: Callable[[float], None],
) -> T:
    """Retry transient failures. If a wait would pass the deadline, raise the last failure."""

    def wait(state: tenacity.RetryCallState) -> float:
        failure = state.outcome and state.outcome.exception()
        return max(_BACKOFF(state), getattr(failure, "retry_after", 0.0))

    def stop(state: tenacity.RetryCallState) -> bool:
        late = time.monotonic() + state.upcoming_sleep > deadline()
        return late or state.attempt_number > retries

    retry = tenacity.retry_if_exception_type(TransientError)
    return tenacity.Retrying(retry=retry, wait=wait, stop=stop, sleep=sleep, reraise=True)(attempt)

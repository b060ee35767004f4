"""A time limit that several waits share, and work that does not count against it."""

import contextlib
import threading
import time
from collections.abc import Iterator


class _Clock:
    def __init__(self) -> None:
        self.paused = 0.0

    def now(self) -> float:
        return time.monotonic() - self.paused


class _Thread(threading.local):
    def __init__(self) -> None:
        self.clock = _Clock()


_thread = _Thread()


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """Every deadline that this thread has made moves back by the time spent inside."""
    clock = _thread.clock
    before = clock.now()
    try:
        yield
    finally:
        clock.paused = time.monotonic() - before


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._clock = _thread.clock
        self._end = self._clock.now() + seconds

    @property
    def left(self) -> float:
        return self._end - self._clock.now()

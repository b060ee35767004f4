"""A time limit that several waits share, and work that does not count against it."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator


class _Clock:
    def __init__(self) -> None:
        self.paused = 0.0

    def now(self) -> float:
        return time.monotonic() - self.paused


class _Thread(threading.local):
    def __init__(self) -> None:
        self.clock = _Clock()


_thread = _Thread()


def rewinder() -> Callable[[], None]:
    """A function that gives every deadline of this thread back the time that has passed by then."""
    clock = _thread.clock
    before = clock.now()

    def rewind() -> None:
        clock.paused = time.monotonic() - before

    return rewind


@contextlib.contextmanager
def off_the_clock() -> Iterator[None]:
    """Every deadline that this thread has made moves back by the time spent inside."""
    rewind = rewinder()
    try:
        yield
    finally:
        rewind()


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._clock = _thread.clock
        self._end = self._clock.now() + seconds

    @property
    def left(self) -> float:
        return self._end - self._clock.now()

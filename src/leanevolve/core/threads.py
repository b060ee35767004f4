"""Threads whose queued work is dropped when their caller leaves."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def cancelling_threads(size: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving does not wait, so that an error or Ctrl-C reaches whoever can stop running work."""
    threads = ThreadPoolExecutor(size)
    try:
        yield threads
    finally:
        threads.shutdown(wait=False, cancel_futures=True)

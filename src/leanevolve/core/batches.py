"""Sharing a batch of files between threads so that each thread gets files that are alike."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future

from leanevolve.core.threads import cancelling_threads


def by_descent(files: Sequence[bytes]) -> list[int]:
    """Indices, with relatives side by side: the more files share a paragraph, the older it is."""
    paragraphs = [{hash(part) for part in file.split(b"\n\n")} for file in files]
    shared = Counter(part for parts in paragraphs for part in parts)
    ancestry = [sorted((-shared[p], p) for p in parts if shared[p] > 1) for parts in paragraphs]
    return sorted(range(len(files)), key=ancestry.__getitem__)


def map_by_descent[T](work: Callable[[bytes], T], files: Sequence[bytes], size: int) -> Iterator[T]:
    """Results in the order of `files`. A thread that ends its share takes from another's end."""
    order = by_descent(files)
    shares = [
        deque(order[len(order) * i // size : len(order) * (i + 1) // size]) for i in range(size)
    ]
    results: list[Future[T]] = [Future() for _ in files]
    mutex = threading.Lock()

    def take(own: deque[int]) -> int | None:
        with mutex:
            return own.popleft() if own else max(shares, key=len).pop() if any(shares) else None

    def run(own: deque[int]) -> None:
        while (index := take(own)) is not None:
            try:
                results[index].set_result(work(files[index]))
            except Exception as error:
                results[index].set_exception(error)

    with cancelling_threads(size) as threads:
        try:
            for share in shares:
                threads.submit(run, share)
            yield from (result.result() for result in results)
        finally:
            with mutex:
                for share in shares:
                    share.clear()

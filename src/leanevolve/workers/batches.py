"""Sharing a batch of files between threads so that each thread gets files that are alike."""

import functools
import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence

from leanevolve.core.runner import Task, run_tasks


def by_descent(files: Sequence[bytes]) -> list[int]:
    """Indices, with relatives side by side: the more files share a paragraph, the older it is."""
    paragraphs = [{hash(part) for part in file.split(b"\n\n")} for file in files]
    shared = Counter(part for parts in paragraphs for part in parts)
    ancestry = [sorted((-shared[p], p) for p in parts if shared[p] > 1) for parts in paragraphs]
    return sorted(range(len(files)), key=ancestry.__getitem__)


def map_by_descent[T](
    work: Callable[[bytes], T],
    files: Sequence[bytes],
    size: int,
    done: Callable[[T], object] = lambda _: None,
) -> list[T]:
    """Results in the order of `files`. `done` gets each, in that order, on the calling thread."""
    order = by_descent(files)
    shares = [
        deque(order[len(order) * i // size : len(order) * (i + 1) // size]) for i in range(size)
    ]
    finished: dict[int, T] = {}
    results: list[T] = []
    mutex = threading.Lock()

    def work_on(own: deque[int]) -> list[Task]:
        with mutex:
            if not any(shares):
                return []
            # A thread that has ended its share takes from the end of another's.
            index = own.popleft() if own else max(shares, key=len).pop()
        finished[index] = work(files[index])
        return [functools.partial(work_on, own)]

    def collect() -> None:
        while len(results) in finished:
            results.append(finished.pop(len(results)))
            done(results[-1])

    run_tasks(((None, functools.partial(work_on, s)) for s in shares), lambda: size, tick=collect)
    return results

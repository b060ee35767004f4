"""Running the searches of many files side by side, each file's declarations in order."""

import threading
from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import FIRST_EXCEPTION, wait
from concurrent.futures import ThreadPoolExecutor as cancelling_threads

# A piece of work, which may give more.
type Task = Callable[[], "list[Task] | None"]


class Lemmas:
    """Which of the user's open lemmas this run has closed, or is still working on."""

    def __init__(self) -> None:
        self._closed: set[str] = set()
        self._running: set[str] = set()
        self._changed = threading.Condition()

    def begin(self, name: str) -> set[str]:
        """The lemmas that the search for `name` may try to build on."""
        with self._changed:
            usable = self._closed | self._running
            self._running.add(name)
            return usable

    def end(self, name: str, closed: bool) -> None:
        with self._changed:
            self._running.discard(name)
            self._closed.update([name] if closed else [])
            self._changed.notify_all()

    def closed_among(self, names: Collection[str]) -> set[str]:
        """Waits until none of them is being worked on."""
        with self._changed:
            self._changed.wait_for(lambda: self._running.isdisjoint(names))
            return self._closed.intersection(names)


class Schedule:
    """Each opener gives tasks. Few openers have work going at once, so lanes keep their imports."""

    def __init__(self, openers: Iterable[Task], at_once: int) -> None:
        self._unopened = deque(enumerate(openers))
        self._at_once = at_once
        self._pending: deque[tuple[int, Task]] = deque()
        # For each opener that has work going, how much is left.
        self._left: dict[int, int] = {}
        self._stopped = False
        self._changed = threading.Condition()

    def run(self, threads: int) -> None:
        with cancelling_threads(threads) as executor:
            try:
                workers = [executor.submit(self._work) for _ in range(threads)]
                for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                    worker.result()
            finally:
                with self._changed:
                    self._stopped = True
                    self._changed.notify_all()

    def _take(self) -> tuple[int, Task] | None:
        with self._changed:
            while not self._stopped and (self._left or self._unopened):
                if self._pending:
                    return self._pending.popleft()
                if self._unopened and len(self._left) < self._at_once:
                    self._left[self._unopened[0][0]] = 1
                    return self._unopened.popleft()
                self._changed.wait()
            return None

    def _work(self) -> None:
        while taken := self._take():
            owner, task = taken
            more = task() or []
            with self._changed:
                self._pending.extend((owner, new) for new in more)
                self._left[owner] += len(more) - 1
                if not self._left[owner]:
                    del self._left[owner]
                self._changed.notify_all()

"""One call's progress and cancellation, and its share of a pool that other calls use too."""

import contextlib
import threading
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

from leanevolve.core.errors import InterruptError
from leanevolve.core.progress import Progress, silent
from leanevolve.workers.lane import Lane
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import Launcher, Source, WorkerDiedError

# A request that ends within this keeps its worker, and so its imports.
GRACE_SECONDS = 1.0


def cancelled() -> InterruptError:
    return InterruptError("The call was cancelled.", "Make the call again.")


class Job:
    """Give one to a call, to hear of its progress or to cancel it from another thread."""

    def __init__(self, progress: Progress = silent) -> None:
        self.progress = progress
        self._cancelled = False
        self._stops: list[Callable[[], object]] = []
        self._mutex = threading.Lock()

    def cancel(self) -> None:
        """The call raises `InterruptError`, and its workers are free within about a second."""
        with self._mutex:
            self._cancelled, stops = True, list(self._stops)
        for stop in stops:
            stop()

    @contextlib.contextmanager
    def stopping(self, stop: Callable[[], object]) -> Iterator[None]:
        with self._mutex:
            if self._cancelled:
                raise cancelled()
            self._stops.append(stop)
        try:
            yield
        finally:
            with self._mutex:
                self._stops.remove(stop)


class Lease(Pool):
    """A pool's workers for one call. Closing it stops that call's work and nobody else's."""

    def __init__(self, pool: Pool) -> None:
        self.closed = False
        self._pool = pool
        self._busy: set[Lane] = set()
        self._mutex = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        """Whatever a lease does not decide is the pool's."""
        return getattr(self._pool, name)

    def close(self) -> None:
        with self._mutex:
            if self._busy and not self.closed:
                threading.Timer(GRACE_SECONDS, self._end_busy).start()
            self.closed = True

    def _end_busy(self) -> None:
        with self._mutex:
            for lane in self._busy:
                lane.close()

    def source(self, text: str, file: Path | None = None) -> Source:
        return self.retrying(lambda: self._pool.source(text, file))

    def run[T](
        self,
        source: Source,
        work: Callable[[Lane], T],
        judged: Sequence[str] | None = None,
        related: Collection[Hashable] = (),
        launcher: Launcher | None = None,
    ) -> T:
        def watched(lane: Lane) -> T:
            with self._mutex:
                if self.closed:
                    raise cancelled()
                self._busy.add(lane)
            try:
                return work(lane)
            except WorkerDiedError:
                if self.closed:
                    raise cancelled() from None
                raise
            finally:
                with self._mutex:
                    self._busy.remove(lane)

        if self.closed:
            raise cancelled()
        return self._pool.run(source, watched, judged, related, launcher)

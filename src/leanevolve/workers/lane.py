"""A lane: the workers for one header of imports. An audit runs in fresh forks of them."""

import tempfile
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

from cachetools import LRUCache

from leanevolve.workers.judge import Judge
from leanevolve.workers.protocol import Elaborator, Launcher, Source, Worker


def lane_key(source: Source, launcher: Launcher) -> Hashable:
    return source.key, tuple(launcher.search_path)


class Lane:
    def __init__(self, launcher: Launcher, source: Source, scratch: Path) -> None:
        self.key = lane_key(source, launcher)
        self.recent: LRUCache[Hashable, None] = LRUCache(4096)
        self.source = source
        self._launcher, self._scratch = launcher, scratch
        self.elaborator: Elaborator
        self.judge: Judge
        self._started: dict[str, Worker] = {}

    def _is_running(self, role: str) -> bool:
        return role in self._started and self._started[role].alive

    def _replace[W: Worker](self, role: str, worker: W) -> W:
        if role in self._started:
            self._started[role].close()
        self._started[role] = worker
        return worker

    def _start_elaborator(self, role: str) -> Elaborator:
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        sandbox = replace(self._launcher.sandbox, writable=folder)
        elaborator = self._replace(role, Elaborator(replace(self._launcher, sandbox=sandbox)))
        elaborator.import_for(self.source)
        return elaborator

    def start(self, judged: Sequence[str] | None) -> None:
        """Start whichever worker is not running. `judged` is what the judge must import."""
        if not self._is_running("elaborator"):
            self.recent.clear()
            self.elaborator = self._start_elaborator("elaborator")
        if judged is not None and not (self._is_running("judge") and self.judge.modules == judged):
            self.judge = self._replace("judge", Judge(self._launcher, judged))

    def wait(self, for_judge: bool) -> None:
        self.elaborator.ready()
        if for_judge:
            self.judge.ready()

    def reader(self) -> Elaborator:
        """A second elaborator, which is never given proposed text."""
        if not self._is_running("reader"):
            self._reader = self._start_elaborator("reader")
        return self._reader

    def recycle(self, requests: int) -> None:
        """End each worker that has served this many requests, or holds half of its memory."""
        for worker in self._started.values():
            memory = self._launcher.memory_of(worker.child)
            if worker.requests >= requests or memory > self._launcher.max_memory / 2:
                worker.close()

    def close(self) -> None:
        for worker in list(self._started.values()):
            worker.close()

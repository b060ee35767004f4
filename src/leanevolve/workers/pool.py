"""Warm workers, shared by threads. A lane is an elaborator for one header and a judge beside it."""

import json
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import Annotated, Self

from cachetools import LRUCache
from pydantic import Field

from leanevolve.core.errors import InterruptError
from leanevolve.core.process import fitting_processes
from leanevolve.core.progress import Progress, silent
from leanevolve.core.settings import section
from leanevolve.core.validation import Strict
from leanevolve.core.values import STANDARD_AXIOMS, Json, Message
from leanevolve.project.imports import ImportGraph
from leanevolve.project.lake import Project
from leanevolve.project.transaction import finish_interrupted_write
from leanevolve.syntax.commands import header_of
from leanevolve.workers.judge import Judge
from leanevolve.workers.program import worker_program
from leanevolve.workers.protocol import (
    Elaborator,
    Launcher,
    Source,
    WorkerDiedError,
    WorkerFaultError,
)
from leanevolve.workers.sandbox import Sandbox

MEMORY_PER_LANE = 2 * 2**30


class KernelSettings(Strict):
    workers: Annotated[int, Field(ge=1)] | None = None
    # A Lean process is killed above this, and recycled between checks above half of it.
    memory_gb: Annotated[float, Field(gt=0)] = 8
    recycle_after: Annotated[int, Field(ge=1)] = 20_000
    # The rest serve `prove` and `bench`. A campaign has its own in `evolve.json`.
    allowed_axioms: tuple[str, ...] = STANDARD_AXIOMS
    file_seconds: Annotated[float, Field(gt=0)] = 1800
    sandbox_prefix: tuple[str, ...] = ()


class Lane:
    def __init__(self, pool: "Pool", source: Source) -> None:
        self.key = source.key
        self.recent: LRUCache[Hashable, None] = LRUCache(4096)
        self._pool = pool
        self._source = source
        self.elaborator: Elaborator
        self.judge: Judge
        self._started: dict[str, Elaborator | Judge] = {}

    def prepare(self, judged: Sequence[str] | None) -> None:
        """Start whichever worker is not running. `judged` is what the judge must import."""
        launcher = self._pool.launcher
        running = {role for role, worker in self._started.items() if worker.alive}
        if "judge" in running and judged is not None and self.judge.modules != judged:
            running.remove("judge")
        if judged is not None and "judge" not in running:
            self.judge = self._replace("judge", Judge(launcher, judged))
        if "elaborator" not in running:
            # Imports one at a time: side by side they only fight over the disk and memory.
            with self._pool.import_mutex:
                self.recent.clear()
                self.elaborator = self._replace("elaborator", Elaborator(launcher))
                self.elaborator.import_for(self._source)
        if judged is not None:
            self.judge.ready()

    def _replace[W: (Elaborator, Judge)](self, role: str, worker: W) -> W:
        if role in self._started:
            self._started[role].close()
        self._started[role] = worker
        return worker

    def recycle(self, settings: KernelSettings) -> None:
        for worker in self._started.values():
            worn = worker.requests >= settings.recycle_after
            if worn or worker.child.memory() > self._pool.launcher.max_memory / 2:
                worker.close()

    def close(self) -> None:
        for worker in list(self._started.values()):
            worker.close()


class Pool:
    def __init__(
        self,
        project: Project,
        workers: int | None = None,
        sandbox_prefix: Sequence[str] | None = None,
        progress: Progress = silent,
    ) -> None:
        self.project = project
        self.settings = section("kernel", KernelSettings, {"workers": workers})
        self.size = self.settings.workers or fitting_processes(MEMORY_PER_LANE)
        prefix = self.settings.sandbox_prefix if sandbox_prefix is None else sandbox_prefix
        self.sandbox = Sandbox(project, tuple(prefix))
        program = worker_program(project.toolchain, progress)
        finish_interrupted_write(project)
        memory = int(self.settings.memory_gb * 2**30)
        self.launcher = Launcher(program, self.sandbox, memory, project.search_path)
        self.import_mutex = threading.Lock()
        self.closed = False
        self.lanes: list[Lane] = []
        self._idle: list[Lane] = []
        self._changed = threading.Condition()
        self._header_reader: Elaborator | None = None
        self._header_mutex = threading.Lock()
        self._headers: LRUCache[str, Json] = LRUCache(16_384)
        self._setup_mutex = threading.Lock()
        self._setups: LRUCache[tuple[str, Path | None], Json] = LRUCache(1024)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every worker. Checks in flight on other threads raise `InterruptError`."""
        with self._changed:
            self.closed = True
            self._changed.notify_all()
        for holder in (*self.lanes, self._header_reader):
            if holder:
                holder.close()

    def retrying[T](self, work: Callable[[], T]) -> T:
        deaths = 0
        while not self.closed:
            try:
                return work()
            except WorkerDiedError as death:
                deaths += 1
                if deaths > death.retries and not self.closed:
                    raise
        raise InterruptError("The Lean workers were stopped.", "Run the command again.")

    def source(self, text: str, file: Path | None = None) -> Source:
        """Have Lean read the header of `text`, and Lake build what it imports."""
        text = text.replace("\r\n", "\n")
        reply = self._header(text)
        for message in reply["messages"]:
            raise WorkerFaultError(str(Message(**message)))
        key = (json.dumps(reply["header"]), file)
        with self._setup_mutex:
            if key not in self._setups:
                self._setups[key] = self.project.setup(reply["header"], file)
            return Source(text, file, reply["header"], self._setups[key])

    def imports(self, text: str) -> list[str]:
        """The modules that the header of `text` names, as far as it can be parsed."""
        return [entry["module"] for entry in self._header(text)["header"]["imports"]]

    def import_graph(self) -> ImportGraph:
        """The imports of the project's files as they are saved now."""
        return ImportGraph(self.project, self.imports)

    def forget_setups(self) -> None:
        """Have Lake build each header's imports again when it is next used."""
        with self._setup_mutex:
            self._setups.clear()

    def _header(self, text: str) -> Json:
        header = header_of(text.replace("\r\n", "\n"))
        with self._header_mutex:
            if header not in self._headers:
                self._headers[header] = self.retrying(lambda: self._read_header(header))
            return self._headers[header]

    def _read_header(self, text: str) -> Json:
        if not (self._header_reader and self._header_reader.alive):
            self._header_reader = Elaborator(self.launcher)
        return self._header_reader.ask({"op": "header", "text": text, "file": "header"}, 60)

    def run[T](
        self,
        source: Source,
        work: Callable[[Lane], T],
        judged: Sequence[str] | None = None,
        related: Collection[Hashable] = (),
    ) -> T:
        """Do `work` on the idle lane that has seen most of `related`; again if a worker dies."""

        def attempt() -> T:
            lane = self._acquire(source, related)
            try:
                lane.prepare(judged)
                lane.recent.update(dict.fromkeys(related))
                return work(lane)
            finally:
                lane.recycle(self.settings)
                with self._changed:
                    self._idle.append(lane)
                    self._changed.notify()
                if self.closed:
                    lane.close()

        return self.retrying(attempt)

    def _acquire(self, source: Source, related: Collection[Hashable]) -> Lane:
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._idle or len(self.lanes) < self.size)
            if self.closed:
                raise WorkerDiedError
            fitting = [lane for lane in reversed(self._idle) if lane.key == source.key]
            if fitting:
                lane = max(fitting, key=lambda lane: sum(item in lane.recent for item in related))
                self._idle.remove(lane)
                return lane
            if len(self.lanes) == self.size:
                oldest = self._idle.pop(0)
                oldest.close()
                self.lanes.remove(oldest)
            self.lanes.append(Lane(self, source))
            return self.lanes[-1]

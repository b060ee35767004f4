"""Warm workers, shared by threads."""

import contextlib
import itertools
import json
import threading
import time
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from cachetools import LRUCache
from pydantic import Field

from leanevolve.core.axioms import NativeTactics
from leanevolve.core.deadline import off_the_clock
from leanevolve.core.errors import InterruptError
from leanevolve.core.process import fitting_processes
from leanevolve.core.progress import Progress, silent
from leanevolve.core.scratch import scratch_folder
from leanevolve.core.settings import section
from leanevolve.core.values import STANDARD_AXIOMS, Json, Message
from leanevolve.project.imports import ImportGraph
from leanevolve.project.lake import BARE_SETUP, Project
from leanevolve.project.transaction import finish_interrupted_write
from leanevolve.syntax.commands import header_of
from leanevolve.workers.lane import Lane, lane_key
from leanevolve.workers.program import worker_program
from leanevolve.workers.protocol import (
    Elaborator,
    Launcher,
    Source,
    WorkerDiedError,
    WorkerFaultError,
)
from leanevolve.workers.sandbox import Sandbox

# An elaborator and a judge, with the reader and the forks of an audit.
MEMORY_PER_LANE = 3 * 2**30
# Lake's answer lists every import of every file, so it is asked about this many at a time.
FILES_PER_QUERY = 64


class KernelSettings(NativeTactics):
    workers: Annotated[int, Field(ge=1)] | None = None
    # A Lean process is killed above this, and recycled between checks above half of it.
    memory_gb: Annotated[float, Field(gt=0)] = 8
    recycle_after: Annotated[int, Field(ge=1)] = 20_000
    # The rest serve `prove` and `bench`. A campaign has its own in `evolve.json`.
    allowed_axioms: tuple[str, ...] = STANDARD_AXIOMS
    file_seconds: Annotated[float, Field(gt=0)] = 1800
    sandbox_prefix: tuple[str, ...] = ()

    @property
    def policy(self) -> tuple[str, ...]:
        return self.with_native(self.allowed_axioms)


def default_launcher(
    project: Project, sandbox_prefix: Sequence[str] | None = None, progress: Progress = silent
) -> Launcher:
    """Starts workers on the project's own build, under the [kernel] settings."""
    settings = section("kernel", KernelSettings)
    sandbox = Sandbox(
        project, tuple(settings.sandbox_prefix if sandbox_prefix is None else sandbox_prefix)
    )
    # First, so that a project with an unbuilt Mathlib hears of it at once.
    search_path = project.search_path
    program = worker_program(project.toolchain, progress)
    finish_interrupted_write(project)
    return Launcher(program, sandbox, int(settings.memory_gb * 2**30), search_path)


class Pool:
    def __init__(
        self,
        project: Project,
        workers: int | None = None,
        sandbox_prefix: Sequence[str] | None = None,
        progress: Progress = silent,
        judging: bool = True,
    ) -> None:
        """Unless `judging`, files will only be read, so nothing is made ready for proofs."""
        self.project, self.judging = project, judging
        project.runner.progress = progress
        self.settings = section("kernel", KernelSettings, {"workers": workers})
        self.size = self.settings.workers or fitting_processes(MEMORY_PER_LANE)
        self.launcher = default_launcher(project, sandbox_prefix, progress)
        self.sandbox = self.launcher.sandbox
        self._cleanup = contextlib.ExitStack()
        self.scratch = self._cleanup.enter_context(scratch_folder())
        # What the user's files declare, by `Source.identity`, as read before any proposed text.
        self.originals: LRUCache[Hashable, Json] = LRUCache(1024)
        self.originals_mutex = threading.Lock()
        self._first_import = threading.Lock()
        self._has_imported = False
        self.closed = False
        self.lanes: list[Lane] = []
        self._idle: list[Lane] = []
        self._changed = threading.Condition()
        self._header_reader: Elaborator | None = None
        self._header_mutex = threading.Lock()
        self._headers: LRUCache[str, Json] = LRUCache(16_384)
        self._setup_mutex = threading.Lock()
        self._setups: LRUCache[tuple[str, Path | None], Json] = LRUCache(16_384)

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
        self._cleanup.close()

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
                self._setups[key] = self._set_up(Source(text, file, reply["header"], BARE_SETUP))
            return Source(text, file, reply["header"], self._setups[key])

    def _set_up(self, bare: Source) -> Json:
        """The first lane imports while Lake checks the build. It is kept if it read that build."""
        with self._changed:
            lane = None if self.lanes or self.closed else Lane(self.launcher, bare, self.scratch)
            self.lanes += [lane] if lane else []
        if not lane:
            return self.project.setup(bare.header, bare.file)
        started = time.time_ns()
        try:
            lane.start(bare.modules if self.judging else None)
            setup = self.project.setup(bare.header, bare.file)
            if setup["built"] >= started or setup["plugins"] or setup["dynlibs"]:
                lane.close()
            lane.source = replace(bare, setup=setup)
            lane.key = lane_key(lane.source, self.launcher)
            return setup
        except BaseException:
            lane.close()
            raise
        finally:
            self._release(lane)

    def set_up_all(self, texts: Mapping[Path, str]) -> None:
        """Ask Lake about many saved files at once. `source` asks about any that this leaves out."""
        for files in itertools.batched(texts if len(texts) > 1 else (), FILES_PER_QUERY):
            headers = {file: json.dumps(self._header(texts[file])["header"]) for file in files}
            with self._setup_mutex:
                wanted = [file for file in files if (headers[file], file) not in self._setups]
                for file, setup in self.project.setups(wanted).items():
                    self._setups[headers[file], file] = setup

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
        launcher: Launcher | None = None,
    ) -> T:
        """Do `work` on the idle lane that has seen most of `related`; again if a worker dies.

        A `launcher` gives another search path than the project's.
        """

        def attempt() -> T:
            lane = self._acquire(source, related, launcher or self.launcher)
            try:
                with off_the_clock():
                    self._prepare(lane, judged)
                lane.recent.update(dict.fromkeys(related))
                return work(lane)
            finally:
                lane.recycle(self.settings.recycle_after)
                self._release(lane)

        return self.retrying(attempt)

    def run_once[T](self, source: Source, work: Callable[[Lane], T]) -> T:
        """As `run`. If no lane has these imports, an extra elaborator does the work and ends."""
        if any(lane.key == lane_key(source, self.launcher) for lane in self.lanes):
            return self.run(source, work, source.modules)

        def attempt() -> T:
            with contextlib.closing(Lane(self.launcher, source, self.scratch)) as lane:
                lane.start(None)
                return work(lane)

        return self.retrying(attempt)

    def _prepare(self, lane: Lane, judged: Sequence[str] | None) -> None:
        # Side by side, the first imports would fight over the disk. Later ones find it cached.
        with self._first_import:
            if not self._has_imported:
                lane.start(judged)
                lane.wait(for_judge=False)
                self._has_imported = True
        lane.start(judged)
        lane.wait(for_judge=judged is not None)

    def _release(self, lane: Lane) -> None:
        with self._changed:
            self._idle.append(lane)
            self._changed.notify()
        if self.closed:
            lane.close()

    def _acquire(self, source: Source, related: Collection[Hashable], launcher: Launcher) -> Lane:
        key = lane_key(source, launcher)
        with self._changed:
            self._changed.wait_for(lambda: self.closed or self._idle or len(self.lanes) < self.size)
            if self.closed:
                raise WorkerDiedError
            fitting = [lane for lane in reversed(self._idle) if lane.key == key]
            if fitting:
                lane = max(fitting, key=lambda lane: sum(item in lane.recent for item in related))
                self._idle.remove(lane)
                return lane
            if len(self.lanes) == self.size:
                oldest = self._idle.pop(0)
                oldest.close()
                self.lanes.remove(oldest)
            self.lanes.append(Lane(launcher, source, self.scratch))
            return self.lanes[-1]

"""Building the missing segments of the index. A Lean worker lists the next while one is written."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from leanevolve.core.errors import InfrastructureError
from leanevolve.core.hashing import sha256
from leanevolve.core.process import fitting_processes
from leanevolve.core.progress import Progress
from leanevolve.core.scratch import scratch_folder
from leanevolve.library.entry import RECORD, Entry
from leanevolve.library.index import find_cover, listings
from leanevolve.library.modules import Environment, Module, index_home, roots_of, survey
from leanevolve.library.segment import write_segment
from leanevolve.project.lake import BARE_SETUP, Project
from leanevolve.workers.pool import default_launcher
from leanevolve.workers.protocol import IMPORT_SECONDS, Elaborator, WorkerError

IDLE_DAYS = 30
MEMORY_PER_THREAD = 2**28


@contextlib.contextmanager
def _exclusive(progress: Progress) -> Iterator[None]:
    lock = FileLock(index_home() / "build.lock")
    while not lock.is_locked:
        try:
            lock.acquire(timeout=1)
        except Timeout:
            progress("Waiting for another process that is building the index")
    try:
        yield
    finally:
        lock.release()


def _scratch() -> Path:
    """An empty folder on the cache's file system. Only the holder of the lock may use it."""
    scratch = index_home() / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    return scratch


def _evict(in_use: set[Path]) -> None:
    idle_before = time.time() - IDLE_DAYS * 86400
    for folder in listings().keys() - in_use:
        if folder.stat().st_mtime < idle_before:
            shutil.rmtree(folder.rename(_scratch() / "evicted"))
    for file in index_home().glob("environments/*.json"):
        if file.stat().st_mtime < idle_before:
            file.unlink()


def _write(modules: Sequence[Module], records: str) -> None:
    order = {module.name: number for number, module in enumerate(modules)}
    entries = list(map(Entry.decode, records.split(RECORD)[:-1]))
    entries.sort(key=lambda entry: (order[entry.module], entry.line, entry.name))
    write_segment(scratch := _scratch(), list(order), entries)
    keys = "\n".join(module.key for module in modules)
    (scratch / "keys.txt").write_text(keys)
    target = index_home() / "segments" / sha256(keys)[:20]
    target.parent.mkdir(exist_ok=True)
    scratch.rename(target)


class _Indexer:
    def __init__(self, project: Project, progress: Progress, stack: contextlib.ExitStack) -> None:
        self._project, self._progress, self._stack = project, progress, stack
        self._folder = stack.enter_context(scratch_folder())
        launcher = default_launcher(project, progress=progress)
        self._launcher = replace(launcher, sandbox=replace(launcher.sandbox, writable=self._folder))

    def _start(self) -> Elaborator:
        return self._stack.enter_context(contextlib.closing(Elaborator(self._launcher)))

    def importing(self, modules: Sequence[str]) -> Elaborator:
        flags = {"importAll": False, "isExported": True, "isMeta": False}
        header = {"isModule": False, "imports": [{"module": name, **flags} for name in modules]}
        (worker := self._start()).load({"header": header, "setup": BARE_SETUP, "code": True})
        return worker

    def list_modules(self, roots: Sequence[str]) -> list[tuple[str, str, list[str]]]:
        project = self._project
        path, sources = (
            list(map(str, p)) for p in (project.search_path, project.layout.source_roots())
        )
        request = {"op": "modules", "modules": roots, "path": path, "sources": sources}
        with contextlib.closing(self._start()) as worker:
            return list(worker.ask(request, IMPORT_SECONDS)["modules"])

    def build(
        self, modules: Sequence[Module], worker: Elaborator | None, written: Callable[[], object]
    ) -> None:
        """`worker` has imported all of the modules, if there is one."""
        if not (missing := find_cover(modules)[1]):
            return
        lister = worker or self.importing([module.name for part in missing for module in part])

        def listed(part: Sequence[Module]) -> str:
            output = self._folder / "entries"
            request = {
                "op": "entries",
                "package": [m.name for m in modules if m.package == part[0].package],
                "modules": [module.name for module in part],
                "threads": fitting_processes(MEMORY_PER_THREAD),
                "output": os.fspath(output),
            }
            lister.ask(request, IMPORT_SECONDS)
            return output.read_bytes().decode()

        done, total = 0, sum(map(len, missing))
        with ThreadPoolExecutor(1) as thread, contextlib.closing(lister):
            self._progress(f"Indexing {total:,} modules, once for all later searches")
            for part, records in zip(missing, thread.map(listed, missing), strict=True):
                _write(part, records)
                done += len(part)
                self._progress(f"Indexed {done:,} of {total:,}")
                written()
        _evict({folder for folder, _ in find_cover(modules)[0]})


def index_environment(
    project: Project,
    imports: Sequence[str] | None,
    known: Environment | None,
    progress: Progress,
    advanced: Callable[[Environment], object],
) -> None:
    """Index all that is missing. `advanced` is called at first, and after each new segment."""
    with contextlib.ExitStack() as stack:
        indexer, started = _Indexer(project, progress, stack), time.time_ns()
        try:
            # The import runs while Lake checks the build. It is kept if it read that build.
            worker = None if known else indexer.importing(roots_of(project, imports))
            found = known or survey(project, imports, indexer.list_modules)
            if worker and (found.build_error or found.built >= started):
                worker.close()
                worker = None
            advanced(found)
            with _exclusive(progress):
                indexer.build(found.modules, worker, lambda: advanced(found))
            advanced(found)
        except WorkerError as fault:
            raise InfrastructureError(
                f"Lean {project.toolchain.version} could not list the lemmas: {fault}",
                "Run `lake build`, then `leanevolve doctor`.",
            ) from None

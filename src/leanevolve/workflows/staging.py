"""Building edited files over one overlay, each after the edited files that it imports."""

import functools
import graphlib
import threading
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import ValidationError
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress, silent
from leanevolve.core.runner import Task, run_tasks
from leanevolve.kernel.builds import Builder, building
from leanevolve.project.imports import ImportGraph
from leanevolve.search.inputs import Input
from leanevolve.workers.pool import Pool
from leanevolve.workflows.audit_file import REFUSALS, audit_text

# Audits one file over the builder's overlay. Returns its compiled module, if that is to be staged.
type FileJob = Callable[[Builder], Path | None]


class BrokenImporterError(Exception):
    """A module that builds in the project does not build over the edits of the files `staged`."""

    def __init__(self, importer: Path, staged: Sequence[Input], cause: Exception) -> None:
        super().__init__(f"{shown(importer)}: {cause}")
        self.importer, self.staged = importer, staged


def build_saved(builder: Builder, given: Input) -> Path:
    """Compile a text over the overlay with the project's own options, as `lake build` would."""
    pool = builder.pool
    source = pool.source(given.text, given.path(pool.project))
    return pool.retrying(lambda: builder.build(source, Deadline(pool.settings.file_seconds)))


class _Staging:
    def __init__(
        self,
        builder: Builder,
        graph: ImportGraph,
        jobs: Mapping[Input, FileJob],
        progress: Progress,
        reaching: Container[Input],
    ) -> None:
        self._reaching = reaching
        self._builder, self._graph, self._progress = builder, graph, progress
        self._project = builder.pool.project
        # A text with no file still needs a place in the order.
        self._given = {given.path(self._project) or Path(): given for given in jobs}
        self._jobs = jobs
        # For each staged module, the edited files that it was built over.
        self._staged: dict[Path, list[Input]] = {}

    def _imports(self, path: Path) -> list[Path]:
        given = self._given.get(path)
        return self._graph.imported_by(given.text) if given else self._graph.imports(path)

    def run(self, all_importers: bool) -> None:
        graph, files = self._graph, self._given.keys()
        needed = graph.closure(imported for path in files for imported in self._imports(path))
        rebuilt: set[Path] = set()
        if all_importers or not needed.isdisjoint(files):
            rebuilt = {path for path in graph.importers(files) if all_importers or path in needed}
            rebuilt |= {
                path
                for path in files
                if path in needed or (all_importers and path in graph.modules)
            }
        nodes = rebuilt | files
        # The overlay links only to what is built by then. Lake's build may also be out of date.
        imports = {imported for path in nodes for imported in self._imports(path)}
        if rebuilt:
            self._project.build_modules([graph.modules[p] for p in imports if p in graph.modules])
        order = graphlib.TopologicalSorter({p: nodes.intersection(self._imports(p)) for p in nodes})
        order.prepare()
        mutex = threading.Lock()

        def visit(path: Path) -> list[Task]:
            self._visit(path, path in rebuilt, path in needed)
            with mutex:
                order.done(path)
                return [functools.partial(visit, ready) for ready in order.get_ready()]

        first = [(None, functools.partial(visit, path)) for path in sorted(order.get_ready())]
        run_tasks(first, lambda: self._builder.pool.size)

    def _visit(self, path: Path, rebuilt: bool, is_imported: bool) -> None:
        below = [given for each in self._imports(path) for given in self._staged.get(each, ())]
        below = list(dict.fromkeys(below))
        given = self._given.get(path)
        checked = is_imported or self._builder.runs_leanchecker
        builder = replace(self._builder, is_staged=bool(below), runs_leanchecker=checked)
        if given and (output := self._jobs[given](builder)):
            below.append(given)
        elif not (below and rebuilt and (output := self._rebuilt(path, below))):
            return
        if module := self._graph.modules.get(path):
            self._builder.overlay.stage(module, output)
            self._staged[path] = below

    def _rebuilt(self, path: Path, below: Sequence[Input]) -> Path | None:
        """The module as it is saved, over the edits. One that was broken already is passed over."""
        self._progress(f"Building {shown(path)} over the proofs")
        saved = Input.read(self._project, path)
        try:
            output = build_saved(self._builder, saved)
            if any(given in self._reaching for given in below):
                source = self._builder.pool.source(saved.text, path)
                audit_text(replace(self._builder, is_staged=True), source, source.text, [])
            return output
        except (*REFUSALS, ValidationError) as fault:
            if self._project.build_modules([self._graph.modules[path]]):
                raise BrokenImporterError(path, below, fault) from None
            return None


def stage_files(
    builder: Builder,
    graph: ImportGraph,
    jobs: Mapping[Input, FileJob],
    all_importers: bool,
    progress: Progress,
    reaching: Container[Input] = (),
) -> None:
    """Run each file's job, and build the modules between them or, with `all_importers`, after.

    A module that imports one of `reaching` must also keep its meaning.
    """
    _Staging(builder, graph, jobs, progress, reaching).run(all_importers)


def culprits(
    pool: Pool, graph: ImportGraph, broken: BrokenImporterError, edited: Mapping[Input, bytes]
) -> Sequence[Input]:
    """The first edited file that breaks the importer by itself or, if none does, all of them."""
    importer = Input.read(pool.project, broken.importer)
    for given in broken.staged if broken.staged[1:] else ():
        files = {given: replace(given, original=edited[given]), importer: importer}
        jobs = {key: functools.partial(build_saved, given=text) for key, text in files.items()}
        try:
            with building(pool) as builder:
                stage_files(builder, graph, jobs, False, silent)
        except (*REFUSALS, BrokenImporterError):
            return [given]
    return broken.staged

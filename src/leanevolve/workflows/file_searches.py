"""The search phase of `prove`, over all of its files."""

import functools
import math
import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from leanevolve.core.errors import UsageError
from leanevolve.core.progress import Notice, Progress, silent
from leanevolve.core.runner import Task
from leanevolve.core.validation import suggestion
from leanevolve.kernel.builds import Builder
from leanevolve.kernel.declarations import Declaration
from leanevolve.search.editing import Searched
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.inputs import Input
from leanevolve.syntax.names import answers_to, last_part
from leanevolve.workflows.audit_file import AuditedFile, audit_file
from leanevolve.workflows.audit_project import FileProofs
from leanevolve.workflows.inputs import ReadFile, first_error
from leanevolve.workflows.outcomes import search_ended
from leanevolve.workflows.pacing import Backlog
from leanevolve.workflows.runner import OpenLemmas, Runner


def is_chosen(full_name: str, names: Sequence[str]) -> bool:
    return not names or any(answers_to(full_name, name) for name in names)


class FileSearches:
    """Reads the files in the order of their imports, and searches their chosen declarations.

    A file that imports none of the others is audited at once, while a lane still has its imports.
    """

    def __init__(
        self, runner: Runner, builder: Builder, inputs: Sequence[Input], names: Sequence[str]
    ) -> None:
        self._runner, self._builder, self._inputs, self._names = runner, builder, inputs, names
        graph, project = runner.pool.import_graph(), runner.pool.project
        self._paths = {given: path for given in inputs if (path := given.path(project))}
        closures = {given: graph.closure(graph.imported_by(given.text)) for given in inputs}
        paths = set(self._paths.values())
        self._independent = {given for given in inputs if paths.isdisjoint(closures[given])}
        self._imported = set[Path]().union(*closures.values())
        self._audited: dict[Input, AuditedFile] = {}
        self._unsearched: Counter[Input] = Counter()
        self._lemmas = OpenLemmas()
        self._files: dict[Input, ReadFile] = {}
        self._searched: dict[Input, list[Searched]] = {given: [] for given in inputs}
        self._paused: list[tuple[int, Declaration]] = []
        self._is_read = [threading.Event() for _ in inputs]
        self._tally: Counter[str] = Counter()
        self._mutex = threading.Lock()
        # The seconds that each file took to read.
        self._reading: dict[Input, float] = {}
        self._headers = {given: tuple(runner.pool.imports(given.text)) for given in inputs}
        self._progress: Progress = silent

    def run(self, progress: Progress) -> list[FileProofs]:
        self._progress = progress
        self._runner.pool.set_up_all({path: given.text for given, path in self._paths.items()})
        self._runner.run_all(self._tasks, self._status, progress)
        files = [self._files[given] for given in self._inputs]
        seen = [declaration.name for file in files for declaration in file.declarations]
        for name in self._names:
            if not any(answers_to(full_name, name) for full_name in seen):
                # It may be in a file that Lean could not read, or be broken rather than open.
                raise first_error(
                    f
                    for f in files
                    if last_part(name) in f.given.text and (f.failure or _is_broken(f, name))
                ) or UsageError(
                    f'No open declaration is named "{name}"{suggestion(name, seen)}.',
                    "`leanevolve goals` lists them.",
                )
        return [FileProofs(f, self._in_order(f), audited=self._audited.get(f.given)) for f in files]

    def _tasks(self) -> Iterable[tuple[int, Task]]:
        if not self._runner.round:
            return ((i, functools.partial(self._read, i)) for i in range(len(self._inputs)))
        place = {lemma: number for number, lemma in enumerate(self._lemmas.unfinished)}
        paused, self._paused = sorted(self._paused, key=lambda item: place.get(item[1].id, 0)), []
        return ((i, functools.partial(self._search, i, found)) for i, found in paused)

    def _in_order(self, file: ReadFile) -> list[Searched]:
        return sorted(self._searched[file.given], key=lambda item: file.declarations.index(item[0]))

    def _status(self) -> str:
        tally, unread = self._tally, len(self._inputs) - len(self._files)
        return (
            f"Searched {tally['done']} of {tally['goals']} goals"
            + (f", {unread} files to read" if unread else "")
            + f": {tally['closed']} with a proof, {tally['false']} false"
        )

    def _read(self, index: int) -> list[Task]:
        given, started = self._inputs[index], time.monotonic()
        try:
            file = self._files[given] = ReadFile.of(self._runner.pool, given)
            self._reading[given] = time.monotonic() - started
            # So that the lemmas of an imported file are under way before this file needs them.
            for earlier in self._is_read[max(index - 1, 0) : index]:
                earlier.wait()
        finally:
            self._is_read[index].set()
        chosen = [found for found in file.declarations if is_chosen(found.name, self._names)]
        with self._mutex:
            self._tally["goals"] += len(chosen)
            self._unsearched[given] = len(chosen)
        return [functools.partial(self._search, index, found) for found in chosen]

    def _backlog(self, given: Input) -> Backlog:
        with self._mutex:
            counts = [(each, self._unsearched.get(each, math.inf)) for each in self._inputs]
            files = {each: count for each, count in counts if count}
        headers = len({self._headers[each] for each in files})
        return Backlog(
            sum(files.values()), len(files), headers, self._reading[given] / files[given]
        )

    def _search(self, index: int, declaration: Declaration) -> None:
        file = self._files[self._inputs[index]]
        assert file.workbench is not None
        search = GoalSearch(file.workbench, declaration.name, self._runner.tools)
        backlog = self._backlog(file.given)
        found = self._runner.solve(search, declaration, file.given.source, self._lemmas, backlog)
        if found:
            self._progress(Notice(search_ended(found)))
        with self._mutex:
            if found is None:
                self._paused.append((index, declaration))
                return
            self._searched[file.given].append((declaration, found))
            self._tally.update(done=1, closed=found.complete, false=bool(found.disproof))
            self._unsearched[file.given] -= 1
            is_last = not self._unsearched[file.given]
        if is_last and file.given in self._independent:
            is_imported = self._paths.get(file.given) in self._imported
            builder = replace(self._builder, runs_leanchecker=is_imported)
            self._audited[file.given] = audit_file(
                builder, file.given, file.workbench, self._in_order(file)
            )


def _is_broken(file: ReadFile, name: str) -> bool:
    commands = file.workbench.commands if file.workbench else ()
    return any(c.failed and last_part(c.name) == last_part(name) for c in commands)

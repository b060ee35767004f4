"""`bench` from end to end: each problem is loaded, searched, audited and recorded on its own."""

import functools
import os
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from leanevolve.core.errors import LeanEvolveError, NoResultError, UsageError
from leanevolve.core.files import shown
from leanevolve.core.hashing import hash_file, hash_json
from leanevolve.core.paths import workspace
from leanevolve.core.progress import Notice, Progress, silent
from leanevolve.core.receipts.runs import BenchResult, ProblemRow
from leanevolve.core.run_events import RunStarted
from leanevolve.core.runner import Task
from leanevolve.core.values import CutShort, Json, Result, Stop, Truth
from leanevolve.library.store import Store
from leanevolve.project.lake import Project
from leanevolve.runs.record import Run, read_events, read_start
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.inputs import Input
from leanevolve.workers.pool import Pool
from leanevolve.workflows.audit_project import sources_of
from leanevolve.workflows.bench.audit_problem import audit_problem
from leanevolve.workflows.bench.libraries import library_for_one
from leanevolve.workflows.bench.load_problem import (
    LoadedProblem,
    ProblemLoader,
    UnusableProblemError,
    default_header,
    whole_text,
)
from leanevolve.workflows.bench.problems import Problem, Selection, Shards, recorded_shards
from leanevolve.workflows.outcomes import settled, with_next_step
from leanevolve.workflows.pacing import Backlog
from leanevolve.workflows.runner import CUT_SHORT, OpenLemmas, Runner
from leanevolve.workflows.search_run import (
    OpenSearch,
    SearchOptions,
    SearchRun,
    record_audit,
    run_project,
)

# The reasons of 50,000 results are held for the receipt. The record has them whole.
MAX_REASON = 300
_ABSOLUTE_FOLDERS = re.compile(r"(?<![\w:/.)\]])/(?:[\w.@+-]+/)+")


@dataclass(frozen=True)
class BenchRequest(SearchOptions):
    data: Path | None = None
    selection: Selection = field(default_factory=Selection)
    # For problems that come with none.
    header: str | None = None
    with_answers: bool = False
    library: Path | None = None
    library_mode: str = "keep"


class _Row(NamedTuple):
    status: Truth
    stop: Stop
    reason: str
    file: str
    seconds: float
    next_step: str

    @classmethod
    def of(cls, result: Result) -> _Row:
        # Many problems end alike, and then share one string.
        reason = sys.intern(result.reason[:MAX_REASON])
        advice = sys.intern(result.next_step)
        return cls(result.status, result.stop, reason, result.file, result.seconds, advice)


class Benchmark:
    """Everything is checked, and consent given, before `run` creates or spends anything."""

    def __init__(self, request: BenchRequest) -> None:
        self._request, self._shards, start = request, None, None
        if request.resume:
            self._project = run_project(request.resume, request.project, "bench")
            self.start = start = read_start(request.resume, "bench")
            given = request.data and Shards(request.data, Selection(limit=1)).facts["data_sha256"]
            if given not in (None, start.data_sha256):
                raise UsageError(
                    f"{shown(request.resume)} began with other data than {request.data}.",
                    "Leave out the file: the run holds its own problems.",
                )
        elif request.data:
            self._shards = Shards(request.data, request.selection)
            self._project = Project.around_or_bare(request.project)
            self._facts = self._shards.facts | self._setting()
            self.start = RunStarted(kind="bench", **self._facts)
        else:
            raise UsageError("No problem set is named.", "leanevolve bench FILE.jsonl")
        seeded = replace(request, strategy={**request.strategy, "seed": self.start.seed})
        self._search = SearchRun("bench", seeded, start)

    def _setting(self) -> Json:
        request, library = self._request, self._request.library
        if library:
            Store(library).random(0, 0)  # refuses a file that is no library
        return {
            "header": default_header(self._project) if request.header is None else request.header,
            "with_answers": request.with_answers,
            "library": library and os.path.relpath(library, workspace()),
            "library_sha256": hash_file(library) if library and library.exists() else None,
            "library_mode": request.library_mode,
        }

    def ask_consent(self) -> None:
        self._search.consent_to(f"{self.start.problems} problems")

    def _make_run(self, pool: Pool) -> Run:
        if self._shards is None:
            assert self._request.resume is not None
            return self._search.resume(pool, self._request.resume)
        headers = [Input("", text.encode()) for text in (self.start.header, *self._shards.imports)]
        return self._search.create(pool, sources_of(pool, headers), self._facts, self._shards)

    def _library_path(self, run: Run) -> Path:
        return (
            workspace() / self.start.library if self.start.library else run.work / "library.sqlite"
        )

    def run(self, progress: Progress = silent) -> tuple[BenchResult, LeanEvolveError | None]:
        """The receipt's result, and the error that the command ends with, if any."""

        def searchable(run: Run) -> Store | None:
            return Store(self._library_path(run)) if self.start.library_mode == "keep" else None

        with (
            Pool(self._project, self._request.workers, progress=progress) as pool,
            self._search.open(pool, lambda: self._make_run(pool), searchable, progress) as opened,
        ):
            problems = _Problems(self.start, opened, pool, self._library_path(opened.active.run))
            rows = problems.solve_all(progress)
            causes = problems.runner.cut_short
            error = _ending(rows, opened, causes)
            summary = opened.finish(Counter(row.status for row in rows), error, causes)
        stops = Counter[str](row.stop for row in rows if row.status == "unresolved")
        counted = summary.total - stops["provider"]
        return BenchResult(
            **dict(summary),
            solve_rate=summary.solved / counted if counted else None,
            unresolved=stops,
            problems=tuple(rows),
        ), error


def _ending(
    rows: Sequence[ProblemRow], opened: OpenSearch, causes: Mapping[int, CutShort]
) -> LeanEvolveError | None:
    if any(row.status != "unresolved" for row in rows):
        return opened.failure
    if all(row.stop == "statement" for row in rows):
        return NoResultError(
            f"No problem could be stated. In {rows[0].id}, {rows[0].reason}",
            "Pass --project DIR, a built Lake project that has what the problems import.",
        )
    return opened.nothing_gained(((row.stop, row.reason) for row in rows), causes)


class _Problems:
    def __init__(self, start: RunStarted, opened: OpenSearch, pool: Pool, library: Path) -> None:
        self._start, self._run, self._library = start, opened.active.run, library
        self._rows = {
            result.name: _Row.of(result)
            for result in Result.among(read_events(self._run.folder))
            if result.stop not in (*CUT_SHORT, "audit", "axioms")
        }
        self._statuses = Counter(row.status for row in self._rows.values())
        self.runner = Runner(self._run, pool, opened.tools, opened.solver, self._rows)
        self._loader = ProblemLoader(pool)
        self._audits = threading.Semaphore(pool.size)
        self._mutex = threading.Lock()
        self._progress: Progress = silent

    def _shards(self) -> Iterator[list[Problem]]:
        return recorded_shards(self._run.folder, next(read_events(self._run.folder)).files)

    def _tasks(self) -> Iterator[tuple[Hashable, Task]]:
        """One round's. In a shard, problems with the same imports go together."""
        for shard in self._shards():
            if self.runner.gives_short_tries:
                # The shorter a problem is, the likelier a short try is to settle it.
                shard.sort(key=lambda problem: len(problem.header or "") + len(problem.statement))
            groups: dict[str, list[Problem]] = {}
            for problem in (problem for problem in shard if problem.id not in self._rows):
                if not self.runner.sits_out("", problem.id):
                    groups.setdefault(problem.imports, []).append(problem)
            finish = functools.partial(self._finish, len(groups))
            for imports, group in groups.items():
                yield from ((imports, functools.partial(finish, problem)) for problem in group)

    def _status(self) -> str:
        with self._mutex:
            counts = self._statuses.copy()
        return (
            f"Finished {counts.total()} of {self._start.problems} problems: "
            f"{counts['proved']} proved, {counts['refuted']} refuted"
        )

    def solve_all(self, progress: Progress) -> list[ProblemRow]:
        self._progress = progress
        self.runner.run_all(self._tasks, self._status, progress)
        folder = shown(self._run.folder)
        return [
            ProblemRow(
                name=problem.name,
                id=problem.id,
                **row._replace(file=row.file and f"{folder}/{row.file}")._asdict(),
            )
            for shard in self._shards()
            for problem in shard
            for row in [self._rows[problem.id]]
        ]

    def _finish(self, headers: int, problem: Problem) -> None:
        """`headers` is the number of lists of imports in its shard."""
        started = time.monotonic()
        backlog = Backlog(self._start.problems - len(self._rows), headers=headers)
        text = whole_text(problem, self._start.header, self._start.with_answers)
        try:
            result = self._solved(problem, self._loader.load(problem.name, text), backlog)
        except UnusableProblemError as fault:
            result = Result(
                name=problem.id,
                status="unresolved",
                stop=fault.stop,
                reason=str(fault),
                statement=problem.statement,
                statement_hash=hash_json(text),
                seconds=round(time.monotonic() - started, 3),
            )
        if result is None:
            return
        reason = _ABSOLUTE_FOLDERS.sub("", result.reason)
        result = result.model_copy(update={"name": problem.id, "reason": reason})
        result = with_next_step(result, self.runner.tools)
        self._run.append(result)
        self._progress(Notice(settled(result)))
        with self._mutex:
            self._rows[problem.id] = _Row.of(result)
            self._statuses[result.status] += 1

    def _solved(self, problem: Problem, loaded: LoadedProblem, backlog: Backlog) -> Result | None:
        """`None` if its search goes on in the next round, which loads the problem again."""
        workbench, tools = loaded.workbench, self.runner.tools
        with library_for_one(
            self._library, self._start.library_mode, tools.settings.seed
        ) as library:
            tools = replace(tools, library=None if tools.settings.pure else library)
            search = GoalSearch(workbench, problem.id, tools, problem.informal)
            found = self.runner.solve(search, loaded.declaration, "", OpenLemmas(), backlog)
        if not (found and found.found):
            return found.result if found else None
        with self._audits:
            file = audit_problem(workbench, loaded.declaration, found)
        [result] = file.results
        if result.status == "unresolved":
            return result
        name = re.sub(r"[^A-Za-z0-9_-]", "_", problem.id)[:80] + ".lean"
        stored = record_audit(self._run, file, name, subject=problem.id)[result.status]
        note = loaded.left_out and f"its file goes without the open {', '.join(loaded.left_out)}"
        reason = "; ".join(filter(None, [result.reason, note or ""]))
        return result.model_copy(update={"file": stored, "reason": reason})

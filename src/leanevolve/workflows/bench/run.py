"""`bench` from end to end."""

import functools
import os
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leanevolve.core.errors import LeanEvolveError, NoResultError, UsageError
from leanevolve.core.files import shown
from leanevolve.core.hashing import hash_file
from leanevolve.core.paths import workspace
from leanevolve.core.progress import Progress, silent
from leanevolve.ledger.recording import recording
from leanevolve.library.store import Store
from leanevolve.project.lake import Project
from leanevolve.runs.record import first_event
from leanevolve.strategies.tools import open_tools
from leanevolve.workers.pool import Pool
from leanevolve.workflows.apply import run_project
from leanevolve.workflows.bench.libraries import library_for_one
from leanevolve.workflows.bench.load_problem import default_header, whole_text
from leanevolve.workflows.bench.problems import Selection, Shards
from leanevolve.workflows.bench.runner import Row, Runner
from leanevolve.workflows.running import CUT_SHORT, Hook, OpenRun, Running, locally


@dataclass(frozen=True)
class BenchRequest:
    data: Path | None = None
    selection: Selection = field(default_factory=Selection)
    # For problems that come with none.
    header: str | None = None
    with_answers: bool = False
    library: Path | None = None
    library_mode: str = "keep"
    project: Path | None = None
    resume: Path | None = None
    workers: int | None = None
    strategy: Mapping[str, Any] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)


class Benching(Running):
    """Everything is checked, and consent given, before `run` creates or spends anything."""

    def __init__(self, request: BenchRequest) -> None:
        self._request = request
        self._shards: Mapping[str, bytes] = {}
        started: dict[str, Any] = {}
        if request.resume:
            self.project = run_project(request.resume, request.project, "bench")
            self.facts = started = first_event(request.resume, "bench").data
            if request.data:
                given = Shards(request.data, Selection(limit=1)).facts["data_sha256"]
                if given != started["data_sha256"]:
                    raise UsageError(
                        f"{shown(request.resume)} began with other data than {request.data}.",
                        "Leave out the file: the run holds its own problems.",
                    )
        elif request.data:
            self._shards = shards = Shards(request.data, request.selection)
            self.project = Project.around_or_bare(request.project)
            self.facts = shards.facts | self._setting()
        else:
            raise UsageError("No problem set is named.", "leanevolve bench FILE.jsonl")
        strategy = {**request.strategy, "seed": self.facts["seed"]}
        super().__init__("bench", strategy, request.model, request.resume, started)

    def _setting(self) -> dict[str, Any]:
        request, library = self._request, self._request.library
        if library:
            Store(library).random(0, 0)  # refuses a file that is no library
        header = default_header(self.project) if request.header is None else request.header
        return {
            "header": header,
            "with_answers": request.with_answers,
            "library": library and os.path.relpath(library, workspace()),
            "library_sha256": hash_file(library) if library and library.exists() else None,
            "library_mode": request.library_mode,
        }

    def run(
        self,
        progress: Progress = silent,
        cluster: Hook[Runner] = locally,
    ) -> tuple[dict[str, Any], LeanEvolveError | None]:
        """The receipt's result, and the error that the command ends with, if any."""
        facts, settings = self.facts, self.settings
        text_of = functools.partial(
            whole_text, default=facts["header"], with_answers=facts["with_answers"]
        )
        with (
            recording("bench") as record,
            Pool(self.project, self._request.workers, progress=progress) as pool,
            self.open_run(pool, record, facts, self._shards) as opened,
        ):
            run, mode = opened.run, facts["library_mode"]
            named = facts["library"] and workspace() / facts["library"]
            path = named or run.work / "library.sqlite"

            def library() -> AbstractContextManager[Store | None]:
                return (
                    nullcontext() if settings.pure else library_for_one(path, mode, settings.seed)
                )

            searchable = Store(path) if mode == "keep" and not settings.pure else None
            tooling = open_tools(run, self.project, settings, self.models, searchable, progress)
            with tooling as (tools, client):
                runner = Runner(run, pool, tools, text_of, library, progress)
                with cluster(runner) as warnings:
                    runner.solve_all()
            opened.result["warnings"] += warnings or []
            rows = runner.rows
            stops = Counter(row.stop for row in rows.values() if row.status == "unresolved")
            opened.result["unresolved"] = dict(stops)
            folder = shown(run.folder)
            opened.result["problems"] = [
                {"name": problem.name, "id": problem.id, **row._asdict()}
                | {"file": row.file and f"{folder}/{row.file}"}
                for shard in runner.problems()
                for problem in shard
                for row in [rows[problem.id]]
            ]
            error = _ending(rows, client.failure if client else None, opened)
            opened.seal(Counter(row.status for row in rows.values()), client, error)
        return opened.result, error


def _ending(
    rows: Mapping[str, Row], failure: LeanEvolveError | None, opened: OpenRun
) -> LeanEvolveError | None:
    if any(row.status != "unresolved" for row in rows.values()):
        return None
    if all(row.stop == "statement" for row in rows.values()):
        name, row = next(iter(rows.items()))
        return NoResultError(
            f"No problem could be stated. In {name}, {row.reason}",
            "Pass --project DIR, a built Lake project that has what the problems import.",
        )
    cut_short = next((row.reason for row in rows.values() if row.stop in CUT_SHORT), "")
    return failure or opened.nothing_gained(cut_short)

"""`prove`: search each open declaration, audit each file, record it all, and write back."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core.errors import LeanEvolveError, UsageError, as_known
from leanevolve.core.files import read_bytes, shown
from leanevolve.core.hashing import hash_file
from leanevolve.core.progress import Progress, silent
from leanevolve.core.receipts.goals import ProvePlan, ProveSchedule
from leanevolve.core.receipts.runs import ProvedGoal, ProveResult
from leanevolve.core.run_events import SnapshotTaken
from leanevolve.core.settings import storage
from leanevolve.core.validation import known
from leanevolve.core.values import Json, Result
from leanevolve.kernel.builds import building
from leanevolve.library.store import Store
from leanevolve.project.sources import Sources
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run, path_within, read_start
from leanevolve.runs.snapshot import Snapshot, snapshot
from leanevolve.search.goal_search import Tools
from leanevolve.search.inputs import Input
from leanevolve.strategies.solve import Solver
from leanevolve.workers.pool import Pool
from leanevolve.workflows.apply import apply_run, diff, files_with_proofs, write_audited
from leanevolve.workflows.audit_file import AuditedFile
from leanevolve.workflows.audit_project import ProjectAudit, audit_project, sources_of
from leanevolve.workflows.file_searches import FileSearches, is_chosen
from leanevolve.workflows.inputs import (
    find_inputs,
    first_error,
    list_goals,
    project_for,
    read_files,
    statement_input,
)
from leanevolve.workflows.outcomes import with_next_step
from leanevolve.workflows.runner import Runner
from leanevolve.workflows.search_run import (
    OpenSearch,
    SearchOptions,
    SearchRun,
    record_audit,
    run_project,
    stored_name,
)


@dataclass(frozen=True)
class ProveRequest(SearchOptions):
    paths: Sequence[Path] = ()
    names: Sequence[str] = ()
    statement: str | None = None
    write: bool = False


def _stored_inputs(inputs: Sequence[Input]) -> tuple[Json, dict[str, bytes]]:
    """The `inputs` field of an event, and their files."""
    names = {given: stored_name("inputs", given.source, given.original) for given in inputs}
    listed = [(given.source, name) for given, name in names.items()]
    return {"inputs": listed}, {name: given.original for given, name in names.items()}


def _as_written(goal: ProvedGoal, file: AuditedFile | None) -> Result:
    """An open goal, at the line that it has once the proofs above it are in its file."""
    if not file or goal.status == "proved":
        return goal
    text = file.given.text.replace("\r\n", "\n")
    above = (edit for edit in file.edits if text.count("\n", 0, edit.end) + 1 < goal.line)
    return goal.moved(sum(new.count("\n") - text.count("\n", a, b) for a, b, new in above))


class Proving:
    """Everything is checked, and consent given, before `run` creates or spends anything."""

    def __init__(
        self, request: ProveRequest, progress: Progress = silent, pool: Pool | None = None
    ) -> None:
        """A `pool` decides the project. Either way, `close` closes it."""
        if request.statement is not None and (request.paths or request.write):
            raise UsageError(
                "--statement has no file, so it takes neither a path nor --write.",
                "Leave out one or the other.",
            )
        self._request, folder = request, request.resume
        start = read_start(folder, "prove") if folder else None
        self.names: Sequence[str] = start.names if start else request.names
        self._search = SearchRun("prove", request, start)
        if pool is None:
            project = (
                run_project(folder, request.project, "prove")
                if folder
                else project_for(request.paths, request.project)
            )
            pool = Pool(project, request.workers, progress=progress)
        self.pool = pool
        try:
            self.inputs = self._find_inputs(progress)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.pool.close()

    def _find_inputs(self, progress: Progress) -> list[Input]:
        request = self._request
        if folder := request.resume:
            recorded = Snapshot.latest(folder).taken.inputs
            return [
                Input(source, read_bytes(path_within(folder, name, shown(folder))))
                for source, name in recorded
            ]
        if request.statement is not None:
            return [statement_input(self.pool.project, request.statement)]
        return find_inputs(self.pool, request.paths, progress)

    def ask_consent(self) -> None:
        if self.inputs:
            self._search.consent_to("these goals")

    def plan(self, progress: Progress) -> ProvePlan:
        listed = list_goals(read_files(self.pool, self.inputs, progress))
        names = [goal.name for goal in listed.goals if is_chosen(goal.name, self.names)]
        settings, models, spends = self._search.settings, self._search.models, self._search.spends
        calls = models.caps.max_calls if spends and names else 0
        return ProvePlan(
            goals=tuple(names),
            errors=listed.errors,
            strategy=settings.name,
            schedule=ProveSchedule(
                goals=len(names), seconds_each=settings.seconds(spends), workers=self.pool.size
            ),
            max_model_calls=calls,
            spend_ceiling_usd=models.ceiling(calls) if calls else 0.0,
            model=models.describe(),
            storage={"runs": shown(storage().runs), "library": shown(storage().library)},
            containment=self.pool.sandbox.report(),
        )

    def _contents(self, inputs: Iterable[Input]) -> dict[Path, bytes]:
        return {p: given.original for given in inputs if (p := given.path(self.pool.project))}

    def run(
        self, progress: Progress = silent, solver: Solver | None = None
    ) -> tuple[ProveResult, LeanEvolveError | None]:
        """The receipt's result, and the error that the command ends with, if any."""
        pool, folder, contents = self.pool, self._request.resume, self._contents(self.inputs)
        written = files_with_proofs(folder) if folder else set()
        # A resumed run goes on from the originals of the files that it has written itself.
        originals = {
            p: c for p, c in contents.items() if written and p.is_file() and hash_file(p) in written
        }
        sources = sources_of(pool, self.inputs, contents=contents)

        def make_run() -> Run:
            if folder:
                return self._search.resume(pool, folder, written)
            facts, files = _stored_inputs(self.inputs)
            return self._search.create(pool, sources, facts | {"names": self.names}, files)

        writing = self._request.write and not originals
        with self._search.open(pool, make_run, lambda _: Store(), progress, solver) as opened:
            run = opened.active.run
            runner = Runner(run, pool, opened.tools, opened.solver)
            with building(pool) as builder:
                searched = FileSearches(runner, builder, self.inputs, self.names).run(progress)
                audit = audit_project(pool, searched, sources, writing, progress, originals)
            self._record_changes(run, sources, audit)
            goals = [goal for file in audit.files for goal in self._record(run, file, opened.tools)]
            error = self._ending(opened, runner, audit, goals)
            summary = opened.finish(Counter(g.status for g in goals), error, runner.cut_short)
        diffs = (diff(f.given.label(pool.project), f.given.original, f.edited) for f in audit.files)
        errors = tuple(error for file in audit.read for error in file.errors)
        result = ProveResult(
            **dict(summary), goals=tuple(goals), errors=errors, diff="".join(diffs)
        )
        if not self._request.write:
            return result, error
        try:
            applied, failure = (
                write_audited(pool, audit) if writing else apply_run(pool, run.folder, progress)
            )
        except (LeanEvolveError, OSError) as fault:
            known = as_known(fault)
            again = (
                f"{known.recovery} Then: leanevolve apply --run-dir {shlex.quote(result.run_dir)}"
            )
            return result, type(known)(f"{known.message} No file was changed.", again)
        warnings = (*result.warnings, *(f"not written: {why}" for why in applied.skipped))
        update: Json = {"written": applied.files, "diff": applied.diff, "warnings": warnings}
        changed = {
            f.given.source: f for f in audit.files if f.given.label(pool.project) in applied.files
        }
        update["goals"] = tuple(_as_written(goal, changed.get(goal.source)) for goal in goals)
        return result.model_copy(update=update), failure or error

    def _record_changes(self, run: Run, then: Sources, audit: ProjectAudit) -> None:
        """If the user edited during the run, its results are about the files as they are now."""
        inputs = [file.given for file in audit.files]
        read = {p: c for files in audit.sources.packages.values() for p, c in files.items()}
        now = sources_of(self.pool, inputs, contents=read | self._contents(inputs))
        if inputs != self.inputs or now.changed_since(then):
            facts, files = _stored_inputs(inputs)
            files |= snapshot(now, f"snapshot-{run.length}")
            run.append(SnapshotTaken(provenance=provenance(now), **facts), files)

    def _record(self, run: Run, file: AuditedFile, tools: Tools) -> list[ProvedGoal]:
        given, names = file.given, dict[str, str]()
        if file.edits or file.refutations:
            names = record_audit(run, file, given.source, source=given.source)
        goals = []
        for result in file.results:
            stored = names.get(result.status, "")
            result = result.model_copy(update={"source": given.source, "file": stored})
            result = with_next_step(result, tools)
            run.append(result)
            label = given.source and given.label(self.pool.project)
            audited = stored and shown(run.folder / stored)
            goals.append(known(ProvedGoal, dict(result) | {"file": label, "audited_file": audited}))
        return goals

    def _ending(
        self, opened: OpenSearch, runner: Runner, audit: ProjectAudit, goals: Sequence[Result]
    ) -> LeanEvolveError | None:
        if any(goal.status != "unresolved" for goal in goals):
            return opened.failure
        sources = {goal.source for goal in goals}
        chosen = (file for file in audit.read if not self.names or file.given.source in sources)
        if error := first_error(chosen):
            return error
        stops = [(goal.stop, goal.reason) for goal in goals]
        return opened.nothing_gained(stops, runner.cut_short) if goals else None

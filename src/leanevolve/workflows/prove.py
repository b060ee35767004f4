"""`prove` from end to end: settings, consent, the run, and writing back."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leanevolve.core.errors import (
    LeanEvolveError,
    UsageError,
)
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress, silent
from leanevolve.core.settings import storage
from leanevolve.ledger.recording import recording
from leanevolve.library.store import Store
from leanevolve.runs.record import Run, first_event
from leanevolve.strategies.tools import open_tools
from leanevolve.workers.pool import Pool
from leanevolve.workflows.apply import apply_run, diff, run_project
from leanevolve.workflows.inputs import find_inputs, list_goals, project_for, statement_input
from leanevolve.workflows.journal import stored_name
from leanevolve.workflows.prove_files import File, Prover, is_chosen, recorded_inputs
from leanevolve.workflows.running import CUT_SHORT, Hook, OpenRun, Running, locally


@dataclass(frozen=True)
class ProveRequest:
    paths: Sequence[Path] = ()
    names: Sequence[str] = ()
    statement: str | None = None
    project: Path | None = None
    write: bool = False
    resume: Path | None = None
    workers: int | None = None
    # Values for the `[strategy]` settings, and the fields of the command line's model options.
    strategy: Mapping[str, Any] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)


class Proving(Running):
    """Everything is checked, and consent given, before `run` creates or spends anything."""

    def __init__(self, request: ProveRequest, pool: Pool | None = None) -> None:
        """A `pool` decides the project, and is closed when the run ends."""
        self._request, self._pool = request, pool
        started: dict[str, Any] = {}
        if request.statement is not None and (request.paths or request.write):
            raise UsageError(
                "--statement has no file, so it takes neither a path nor --write.",
                "Leave out one or the other.",
            )
        if request.resume:
            self.project = pool.project if pool else run_project(request.resume, request.project)
            started = first_event(request.resume, "prove").data
            self.inputs = recorded_inputs(request.resume, started)
        else:
            self.project = pool.project if pool else project_for(request.paths, request.project)
            self.inputs = (
                find_inputs(self.project, request.paths)
                if request.statement is None
                else [statement_input(self.project, request.statement)]
            )
        self.names: Sequence[str] = started.get("names", request.names)
        super().__init__("prove", request.strategy, request.model, request.resume, started)

    def ask_consent(self) -> None:
        if self.inputs:
            self.consent_to("these goals")

    def plan(self, progress: Progress) -> dict[str, Any]:
        with Pool(self.project, self._request.workers, progress=progress) as pool:
            listed = list_goals(pool, self.inputs, progress)["goals"]
        names = [goal["name"] for goal in listed if is_chosen(goal["name"], self.names)]
        calls = self.models.caps.max_calls if self.spends and names else 0
        seconds = self.settings.seconds(self.spends)
        return {
            "goals": names,
            "strategy": self.settings.name,
            "schedule": {"goals": len(names), "seconds_each": seconds, "workers": pool.size},
            "max_model_calls": calls,
            "spend_ceiling_usd": self.models.ceiling(calls) if calls else 0.0,
            "model": self.models.describe(),
            "storage": {"runs": shown(storage().runs), "library": shown(storage().library)},
            "containment": pool.sandbox.report(),
        }

    def run(
        self,
        progress: Progress = silent,
        cluster: Hook[Prover] = locally,
    ) -> tuple[dict[str, Any], LeanEvolveError | None]:
        """The receipt's result, and the error that the command ends with, if any."""
        request = self._request
        names = {
            given: stored_name("inputs", given.source, given.original) for given in self.inputs
        }
        facts = {"inputs": [[i.source, name] for i, name in names.items()], "names": self.names}
        originals = {name: given.original for given, name in names.items()}
        with (
            recording("prove") as record,
            self._pool or Pool(self.project, request.workers, progress=progress) as pool,
        ):
            with self.open_run(pool, record, facts, originals) as opened:
                run, result = opened.run, opened.result
                library = None if self.settings.pure else Store()
                tooling = open_tools(
                    run, self.project, self.settings, self.models, library, progress
                )
                with tooling as (tools, client):
                    prover = Prover(run, pool, tools, self.names, progress)
                    with cluster(prover) as warnings:
                        files = prover.prove(self.inputs)
                error = _ending(files, client.failure if client else None, opened)
                result |= self._details(run, files)
                result["warnings"] += warnings or []
                opened.seal(Counter(r.status for f in files for r in f.results), client, error)
            if request.write:
                try:
                    applied = apply_run(pool, run.folder, progress, audited_now=True)
                except LeanEvolveError as failure:
                    return result, failure
                result |= {"written": applied.files, "diff": applied.diff}
                result["warnings"] += [f"not written: {why}" for why in applied.skipped]
        return result, error

    def _details(self, run: Run, files: Sequence[File]) -> dict[str, Any]:
        goals = [
            found.model_dump(mode="json", exclude={"goals", "source", "statement_hash"})
            | {"file": file.given.source and file.given.label(self.project)}
            | {"audited_file": found.file and shown(run.folder / found.file)}
            for file in files
            for found in file.results
        ]
        diffs = (diff(f.given.label(self.project), f.given.original, f.edited) for f in files)
        warnings = [file.error.message for file in files if file.error]
        return {"goals": goals, "diff": "".join(diffs), "written": [], "warnings": warnings}


def _ending(
    files: Sequence[File], failure: LeanEvolveError | None, opened: OpenRun
) -> LeanEvolveError | None:
    results = [found for file in files for found in file.results]
    if any(found.status != "unresolved" for found in results):
        return None
    if broken := next((file.error for file in files if file.error), failure):
        return broken
    if not results:
        return None
    return opened.nothing_gained(next((r.reason for r in results if r.stop in CUT_SHORT), ""))

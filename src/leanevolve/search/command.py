"""`prove` from end to end: settings, consent, the run, and writing back."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leanevolve.core.errors import (
    InterruptError,
    LeanEvolveError,
    NoResultError,
    UsageError,
    ValidationError,
)
from leanevolve.core.files import shown
from leanevolve.core.settings import merge, section, storage
from leanevolve.kernel.build import Progress, silent
from leanevolve.kernel.pool import Pool
from leanevolve.ledger.recording import recording
from leanevolve.library.store import Store
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent
from leanevolve.runs.record import Run, read_events
from leanevolve.runs.verify import set_aside_strays
from leanevolve.search.apply import apply_run, diff, run_project
from leanevolve.search.inputs import find_inputs, list_goals, project_for, statement_input
from leanevolve.search.prove import File, Prover, is_chosen, recorded_inputs, start_run
from leanevolve.search.strategies.settings import StrategySettings
from leanevolve.search.tooling import needs_model, open_tools


@dataclass(frozen=True)
class Request:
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


class Proving:
    """Everything is checked, and consent given, before `run` creates or spends anything."""

    def __init__(self, request: Request) -> None:
        self._request = request
        started: dict[str, Any] = {}
        if request.statement is not None and (request.paths or request.write):
            raise UsageError(
                "--statement has no file, so it takes neither a path nor --write.",
                "Leave out one or the other.",
            )
        if request.resume:
            self.project = run_project(request.resume, request.project)
            started = next(read_events(request.resume)).data
            self.inputs = recorded_inputs(request.resume, started)
        else:
            self.project = project_for(request.paths, request.project)
            self.inputs = (
                find_inputs(self.project, request.paths)
                if request.statement is None
                else [statement_input(self.project, request.statement)]
            )
        self.names: Sequence[str] = started.get("names", request.names)
        given = merge(started.get("settings", {}), request.strategy)
        self.settings = section("strategy", StrategySettings, given)
        self.models = load_models(request.model, recorded=started.get("model"))
        self.spends = needs_model(self.settings, self.models)
        self._consent: dict[str, Any] = {"given": "not_needed"}

    def ask_consent(self) -> None:
        if self.spends and self.inputs:
            self._consent = consent(
                self.models, bool(self._request.model.get("yes")), "these goals"
            )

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
        cluster: Callable[[Prover], AbstractContextManager[object]] = nullcontext,
    ) -> tuple[dict[str, Any], LeanEvolveError | None]:
        """The receipt's result, and the error that the command ends with, if any."""
        request = self._request
        with (
            recording("prove") as record,
            Pool(self.project, request.workers, progress=progress) as pool,
            self._open_run(pool) as run,
        ):
            record(run, self.project)
            result: dict[str, Any] = {"run_dir": shown(run.folder), "consent": self._consent}
            again = f"leanevolve prove --resume '{shown(run.folder)}'"
            try:
                library = None if self.settings.pure else Store()
                opened = open_tools(
                    run, self.project, self.settings, self.models, library, progress
                )
                with opened as (tools, client):
                    prover = Prover(run, pool, tools, self.names, progress)
                    with cluster(prover):
                        files = prover.prove(self.inputs)
            except KeyboardInterrupt:
                pool.close()
                run.finish("interrupted", {})
                raise InterruptError(
                    "Stopped by a signal; nothing is lost.", again, result
                ) from None
            except LeanEvolveError as failure:
                pool.close()
                run.finish("failed", {"error": failure.exit_class.name})
                failure.result = result
                raise
            results = [found for file in files for found in file.results]
            totals = client.totals() if client else None
            summary = {
                "solved": sum(found.status == "proved" for found in results),
                "refuted": sum(found.status == "refuted" for found in results),
                "total": len(results),
                "model_calls": totals.calls if totals else 0,
                "spend_usd": totals.cost_usd if totals else 0.0,
            }
            error = _ending(files, client.failure if client else None, again)
            result |= summary | self._details(run, files) | {"containment": pool.sandbox.report()}
            result["warnings"] += client.warnings if client else []
            result["digest"] = run.finish("no_result" if error else "completed", summary)
            if request.write:
                try:
                    applied = apply_run(pool, run.folder, progress, audited_now=True)
                except LeanEvolveError as failure:
                    return result, failure
                result |= {"written": applied.files, "diff": applied.diff}
                result["warnings"] += [f"not written: {why}" for why in applied.skipped]
        return result, error

    def _open_run(self, pool: Pool) -> Run:
        if folder := self._request.resume:
            recorded = next(read_events(folder)).data["provenance"]["project_fingerprint"]
            if recorded != self.project.fingerprint():
                raise ValidationError(
                    f"The project has changed since {shown(folder)} began, so it cannot go on.",
                    "Run `leanevolve prove` afresh; replies that were paid for are cached.",
                )
            run = Run.resume(folder, "prove")
            set_aside_strays(run)
            return run
        facts = {
            "strategy": self.settings.name,
            "settings": self.settings.model_dump(mode="json"),
            "model": self.models.describe(),
            "consent": self._consent,
        }
        return start_run(pool, self.inputs, self.names, facts)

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
    files: Sequence[File], failure: LeanEvolveError | None, again: str
) -> LeanEvolveError | None:
    results = [found for file in files for found in file.results]
    if any(found.status != "unresolved" for found in results):
        return None
    if broken := next((file.error for file in files if file.error), failure):
        return broken
    if not results:
        return None
    if any(found.stop in ("budget", "provider") for found in results):
        reason = next(found.reason for found in results if found.stop in ("budget", "provider"))
        return NoResultError(f"Nothing was proved or refuted: {reason}", f"{again} --max-usd X")
    return NoResultError(
        "Nothing was proved or refuted.", "Try a longer --timeout, or a model with --model NAME."
    )

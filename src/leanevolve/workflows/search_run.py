"""What `prove` and `bench` do alike: settings, consent, and opening and sealing the run."""

import contextlib
import os
from collections import ChainMap, Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from leanevolve.core.axioms import ALLOWING
from leanevolve.core.errors import ExitClass, LeanEvolveError, NoResultError, ValidationError
from leanevolve.core.files import shown
from leanevolve.core.hashing import sha256
from leanevolve.core.paths import workspace
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.runs import SearchSummary
from leanevolve.core.run_events import FileAudited, RunFinished, RunKind, RunStarted, SessionStarted
from leanevolve.core.settings import merge as merge_settings
from leanevolve.core.settings import section
from leanevolve.core.values import CutShort, Json, Stop, Truth
from leanevolve.ledger.recording import recording
from leanevolve.library.store import Store
from leanevolve.llm.client import Client
from leanevolve.llm.config import load_models
from leanevolve.llm.consent import consent
from leanevolve.llm.exchange import AccessError, ProviderError
from leanevolve.project.lake import Project
from leanevolve.project.sources import Sources
from leanevolve.runs.lifecycle import ActiveRun, active_run
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run, read_start
from leanevolve.runs.snapshot import Snapshot, snapshot
from leanevolve.runs.verify import reopen
from leanevolve.search.goal_search import Tools
from leanevolve.search.settings import StrategySettings
from leanevolve.strategies.solve import Solver, cut_short
from leanevolve.strategies.tools import needs_model, open_tools
from leanevolve.workers.pool import KernelSettings, Pool
from leanevolve.workers.sandbox import containment_warning
from leanevolve.workflows.audit_file import AuditedFile


def stored_name(folder: str, source: str, content: bytes) -> str:
    """The name in a run of one version of a file."""
    name = PurePosixPath(source).name or "statement.lean"
    return f"{folder}/{sha256(content)[:16]}/{name}"


def record_audit(
    run: Run, file: AuditedFile, name: str, source: str = "", subject: str = ""
) -> dict[str, str]:
    """Keep what a replay needs to audit a file again. Returns the stored name for each status."""
    contents = {
        "original": ("inputs", file.given.original),
        "proved": ("proofs", file.edited if file.edits else b""),
        "refuted": ("refutations", file.refutations.encode()),
    }
    names = {
        key: stored_name(folder, name, text) for key, (folder, text) in contents.items() if text
    }
    audited = FileAudited(source=source, subject=subject, withheld=bool(file.withheld), **names)
    run.append(audited, {stored: contents[key][1] for key, stored in names.items()})
    return names


def run_project(folder: Path, given: Path | None, *kinds: RunKind) -> Project:
    """The project that a run was made in, unless another is given."""
    place = read_start(folder, *kinds).project
    recorded = workspace() / place if place else None
    return Project.around_or_bare(given or (recorded if recorded and recorded.is_dir() else None))


@dataclass(frozen=True)
class SearchOptions:
    """What a request for either command may hold."""

    project: Path | None = None
    resume: Path | None = None
    workers: int | None = None
    scheduler: str | None = None
    # Values for the `[strategy]` settings, and the fields of the command line's model options.
    strategy: Mapping[str, Any] = field(default_factory=dict)
    model: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class OpenSearch:
    active: ActiveRun
    tools: Tools
    client: Client | None
    solver: Solver

    def _resumable(self, cause: CutShort) -> LeanEvolveError:
        recovery = f"{cause.recovery} To resume: {self.active.resume_command}"
        exit_class = ExitClass(cause.exit_code)
        if exit_class == ExitClass.NO_RESULT:
            return NoResultError(f"Nothing was proved or refuted: {cause.message}", recovery)
        kind = AccessError if exit_class == ExitClass.MISSING_TOOL else ProviderError
        error = kind(cause.message, recovery)
        error.fatal = bool(self.client and self.client.failure)
        return error

    @property
    def failure(self) -> LeanEvolveError | None:
        """The error of a run that lost its model, whatever it gained before."""
        failure = self.client.failure if self.client else None
        return self._resumable(cut_short(failure)) if failure else None

    def nothing_gained(
        self, stops: Iterable[tuple[Stop, str]], causes: Mapping[int, CutShort]
    ) -> LeanEvolveError:
        """The error of a run that settled no goal, given each goal's stop and reason."""
        reasons = dict(reversed(list(stops)))
        if self.failure:
            return self.failure
        # A fault comes before a cap, since failed calls may be what used the budget.
        for code in (ExitClass.MISSING_TOOL, ExitClass.INFRASTRUCTURE, ExitClass.NO_RESULT):
            if code in causes:
                return self._resumable(causes[code])
        if "search" in reasons and ALLOWING not in reasons["search"]:
            recovery = "Try a longer --timeout, or a stronger model with --model NAME."
            return NoResultError("Nothing was proved or refuted.", recovery)
        reason = reasons.get("search") or next(iter(reasons.values()))
        cause, _, advice = reason.partition(f"; {ALLOWING}")
        advice = advice.partition("; ")[0]
        recovery = f"To allow that, {advice}." if advice else "Resolve that, then run it again."
        return NoResultError(f"Nothing was proved or refuted: {cause}", recovery)

    def finish(
        self,
        statuses: Counter[Truth],
        error: LeanEvolveError | None,
        causes: Mapping[int, CutShort],
    ) -> SearchSummary:
        """What cut a search short becomes a warning, unless it is the `error`."""
        warnings = [*self.solver.warnings, *(self.client.warnings if self.client else ())]
        warnings += (
            f"{cause.message} {self._resumable(cause).recovery}"
            for cause in causes.values()
            if not (error and cause.message in error.message)
        )
        ending: Json = {"outcome": "no_result" if error else "completed"}
        if isinstance(error, ProviderError):
            ending = {"outcome": "failed", "error": error.exit_class.name}
        counts = RunFinished(
            **ending,
            solved=statuses["proved"],
            refuted=statuses["refuted"],
            total=statuses.total(),
        )
        return SearchSummary(
            **dict(self.active.finish(counts)),
            **counts.model_dump(include={"solved", "refuted", "total"}),
            warnings=tuple(warnings),
        )


class SearchRun:
    """The settings and models of a new run or, with `start`, of the run that is resumed."""

    def __init__(self, kind: RunKind, options: SearchOptions, start: RunStarted | None) -> None:
        self._kind, self._options = kind, options
        self._consent: Json = {"given": "not_needed"}
        given = merge_settings(start.settings if start else {}, options.strategy)
        self.settings = section("strategy", StrategySettings, given)
        self.models = load_models(options.model, recorded=start.model if start else None)
        self.spends = needs_model(self.settings, self.models)

    def consent_to(self, what: str) -> None:
        if self.spends:
            warning = containment_warning(section("kernel", KernelSettings).sandbox_prefix)
            self._consent = consent(
                self.models, bool(self._options.model.get("yes")), what, warning
            )

    def create(self, pool: Pool, sources: Sources, facts: Json, files: Mapping[str, bytes]) -> Run:
        """`facts` are the fields of `RunStarted` that belong to this kind of run."""
        project = pool.project
        start = RunStarted(
            kind=self._kind,
            strategy=self.settings.name,
            preset=self.settings.preset,
            settings=self.settings.model_dump(mode="json"),
            model=self.models.describe(),
            consent=self._consent,
            containment=pool.sandbox.report(),
            provenance=provenance(sources),
            allowed_axioms=pool.settings.allowed_axioms,
            project="" if project.is_bare else os.path.relpath(project.root, workspace()),
            **facts,
        )
        # Not a new dict: `files` may read each content only when it is asked for.
        return Run.create(start, ChainMap(snapshot(sources), files))  # type: ignore[arg-type]

    def resume(self, pool: Pool, folder: Path, written: Container[str] = ()) -> Run:
        """`written` are the hashes of the files that the run itself gives, with their proofs."""
        for changed in Snapshot.latest(folder).changes_in(pool.project, written):
            raise ValidationError(
                f"The project has changed since {shown(folder)} began: {changed}.",
                f"Run `leanevolve {self._kind}` afresh; replies that were paid for are cached.",
            )
        return reopen(folder, self._kind)

    @contextlib.contextmanager
    def _solver(self, pool: Pool, solver: Solver, progress: Progress) -> Iterator[Solver]:
        if self._options.scheduler is None:
            yield solver
            return
        # Without a cluster, nothing of Dask is imported.
        from leanevolve.cluster.remote import remote_solver

        with remote_solver(self._options.scheduler, pool.project, self.spends, progress) as remote:
            yield remote

    @contextlib.contextmanager
    def open(
        self,
        pool: Pool,
        make_run: Callable[[], Run],
        library: Callable[[Run], Store | None],
        progress: Progress,
        solver: Solver | None = None,
    ) -> Iterator[OpenSearch]:
        """The ledger and the scheduler are reached before the run is made."""
        pool.project.runner.progress = progress
        session = SessionStarted(consent=self._consent, containment=pool.sandbox.report())
        with (
            recording(self._kind) as record,
            self._solver(pool, solver or Solver(), progress) as chosen,
            active_run(make_run(), session, pool) as active,
        ):
            run = active.run
            record(run, pool.project)
            schemas = None if self.settings.pure else library(run)
            with open_tools(run, pool.project, self.settings, self.models, schemas) as (
                tools,
                client,
            ):
                yield OpenSearch(active, tools, client, chosen)

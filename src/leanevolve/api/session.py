"""One project's warm Lean workers, behind the calls that take a goal from open to proved."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from leanevolve.api.answers import Checked, Lemma, Lemmas, Listing, Proved, Shown, Trials, Written
from leanevolve.api.drafts import DeclarationDraft
from leanevolve.api.jobs import Job, Lease
from leanevolve.api.open_files import Files, Where, confined, only_goal
from leanevolve.api.project_watcher import ProjectWatcher
from leanevolve.api.proving import Runs
from leanevolve.core.errors import NoResultError, UsageError, ValidationError, from_os_error
from leanevolve.core.progress import Progress
from leanevolve.core.settings import storage
from leanevolve.project.lake import UNLISTED_MODULE, Project
from leanevolve.workflows.apply import apply_run
from leanevolve.workflows.prove import ProveRequest

if TYPE_CHECKING:
    from leanevolve.library.retriever import Retriever

MAX_TACTICS = 64
MAX_TACTIC_SECONDS = 120
MAX_HITS = 100
# How long `close` lets cancelled calls finish their records.
CLOSE_SECONDS = 1.5


def _within(name: str, value: float, most: float) -> None:
    if not 0 < value <= most:
        raise UsageError(f"{name} must be above 0 and at most {most}.", f"Change {name.lower()}.")


class Session:
    """Check and prove in one Lake project, by default the one around the current folder.

    Threads may share it. Every call sees the files as they are saved now, and only `apply` changes
    them. A `goal` is a declaration's name or a goal's id, and paths start at the project's root.
    `model` holds the command line's model options; without it, no model is ever called.
    """

    def __init__(
        self,
        project: Where | None = None,
        *,
        workers: int | None = None,
        model: Mapping[str, Any] | None = None,
    ) -> None:
        self._project = Project.around_or_bare(Path(project) if project else None)
        self._workers = workers
        self._files = Files(self._project)
        self._runs = Runs(model)
        self.root = self._files.root
        self._watcher: ProjectWatcher | None = None
        self._retrievers: dict[object, Retriever] = {}
        self._opening, self._indexing, self._writing = (threading.Lock() for _ in range(3))
        self._jobs: list[Job] = []
        self._changed = threading.Condition()
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancel the calls in flight and end the workers."""
        self._closed = True
        for job in list(self._jobs):
            job.cancel()
        if self._watcher:
            self._watcher.pool.close()
        with self._changed:
            self._changed.wait_for(lambda: not self._jobs, CLOSE_SECONDS)

    def _current(self, progress: Progress) -> ProjectWatcher:
        with self._opening:
            if not self._closed and (self._watcher is None or self._watcher.configuration.changed):
                if self._watcher:
                    self._watcher.pool.close()
                progress("Opening the project")
                self._watcher = ProjectWatcher(self._project.root, self._workers, progress)
            if self._closed or self._watcher is None:
                raise UsageError("The session is closed.", "Open another.")
            self._watcher.refresh()
            return self._watcher

    @contextlib.contextmanager
    def _call(self, job: Job | None) -> Iterator[tuple[ProjectWatcher, Lease, Job]]:
        job = job or Job()
        self._jobs.append(job)
        try:
            watcher = self._current(job.progress)
            with Lease(watcher.pool) as lease, job.stopping(lease.close):
                yield watcher, lease, job
        except OSError as failure:
            raise from_os_error(failure) from None
        finally:
            with self._changed:
                self._jobs.remove(job)
                self._changed.notify_all()

    def goals(self, *paths: Where, job: Job | None = None) -> Listing:
        """The declarations with a `sorry` in these files and folders, or in the whole project."""
        with self._call(job) as (watcher, lease, job):
            sources = [given.source for given in self._files.inputs(lease, paths)]
            drafts, errors = self._files.read_all(watcher, lease, sources, job.progress)
            return Listing(goals=tuple(draft.listed() for draft in drafts), errors=tuple(errors))

    def show(self, goal: str, *, file: Where | None = None, job: Job | None = None) -> Shown:
        """A declaration, the steps checked so far, and the goals that they leave."""
        with self._call(job) as (watcher, lease, job):
            return self._files.find(watcher, lease, goal, file, job.progress)[0].shown(lease)

    def check(
        self,
        goal: str,
        proof: str,
        *,
        helpers: str = "",
        file: Where | None = None,
        job: Job | None = None,
    ) -> Checked:
        """Have the kernel check a tactic block, which may leave goals, and keep it if it holds."""
        with self._call(job) as (watcher, lease, job):
            draft, named = self._files.find(watcher, lease, goal, file, job.progress)
            return draft.check(lease, only_goal(draft, named), proof, helpers)

    def try_tactics(
        self,
        goal: str,
        tactics: Sequence[str],
        *,
        seconds: float = 5,
        file: Where | None = None,
        job: Job | None = None,
    ) -> Trials:
        """Run each tactic on the goal for at most `seconds`. Nothing is judged or kept."""
        _within("The number of tactics", len(tactics), MAX_TACTICS)
        _within("The time for a tactic", seconds, MAX_TACTIC_SECONDS)
        with self._call(job) as (watcher, lease, job):
            draft, named = self._files.find(watcher, lease, goal, file, job.progress)
            trials = draft.try_each(lease, only_goal(draft, named), tactics, seconds)
            return Trials(trials=tuple(trials))

    def search(
        self,
        query: str = "",
        *,
        goal: str | None = None,
        k: int = 16,
        file: Where | None = None,
        job: Job | None = None,
    ) -> Lemmas:
        """Lemmas for words, a formula or a name. With a goal: those that it can use."""
        _within("The number of lemmas", k, MAX_HITS)
        if not (query.strip() or goal):
            raise UsageError("There is nothing to search for.", "Give a query or a goal.")
        with self._call(job) as (watcher, lease, job):
            if not goal:
                hits = self._retriever(watcher, None, job.progress).search(query, k)
            else:
                draft, named = self._files.find(watcher, lease, goal, file, job.progress)
                query = query.strip() or only_goal(draft, named).state
                module, line = draft.workbench.source.setup["name"], draft.declaration.line
                hits = self._retriever_at(watcher, draft, job.progress).search(query, k + MAX_HITS)
                hits = [hit for hit in hits if hit.module != module or hit.line < line][:k]
            fields = Lemma.model_fields
            return Lemmas(hits=tuple(Lemma(**{f: getattr(hit, f) for f in fields}) for hit in hits))

    def _retriever_at(
        self, watcher: ProjectWatcher, draft: DeclarationDraft, progress: Progress
    ) -> Retriever:
        source = draft.workbench.source
        # A module that builds offers its own lemmas too.
        if source.setup["name"] != UNLISTED_MODULE and not draft.workbench.errors:
            with contextlib.suppress(ValidationError):
                return self._retriever(watcher, (source.setup["name"],), progress)
        return self._retriever(watcher, tuple(source.modules), progress)

    def _retriever(
        self, watcher: ProjectWatcher, modules: tuple[str, ...] | None, progress: Progress
    ) -> Retriever:
        from leanevolve.library.retriever import Retriever

        key = (watcher, watcher.edition, modules)
        with self._indexing:
            if key not in self._retrievers:
                self._retrievers = {key: Retriever(watcher.project, modules, progress)}
            return self._retrievers[key]

    def prove(
        self,
        *goals: str,
        paths: Sequence[Where] = (),
        statement: str | None = None,
        timeout: float | None = None,
        strategy: str | None = None,
        job: Job | None = None,
    ) -> Proved:
        """Search for proofs or counterexamples, from the steps checked so far, and audit them.

        It takes the named goals, or else all under `paths`, or a `statement` given as text.
        """
        if statement is not None and (goals or paths):
            raise UsageError("A statement takes no goals or paths.", "Leave out one or the other.")
        with self._call(job) as (watcher, lease, job):
            if goals and not paths:
                found = [self._files.find(watcher, lease, g, None, job.progress)[0] for g in goals]
                goals, paths = tuple(d.name for d in found), [d.given.source for d in found]
            inputs = self._files.inputs(lease, paths) if statement is None else []
            drafts, errors = self._files.read_all(
                watcher, lease, [i.source for i in inputs], job.progress
            )
            files = list(dict.fromkeys(self.root / draft.given.source for draft in drafts))
            if not files and statement is None:
                return Proved(warnings=("There is no `sorry` in those files.", *errors))
            settings = {"name": strategy, "timeout": timeout}
            request = ProveRequest(paths=files, names=goals, statement=statement, strategy=settings)
            return self._runs.prove(lease, request, self._files.drafts(), job)

    def audit(self, *goals: str, file: Where | None = None, job: Job | None = None) -> Proved:
        """Audit the checked steps of these declarations, and of the open lemmas that they use."""
        with self._call(job) as (watcher, lease, job):
            drafts = [self._files.find(watcher, lease, g, file, job.progress)[0] for g in goals]
            begun = [draft for draft in self._files.drafts() if draft.begun]
            if not drafts or not all(draft.begun for draft in drafts):
                name = next((draft.name for draft in drafts if not draft.begun), "any goal given")
                raise UsageError(
                    f"No proof of {name} has been checked, so there is nothing to audit.",
                    "Check a proof first, or run the prover, which audits what it finds.",
                )
            for draft in drafts:
                needed = draft.waits_on
                drafts += [d for d in begun if d.declaration.id in needed and d not in drafts]
            files = [confined(self.root, draft.given.source) for draft in drafts]
            request = ProveRequest(paths=files, names=[draft.name for draft in drafts])
            return self._runs.audit(lease, request, drafts, job)

    def apply(self, run_dir: Where, *, job: Job | None = None) -> Written:
        """Audit a run's proofs against the files as they are now, and write those that hold."""
        with self._call(job) as (_, lease, job), self._writing:
            folder, runs = Path(run_dir), storage().runs.resolve()
            if not folder.resolve().is_relative_to(runs):
                folder = confined(self.root, run_dir)
            applied, error = apply_run(
                lease, folder, job.progress, lambda s: confined(self.root, s)
            )
            if error and not (applied.files or isinstance(error, NoResultError)):
                raise error
            files = (Path(name).resolve().relative_to(self.root) for name in applied.files)
            return Written(
                files=tuple(file.as_posix() for file in files),
                skipped=tuple(applied.skipped),
                diff=applied.diff,
                rung=applied.rung,
            )

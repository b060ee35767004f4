"""A `prove` run: search each open declaration, audit each file, and record all of it."""

import contextlib
import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor as cancelling_threads
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leanevolve.core.declarations import Declaration
from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import read_bytes
from leanevolve.core.progress import Progress
from leanevolve.core.validation import suggestion
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.kernel.workbench import Workbench
from leanevolve.runs.record import Run, read_events
from leanevolve.runs.snapshot import restored
from leanevolve.search.editing import Settled, as_saved
from leanevolve.search.goal_search import CHECK_SECONDS, GoalSearch, Tools
from leanevolve.search.helpers import answers_to
from leanevolve.strategies.solve import blank_result, solve
from leanevolve.strategies.tools import Settle, searches_per_worker
from leanevolve.workers.pool import Pool
from leanevolve.workflows.conclude import Conclusion, conclude, rechecked
from leanevolve.workflows.inputs import Input
from leanevolve.workflows.journal import record_conclusion
from leanevolve.workflows.replay.searches import stage
from leanevolve.workflows.running import CUT_SHORT
from leanevolve.workflows.schedule import Lemmas, Schedule, Task

# On a cluster, this many goals are out at once or waiting for a worker.
REMOTE_SEARCHES = 256


def recorded_inputs(folder: Path, started: Mapping[str, Any]) -> list[Input]:
    return [Input(source, read_bytes(folder / name)) for source, name in started["inputs"]]


def is_chosen(full_name: str, names: Sequence[str]) -> bool:
    return not names or any(answers_to(full_name, name) for name in names)


@dataclass
class File:
    given: Input
    workbench: Workbench | None = None
    settled: list[Settled] = field(default_factory=list)
    conclusion: Conclusion = field(default_factory=Conclusion)
    results: list[Result] = field(default_factory=list)
    error: ValidationError | None = None

    @property
    def edited(self) -> bytes:
        return as_saved(self.given.original, self.conclusion.edits)


class Prover:
    def __init__(
        self, run: Run, pool: Pool, tools: Tools, names: Sequence[str], progress: Progress
    ) -> None:
        self._run, self.pool, self.tools = run, pool, tools
        self._names, self._progress = names, progress
        self._lemmas = Lemmas()
        self._tally: Counter[str] = Counter()
        self._seen: list[str] = []
        self._mutex = threading.Lock()
        self._earlier = {
            (event.data["source"], event.data["result"]["name"]): event.data
            for event in read_events(run.folder)
            # A search that a cap or the provider cut short gets another try.
            if event.kind == "settled" and event.data["result"]["stop"] not in CUT_SHORT
        }
        self.solve: Settle = solve
        self._files_at_once, self._threads = pool.size, pool.size * searches_per_worker(tools)

    def scale_out(self, remote: Settle, slots: Callable[[], int]) -> None:
        self.solve = remote
        self._files_at_once = self._threads = REMOTE_SEARCHES

    def prove(self, inputs: Sequence[Input]) -> list[File]:
        files = [File(given) for given in inputs]
        self._tally["unread"] = len(files)
        openers = (functools.partial(self._open, file) for file in files)
        Schedule(openers, self._files_at_once).run(self._threads)
        for name in self._names:
            if not any(answers_to(seen, name) for seen in self._seen):
                raise UsageError(
                    f'No open declaration is named "{name}"{suggestion(name, self._seen)}.',
                    "`leanevolve goals` lists them.",
                )
        self._audit(files)
        for file in files:
            file.results = record_conclusion(self._run, file.given, file.conclusion)
        return files

    def _report(self, **changes: int) -> None:
        with self._mutex:
            self._tally.update(changes)
            t = self._tally
            unread = f", {t['unread']} files to read" if t["unread"] else ""
            spend = f", ${self.tools.model.totals().cost_usd:.2f}" if self.tools.model else ""
            self._progress(
                f"Searched {t['done']} of {t['goals']} goals{unread}: "
                f"{t['closed']} with a proof, {t['false']} false{spend}"
            )

    def _open(self, file: File) -> list[Task]:
        try:
            file.workbench = workbench = file.given.open(self.pool)
        except ValidationError as error:
            file.error = error
            self._report(unread=-1)
            return []
        self._seen += [declaration.name for declaration in workbench.declarations]
        chosen = [found for found in workbench.declarations if is_chosen(found.name, self._names)]
        if workbench.errors and (chosen or not workbench.declarations):
            label = file.given.label(self.pool.project)
            reason = f"{label} has an error, so it cannot be audited: {workbench.errors[0]}"
            file.error = ValidationError(
                reason, f"Fix that error in {label}, or put `sorry` there."
            )
            for found in chosen:
                result = blank_result(workbench, found).model_copy(
                    update={"stop": "statement", "reason": reason}
                )
                file.settled.append((found, UnauditedProof(result=result)))
            chosen = []
        self._report(unread=-1, goals=len(chosen))
        return [functools.partial(self._settle, file, workbench, found) for found in chosen]

    def _settle(self, file: File, workbench: Workbench, declaration: Declaration) -> None:
        usable, closed = self._lemmas.begin(declaration.name), False
        try:
            if earlier := self._earlier.get((file.given.source, declaration.name)):
                settlement = UnauditedProof(
                    **{key: earlier[key] for key in UnauditedProof.model_fields}
                )
                [(_, settlement)] = rechecked(workbench, [settlement], CHECK_SECONDS[0])
            else:
                search = GoalSearch(workbench, declaration.name, self.tools)
                search.grant(usable)
                settlement = self.solve(search, declaration, self._lemmas.closed_among)
                self._run.append(
                    "settled", {"source": file.given.source, **settlement.model_dump(mode="json")}
                )
            file.settled.append((declaration, settlement))
            closed = settlement.complete
        finally:
            self._lemmas.end(declaration.name, closed)
        self._report(done=1, closed=closed, false=bool(settlement.disproof))

    def _audit(self, files: Sequence[File]) -> None:
        """Audit each file. One that uses what another has just proved is audited in a copy."""
        for file in files:
            file.settled.sort(key=lambda item: item[0].keyword)
        hoped = {s.result.name for file in files for _, s in file.settled if s.complete}
        self._conclude(files, self.pool, hoped)
        proved = _proved(files)
        while waiting := [file for file in files if _waits_only_on(file, proved)]:
            with self._staged([file for file in files if file.conclusion.edits]) as pool:
                self._conclude(waiting, pool, hoped)
            if proved == (proved := _proved(files)):
                break
        # What was kept in the hope of a lemma that did not come must go.
        self._conclude(
            [file for file in files if _needs_more_than(file, proved)], self.pool, proved
        )

    def _conclude(self, files: Sequence[File], pool: Pool, elsewhere: set[str]) -> None:
        def audit(file: File) -> None:
            if file.workbench and file.settled:
                self._progress(f"Auditing {file.given.label(self.pool.project)}")
                workbench = file.workbench if pool is self.pool else file.given.open(pool)
                now = {declaration.name: declaration for declaration in workbench.declarations}
                settled = [(now[declaration.name], found) for declaration, found in file.settled]
                file.conclusion = conclude(workbench, settled, elsewhere - now.keys())

        with cancelling_threads(pool.size) as threads:
            list(threads.map(audit, files))

    @contextlib.contextmanager
    def _staged(self, files: Sequence[File]) -> Iterator[Pool]:
        with restored(self._run.folder, self.pool.project.root, self._progress) as project:
            stage(project, {file.given.source: file.edited for file in files})
            with Pool(project, self.pool.size) as pool:
                yield pool


def _proved(files: Sequence[File]) -> set[str]:
    return {r.name for file in files for r in file.conclusion.results if r.status == "proved"}


def _waits_only_on(file: File, proved: set[str]) -> bool:
    complete = {found.result.name for found in file.conclusion.kept if found.complete}
    waiting = (r for r in file.conclusion.results if r.stop == "waits" and r.name in complete)
    return any(proved.issuperset(result.depends_on) for result in waiting)


def _needs_more_than(file: File, proved: set[str]) -> bool:
    fills = (fill for settlement in file.conclusion.kept for fill in settlement.fills)
    return any(not proved.issuperset(fill.waits_on) for fill in fills)

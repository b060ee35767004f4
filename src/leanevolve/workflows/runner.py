"""Running the searches of a `prove` or `bench` run, on this machine's workers or on a cluster."""

import threading
from collections.abc import Callable, Collection, Container, Hashable, Iterable

from leanevolve.core.progress import Progress
from leanevolve.core.run_events import SearchEnded
from leanevolve.core.runner import Task, run_tasks
from leanevolve.core.values import UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.runs.record import Run, read_events
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.unaudited import rechecked
from leanevolve.strategies.solve import Solver
from leanevolve.strategies.tools import searches_per_worker
from leanevolve.workers.pool import Pool

# Stops that say nothing about the goal. A resumed run tries such a goal again.
CUT_SHORT = ("budget", "provider")


class OpenLemmas:
    """Which of the user's open lemmas this run has closed, or is still working on."""

    def __init__(self) -> None:
        self._closed: set[str] = set()
        self._running: set[str] = set()
        self._changed = threading.Condition()

    def begin(self, lemma: str) -> set[str]:
        """The lemmas that the search for this one may try to build on."""
        with self._changed:
            usable = self._closed | self._running
            self._running.add(lemma)
            return usable

    def end(self, lemma: str, closed: bool) -> None:
        with self._changed:
            self._running.discard(lemma)
            self._closed.update([lemma] if closed else [])
            self._changed.notify_all()

    def closed_among(self, lemmas: Collection[str]) -> set[str]:
        """Waits until none of them is being worked on."""
        with self._changed:
            self._changed.wait_for(lambda: self._running.isdisjoint(lemmas))
            return self._closed.intersection(lemmas)


class Runner:
    """`finished` names the subjects that need no search after a resume."""

    def __init__(
        self, run: Run, pool: Pool, tools: Tools, solver: Solver, finished: Container[str] = ()
    ) -> None:
        self.run, self.pool, self.tools, self._solver = run, pool, tools, solver
        self._earlier = {
            (ended.source, ended.subject or ended.result.name): ended.proof
            for ended in SearchEnded.among(read_events(run.folder))
            if ended.result.stop not in (*CUT_SHORT, "axioms") and ended.subject not in finished
        }

    def run_all(
        self, tasks: Iterable[tuple[Hashable, Task]], status: Callable[[], str], progress: Progress
    ) -> None:
        """Tasks of one group share their imports. `status` describes how far they are."""
        size, remote, model = self.pool.size, self._solver.remote_slots, self.tools.model

        def tick() -> None:
            # While Lake runs, it reports its own progress.
            if not self.pool.project.runner.mutex.locked():
                progress(status() + (f", ${model.totals().cost_usd:.2f}" if model else ""))

        tick()
        if remote:
            # The extra ones are being read or audited here.
            run_tasks(tasks, lambda: remote() + size, tick=tick)
        else:
            # With more groups in flight than workers, each check would import afresh.
            run_tasks(tasks, lambda: size * searches_per_worker(model is not None), size, tick)

    def solve(
        self, search: GoalSearch, declaration: Declaration, source: str, lemmas: OpenLemmas
    ) -> UnauditedProof:
        """Search the declaration, unless what was found for it before a resume still holds."""
        search.grant(lemmas.begin(declaration.id))
        found = None
        try:
            if earlier := self._earlier.pop((source, search.subject), None):
                found = rechecked(search.workbench, declaration, earlier)
            if not (found and earlier and found.found == earlier.found):
                found = self._solver.solve(search, declaration, lemmas.closed_among)
                search.record(SearchEnded(**dict(found), source=source))
            return found
        finally:
            lemmas.end(declaration.id, bool(found and found.complete))

"""Running the searches of a `prove` or `bench` run, on this machine's workers or on a cluster."""

import functools
import itertools
import threading
from collections.abc import Callable, Collection, Container, Hashable, Iterable
from dataclasses import replace

from leanevolve.core.progress import Progress
from leanevolve.core.run_events import SearchEnded
from leanevolve.core.runner import Task, run_tasks
from leanevolve.core.values import CutShort, UnauditedProof
from leanevolve.kernel.declarations import Declaration
from leanevolve.runs.record import Run, read_events
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.rounds import CheckpointFolder, PausedError, Round
from leanevolve.search.unaudited import rechecked
from leanevolve.strategies.solve import Solver
from leanevolve.strategies.tools import searches_per_worker
from leanevolve.syntax.names import unqualified
from leanevolve.workers.pool import Pool
from leanevolve.workflows.pacing import Backlog

# Stops that say nothing about the goal. A resumed run tries such a goal again.
CUT_SHORT = ("budget", "provider")


class OpenLemmas:
    """Which of the user's open lemmas this run has closed, or is still working on."""

    def __init__(self) -> None:
        self._closed: set[str] = set()
        # In the order in which their searches began. One waits only for those before it.
        self._unfinished: dict[str, None] = {}
        self._changed = threading.Condition()

    @property
    def unfinished(self) -> list[str]:
        """A round must start them in this order, or a search could wait for one with no thread."""
        with self._changed:
            return list(self._unfinished)

    def begin(self, lemma: str) -> set[str]:
        """The lemmas that the search for this one may try to build on."""
        with self._changed:
            self._unfinished.setdefault(lemma)
            return self._closed.union(itertools.takewhile(lemma.__ne__, self._unfinished))

    def end(self, lemma: str, closed: bool) -> None:
        with self._changed:
            self._unfinished.pop(lemma, None)
            self._closed.update([lemma] if closed else [])
            self._changed.notify_all()

    def closed_among(self, lemmas: Collection[str], in_last_round: bool) -> set[str]:
        """Waits until all have ended: in the last round by blocking, and before it by pausing."""
        with self._changed:
            while not self._unfinished.keys().isdisjoint(lemmas):
                if not in_last_round:
                    raise PausedError
                self._changed.wait()
            return self._closed.intersection(lemmas)


def _withheld(search: GoalSearch, lemmas: OpenLemmas) -> set[str]:
    """The lemmas that a search must do without in this round.

    A goal that the built-in prover got from a lemma has had no turn of its own. It gets some
    while the lemma is still open, since a hard lemma could use up the budget.
    """
    saved = search.round.checkpoint
    if not saved or saved.slowest_reply is not None:
        return set()
    pending = set(search.usable.intersection(lemmas.unfinished))
    return pending if any(pending.intersection(step.waits_on) for step in saved.steps) else set()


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
        self._checkpoints = CheckpointFolder(run.work / "checkpoints", tools.settings.name)
        self._rounds = tools.settings.rounds(tools.model is not None)
        self.round, self._is_over = 0, True
        # By exit code, the first error that cut a search short.
        self.cut_short: dict[int, CutShort] = {}

    @property
    def _in_last_round(self) -> bool:
        return self.round == self._rounds - 1

    def run_all(
        self,
        tasks: Callable[[], Iterable[tuple[Hashable, Task]]],
        status: Callable[[], str],
        progress: Progress,
    ) -> None:
        """Run the `tasks` of one round after another, until no search is paused.

        Tasks of one group share their imports. `status` describes how far they are.
        """
        size, remote, model = self.pool.size, self._solver.remote_slots, self.tools.model
        slots = size * searches_per_worker(model is not None)

        def tick() -> None:
            # While Lake runs, it reports its own progress.
            if not self.pool.project.runner.mutex.locked():
                spend = f", ${model.totals().cost_usd:.2f}" if model else ""
                rounds = f", round {self.round + 1} of {self._rounds}" if self.round else ""
                progress(status() + spend + rounds)

        for number in range(self._rounds):
            self.round, self._is_over = number, True
            tick()
            if remote:
                # The extra ones are being read or audited here.
                run_tasks(tasks(), lambda: remote() + size, tick=tick)
            else:
                # With more groups in flight than workers, each check would import afresh.
                run_tasks(tasks(), lambda: slots, size, tick)
            if self._is_over:
                return

    @property
    def gives_short_tries(self) -> bool:
        """Whether it goes over its goals more than once, with no model."""
        return self._rounds > 1 and self.tools.model is None

    def sits_out(self, source: str, subject: str) -> bool:
        """Whether a search had its part of this round before a resume. If so, it stays paused."""
        saved = None if self._in_last_round else self._checkpoints.read(source, subject)
        if saved and saved.round > self.round and (source, subject) not in self._earlier:
            self._is_over = False
            return True
        return False

    def solve(
        self,
        search: GoalSearch,
        declaration: Declaration,
        source: str,
        lemmas: OpenLemmas,
        backlog: Backlog,
    ) -> UnauditedProof | None:
        """Give the declaration its part of this round. `None` if it goes on in the next."""
        search.grant(lemmas.begin(declaration.id))
        try:
            found = self._found_earlier(search, declaration, source)
            search.round = Round(self.round, not self._may_pause(backlog))
            found = found or self._search(search, declaration, source, lemmas)
        except PausedError:
            self._is_over = False
            return None
        except BaseException:
            lemmas.end(declaration.id, False)
            raise
        lemmas.end(declaration.id, found.complete)
        return found

    def _may_pause(self, backlog: Backlog) -> bool:
        """With a model, a pause also keeps the spending fair, so it is always worth its price."""
        workers = remote() if (remote := self._solver.remote_slots) else self.pool.size
        gains = self.tools.model or backlog.gains_by_pause(self.round, workers, self.tools.timeout)
        return bool(gains) and not self._in_last_round

    def _found_earlier(
        self, search: GoalSearch, declaration: Declaration, source: str
    ) -> UnauditedProof | None:
        """What was found before a resume, if it still holds."""
        earlier = self._earlier.pop((source, search.subject), None)
        if not earlier:
            return None
        # The lemma that it waited on may have been cut short, and be proved this time.
        usable = set(map(unqualified, search.usable))
        if earlier.result.stop == "waits" and usable.issuperset(earlier.result.depends_on):
            return None
        found = rechecked(search.workbench, declaration, earlier)
        return found if found.found == earlier.found else None

    def _search(
        self, search: GoalSearch, declaration: Declaration, source: str, lemmas: OpenLemmas
    ) -> UnauditedProof:
        key, is_last = (source, search.subject), self._in_last_round
        if self.sits_out(*key):
            raise PausedError
        store = functools.partial(self._checkpoints.write, *key)
        search.round = replace(search.round, checkpoint=self._checkpoints.read(*key), store=store)
        withheld = set() if search.round.is_last else _withheld(search, lemmas)
        search.grant(search.usable - withheld)
        try:
            found = self._solver.solve(
                search, declaration, lambda names: lemmas.closed_among(names, is_last)
            )
            if withheld and not found.found:
                raise PausedError
        except PausedError:
            if saved := search.round.checkpoint:
                store(saved.model_copy(update={"round": self.round + 1}))
            raise
        search.record(SearchEnded(**dict(found), source=source))
        if found.cut_short:
            self.cut_short.setdefault(found.cut_short.exit_code, found.cut_short)
        if found.result.stop not in (*CUT_SHORT, "waits"):
            self._checkpoints.remove(*key)
        return found

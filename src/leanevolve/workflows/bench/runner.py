"""A `bench` run: each problem is posed, searched, audited and recorded on its own."""

import math
import re
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

from leanevolve.core.errors import InfrastructureError, InterruptError
from leanevolve.core.hashing import hash_json
from leanevolve.core.progress import Progress
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.library.store import Store
from leanevolve.runs.record import Run, read_events
from leanevolve.search.goal_search import CHECK_SECONDS, Tools
from leanevolve.strategies.solve import solve
from leanevolve.strategies.tools import Settle, searches_per_worker, warm_search
from leanevolve.workers.pool import Pool
from leanevolve.workflows.bench.load_problem import (
    LoadedProblem,
    ProblemLoader,
    UnusableProblemError,
    imports_of,
)
from leanevolve.workflows.bench.problems import Problem, recorded_shards
from leanevolve.workflows.bench.standalone import standalone
from leanevolve.workflows.conclude import rechecked
from leanevolve.workflows.journal import stored_name
from leanevolve.workflows.running import CUT_SHORT

MAX_THREADS = 4096
# The reasons of 50,000 results are held for the receipt. The record has them whole.
MAX_REASON = 300
_ABSOLUTE_FOLDERS = re.compile(r"(?<![\w:/.)\]])/(?:[\w.@+-]+/)+")

type Imports = tuple[str, ...]


class Row(NamedTuple):
    """What the receipt says of a problem."""

    status: str
    stop: str
    reason: str
    file: str
    seconds: float

    @classmethod
    def of(cls, result: dict[str, Any]) -> "Row":
        # Many problems end alike, and then share one string.
        texts = (result[key][:MAX_REASON] for key in ("status", "stop", "reason"))
        status, stop, reason = map(sys.intern, texts)
        return cls(status, stop, reason, result["file"], result["seconds"])


class Runner:
    def __init__(
        self,
        run: Run,
        pool: Pool,
        tools: Tools,
        text_of: Callable[[Problem], str],
        library: Callable[[], AbstractContextManager[Store | None]],
        progress: Progress,
    ) -> None:
        self._run, self.pool, self.tools = run, pool, replace(tools, record=self._record)
        self._text_of, self._library, self._progress = text_of, library, progress
        self._started = next(read_events(run.folder))
        self.rows: dict[str, Row] = {}
        # Searches that had ended, but had no audit yet, when the run was stopped.
        self._unaudited: dict[str, UnauditedProof] = {}
        for event in read_events(run.folder):
            if event.kind == "settled":
                self._unaudited[event.data["subject"]] = UnauditedProof(**event.data["settlement"])
            elif event.kind == "result":
                self._unaudited.pop(event.data["name"], None)
                if event.data["stop"] not in (*CUT_SHORT, "audit"):
                    self.rows[event.data["name"]] = Row.of(event.data)
        self._statuses = Counter(row.status for row in self.rows.values())
        self._loader = ProblemLoader(pool)
        self._audits = threading.Semaphore(pool.size)
        self._settle: Settle = solve
        self._capacity: Callable[[], int] = lambda: pool.size * searches_per_worker(tools)
        # With more kinds of imports in flight than workers, each check would import afresh.
        self._imports_at_once: float = pool.size
        self._stopped = False
        self._mutex = threading.Lock()

    def scale_out(self, remote: Settle, slots: Callable[[], int]) -> None:
        self._settle, self._imports_at_once = remote, math.inf
        # The extra ones are being posed or audited here.
        self._capacity = lambda: slots() + self.pool.size

    def _record(
        self, kind: str, data: Mapping[str, Any], files: Mapping[str, bytes] | None = None
    ) -> None:
        with self._mutex:
            # An audit may end after a stopped run was sealed.
            if self._stopped:
                raise InterruptError("The run has stopped.", "Go on with --resume.")
            self._run.append(kind, data, files)

    def problems(self) -> Iterator[list[Problem]]:
        return recorded_shards(self._run.folder, self._started.files)

    def _waiting(self) -> Iterator[tuple[Imports, Problem]]:
        """Within a shard, problems with the same imports go together, and keep their order."""
        for shard in self.problems():
            groups: dict[Imports, list[Problem]] = {}
            for problem in (problem for problem in shard if problem.id not in self.rows):
                imports = imports_of(f"{problem.header}\n{problem.statement}")
                groups.setdefault(imports, []).append(problem)
            yield from ((key, problem) for key, group in groups.items() for problem in group)

    def solve_all(self) -> None:
        threads = ThreadPoolExecutor(MAX_THREADS)
        running: dict[Future[Row], Imports] = {}

        def collect() -> None:
            # A short wait, since a cluster's capacity may grow.
            done = wait(running, 0.5, FIRST_COMPLETED).done
            for future in done:
                del running[future]
            if done:
                self._report(done)

        try:
            self._report(())
            for imports, problem in self._waiting():
                while (
                    len(running) >= self._capacity()
                    or len({imports, *running.values()}) > self._imports_at_once
                ):
                    collect()
                running[threads.submit(self._solve, problem)] = imports
            while running:
                collect()
        finally:
            with self._mutex:
                self._stopped = True
            threads.shutdown(wait=False)

    def _report(self, done: Iterable[Future[Row]]) -> None:
        self._statuses.update(future.result().status for future in done)
        counts, model = self._statuses, self.tools.model
        self._progress(
            f"Finished {counts.total()} of {self._started.data['problems']} problems: "
            f"{counts['proved']} proved, {counts['refuted']} refuted"
            + (f", ${model.totals().cost_usd:.2f}" if model else "")
        )

    def _solve(self, problem: Problem) -> Row:
        text, started = self._text_of(problem), time.monotonic()
        try:
            loaded = self._loader.load(problem.name, text)
        except UnusableProblemError as fault:
            unposed = {"stop": fault.stop, "reason": str(fault), "statement": problem.statement}
            unposed |= {"statement_hash": hash_json(text)}
            seconds = round(time.monotonic() - started, 3)
            result = Result.model_validate(
                {"name": problem.id, "status": "unresolved", "seconds": seconds, **unposed}
            )
        else:
            result = self._audited(loaded, problem, self._settled(loaded, problem))
        data = result.model_dump(mode="json")
        data |= {"name": problem.id, "reason": _ABSOLUTE_FOLDERS.sub("", result.reason)}
        self._record("result", data)
        self.rows[problem.id] = Row.of(data)
        return self.rows[problem.id]

    def _settled(self, loaded: LoadedProblem, problem: Problem) -> UnauditedProof:
        if earlier := self._unaudited.pop(problem.id, None):
            [(_, settlement)] = rechecked(loaded.workbench, [earlier], CHECK_SECONDS[0])
            return settlement
        with self._library() as library:
            tools = replace(self.tools, library=library)
            search = warm_search(loaded.workbench, problem.id, tools, problem.informal)
            settlement = self._settle(search, loaded.declaration, lambda _: ())
        if settlement.complete or settlement.disproof:
            kept = settlement.model_dump(mode="json")
            self._record("settled", {"subject": problem.id, "settlement": kept})
        return settlement

    def _audited(
        self, loaded: LoadedProblem, problem: Problem, settlement: UnauditedProof
    ) -> Result:
        if not (settlement.complete or settlement.disproof):
            return settlement.result
        try:
            with self._audits:
                result, text = standalone(loaded.workbench, loaded.declaration, settlement)
        except InfrastructureError as fault:
            return settlement.result.model_copy(update={"stop": "audit", "reason": fault.message})
        if not text:
            return result
        name = re.sub(r"[^A-Za-z0-9_-]", "_", problem.id)[:80] + ".lean"
        posed_text, content = loaded.workbench.source.text.encode(), text.encode()
        original = stored_name("inputs", name, posed_text)
        file = stored_name("proofs" if result.status == "proved" else "refutations", name, content)
        kept = settlement.model_dump(mode="json")
        data = {"subject": problem.id, "original": original, "settlement": kept}
        self._record("audited", data, {original: posed_text, file: content})
        note = loaded.left_out and f"its file goes without the open {', '.join(loaded.left_out)}"
        reason = "; ".join(filter(None, [result.reason, note or ""]))
        return result.model_copy(update={"file": file, "reason": reason})

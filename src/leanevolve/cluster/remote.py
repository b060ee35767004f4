"""Searches and campaign evaluation on a cluster. No answer counts until it is checked here."""

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable, Iterator
from typing import Protocol

from distributed import Client

from leanevolve.cluster.calls import serve
from leanevolve.cluster.link import Cluster, JobFailedError
from leanevolve.cluster.wire import Searched, Searching
from leanevolve.core.declarations import Declaration
from leanevolve.core.hashing import sha256
from leanevolve.core.progress import Progress
from leanevolve.core.values import GoalVerdict, UnauditedProof, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.search.goal_search import CHECK_SECONDS, GoalSearch, Tools
from leanevolve.strategies.solve import Awaiting, blank_result, spending
from leanevolve.strategies.tools import Settle, searches_per_worker
from leanevolve.workers.pool import Pool
from leanevolve.workflows.conclude import rechecked
from leanevolve.workflows.inputs import home

# What a worker may say of its own search. None of it gives credit.
_HEARSAY = ("reason", "stop", "stage", "counterexample", "depends_on", "error_classes", "claimed")
UNCHECKED = "a cluster worker's verdict, not checked here"


class Searcher(Protocol):
    """A run whose searches can be moved elsewhere."""

    pool: Pool
    tools: Tools

    def scale_out(self, remote: Settle, slots: Callable[[], int]) -> None: ...


@contextlib.contextmanager
def searching(client: Client, progress: Progress, run: Searcher) -> Iterator[list[str]]:
    each = searches_per_worker(run.tools)
    with contextlib.closing(Cluster(client, run.pool.project, progress, None, each)) as cluster:
        run.scale_out(functools.partial(_settle, cluster), lambda: cluster.slots)
        yield cluster.warnings


def _settle(
    cluster: Cluster,
    search: GoalSearch,
    declaration: Declaration,
    await_lemmas: Awaiting,
) -> UnauditedProof:
    result = blank_result(search.workbench, declaration)
    try:
        said = _searched(cluster, search, declaration)
    except JobFailedError as fault:
        failed = {"stop": "provider", "reason": f"cluster failure: {fault}"}
        said = UnauditedProof(result=result.model_copy(update=failed))
    facts = {key: getattr(said.result, key) for key in _HEARSAY}
    seconds = said.result.seconds
    facts["seconds"] = seconds if math.isfinite(seconds) else 0.0
    facts["attempts"] = min(max(0, said.result.attempts), 2**32)
    facts |= spending(search)
    claimed = said.model_copy(update={"result": result.model_copy(update=facts)})
    [(_, settlement)] = rechecked(search.workbench, [claimed], CHECK_SECONDS[0])
    rests_on = {name for fill in settlement.fills for name in fill.waits_on}
    if failed_lemmas := (rests_on & search.usable) - set(await_lemmas(rests_on & search.usable)):
        search.grant(search.usable - failed_lemmas)
        return _settle(cluster, search, declaration, await_lemmas)
    return _in_the_graph(search, declaration, settlement)


def _searched(cluster: Cluster, search: GoalSearch, declaration: Declaration) -> UnauditedProof:
    tools, source, pool = search.tools, search.workbench.source, search.workbench.pool
    asked = Searching(
        text=source.text,
        source=os.path.relpath(source.file, home(pool.project)) if source.file else "",
        declaration=declaration.name,
        subject=search.subject,
        informal=search.informal,
        usable=tuple(sorted(search.usable)),
        settings=tools.settings,
        with_model=tools.model is not None,
        with_library=tools.library is not None,
    )
    seconds = 2 * tools.timeout + pool.settings.file_seconds
    serving = functools.partial(serve, tools, search.subject)
    found = cluster.ask({"search": asked}, Searched, seconds, serving)
    if found.log:
        log = json.dumps(found.log, ensure_ascii=False).encode()
        file = f"unchecked/{sha256(log)[:20]}.json"
        search.record("unchecked_log", {"file": file}, {file: log})
    return found.settlement


def _in_the_graph(
    search: GoalSearch, declaration: Declaration, settlement: UnauditedProof
) -> UnauditedProof:
    """Record what was found as steps of this machine's own."""
    for goal in declaration.goals:
        search.add_goal(goal, "hole")
    for fill in settlement.fills:
        for goal, proposal in zip(declaration.holes[fill.hole].goals, fill.proposals, strict=True):
            search.submit(goal, proposal, "cluster")
    disproof = settlement.disproof
    negation = disproof and declaration.whole and search.workbench.negation(declaration.whole)
    if disproof and negation:
        search.add_goal(negation, "negation")
        search.submit(negation, disproof.proposal, "cluster")
    return settlement


@contextlib.contextmanager
def judging(
    client: Client, progress: Progress, evaluator: Evaluator
) -> Iterator[Callable[[bytes], Verdict]]:
    """The cluster weeds out candidates that fail. One that may score is judged again here."""
    config = evaluator.config
    cluster = Cluster(client, evaluator.project, progress, config)
    seconds = 2 * config.kernel.timeout_seconds + evaluator.pool.settings.file_seconds

    def judge(candidate: bytes) -> Verdict:
        try:
            said = cluster.ask({"candidate": candidate.decode("latin-1")}, Verdict, seconds)
        except JobFailedError:
            return evaluator.evaluate(candidate)
        if said.failure in (None, "crash"):
            return evaluator.evaluate(candidate)
        reason = f"{said.reason} ({UNCHECKED})"
        return Verdict(
            candidate_sha256=sha256(candidate),
            input_hash="",
            rung="none",
            failure=said.failure,
            reason=reason,
            score=0,
            possible=config.possible,
            accepted=(),
            goals=tuple(
                GoalVerdict(name=goal.name, status="unresolved", reason=reason)
                for goal in config.goals
            ),
            messages=tuple(m for m in said.messages[:50] if 0 <= m.line | m.column < 2**32),
        )

    with contextlib.closing(cluster):
        yield judge

"""Searches and campaign evaluation on a cluster. No answer counts until it is checked here."""

import contextlib
import functools
import json
import math
import os
from collections.abc import Callable, Iterator

from leanevolve.cluster.calls import serve
from leanevolve.cluster.link import Cluster, JobFailedError, connected
from leanevolve.cluster.wire import SearchAnswer, SearchJob
from leanevolve.core.errors import InfrastructureError
from leanevolve.core.hashing import sha256
from leanevolve.core.progress import Progress
from leanevolve.core.run_events import RemoteLogKept
from leanevolve.core.values import GoalVerdict, Result, UnauditedProof, UnfilledHole, Verdict
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.project.lake import Project
from leanevolve.prover.builtin import checked_reduction
from leanevolve.search.goal_search import GoalSearch
from leanevolve.search.inputs import home
from leanevolve.search.rounds import PausedError
from leanevolve.search.unaudited import rechecked, unfilled_hole, unresolved_result
from leanevolve.strategies.solve import AwaitLemmas, Solver, blocked_result, cut_short, spending
from leanevolve.strategies.tools import searches_per_worker

# What a worker may say of its own search. None of it gives credit.
_REPORTED = ("reason", "stop", "stage", "counterexample", "depends_on", "error_classes", "claimed")
UNCHECKED = "a cluster worker's verdict, not checked here"


@contextlib.contextmanager
def remote_solver(
    address: str, project: Project, with_model: bool, progress: Progress
) -> Iterator[Solver]:
    progress(f"Connecting to {address}")
    each = searches_per_worker(with_model)
    with (
        connected(address) as client,
        contextlib.closing(Cluster(client, project, progress, None, each)) as cluster,
    ):
        yield Solver(functools.partial(_solve, cluster), lambda: cluster.slots, cluster.warnings)


def _solve(
    cluster: Cluster, search: GoalSearch, declaration: Declaration, await_lemmas: AwaitLemmas
) -> UnauditedProof:
    if blocked := blocked_result(search.workbench, declaration):
        return UnauditedProof(result=blocked)
    result = unresolved_result(search.workbench, declaration)
    try:
        said = _searched(cluster, search, declaration)
    except JobFailedError as fault:
        error = InfrastructureError(f"cluster failure: {fault}", "Check the workers' logs.")
        stopped = result.stopped("provider", error.message)
        said = UnauditedProof(result=stopped, cut_short=cut_short(error))
    facts = {key: getattr(said.result, key) for key in _REPORTED}
    seconds = said.result.seconds
    facts["seconds"] = seconds if math.isfinite(seconds) else 0.0
    facts["attempts"] = min(max(0, said.result.attempts), 2**32)
    facts |= spending(search) | {"holes": _rechecked_holes(search, declaration, said.result)}
    claimed = said.model_copy(update={"result": result.model_copy(update=facts)})
    found = rechecked(search.workbench, declaration, claimed)
    hoped = {name for fill in found.fills for name in fill.waits_on} & search.usable
    if failed_lemmas := hoped - set(await_lemmas(hoped)):
        search.grant(search.usable - failed_lemmas)
        return _solve(cluster, search, declaration, await_lemmas)
    _record_steps(search, declaration, found)
    return found.model_copy(update={"cut_short": said.cut_short})


def _rechecked_holes(
    search: GoalSearch, declaration: Declaration, said: Result
) -> tuple[UnfilledHole, ...]:
    """A worker's sketch is shown as checked only once it has been checked here."""
    reported, holes = {hole.goal: hole for hole in said.holes}, []
    for goal in (goal for goal in declaration.goals if goal.id in reported):
        hole = reported[goal.id]
        found = hole.sketch and checked_reduction(
            search.workbench, goal, hole.sketch, search.usable
        )
        advice = hole.model_dump(include={"exhausted", "false_when"})
        holes.append(
            unfilled_hole(search, declaration, goal, found or None).model_copy(update=advice)
        )
    return tuple(holes)


def _searched(cluster: Cluster, search: GoalSearch, declaration: Declaration) -> UnauditedProof:
    tools, source, pool = search.tools, search.workbench.source, search.workbench.pool
    asked = SearchJob(
        text=source.text,
        source=os.path.relpath(source.file, home(pool.project)) if source.file else "",
        declaration=declaration.name,
        subject=search.subject,
        informal=search.informal,
        usable=tuple(sorted(search.usable)),
        settings=tools.settings,
        with_model=tools.model is not None,
        with_library=tools.library is not None,
        round=search.round.number,
        is_last_round=search.round.is_last,
        checkpoint=search.round.checkpoint,
    )
    seconds = 2 * tools.timeout + pool.settings.file_seconds
    serving = functools.partial(serve, tools, search.subject)
    found = cluster.ask({"search": asked}, SearchAnswer, seconds, serving)
    if found.log:
        log = json.dumps(found.log, ensure_ascii=False).encode()
        file = f"unchecked/{sha256(log)[:20]}.json"
        search.record(RemoteLogKept(file=file), {file: log})
    if found.checkpoint:
        search.round.save(found.checkpoint.model_copy(update={"recorded": False}))
    if found.proof:
        return found.proof
    if search.round.is_last:
        raise JobFailedError("the worker gave no result")
    raise PausedError


def _record_steps(search: GoalSearch, declaration: Declaration, found: UnauditedProof) -> None:
    """Record what was found as steps of this machine's own."""
    for goal in declaration.goals:
        search.add_goal(goal, "hole")
    for fill in found.fills:
        for goal, proposal in zip(declaration.holes[fill.hole].goals, fill.proposals, strict=True):
            search.submit(goal, proposal, "cluster")
    disproof = found.disproof
    negation = disproof and declaration.whole and search.workbench.negation(declaration.whole)
    if disproof and negation:
        search.add_goal(negation, "negation")
        search.submit(negation, disproof.proposal, "cluster")


@contextlib.contextmanager
def remote_evaluator(
    address: str, evaluator: Evaluator, progress: Progress
) -> Iterator[Callable[[bytes], Verdict]]:
    """The cluster weeds out candidates that fail. One that may score is judged again here."""
    progress(f"Connecting to {address}")
    config = evaluator.config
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

    with (
        connected(address) as client,
        contextlib.closing(
            Cluster(client, evaluator.project, progress, config, frame=evaluator.frame)
        ) as cluster,
    ):
        yield judge

"""What runs in a Dask worker. Its Lean workers stay warm from task to task and from run to run."""

import contextlib
import itertools
import threading
from collections.abc import Mapping
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from cachetools import LRUCache
from distributed import Status, get_worker

from leanevolve.cluster.calls import RemoteLibrary, RemoteModel
from leanevolve.cluster.wire import (
    TOPIC,
    JobAnswer,
    Ready,
    RemoteCall,
    RemoteJob,
    SearchAnswer,
    SearchJob,
    Site,
    identity,
)
from leanevolve.core.errors import InterruptError, LeanEvolveError, ValidationError
from leanevolve.core.events import EventData
from leanevolve.core.paths import LAKEFILES, nearest
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.config import ConfigFile
from leanevolve.project.lake import Project
from leanevolve.search.goal_search import GoalSearch, Tools
from leanevolve.search.inputs import Input
from leanevolve.search.rounds import PausedError, Round
from leanevolve.strategies.solve import solve
from leanevolve.strategies.tools import retrievers
from leanevolve.workers.pool import Pool


def _own_project(site: Site) -> Project:
    """The project around the worker's folder or, as beside an `evolve.json`, under it."""
    places = (Path(place) for place in site.places)
    under = next((p for p in places if any((p / name).is_file() for name in LAKEFILES)), None)
    project = Project.around_or_bare(nearest(Path.cwd(), *LAKEFILES) or under)
    for part, own in identity(project).items():
        if own != site.identity.get(part):
            theirs = site.identity.get(part, "")
            raise ValidationError(f"its {part} differs ({own[:24]}, not {theirs[:24]})", "")
    return project


class _WarmProject:
    def __init__(self, site: Site, project: Project, threads: int) -> None:
        self.site = site
        self.evaluator = site.campaign and Evaluator(
            ConfigFile(
                project.root / "evolve.json", site.campaign.model_copy(update={"lean_project": "."})
            ),
            frame=site.frame,
        )
        self.pool = self.evaluator.pool if self.evaluator else Pool(project)
        self.pool.size = min(self.pool.size, threads)
        self.retriever = retrievers(project, None)
        # The goals of one file come one by one, and share its reading.
        self._workbenches: LRUCache[Input, Workbench] = LRUCache(8)
        self._mutex = threading.Lock()

    def workbench(self, given: Input) -> Workbench:
        with self._mutex:
            workbench = self._workbenches.get(given)
        workbench = workbench or given.open(self.pool)
        with self._mutex:
            self._workbenches[given] = workbench
        return workbench


_projects: dict[str, _WarmProject] = {}
_projects_mutex = threading.Lock()
_replies: dict[tuple[str, int], Future[str]] = {}


def _warm_project(site: Site, look_again: bool) -> _WarmProject:
    worker = get_worker()
    with _projects_mutex:
        held = _projects.get(worker.address)
        if held and held.site == site and not look_again:
            return held
        project = _own_project(site)
        if held and (held.site.identity, held.site.campaign) == (site.identity, site.campaign):
            held.site = site
            return held
        if held:
            _projects.pop(worker.address).pool.close()
        _projects[worker.address] = _WarmProject(site, project, worker.state.nthreads)
        return _projects[worker.address]


class _Channel:
    """One task's way back to the coordinator, for any of the task's threads."""

    def __init__(self, ticket: str) -> None:
        self._ticket, self._worker = ticket, get_worker()
        self._task = self._worker.state.tasks[self._worker.get_current_task()]
        self._numbers = itertools.count()
        self.log: list[dict[str, Any]] = []

    def _check(self) -> None:
        closing = self._worker.status not in (Status.running, Status.paused)
        if closing or self._task.state == "cancelled":
            raise InterruptError("The coordinator has gone.", "Resume its run.")

    def send(self, name: str, arguments: dict[str, Any]) -> str:
        call = RemoteCall(
            ticket=self._ticket, number=next(self._numbers), name=name, arguments=arguments
        )
        reply = _replies[call.ticket, call.number] = Future()
        try:
            self._worker.log_event(TOPIC, call.model_dump_json())
            while not wait([reply], 0.25).done:
                self._check()
            return reply.result()
        finally:
            del _replies[call.ticket, call.number]

    def record(self, data: EventData, files: Mapping[str, bytes] | None) -> None:
        self._check()
        texts = {name: content.decode(errors="replace") for name, content in (files or {}).items()}
        self.log.append({"kind": data.KIND, "data": data.stored(), "files": texts})


def deliver(ticket: str, number: int, answer: str) -> None:
    if reply := _replies.get((ticket, number)):
        reply.set_result(answer)


def _search(warm: _WarmProject, asked: SearchJob, channel: _Channel) -> SearchAnswer:
    workbench = warm.workbench(Input(asked.source, asked.text.encode()))
    declaration = next(found for found in workbench.declarations if found.name == asked.declaration)
    model = RemoteModel(channel.send) if asked.with_model else None
    library = RemoteLibrary(channel.send) if asked.with_library else None
    tools = Tools(asked.settings, model, library, channel.record, warm.retriever)
    search = GoalSearch(workbench, asked.subject, tools, asked.informal)
    search.grant(asked.usable)
    search.round, proof = Round(asked.round, asked.is_last_round, asked.checkpoint), None
    with contextlib.suppress(PausedError):
        # The coordinator waits for the lemmas, so that no worker's thread is held up by another's.
        proof = solve(search, declaration, lambda lemmas: lemmas)
    return SearchAnswer(proof=proof, checkpoint=search.round.checkpoint, log=channel.log)


def work(text: str) -> str:
    """The one kind of task: a `RemoteJob` in, a `JobAnswer` out."""
    job = RemoteJob.model_validate_json(text)
    try:
        warm = _warm_project(job.site, look_again=job.search is None and job.candidate is None)
    except LeanEvolveError as error:
        return JobAnswer(refusal=error.message).model_dump_json()
    value: object = Ready(lanes=warm.pool.size)
    try:
        if job.search:
            value = _search(warm, job.search, _Channel(job.ticket))
        elif warm.evaluator and job.candidate is not None:
            value = warm.evaluator.evaluate(job.candidate.encode("latin-1"))
    except Exception as fault:
        # As text, since an exception would reach the coordinator as a pickle.
        return JobAnswer(fault=repr(fault)).model_dump_json()
    return JobAnswer(value=value).model_dump_json()

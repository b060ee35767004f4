"""The coordinator's side of Dask: which workers may take jobs, and getting a job done by one."""

import contextlib
import logging
import os
import queue
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic
from distributed import Client, Security

from leanevolve.cluster import worker
from leanevolve.cluster.settings import ClusterSettings
from leanevolve.cluster.wire import TOPIC, JobAnswer, Ready, RemoteCall, RemoteJob, Site, identity
from leanevolve.core.deadline import Deadline
from leanevolve.core.errors import (
    InfrastructureError,
    InterruptError,
    LeanEvolveError,
    UsageError,
    ValidationError,
)
from leanevolve.core.paths import in_workspace
from leanevolve.core.progress import Progress
from leanevolve.core.settings import section
from leanevolve.project.config import Config
from leanevolve.project.lake import Project
from leanevolve.project.lake_runner import BUILD_SECONDS

POLL_SECONDS = 0.5
TRIES = 3
MAX_ANSWER_CHARACTERS = 2**26
_RESUME = "then repeat the command with --resume RUN_DIR"


class JobFailedError(Exception):
    """Each worker that tried the job died or failed at it."""


@dataclass
class _Member:
    slots: int = 0
    busy: int = 0
    refusal: str = ""


class _Client(Client):
    def __del__(self) -> None:
        """Dask's own prints a traceback if the client never connected. We close it ourselves."""


def _security(settings: ClusterSettings) -> Security:
    given = {
        "tls_ca_file": settings.tls_ca_file,
        "tls_client_cert": settings.tls_cert,
        "tls_client_key": settings.tls_key,
    }
    files = {key: in_workspace(path) for key, path in given.items() if path}
    for path in (path for path in files.values() if not path.is_file()):
        raise UsageError(f"There is no file {path}.", "Correct the [cluster] settings.")
    paths = {key: str(path) for key, path in files.items()}
    return Security(require_encryption=True, **paths) if paths else Security()


@contextlib.contextmanager
def connected(address: str) -> Iterator[Client]:
    settings = section("cluster", ClusterSettings)
    # What goes wrong is reported once, as an error or a warning of ours.
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    try:
        client = _Client(
            address,
            security=_security(settings),
            timeout=settings.connect_seconds,
            set_as_default=False,
            direct_to_workers=False,
        )
    except (ValueError, TypeError, RuntimeError) as fault:
        raise UsageError(
            f"Cannot use the scheduler address {address!r}: {fault}",
            "Pass tcp://HOST:PORT, or tls://HOST:PORT with the [cluster] settings for TLS.",
        ) from None
    except OSError as fault:
        raise InfrastructureError(
            f"No scheduler answers at {address}: {fault}",
            "Start `dask scheduler` there, or correct the address or the [cluster] settings.",
        ) from None
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):
            client.close(timeout=settings.connect_seconds)


class Cluster:
    """Safe to share between threads. Jobs get their workers in the order in which they ask."""

    def __init__(
        self,
        client: Client,
        project: Project,
        progress: Progress,
        campaign: Config | None = None,
        jobs_per_lane: int = 1,
        frame: tuple[str, str] | None = None,
    ) -> None:
        self._client, self._progress, self._jobs_per_lane = client, progress, jobs_per_lane
        self._settings = section("cluster", ClusterSettings)
        places = [campaign.lean_project] if campaign else []
        places += [os.path.relpath(project.root)] * project.root.is_relative_to(Path.cwd())
        self._site = Site(
            identity=identity(project), places=tuple(places), campaign=campaign, frame=frame
        )
        self.warnings: list[str] = []
        self._members: dict[str, _Member] = {}
        self._line: deque[object] = deque()
        self._inboxes: dict[str, queue.SimpleQueue[RemoteCall | None]] = {}
        self._failure: LeanEvolveError | None = None
        self._changed = threading.Condition()
        client.subscribe_topic(TOPIC, self._hear)
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._fail(InterruptError("The cluster was left.", "Go on with --resume."))

    @property
    def slots(self) -> int:
        with self._changed:
            return sum(member.slots for member in self._members.values())

    def _fail(self, error: LeanEvolveError) -> None:
        with self._changed:
            self._failure = self._failure or error
            self._changed.notify_all()

    def _watch(self) -> None:
        staffed = time.monotonic()
        while not self._failure:
            try:
                threads = self._client.nthreads(callback_timeout=6 * self._settings.connect_seconds)
            except Exception:  # Dask has many ways to say so
                self._fail(_scheduler_lost())
                return
            with self._changed:
                for address in self._members.keys() - threads.keys():
                    del self._members[address]
                for address in threads.keys() - self._members.keys():
                    self._members[address] = member = _Member()
                    arguments = (address, member, threads[address])
                    threading.Thread(target=self._greet, args=arguments, daemon=True).start()
                refusals = [member.refusal for member in self._members.values()]
                self._changed.notify_all()
            if not all(refusals):
                staffed = time.monotonic()
            self._mind_the_wait(time.monotonic() - staffed, refusals)
            time.sleep(POLL_SECONDS)

    def _mind_the_wait(self, waited: float, refusals: list[str]) -> None:
        start = f"Start `dask worker ADDRESS` in an exact copy of the project, {_RESUME}."
        if refusals and all(refusals) and waited > self._settings.refused_seconds:
            self._fail(ValidationError(f"Every worker was refused: {refusals[0]}", start))
        elif not refusals and waited > self._settings.wait_seconds:
            self._fail(InfrastructureError(f"No worker came in {waited:.0f} seconds.", start))
        elif not refusals and waited > 1:
            self._progress("Waiting for a Dask worker to join")

    def _refuse(self, address: str, member: _Member, why: str) -> None:
        with self._changed:
            member.slots, member.refusal = 0, why[:500]
            self.warnings.append(f"the worker {address} is refused: {member.refusal}")
            self._progress(self.warnings[-1])

    def _greet(self, address: str, member: _Member, threads: int) -> None:
        try:
            lanes = self._try(address, member, {}, Ready, BUILD_SECONDS, None).lanes
        except JobFailedError as fault:
            if self._members.get(address) is member and not member.refusal:
                self._refuse(address, member, str(fault))
        except LeanEvolveError:
            return
        else:
            with self._changed:
                member.slots = min(threads, lanes * self._jobs_per_lane)
                self._changed.notify_all()

    def _hear(self, event: tuple[float, Any]) -> None:
        with contextlib.suppress(pydantic.ValidationError, KeyError):
            call = RemoteCall.model_validate_json(event[1])
            self._inboxes[call.ticket].put(call)

    def _take_slot(self, tried: Collection[str]) -> tuple[str, _Member]:
        turn = object()
        with self._changed:
            self._line.append(turn)
            try:
                while not self._failure:
                    able = {a: member for a, member in self._members.items() if member.slots}
                    fresh = {a: member for a, member in able.items() if a not in tried} or able
                    free = [a for a, member in fresh.items() if member.busy < member.slots]
                    if free and self._line[0] is turn:
                        address = min(free, key=lambda a: able[a].busy / able[a].slots)
                        able[address].busy += 1
                        return address, able[address]
                    self._changed.wait()
                raise self._failure
            finally:
                self._line.remove(turn)
                self._changed.notify_all()

    def ask[T: pydantic.BaseModel](
        self,
        job: dict[str, Any],
        expected: type[T],
        seconds: float,
        serve: Callable[[RemoteCall], str] | None = None,
    ) -> T:
        """Have a worker do the job; another if it dies. `serve` answers the worker's calls."""
        tried: list[str] = []
        while True:
            address, member = self._take_slot(tried)
            try:
                return self._try(address, member, job, expected, seconds, serve)
            except JobFailedError:
                tried += [] if member.refusal else [address]
                if len(tried) == TRIES:
                    raise
            finally:
                with self._changed:
                    member.busy -= 1
                    self._changed.notify_all()

    def _try[T: pydantic.BaseModel](
        self,
        address: str,
        member: _Member,
        job: dict[str, Any],
        expected: type[T],
        seconds: float,
        serve: Callable[[RemoteCall], str] | None,
    ) -> T:
        text = self._run(address, member, job, Deadline(seconds), serve)
        try:
            if not isinstance(text, str) or len(text) > MAX_ANSWER_CHARACTERS:
                raise ValueError
            answer = JobAnswer.model_validate_json(text)
            if not (answer.refusal or answer.fault):
                return expected.model_validate(answer.value)
        except ValueError:
            answer = JobAnswer(refusal="it sent a malformed answer")
        if answer.refusal:
            self._refuse(address, member, answer.refusal)
        raise JobFailedError((answer.refusal or answer.fault)[:500])

    def _run(
        self,
        address: str,
        member: _Member,
        job: dict[str, Any],
        deadline: Deadline,
        serve: Callable[[RemoteCall], str] | None,
    ) -> object:
        ticket = secrets.token_hex(16)
        text = RemoteJob(ticket=ticket, site=self._site, **job).model_dump_json()
        inbox = self._inboxes[ticket] = queue.SimpleQueue()
        future = None
        try:
            key = f"leanevolve-{ticket}"
            future = self._client.submit(worker.work, text, key=key, workers=[address])
            future.add_done_callback(lambda _: inbox.put(None))
            while not self._failure and self._members.get(address) is member and deadline.left > 0:
                if future.status == "finished":
                    # The worker may die with the result, and Dask would then wait for its return.
                    with contextlib.suppress(TimeoutError):
                        return future.result(self._settings.connect_seconds)
                elif future.status != "pending":
                    break
                with contextlib.suppress(queue.Empty):
                    if (call := inbox.get(timeout=POLL_SECONDS)) and serve:
                        arguments = (address, call, serve)
                        threading.Thread(target=self._answer, args=arguments, daemon=True).start()
        except Exception:  # Dask has many ways to say that a worker or the scheduler has gone
            time.sleep(POLL_SECONDS)
        finally:
            del self._inboxes[ticket]
            if future:
                future.release()
        if self._client.status != "running":
            self._fail(_scheduler_lost())
        if self._failure:
            raise self._failure
        raise JobFailedError(
            "the worker died, or cannot run this version of LeanEvolve"
            if deadline.left > 0
            else "the worker gave no answer in time"
        )

    def _answer(self, address: str, call: RemoteCall, serve: Callable[[RemoteCall], str]) -> None:
        answer = serve(call)
        # If the worker has gone, its job starts again elsewhere and finds the reply in the cache.
        with contextlib.suppress(Exception):
            self._client.run(worker.deliver, call.ticket, call.number, answer, workers=[address])


def _scheduler_lost() -> InfrastructureError:
    return InfrastructureError(
        "The scheduler has gone; no finished work is lost.", f"Start it again, {_RESUME}."
    )

"""A run folder: a hash chain in `events.jsonl`, the files its events name, and an inventory."""

import contextlib
import json
import os
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import filelock
import pydantic

from leanevolve.core.errors import InterruptError, LeanEvolveError, UsageError, ValidationError
from leanevolve.core.events import Event, EventData, broken, next_event, verified
from leanevolve.core.files import shown, write_atomic, write_json
from leanevolve.core.hashing import hash_file, sha256
from leanevolve.core.paths import EVENTS, INVENTORY, ignore_in_git
from leanevolve.core.run_events import ModelCalled, RunFinished, RunKind, RunResumed, RunStarted
from leanevolve.core.settings import storage
from leanevolve.core.validation import known, validate

FORMAT = "leanevolve-run-v1"
# Working state that a resume needs and a replay does not. It is outside the record.
WORK = ".work"
# In it, the event of each model call that may be billed and is not yet recorded.
_OPEN_CALLS = "open-calls"

# How many earlier runs a new one looks at for files that it can share.
_SHARED_RUNS = 8


def read_events(folder: Path) -> Iterator[Event]:
    """A run's events, verified as they are read. A last line that a kill cut short is not one."""
    path = folder / EVENTS
    if not path.is_file():
        error = ValidationError if (folder / INVENTORY).exists() else UsageError
        raise error(
            f"{shown(path)} is missing.", "Give a run folder; `leanevolve campaigns` lists them."
        )

    def parse() -> Iterator[Event]:
        with path.open("rb") as lines:
            for seq, line in enumerate(lines):
                try:
                    if line.endswith(b"\n"):
                        yield Event.model_validate_json(line)
                except pydantic.ValidationError:
                    raise broken(shown(path), f"event {seq} is unreadable") from None

    for event in verified(parse(), shown(path)):
        if event.seq == 0 and event.data.get("format") != FORMAT:
            raise ValidationError(
                f"{shown(folder)} has the format {event.data.get('format')!r}, not {FORMAT}.",
                "Upgrade LeanEvolve.",
            )
        yield event


def read_start(folder: Path, *kinds: RunKind) -> RunStarted:
    """How a run began. It must be of one of these kinds."""
    first = next(read_events(folder), None)
    if first is None or first.data.get("kind") not in kinds:
        raise UsageError(
            f"{shown(folder)} is not a {' or '.join(kinds)} run.",
            "`leanevolve campaigns` lists the runs.",
        )
    return validate(
        RunStarted,
        {k: v for k, v in first.data.items() if k in RunStarted.model_fields},
        shown(folder),
    )


def _is_source(name: str) -> bool:
    return name.startswith(("snapshot", "inputs/"))


def inventory_of(last: Event, files: Mapping[str, str]) -> dict[str, Any]:
    return {"format": FORMAT, "events": last.seq + 1, "digest": last.hash, "files": files}


def path_within(folder: Path, name: str, source: str) -> Path:
    """Where a recorded name falls. Whoever wrote the record chose it, so it may lead elsewhere."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise broken(source, f"{name} lies outside the run folder")
    return folder / name


def verify_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, digest in files.items():
        path = path_within(folder, name, shown(folder))
        if not path.is_file():
            raise broken(shown(folder), f"{name} is missing")
        if hash_file(path) != digest:
            raise broken(shown(folder), f"{name} was changed")


class Run:
    """The one writer of a run folder. Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / WORK
        self.listeners: list[Callable[[Event], None]] = []
        self._last: Event | None = None
        self._files: dict[str, str] = {}
        self.kind: RunKind
        self._calls, self._spend_usd, self._priced = 0, 0.0, True
        self._open_calls: dict[str, ModelCalled] = {}
        # Copies of the user's files in this run and in recent ones, by their hash.
        self._copies: dict[str, Path] = {}
        self._sealed = False
        self._mutex = threading.RLock()
        self._lock = filelock.FileLock(self.work / "lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UsageError(
                f"Another process is writing {shown(folder)}.", "Wait for it to end, or stop it."
            ) from None

    @classmethod
    def create(cls, start: RunStarted, files: Mapping[str, bytes] | None = None) -> Self:
        name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{start.kind}-{secrets.token_hex(3)}"
        runs = storage().runs
        earlier = sorted(runs.glob(f"*/{EVENTS}"))[-_SHARED_RUNS:]
        run = cls(runs / name)
        run.kind = start.kind
        ignore_in_git(run.folder)
        for log in earlier:
            with contextlib.suppress(LeanEvolveError, OSError, StopIteration):
                run._note_copies(log.parent, next(read_events(log.parent)))
        run.append(start.model_copy(update={"format": FORMAT, "id": name}), files)
        return run

    @classmethod
    def resume(cls, folder: Path, kind: RunKind) -> Self:
        read_start(folder, kind)
        run = cls(folder.absolute())
        run.kind = kind
        for event in read_events(folder):
            run._note(event)
        verify_files(folder, run._files)
        with (folder / EVENTS).open("rb") as lines:
            os.truncate(folder / EVENTS, sum(len(line) for line in lines if line.endswith(b"\n")))
        (folder / INVENTORY).unlink(missing_ok=True)
        for file in sorted((run.work / _OPEN_CALLS).glob("*.json")):
            # A crash of the whole machine may leave the file empty.
            with contextlib.suppress(ValueError):
                run._open_calls[file.stem] = known(ModelCalled, json.loads(file.read_bytes()))
        run._close_calls()
        run.append(RunResumed())
        return run

    def _note_copies(self, folder: Path, event: Event) -> None:
        self._copies |= {d: folder / name for name, d in event.files.items() if _is_source(name)}

    def _note(self, event: Event) -> None:
        self._last = event
        self._files.update(event.files)
        for call in ModelCalled.among([event]):
            self._calls += 1
            self._spend_usd += call.cost_usd
            self._priced &= call.priced

    def _store(self, name: str, content: bytes, digest: str) -> None:
        """A copy of one of the user's files is a hard link to an equal copy, if there is one."""
        path = self.folder / name
        if _is_source(name) and (copy := self._copies.setdefault(digest, path)) != path:
            with contextlib.suppress(OSError):
                if not copy.is_symlink() and copy.read_bytes() == content:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    return path.hardlink_to(copy)
            self._copies[digest] = path
        return write_atomic(path, content)

    def append(self, data: EventData, files: Mapping[str, bytes] | None = None) -> Event:
        """Store the files, then the event that vouches for them. A recorded file never changes."""
        digests = {name: sha256(content) for name, content in (files or {}).items()}
        with self._mutex:
            # A search that outlives a stopped run must not write past its seal.
            if self._sealed:
                raise InterruptError("The run has stopped.", "Go on with --resume.")
            for name, content in (files or {}).items():
                if name not in self._files:
                    self._store(name, content, digests[name])
                elif self._files[name] != digests[name]:
                    raise ValueError(f"{name} is already recorded with other content")
            event = next_event(self._last, data.KIND, data.stored(), digests)
            with (self.folder / EVENTS).open("ab", buffering=0) as log:
                end = log.tell()
                line = event.model_dump_json().encode() + b"\n"
                try:
                    while line:
                        line = line[log.write(line) :]
                except OSError:
                    log.truncate(end)  # a full disk must not leave half a line before the next
                    raise
            self._note(event)
            for listener in self.listeners:
                listener(event)
            return event

    def expect_call(self, ticket: str, worst_case: ModelCalled) -> None:
        """Before a call is sent: the event that stands for it after a kill or a full disk."""
        with self._mutex:
            write_atomic(self.work / _OPEN_CALLS / f"{ticket}.json", worst_case.model_dump_json())
            self._open_calls[ticket] = worst_case

    def append_call(
        self, ticket: str, call: ModelCalled, files: Mapping[str, bytes] | None = None
    ) -> None:
        with self._mutex:
            self.append(call, files)
            self._open_calls.pop(ticket, None)
            (self.work / _OPEN_CALLS / f"{ticket}.json").unlink(missing_ok=True)

    def _close_calls(self) -> None:
        for ticket, call in list(self._open_calls.items()):
            self.append_call(ticket, call)

    def spending(self) -> dict[str, Any]:
        """What a receipt says was spent. A call with no event yet counts at its worst case."""
        with self._mutex:
            calls = self._open_calls.values()
            return {
                "model_calls": self._calls + len(calls),
                "spend_usd": round(self._spend_usd + sum(call.cost_usd for call in calls), 9),
                "spend_known": self._priced and all(call.priced for call in calls),
            }

    def finish(self, summary: RunFinished) -> str:
        """Seal the run and return its digest, the hash of its last event."""
        with self._mutex:
            self._close_calls()
            last = self.append(summary)
            self._sealed = True
            write_json(self.folder / INVENTORY, inventory_of(last, self._files))
            return last.hash

    @property
    def length(self) -> int:
        return self._last.seq + 1 if self._last else 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

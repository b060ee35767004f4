"""The ledger's database. An event and the rows derived from it are written in one transaction."""

import contextlib
import json
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import filelock

from leanevolve.core.database import explained
from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.events import Event, broken, next_event
from leanevolve.core.files import shown
from leanevolve.ledger import tables
from leanevolve.ledger.artifacts import Artifacts

LOCK_SECONDS = 300
# The exceptions that malformed event data can raise.
MALFORMED = (
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    sqlite3.IntegrityError,
    sqlite3.ProgrammingError,
)


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def _row(event: Event) -> tuple[Any, ...]:
    data, files = _text(event.data), _text(event.files)
    return (event.seq, event.time, event.kind, data, files, event.prev, event.hash)


class Ledger:
    """Safe to share between threads, and to open from many processes at once."""

    def __init__(self, database: Path, artifacts: Path, create: bool = False) -> None:
        self.database = database
        self.artifacts = Artifacts(artifacts)
        self.name = shown(database)
        self._mutex = threading.RLock()
        if create:
            database.parent.mkdir(parents=True, exist_ok=True)
            artifacts.mkdir(parents=True, exist_ok=True)
        elif not database.is_file():
            raise UsageError(
                f"There is no ledger at {self.name}.",
                "Restore it, or start a new one with `leanevolve ledger init`.",
            )
        with self._explained():
            self.db = sqlite3.connect(
                database, timeout=LOCK_SECONDS, isolation_level=None, check_same_thread=False
            )
            self.db.row_factory = sqlite3.Row
            self.db.execute("PRAGMA synchronous = NORMAL")
            if create:
                self._create()

    def _create(self) -> None:
        # SQLite does not wait for a busy database when it changes the journal mode.
        with filelock.FileLock(f"{self.database}.lock", timeout=LOCK_SECONDS):
            if not self.db.execute("SELECT 1 FROM sqlite_schema").fetchall():
                self.db.execute("PRAGMA journal_mode = WAL")
                with self.transaction(write=True):
                    self.db.execute(tables.EVENTS_TABLE)
                    tables.create_derived(self.db)

    def _explained(self) -> contextlib.AbstractContextManager[None]:
        return explained(
            f"the ledger {self.name}",
            lambda error: broken(self.name, f"it is damaged, or is not a ledger ({error})"),
        )

    @contextlib.contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """A consistent snapshot of the ledger. An inner transaction is part of the outer one."""
        with self._mutex, self._explained():
            if self.db.in_transaction:
                yield self.db
                return
            self.db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self.db:
                yield self.db

    def rows(self, query: str, *values: object) -> list[dict[str, Any]]:
        with self.transaction() as db:
            return [dict(row) for row in db.execute(query, values)]

    def events(self, clause: str = "ORDER BY seq", *values: object) -> Iterator[Event]:
        """The events that `clause` selects. Call this inside a transaction."""
        for row in self.db.execute(f"SELECT events.* FROM events {clause}", values):
            try:
                parsed = {key: json.loads(row[key]) for key in ("data", "files")}
                event = Event.model_validate(dict(row) | parsed)
                intact = _row(event) == tuple(row)
            except MALFORMED:
                intact = False
            if not intact:
                raise broken(self.name, f"event {row['seq']} was edited")
            yield event

    def head(self) -> dict[str, Any]:
        """The format, the number of events and the hash of the last."""
        rows = self.rows("SELECT format, events, hash FROM head")
        if not rows:
            raise broken(self.name, "row 1 of table head is missing")
        if rows[0]["format"] != tables.FORMAT:
            raise ValidationError(
                f"{self.name}: table head gives the format {rows[0]['format']!r},"
                f" not {tables.FORMAT}.",
                "Upgrade LeanEvolve, or restore the ledger from a copy that you trust.",
            )
        return rows[0]

    def last(self) -> Event | None:
        """The last event. Raises if the chain was truncated, so that nothing is appended to it."""
        with self.transaction():
            head = self.head()
            last = next(self.events("ORDER BY seq DESC LIMIT 1"), None)
        count, digest = (last.seq + 1, last.hash) if last else (0, "")
        if (head["events"], head["hash"]) != (count, digest):
            raise broken(
                self.name,
                f"event {count} is missing, or table head was edited: it expects"
                f" {head['events']} events ending in {head['hash']}",
            )
        return last

    def append(
        self, kind: str, data: Mapping[str, Any], files: Mapping[str, str] | None = None
    ) -> Event:
        """`files` are the digests of artifacts that are stored already."""
        with self.transaction(write=True) as db:
            last = self.last()
            try:
                event = next_event(last, kind, dict(data), dict(files or {}))
                db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", _row(event))
                tables.apply(db, event)
            except MALFORMED as error:
                raise ValidationError(
                    f"The ledger refuses this {kind} event: {error}",
                    "Give a record as LeanEvolve wrote it.",
                ) from None
        return event

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._mutex:
            self.db.close()

"""Verify a ledger: its hash chain, its derived tables against rebuilt ones, and its artifacts."""

import contextlib
import itertools
import sqlite3
from collections.abc import Iterator
from typing import Any

from leanevolve.core.errors import ValidationError
from leanevolve.core.events import Event, broken, verified
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress
from leanevolve.ledger import tables
from leanevolve.ledger.store import MALFORMED, Ledger

_SCHEMA = "SELECT name, sql FROM sqlite_schema WHERE name NOT GLOB 'sqlite_*'"


def _fold(ledger: Ledger, db: sqlite3.Connection, tell: Progress) -> Iterator[Event]:
    total = ledger.head()["events"]
    for name in tables.DERIVED:
        db.execute(f"DROP TABLE IF EXISTS {name}")
    tables.create_derived(db)
    for event in verified(ledger.events(), ledger.name):
        try:
            tables.apply(db, event)
        except MALFORMED as error:
            raise broken(ledger.name, f"event {event.seq} is invalid ({error})") from None
        if event.seq % 5000 == 4999:
            tell(f"Read {event.seq + 1:,} of {total} events")
        yield event


def _differs(ledger: Ledger, fault: str) -> ValidationError:
    return ValidationError(
        f"{ledger.name}: {fault}. The events themselves are intact.", "leanevolve ledger rebuild"
    )


def _compare(ledger: Ledger, fresh: sqlite3.Connection) -> None:
    found, expected = ({tuple(row) for row in db.execute(_SCHEMA)} for db in (ledger.db, fresh))
    for name, _ in sorted(found ^ expected):
        raise _differs(ledger, f"the definition of {name} was added, changed or removed")
    for name in tables.DERIVED:
        query = f"SELECT * FROM {name} ORDER BY n"
        for row, due in itertools.zip_longest(ledger.db.execute(query), fresh.execute(query)):
            if row is None or due is None or tuple(row) != due:
                gone = due is not None and (row is None or row[0] > due[0])
                fault = "is missing" if gone else "was edited or moved" if due else "was added"
                named = due or row
                raise _differs(ledger, f"row {named[0]} of table {name} ({named[1]}) {fault}")


def verify(ledger: Ledger, deep: bool, expect: str | None, tell: Progress) -> dict[str, Any]:
    """`expect` is the hash of an earlier head. Giving it detects a chain that was rewritten."""
    used: dict[str, str] = {}
    # An empty name gives a scratch database on disk, so memory stays bounded.
    with ledger.transaction() as db, contextlib.closing(sqlite3.connect("")) as fresh:
        if (fault := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise broken(ledger.name, f"it is damaged ({fault})")
        fresh.execute(tables.EVENTS_TABLE)
        for event in _fold(ledger, fresh, tell):
            for name, digest in event.files.items():
                used.setdefault(digest, f" ({name} of event {event.seq})")
        ledger.last()
        _compare(ledger, fresh)
        if expect is not None and not ledger.rows("SELECT 1 FROM events WHERE hash = ?", expect):
            raise broken(ledger.name, f"no event has the expected hash {expect}")
        head = ledger.head()
    tell(f"Checking {len(used):,} artifacts")
    stored = dict.fromkeys(ledger.artifacts.digests(), "") if deep else {}
    for digest, use in (stored | used).items():
        if fault := ledger.artifacts.fault(digest, deep):
            raise broken(shown(ledger.artifacts.folder), f"artifact {digest}{use} {fault}")
    return {"events": head["events"], "head": head["hash"], "artifacts": len(used), "deep": deep}


def rebuild(ledger: Ledger, tell: Progress) -> int:
    """Drop the derived tables and rebuild them. Returns the number of events."""
    with ledger.transaction(write=True) as db:
        ledger.last()  # a new head must not hide a chain that was cut short
        return sum(1 for _ in _fold(ledger, db, tell))

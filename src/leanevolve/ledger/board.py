"""The goal board: each goal's status, derived only from receipts."""

import functools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from leanevolve.core.files import shown
from leanevolve.core.hashing import hash_file
from leanevolve.core.values import Truth
from leanevolve.ledger.store import Ledger
from leanevolve.ledger.watch import changed_targets

# Receipts that still count, oldest first.
_RECEIPTS = """
SELECT name, source, run, seq, status, rung, standing, statement, meaning, evidence FROM receipts
WHERE standing != 'superseded'
  AND evidence NOT IN (SELECT id FROM objects WHERE retracted IS NOT NULL)
  AND run NOT IN (SELECT name FROM objects WHERE type = 'run' AND retracted IS NOT NULL)
ORDER BY time, seq"""


class Receipt(NamedTuple):
    name: str
    source: str
    run: str
    seq: int
    status: Truth
    rung: str
    standing: str
    statement: str
    meaning: str
    evidence: str


@dataclass(slots=True)
class BoardEntry:
    name: str
    statement: str
    status: Truth = "unresolved"
    rung: str = "none"
    # The result that settled this goal or, if it is stale, once did.
    receipt: Receipt | None = None
    # Why that result no longer counts.
    stale: str = ""
    # Whether a result that is not yet trusted would settle it.
    awaiting: bool = False
    project: str = ""
    source: str = ""

    @property
    def state(self) -> str:
        if self.status != "unresolved":
            return self.status
        return "stale" if self.stale else "awaiting" if self.awaiting else "unresolved"

    def as_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return {**fields, "receipt": self.receipt and self.receipt._asdict()}


class _Disk:
    """Checks whether a run's project has changed since the run, and caches the answers."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._digest = functools.cache(_digest)
        self.place = functools.cache(self._place)
        self.changes = functools.cache(self._changes)
        self.unknown = functools.cache(self._unknown)

    def _place(self, project: str) -> str:
        """The path of a run's project; empty if it is unknown or no longer exists."""
        root = (self._ledger.database.resolve().parent / project).resolve()
        return shown(root) if project and root.is_dir() else ""

    def _changes(self, run: str) -> tuple[str, set[str]]:
        """The first changed file of the project, and the goals whose targets were changed."""
        [row] = self._ledger.rows("SELECT project, watch FROM runs WHERE id = ?", run)
        root, seen = Path(self.place(row["project"])), json.loads(row["watch"])
        changed = (
            name
            for name, digest in seen["sources"].items()
            if self._digest(root / name) != digest and self.unknown(run, root / name)
        )
        return next(changed, ""), changed_targets(root, seen)

    def _unknown(self, run: str, file: Path) -> bool:
        """Whether the file's content is none that the run read, or audited and may have written."""
        query = "SELECT 1 FROM run_files WHERE run = ? AND digest = ? AND witnessed"
        return not self._ledger.rows(query, run, self._digest(file))


def _digest(path: Path) -> str:
    return hash_file(path) if path.is_file() else "a missing file"


def _entry(current: Receipt, trusted: list[Receipt], project: str, disk: _Disk) -> BoardEntry:
    entry = BoardEntry(current.name, current.statement, project=project, source=current.source)
    settled = [r for r in trusted if r.status != "unresolved" and r.rung == "audited"]
    if not settled:
        return entry
    same = [r for r in settled if r.meaning == current.meaning]
    entry.receipt = receipt = (same or settled)[-1]
    file, targets = disk.changes(current.run) if project else ("", set())
    # The goal's own file need not be a module of the project.
    if project and current.source.endswith(".lean") and not file:
        own = Path(project, current.source)
        file = current.source if own.is_file() and disk.unknown(current.run, own) else ""
    if receipt.statement != current.statement or current.name in targets:
        entry.stale = "the statement has changed"
    elif not same or file:
        entry.stale = f"the project has changed ({file})" if file else "the project has changed"
    else:
        entry.status, entry.rung = receipt.status, receipt.rung
    return entry


def board(ledger: Ledger) -> list[BoardEntry]:
    """One entry per goal, and so several for a name that is used in several projects or files."""
    entries: list[BoardEntry] = []
    disk = _Disk(ledger)
    trusted: dict[str, list[Receipt]] = defaultdict(list)
    awaiting: set[str] = set()
    with ledger.transaction() as db:
        ledger.last()
        places = {run: disk.place(at) for run, at in db.execute("SELECT id, project FROM runs")}
        for receipt in map(Receipt._make, db.execute(_RECEIPTS)):
            if receipt.standing != "awaiting":
                trusted[receipt.name].append(receipt)
            elif receipt.status != "unresolved":
                awaiting.add(receipt.name)
        goals = "SELECT name, text FROM objects WHERE type = 'goal' AND retracted IS NULL"
        for name, text in db.execute(goals + " ORDER BY n"):
            receipts = trusted.get(name, [])
            # The latest run in a local project defines the goal. An imported run defines it only
            # if there is no local one, so that it cannot substitute a goal of the same name.
            local = [r for r in receipts if places[r.run]]
            current = {(places[r.run], r.source): r for r in local or receipts}
            found = []
            for (place, source), latest in current.items():
                own = [r for r in receipts if r.source == source and places[r.run] in ("", place)]
                found.append(_entry(latest, own, place, disk))
            found = found or [BoardEntry(name, text)]
            for entry in found:
                entry.awaiting = name in awaiting and entry.status == "unresolved"
            entries += found
    return entries


def tally(entries: list[BoardEntry]) -> dict[str, int]:
    """`stale` and `awaiting` are parts of `unresolved`."""
    statuses = Counter(entry.status for entry in entries)
    return {
        "total": len(entries),
        **{status: statuses[status] for status in ("proved", "refuted", "unresolved")},
        "stale": sum(bool(entry.stale) for entry in entries),
        "awaiting": sum(entry.awaiting for entry in entries),
    }

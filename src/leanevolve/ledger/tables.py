"""The ledger's tables. All but `events` are derived: `apply` folds one event into them.

A receipt's `standing` says whether its verdict is trusted:
- `witnessed`: this ledger was listening to the process that gave the verdict;
- `replayed`: the run was checked again by Lean for this ledger;
- `awaiting`: it was imported, and is not trusted, since anyone can compute a hash chain;
- `superseded`: the same run gave a later result for the same name in the same source file.
"""

import json
import sqlite3
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from leanevolve.core.events import Event
from leanevolve.core.hashing import hash_json
from leanevolve.core.run_events import CandidateAdded, ModelCalled, RunFinished, RunStarted
from leanevolve.core.validation import Strict
from leanevolve.core.values import Result

FORMAT = "leanevolve-ledger-v1"

# There is also the type `run`, which edits cannot add.
type ObjectType = Literal[
    "goal", "claim", "definition", "proof", "counterexample", "source", "note"
]
type RelationType = Literal["depends_on", "proves", "refutes", "supersedes", "cites"]

EVENTS_TABLE = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, time TEXT, kind TEXT, data TEXT, files TEXT, prev TEXT, hash TEXT)"""
# Rows are never deleted, so replaying the events gives each the same `n` again.
DERIVED = {
    "head": "format TEXT, events INTEGER, hash TEXT",
    "objects": """id TEXT UNIQUE, type TEXT, name TEXT, text TEXT, artifact TEXT, actor TEXT,
        time TEXT, retracted TEXT""",
    "relations": """source TEXT, type TEXT, target TEXT, actor TEXT, retracted TEXT,
        UNIQUE (source, type, target)""",
    "annotations": "object TEXT, text TEXT, actor TEXT, time TEXT",
    "edits": "origin TEXT UNIQUE, seq INTEGER",
    "runs": """id TEXT UNIQUE, kind TEXT, time TEXT, events INTEGER, digest TEXT, outcome TEXT,
        spend_usd REAL, fingerprint TEXT, hearsay INTEGER, project TEXT, watch TEXT""",
    "run_events": "run TEXT, position INTEGER, seq INTEGER, hash TEXT, UNIQUE (run, position)",
    "run_files": """run TEXT, name TEXT, digest TEXT, witnessed INTEGER, UNIQUE (run, name),
        UNIQUE (run, digest, name)""",
    "receipts": """run TEXT, name TEXT, source TEXT, seq INTEGER, time TEXT, status TEXT, rung TEXT,
        stop TEXT, standing TEXT, statement TEXT, meaning TEXT, evidence TEXT,
        UNIQUE (run, name, source, seq)""",
}


def _own_name(name: str) -> str:
    if not name.strip() or "@" in name:
        raise ValueError('a name must not be blank or contain "@", which is reserved for runs')
    return name


def _not_a_run(actor: str) -> str:
    if actor.startswith("run:"):
        raise ValueError('an actor must not start with "run:", which is reserved for runs')
    return actor


class LedgerEdit(Strict):
    """An edit by a person, a model or an agent. No edit can prove or refute a goal."""

    actor: Annotated[str, AfterValidator(_not_a_run)]
    # For an edit imported from another ledger: the hash and time of its event there.
    origin: tuple[str, str] | None = None


class Added(LedgerEdit):
    type: ObjectType
    name: Annotated[str, AfterValidator(_own_name)]
    text: str = ""


class Linked(LedgerEdit):
    source: str
    relation: RelationType
    target: str


class Remarked(LedgerEdit):
    object: str
    text: str


class Retracted(LedgerEdit):
    object: str
    # `None` takes a retraction back.
    reason: str | None


class Unlinked(Linked):
    reason: str


EDITS: dict[str, type[LedgerEdit]] = {
    "added": Added,
    "linked": Linked,
    "annotated": Remarked,
    "retracted": Retracted,
    "unlinked": Unlinked,
}


def create_derived(db: sqlite3.Connection) -> None:
    for name, columns in DERIVED.items():
        db.execute(f"CREATE TABLE {name} (n INTEGER PRIMARY KEY, {columns})")
    db.execute("INSERT INTO head VALUES (1, ?, 0, '')", [FORMAT])


def apply(db: sqlite3.Connection, event: Event) -> None:
    """Update the tables. An invalid event raises `ValueError`, `LookupError` or `TypeError`."""
    data = event.data
    if event.kind == "run_event":
        _run_event(db, event, Event.model_validate(data["event"]))
    elif event.kind == "watched":
        watch = json.dumps(data["watch"], sort_keys=True)
        db.execute(
            "UPDATE runs SET project = ?, watch = ? WHERE id = ?",
            [data["project"], watch, data["run"]],
        )
    elif event.kind == "replayed":
        _replayed(db, data["run"], data["digest"])
    else:
        _edit(db, event, EDITS[event.kind].model_validate(data))
    db.execute("UPDATE head SET events = ?, hash = ?", [event.seq + 1, event.hash])


def _edit(db: sqlite3.Connection, event: Event, edit: LedgerEdit) -> None:
    origin, time = edit.origin or (event.hash, event.time)
    db.execute("INSERT INTO edits VALUES (NULL, ?, ?)", [origin, event.seq])
    for field in ("source", "target", "object"):
        named = getattr(edit, field, None)
        if named is not None and not db.execute(_OBJECT, [named]).fetchone():
            raise LookupError(f"there is no object {named}")
    match edit:
        case Added():
            artifact = next(iter(event.files.values()), "")
            identity = _object(db, edit.type, edit.name, edit.text, artifact, edit.actor, time)
            db.execute(
                "UPDATE objects SET text = ?, artifact = ?, actor = ?, time = ?, retracted = NULL"
                " WHERE id = ?",
                [edit.text, artifact, edit.actor, time, identity],
            )
        case Linked():
            _link(db, edit.source, edit.relation, edit.target, edit.actor)
            db.execute(
                "UPDATE relations SET retracted = ? WHERE source = ? AND type = ? AND target = ?",
                [getattr(edit, "reason", None), edit.source, edit.relation, edit.target],
            )
        case Remarked():
            db.execute(
                "INSERT INTO annotations VALUES (NULL, ?, ?, ?, ?)",
                [edit.object, edit.text, edit.actor, time],
            )
        case Retracted():
            db.execute("UPDATE objects SET retracted = ? WHERE id = ?", [edit.reason, edit.object])


_OBJECT = "SELECT 1 FROM objects WHERE id = ?"


def _object(
    db: sqlite3.Connection, kind: str, name: str, text: str, artifact: str, actor: str, time: str
) -> str:
    db.execute(
        "INSERT OR IGNORE INTO objects VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, NULL)",
        [f"{kind}:{name}", kind, name, text, artifact, actor, time],
    )
    return f"{kind}:{name}"


def _link(db: sqlite3.Connection, source: str, relation: str, target: str, actor: str) -> None:
    db.execute(
        "INSERT OR IGNORE INTO relations VALUES (NULL, ?, ?, ?, ?, NULL)",
        [source, relation, target, actor],
    )


def _run_event(db: sqlite3.Connection, outer: Event, event: Event) -> None:
    run, witnessed = outer.data["run"], outer.data["witnessed"]
    if event.seq == 0:
        started = RunStarted.read(event)
        db.execute(
            "INSERT INTO runs VALUES (NULL, ?, ?, ?, 0, ?, '', 0, ?, 0, '', '')",
            [run, started.kind, event.time, event.prev, started.provenance.project_fingerprint],
        )
        _object(db, "run", run, started.kind, "", f"run:{run}", event.time)
        for goal in started.goals:
            _goal(db, run, event, goal["name"], goal["target_type"], goal.get("depends_on", ()))
    followed = db.execute(
        "UPDATE runs SET events = events + 1, digest = ?, outcome = ?, spend_usd = spend_usd + ?,"
        " hearsay = hearsay OR ? WHERE id = ? AND events = ? AND digest = ?",
        [
            event.hash,
            RunFinished.read(event).outcome if event.kind == RunFinished.KIND else "",
            ModelCalled.read(event).cost_usd if event.kind == ModelCalled.KIND else 0,
            # A resumed run may repeat earlier verdicts, so unwitnessed ones taint later ones.
            not witnessed and event.kind in (CandidateAdded.KIND, Result.KIND),
            run,
            event.seq,
            event.prev,
        ],
    )
    if not followed.rowcount:
        raise ValueError(f"event {event.seq} of run {run} does not follow the one before")
    db.execute(
        "INSERT INTO run_events VALUES (NULL, ?, ?, ?, ?)", [run, event.seq, outer.seq, event.hash]
    )
    db.executemany(
        "INSERT OR IGNORE INTO run_files VALUES (NULL, ?, ?, ?, ?)",
        [(run, name, digest, witnessed) for name, digest in sorted(event.files.items())],
    )
    if event.kind == Result.KIND:
        _receipt(db, run, outer, event)


def _goal(db: sqlite3.Connection, run: str, event: Event, name: str, text: str, needs: Any) -> str:
    goal = _object(db, "goal", name, text, "", f"run:{run}", event.time)
    for needed in needs:
        target = _object(db, "goal", needed, "", "", f"run:{run}", event.time)
        _link(db, goal, "depends_on", target, f"run:{run}")
    return goal


def _receipt(db: sqlite3.Connection, run: str, outer: Event, event: Event) -> None:
    result = Result.read(event)
    query = "SELECT hearsay, fingerprint FROM runs WHERE id = ?"
    hearsay, fingerprint = db.execute(query, [run]).fetchone()
    goal = _goal(db, run, event, result.name, result.statement, result.depends_on)
    evidence = ""
    if result.status != "unresolved":
        kind, relation = (
            ("proof", "proves") if result.status == "proved" else ("counterexample", "refutes")
        )
        text = result.counterexample or result.proof
        query = "SELECT digest FROM run_files WHERE run = ? AND name = ?"
        [artifact] = db.execute(query, [run, result.file]).fetchone() or [""]
        query = "SELECT 1 FROM receipts WHERE run = ? AND name = ? AND source != ?"
        namesake = db.execute(query, [run, result.name, result.source]).fetchone()
        name = f"{result.name}@{run}" + (f"/{result.source}" if namesake else "")
        evidence = _object(db, kind, name, text, artifact, f"run:{run}", event.time)
        _link(db, evidence, relation, goal, f"run:{run}")
    # An untrusted verdict never supersedes a witnessed one.
    db.execute(
        "UPDATE receipts SET standing = 'superseded'"
        " WHERE run = ? AND name = ? AND source = ? AND (standing = 'awaiting' OR NOT ?)",
        [run, result.name, result.source, hearsay],
    )
    db.execute(
        "INSERT INTO receipts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [
            run,
            result.name,
            result.source,
            outer.seq,
            min(event.time, outer.time),
            result.status,
            result.rung,
            result.stop,
            "awaiting" if hearsay else "witnessed",
            result.statement,
            hash_json([result.statement, result.statement_hash or fingerprint]),
            evidence,
        ],
    )


def _replayed(db: sqlite3.Connection, run: str, digest: str) -> None:
    query = "UPDATE runs SET hearsay = 0 WHERE id = ? AND digest = ?"
    if not db.execute(query, [run, digest]).rowcount:
        raise ValueError(f"run {run} has gone on since it was replayed")
    db.execute(
        "UPDATE receipts SET standing = 'superseded' WHERE run = ?1 AND seq NOT IN"
        " (SELECT max(seq) FROM receipts WHERE run = ?1 GROUP BY name, source)",
        [run],
    )
    db.execute(
        "UPDATE receipts SET standing = 'replayed' WHERE run = ? AND standing = 'awaiting'", [run]
    )

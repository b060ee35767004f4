"""The ledger's views other than the board. Each is a list of rows, computed on demand."""

import os
import shlex
from collections import defaultdict
from typing import Any

from leanevolve.core.events import Event
from leanevolve.core.files import shown
from leanevolve.core.run_events import RunFinished, RunResumed, RunStarted
from leanevolve.core.settings import storage
from leanevolve.core.values import Result
from leanevolve.ledger.board import BoardEntry, tally
from leanevolve.ledger.store import Ledger

type Rows = list[dict[str, Any]]

_LIVE = "(SELECT id FROM objects WHERE retracted IS NULL)"
_MILESTONES = tuple(model.KIND for model in (RunStarted, RunResumed, Result, RunFinished))


def _run_action(event: Event) -> str:
    match event.kind:
        case RunStarted.KIND:
            return f"started ({RunStarted.read(event).kind})"
        case RunResumed.KIND:
            return "resumed"
        case RunFinished.KIND:
            return f"finished ({RunFinished.read(event).outcome})"
        case Result.KIND:
            result = Result.read(event)
            return f"reported {result.name} as {result.status}"
    return event.kind


def told(event: Event) -> tuple[str, str]:
    """Who acted, and what they did."""
    data = event.data
    match event.kind:
        case "run_event":
            what = _run_action(Event.model_validate(data["event"]))
            return f"run:{data['run']}", what + ("" if data["witnessed"] else " [imported]")
        case "watched":
            return f"run:{data['run']}", "noted the state of its project"
        case "replayed":
            return f"run:{data['run']}", "was replayed here, and holds"
        case "added":
            what = f"added {data['type']}:{data['name']}"
        case "annotated":
            what = f"annotated {data['object']}: {data['text']}"
        case "retracted" if data["reason"] is None:
            what = f"reinstated {data['object']}"
        case "retracted":
            what = f"retracted {data['object']}: {data['reason']}"
        case _:
            what = f"{event.kind} {data['source']} {data['relation']} {data['target']}"
    return data["actor"], what + (" [imported]" if data["origin"] else "")


def chronology(ledger: Ledger, limit: int, everything: bool = False) -> Rows:
    """The last events, oldest first. Of a run, only its milestones unless `everything`."""
    clause = f"""WHERE ? OR kind != 'watched' AND (kind != 'run_event'
        OR data ->> '$.event.kind' IN {_MILESTONES}) ORDER BY seq DESC LIMIT ?"""
    with ledger.transaction():
        events = list(ledger.events(clause, everything, limit))
    return [
        {"event": e.seq, "time": e.time, "actor": actor, "what": what, "hash": e.hash}
        for e in reversed(events)
        for actor, what in [told(e)]
    ]


def graph(ledger: Ledger, entries: list[BoardEntry]) -> Rows:
    """Every link that is not retracted. One is `checked` while it settles a goal on the board."""
    checked = {
        (e.receipt.evidence, "proves" if e.status == "proved" else "refutes", f"goal:{e.name}")
        for e in entries
        if e.receipt and e.status != "unresolved"
    }
    links = ledger.rows(
        f"""SELECT source, type AS relation, target, actor FROM relations
        WHERE retracted IS NULL AND source IN {_LIVE} AND target IN {_LIVE} ORDER BY n"""
    )
    for link in links:
        known = (link["source"], link["relation"], link["target"]) in checked
        link["basis"] = "checked" if known else "declared"
    return links


def crosswalk(ledger: Ledger, entries: list[BoardEntry]) -> Rows:
    """For each claim, and each goal that cites anything: its sources and its formal goals."""
    states = {f"goal:{entry.name}": entry.state for entry in entries}
    cited: dict[str, list[str]] = defaultdict(list)
    formal: dict[str, list[str]] = defaultdict(list)
    for link in graph(ledger, entries):
        if link["relation"] == "cites":
            cited[link["source"]].append(link["target"])
        elif link["relation"] == "depends_on" and link["target"] in states:
            formal[link["source"]].append(link["target"])
    objects = {row["id"]: row for row in listing(ledger) if row["retracted"] is None}
    return [
        {
            "claim": identity,
            "text": row["text"],
            "status": states.get(identity, "unresolved"),
            "sources": [{"id": s, "text": objects[s]["text"]} for s in cited[identity]],
            "goals": [{"id": goal, "status": states[goal]} for goal in formal[identity]],
        }
        for identity, row in objects.items()
        if row["type"] == "claim" or (row["type"] == "goal" and cited[identity])
    ]


def awaiting_runs(ledger: Ledger) -> dict[str, int]:
    """The runs whose results wait for a replay, and how many results each has."""
    rows = ledger.rows(
        f"""SELECT run, count(*) AS results FROM receipts WHERE standing = 'awaiting'
        AND status != 'unresolved' AND 'run:' || run IN {_LIVE} GROUP BY run ORDER BY min(n)"""
    )
    return {row["run"]: row["results"] for row in rows}


def recovery(ledger: Ledger, entries: list[BoardEntry]) -> Rows:
    """Unfinished work, each item with the command that continues it."""
    runs = {
        row["id"]: row for row in ledger.rows(f"SELECT * FROM runs WHERE 'run:' || id IN {_LIVE}")
    }
    folder = storage().runs

    def resume(run: str) -> str:
        if not (folder / run).is_dir():  # there is nothing left to resume
            return f"leanevolve ledger retract {shlex.quote(f'run:{run}')}"
        command = {"campaign": "shinka"}.get(runs[run]["kind"], runs[run]["kind"])
        return f"leanevolve {command} --resume {shlex.quote(os.path.relpath(folder / run))}"

    stops = {"": "has not finished", "interrupted": "was interrupted", "failed": "failed"}
    queue = [
        ("interrupted", run, f"the run {stops[row['outcome']]}", resume(run))
        for run, row in runs.items()
        if row["outcome"] in stops
    ]
    for run, count in awaiting_runs(ledger).items():
        why = f"{count} imported result{'s' * (count > 1)} not yet replayed here"
        queue.append(("awaiting_replay", run, why, f"leanevolve ledger replay {shlex.quote(run)}"))
    still_open = {entry.name for entry in entries if entry.status == "unresolved"}
    for row in ledger.rows(
        """SELECT run, name FROM receipts WHERE standing IN ('witnessed', 'replayed')
        AND (stop = 'audit' OR status != 'unresolved' AND rung != 'audited')"""
    ):
        if row["name"] in still_open and row["run"] in runs:
            why = f"{row['name']} has a proof that has not passed the audit"
            queue.append(("awaiting_audit", row["run"], why, resume(row["run"])))
    return [dict(zip(("kind", "run", "why", "next"), item, strict=True)) for item in queue]


def status(ledger: Ledger, entries: list[BoardEntry]) -> dict[str, Any]:
    head = ledger.head()
    [runs] = ledger.rows("SELECT count(*) AS runs, total(spend_usd) AS spend_usd FROM runs")
    types = "SELECT type, count(*) AS n FROM objects WHERE retracted IS NULL GROUP BY type"
    return {
        "goals": tally(entries),
        **runs,
        "objects": {row["type"]: row["n"] for row in ledger.rows(types)},
        "recovery": len(recovery(ledger, entries)),
        "events": head["events"],
        "head": head["hash"],
    }


def listing(ledger: Ledger, kind: str | None = None) -> Rows:
    return ledger.rows(
        """SELECT id, type, text, actor, time, retracted FROM objects
        WHERE type = coalesce(?, type) ORDER BY n""",
        kind,
    )


def describe(ledger: Ledger, identity: str, entries: list[BoardEntry]) -> dict[str, Any]:
    [found] = ledger.rows("SELECT * FROM objects WHERE id = ?", identity)
    del found["n"]
    receipts = """SELECT run, status, rung, standing, statement, seq AS event, hash
        FROM receipts JOIN events USING (seq) WHERE ? IN ('goal:' || name, evidence)"""
    return found | {
        "artifact": found["artifact"] and shown(ledger.artifacts.path(found["artifact"])),
        "board": [entry.as_json() for entry in entries if f"goal:{entry.name}" == identity],
        "links": [r for r in graph(ledger, entries) if identity in (r["source"], r["target"])],
        "annotations": ledger.rows(
            "SELECT time, actor, text FROM annotations WHERE object = ?", identity
        ),
        "receipts": ledger.rows(receipts, identity),
    }

"""`ledger`: the commands that show its projections."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from leanevolve.cli.commands.ledger import LedgerOptions, ObjectArgument, ledger_task
from leanevolve.cli.task import Outcome, said

if TYPE_CHECKING:
    from rich.console import Console

    from leanevolve.ledger.board import BoardEntry
    from leanevolve.ledger.store import Ledger

LimitOption = Annotated[int, Option("--limit", min=1, max=10**9, help="The most rows to give.")]
LIMIT = 200

type Row = dict[str, Any]


def _listed(
    key: str,
    rows: list[Row],
    total: int,
    columns: Sequence[str],
    cells: Callable[[Row], Sequence[object]],
    closing: str = "",
    **more: Any,
) -> Outcome:
    from leanevolve.core.receipts.ledger import LedgerRows
    from leanevolve.views.terminal import say, table

    def show(out: Console) -> None:
        out.print(table(columns, map(cells, rows)) if rows else "Nothing to show.")
        if total > len(rows):
            out.print(f"… and {total - len(rows):,} more; raise --limit to see them.")
        if closing:
            say(out, closing)

    return Outcome(LedgerRows(total=total, **{key: rows, **more}), show)


def _counted(counts: dict[str, int]) -> str:
    return (
        "{proved:,} proved, {refuted:,} refuted, {unresolved:,} unresolved"
        " ({stale:,} stale, {awaiting:,} awaiting a replay)"
    ).format(**counts)


@ledger_task("board", "", "each goal's truth, rung and receipt")
def board(place: LedgerOptions, limit: LimitOption = LIMIT) -> Outcome:
    """Show what is proved, refuted, stale and open."""
    from leanevolve.ledger import board as goals

    with place.open() as ledger:
        entries = goals.board(ledger)
    counts = goals.tally(entries)
    uses = Counter(entry.name for entry in entries)

    def cells(row: Row) -> Sequence[object]:
        receipt = row["receipt"]
        note = f"event {receipt['seq']}" if receipt else ""
        if row["stale"]:
            note = f"stale: was {receipt['status']}, but {row['stale']}"
        elif row["awaiting"]:
            note = "awaiting: see `ledger recovery`"
        name = row["name"]
        if uses[name] > 1:
            name += f" ({Path(row['project'], row['source'])})"
        return name, row["status"], row["rung"], row["statement"], note

    rows = [entry.as_json() for entry in entries[:limit]]
    columns = ("Goal", "Status", "Rung", "Statement", "Receipt")
    return _listed("goals", rows, len(entries), columns, cells, _counted(counts), counts=counts)


@ledger_task("chronology", "--limit 20", "the latest events")
def chronology(
    place: LedgerOptions,
    limit: LimitOption = LIMIT,
    everything: Annotated[bool, Option("--all", help="Every event of every run too.")] = False,
) -> Outcome:
    """Show who did what, and when."""
    from leanevolve.ledger import projections

    with place.open() as ledger:
        rows = projections.chronology(ledger, limit, everything)
    return _listed(
        "events",
        rows,
        len(rows),
        ("Event", "Time (UTC)", "Who", "What"),
        lambda r: (r["event"], r["time"][:19].replace("T", " "), r["actor"], r["what"]),
    )


def _projected[T](place: LedgerOptions, projection: Callable[[Ledger, list[BoardEntry]], T]) -> T:
    from leanevolve.ledger.board import board

    with place.open() as ledger, ledger.transaction():
        return projection(ledger, board(ledger))


@ledger_task("graph", "", "the links between objects")
def graph(place: LedgerOptions, limit: LimitOption = LIMIT) -> Outcome:
    """Show the proof graph, with each link marked as checked or declared."""
    from leanevolve.ledger import projections

    rows = _projected(place, projections.graph)
    return _listed(
        "links",
        rows[:limit],
        len(rows),
        ("From", "Relation", "To", "Basis"),
        lambda r: (r["source"], r["relation"], r["target"], r["basis"]),
    )


@ledger_task("crosswalk", "", "claims against their sources")
def crosswalk(place: LedgerOptions, limit: LimitOption = LIMIT) -> Outcome:
    """Show each claim with the sources that it cites and the goals that it rests on."""
    from leanevolve.ledger import projections

    rows = _projected(place, projections.crosswalk)
    return _listed(
        "claims",
        rows[:limit],
        len(rows),
        ("Claim", "Says", "Cites", "Rests on"),
        lambda r: (
            r["claim"],
            r["text"],
            "\n".join(f"{s['id']} {s['text']}" for s in r["sources"]) or "no source",
            "\n".join(f"{goal['id']} ({goal['status']})" for goal in r["goals"]),
        ),
    )


@ledger_task("recovery", "", "unfinished work")
def recovery(place: LedgerOptions, limit: LimitOption = LIMIT) -> Outcome:
    """Show interrupted runs, and results that await a replay or an audit."""
    from leanevolve.ledger import projections

    rows = _projected(place, projections.recovery)
    columns = ("Why", "Next")
    return _listed("queue", rows[:limit], len(rows), columns, lambda r: (r["why"], r["next"]))


@ledger_task("status", "", "a summary")
def status(place: LedgerOptions) -> Outcome:
    """Summarize the goals, runs, spend and unfinished work."""
    from leanevolve.core.receipts.ledger import LedgerStatus
    from leanevolve.ledger import projections

    result = LedgerStatus(**_projected(place, projections.status))
    objects = ", ".join(f"{kind} {count:,}" for kind, count in result.objects.items())
    lines = (
        f"Goals:    {_counted(result.goals)}",
        f"Runs:     {result.runs:,}, which spent ${result.spend_usd:.2f}",
        f"Objects:  {objects or 'none'}",
        f"Recovery: {result.recovery:,} in the queue",
        f"Events:   {result.events:,}",
        f"Head:     {result.head or 'none'}",
    )
    return said(result, "\n".join(lines))


@ledger_task("list", "--type claim", "the objects")
def list_(
    place: LedgerOptions,
    kind: Annotated[str | None, Option("--type", help="Only objects of this type.")] = None,
    limit: LimitOption = LIMIT,
) -> Outcome:
    """List the objects."""
    from leanevolve.ledger.projections import listing

    with place.open() as ledger:
        rows = listing(ledger, kind)
    return _listed(
        "objects",
        rows[:limit],
        len(rows),
        ("Object", "By", "Text"),
        lambda r: (
            r["id"],
            r["actor"],
            r["text"][:200] if r["retracted"] is None else f"retracted: {r['retracted']}",
        ),
    )


@ledger_task("show", "claim:main", "one object in full")
def show(name: ObjectArgument, place: LedgerOptions) -> Outcome:
    """Show an object with its links, remarks and receipts."""
    from leanevolve.core.receipts.ledger import LedgerObject
    from leanevolve.ledger.board import board
    from leanevolve.ledger.edits import resolve
    from leanevolve.ledger.projections import describe
    from leanevolve.views.terminal import plain

    with place.open() as ledger, ledger.transaction():
        found = LedgerObject(**describe(ledger, resolve(ledger, name), board(ledger)))
    lines = [
        f"{found.id}, by {found.actor} at {found.time}",
        found.text,
        found.artifact and f"File: {found.artifact}",
        "" if found.retracted is None else f"Retracted: {found.retracted}",
        *(f"Status: {e['status']}{e['stale'] and ', since '}{e['stale']}" for e in found.board),
        *("Link: {source} {relation} {target} ({basis})".format(**r) for r in found.links),
        *("Remark by {actor}: {text}".format(**r) for r in found.annotations),
        *(
            "Receipt: event {event}, run {run}: {status}, {rung} ({standing})".format(**r)
            for r in found.receipts
        ),
    ]
    return Outcome(found, lambda out: out.print(plain("\n".join(filter(None, lines)))))

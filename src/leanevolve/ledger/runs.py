"""Import runs into the ledger, and restore them as folders that can be replayed."""

from collections.abc import Callable, Iterator
from pathlib import Path

from leanevolve.core.errors import UsageError
from leanevolve.core.events import Event, broken, verified
from leanevolve.core.files import write_atomic, write_json
from leanevolve.core.paths import EVENTS, INVENTORY
from leanevolve.core.run_events import RunFinished, RunResumed
from leanevolve.ledger.store import Ledger
from leanevolve.runs.reading import History
from leanevolve.runs.record import inventory_of, path_within, verify_files
from leanevolve.runs.verify import recorded_files


def keep_files(ledger: Ledger, folder: Path, event: Event) -> None:
    verify_files(folder, event.files)
    for name in event.files:
        ledger.artifacts.put((folder / name).read_bytes())


def add_event(ledger: Ledger, run: str, event: Event, witnessed: bool) -> bool:
    """Add one event of a run. Return whether it was new."""
    with ledger.transaction(write=True) as db:
        query = "SELECT hash FROM run_events WHERE run = ? AND position = ?"
        known = db.execute(query, [run, event.seq]).fetchone()
        if known and known["hash"] != event.hash:
            raise broken(f"run {run}", f"event {event.seq} differs from the one in the ledger")
        if not known:
            data = {"run": run, "witnessed": witnessed, "event": event.model_dump()}
            ledger.append("run_event", data, event.files)
        return not known


def import_run(ledger: Ledger, folder: Path, live: bool = False) -> tuple[str, int]:
    """Import a run, and return its id and the number of new events. A damaged run adds none."""
    run = History(folder)
    # A resumed run holds events from an earlier process, which this ledger did not witness.
    witnessed = live and not run.of(RunResumed)
    # Files go first, so that other writers do not wait while they are copied.
    for event in run.events:
        keep_files(ledger, folder, event)
    with ledger.transaction(write=True):
        return run.id, sum(add_event(ledger, run.id, event, witnessed) for event in run.events)


def run_events(ledger: Ledger, run: str) -> Iterator[Event]:
    clause = "JOIN run_events USING (seq) WHERE run = ? ORDER BY position"
    events = (Event.model_validate(e.data["event"]) for e in ledger.events(clause, run))
    return verified(events, f"run {run} in {ledger.name}")


def restore_run(ledger: Ledger, run: str, folder: Path) -> str:
    """Write the run's folder again from the ledger alone, and return its digest."""
    with ledger.transaction():
        events = list(run_events(ledger, run))
    if not events:
        raise UsageError(f"The ledger has no run {run}.", "leanevolve ledger recovery")
    files = recorded_files(events)
    for name, digest in files.items():
        write_atomic(path_within(folder, name, f"run {run}"), ledger.artifacts.get(digest))
    write_atomic(folder / EVENTS, "".join(event.model_dump_json() + "\n" for event in events))
    if events[-1].kind == RunFinished.KIND:
        write_json(folder / INVENTORY, inventory_of(events[-1], files))
    return events[-1].hash


def confirm(ledger: Ledger, run: str, folder: Path, replay: Callable[[Path], object]) -> None:
    """Mark a run's verdicts as trusted if `replay` passes on the ledger's own copy of it."""
    digest = restore_run(ledger, run, folder)
    replay(folder)
    ledger.append("replayed", {"run": run, "digest": digest})

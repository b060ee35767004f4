"""Checking that a run folder is whole: its chain, every file, and the inventory that seals it."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core.errors import ValidationError
from leanevolve.core.events import Event, broken
from leanevolve.core.files import shown
from leanevolve.core.paths import EVENTS, INVENTORY
from leanevolve.core.run_events import RunFinished, RunKind
from leanevolve.runs.record import Run, inventory_of, read_events, verify_files

# Views of a run that may be written beside it, and are no part of the record.
VIEWS = ("report.html", "wiki")


@dataclass(frozen=True)
class Sealed:
    events: list[Event]
    files: dict[str, str]

    @property
    def digest(self) -> str:
        return self.events[-1].hash


def recorded_files(events: Iterable[Event]) -> dict[str, str]:
    return {name: digest for event in events for name, digest in event.files.items()}


def _strays(folder: Path, files: Mapping[str, str]) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        hidden = any(part.startswith(".") for part in name.parts)
        outside = hidden or name.parts[0] in (EVENTS, INVENTORY, *VIEWS)
        if not (outside or path.is_dir() or name.as_posix() in files):
            yield name.as_posix()


def reopen(folder: Path, kind: RunKind) -> Run:
    """Resume a run, and set aside any file that a kill parted from its event."""
    if (folder / INVENTORY).exists():
        verify(folder)  # resuming removes the seal, which is all that shows a cut log
    run = Run.resume(folder, kind)
    for name in list(_strays(run.folder, recorded_files(read_events(run.folder)))):
        kept = run.work / "strays" / name
        kept.parent.mkdir(parents=True, exist_ok=True)
        (run.folder / name).replace(kept)
    return run


def _check_inventory(folder: Path, sealed: Sealed) -> None:
    log, path = shown(folder / EVENTS), folder / INVENTORY
    try:
        inventory = json.loads(path.read_bytes())
        count, files = int(inventory["events"]), dict(inventory["files"])
    except ValueError, KeyError, TypeError, OverflowError, RecursionError:
        raise broken(shown(path), "the inventory is unreadable") from None
    if count > len(sealed.events):
        raise broken(
            log, f"event {len(sealed.events)} is missing or cut; {INVENTORY} lists {count} events"
        )
    if count < len(sealed.events):
        raise broken(log, f"event {count} lies past the end that {INVENTORY} gives")
    for name in sorted(files.keys() | sealed.files.keys()):
        if files.get(name) != sealed.files.get(name):
            raise broken(shown(path), f"its entry for {name} differs from {EVENTS}")
    if inventory != inventory_of(sealed.events[-1], files):
        raise broken(shown(path), f"its digest or format differs from {EVENTS}")


def verify(folder: Path, digest: str | None = None) -> Sealed:
    """Raise for the first thing that differs. `digest` is one that the caller already trusts."""
    events = list(read_events(folder))
    sealed = Sealed(events, recorded_files(events))
    finished = bool(events) and events[-1].kind == RunFinished.KIND
    if (folder / INVENTORY).is_file():
        _check_inventory(folder, sealed)
    elif finished:
        raise broken(shown(folder), f"{INVENTORY} is missing")
    if not finished:
        raise ValidationError(
            f"{shown(folder / EVENTS)} has no run_finished after its {len(events)} events: "
            "the run was killed, is still going, or its log was cut.",
            f"Finish it by repeating its command with --resume {shown(folder)}.",
        )
    if not (folder / EVENTS).read_bytes().endswith(b"\n"):
        raise broken(shown(folder / EVENTS), f"text follows the last event, {len(events) - 1}")
    verify_files(folder, sealed.files)
    for name in _strays(folder, sealed.files):
        raise broken(shown(folder), f"{name} is not part of the record")
    if digest is not None and digest.strip().lower() != sealed.digest:
        raise broken(shown(folder), f"its digest is {sealed.digest}, not {digest}")
    return sealed


def checked_events(folder: Path) -> list[Event]:
    """A finished run is verified whole. Of one that was killed or still goes on, the chain is."""
    return verify(folder).events if (folder / INVENTORY).exists() else list(read_events(folder))

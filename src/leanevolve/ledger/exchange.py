"""The whole ledger as one zip file, and merging such a file into a ledger.

An import adds runs and edits. It drops the records of which runs the other ledger witnessed,
replayed or watched, so it can never prove or refute a goal by itself.
"""

import contextlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from leanevolve.core.errors import LeanEvolveError, UsageError, ValidationError
from leanevolve.core.events import Event, broken, verified
from leanevolve.core.files import shown
from leanevolve.core.paths import EVENTS
from leanevolve.core.progress import Progress
from leanevolve.ledger.edits import MAX_FILE_BYTES
from leanevolve.ledger.runs import add_event, import_run
from leanevolve.ledger.store import MALFORMED, Ledger
from leanevolve.ledger.tables import EDITS
from leanevolve.ledger.verify import verify

FORMAT = "leanevolve-ledger-export-v1"
MAX_EVENT_BYTES = 64 * 2**20


def export(ledger: Ledger, path: Path, tell: Progress) -> dict[str, Any]:
    if path.exists():
        raise UsageError(f"{shown(path)} exists already.", "Name a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    # Written beside its target, since a rename is atomic only within one file system.
    partial = path.with_name(f".ledger-export-{os.getpid()}")
    with contextlib.ExitStack() as cleanup, ledger.transaction():
        cleanup.callback(partial.unlink, missing_ok=True)
        checked = verify(ledger, False, None, tell)
        manifest = {"format": FORMAT, "events": checked["events"], "head": checked["head"]}
        digests: set[str] = set()
        with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
            with archive.open("events.jsonl", "w", force_zip64=True) as lines:
                for event in ledger.events():
                    lines.write(event.model_dump_json().encode() + b"\n")
                    digests.update(event.files.values())
            for digest in sorted(digests):
                archive.writestr(f"artifacts/{digest}", ledger.artifacts.get(digest))
        partial.replace(path)
    return {"path": shown(path), **manifest, "artifacts": len(digests)}


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > MAX_FILE_BYTES:
        raise ValueError(f"{name} is larger than the limit of {MAX_FILE_BYTES:,} bytes")
    with archive.open(name) as member:
        return member.read(MAX_FILE_BYTES)


def _events(archive: zipfile.ZipFile, source: str) -> Iterator[Event]:
    with archive.open("events.jsonl") as file:
        lines = iter(lambda: file.readline(MAX_EVENT_BYTES), b"")
        yield from verified(map(Event.model_validate_json, lines), source)


def _keep_artifacts(ledger: Ledger, archive: zipfile.ZipFile, source: str) -> None:
    manifest = json.loads(_member(archive, "manifest.json"))
    if manifest["format"] != FORMAT:
        raise ValidationError(
            f"{source} has the format {manifest['format']!r}, not {FORMAT}.", "Upgrade LeanEvolve."
        )
    head = ""
    digests: set[str] = set()
    for event in _events(archive, source):
        head = event.hash
        digests.update(event.files.values())
    if head != manifest["head"]:
        raise broken(source, "its last events are missing")
    for digest in sorted(digests):
        if ledger.artifacts.put(_member(archive, f"artifacts/{digest}")) != digest:
            raise broken(source, f"artifact {digest} was changed")


def _merge(ledger: Ledger, event: Event) -> bool:
    if event.kind == "run_event":
        inner = Event.model_validate(event.data["event"])
        if inner.hash != inner.expected_hash() or inner.files != event.files:
            raise ValueError(f"the run's event inside event {event.seq} was edited")
        return add_event(ledger, event.data["run"], inner, witnessed=False)
    if event.kind not in EDITS:
        return False
    origin = event.data["origin"] or [event.hash, event.time]
    if ledger.rows("SELECT 1 FROM edits WHERE origin = ?", origin[0]):
        return False
    ledger.append(event.kind, event.data | {"origin": origin}, event.files)
    return True


def import_export(ledger: Ledger, path: Path) -> tuple[list[str], int]:
    """The runs in the file, and how many events were new. A damaged file adds none."""
    source, new = shown(path), 0
    runs: dict[str, None] = {}
    try:
        with zipfile.ZipFile(path) as archive:
            _keep_artifacts(ledger, archive, source)
            with ledger.transaction(write=True):
                for event in _events(archive, source):
                    new += _merge(ledger, event)
                    if event.kind == "run_event":
                        runs[event.data["run"]] = None
    except (*MALFORMED, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValidationError(
            f"{source} is damaged, or is not an exported ledger: {error}",
            "Make it again with `leanevolve ledger export FILE`.",
        ) from None
    return list(runs), new


def import_all(
    ledger: Ledger, paths: list[Path], tell: Progress
) -> tuple[set[str], int, list[LeanEvolveError]]:
    """The runs, the number of new events, and the faults. One bad path does not stop the rest."""
    runs: set[str] = set()
    faults: list[LeanEvolveError] = []
    new = 0
    for given in paths:
        inside = sorted(log.parent for log in given.glob(f"*/{EVENTS}"))
        for path in inside or [given]:
            tell(f"Importing {shown(path)}")
            try:
                if path.is_file():
                    names, count = import_export(ledger, path)
                    runs.update(names)
                else:
                    name, count = import_run(ledger, path)
                    runs.add(name)
                new += count
            except (UsageError, ValidationError) as fault:
                faults.append(fault)
    return runs, new, faults

"""Auditing every result of a `prove` or `bench` run again, with no model and no cached verdict."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor as cancelling_threads
from pathlib import Path
from typing import Any

from leanevolve.core.events import Event, broken
from leanevolve.core.files import read_bytes, shown, write_atomic
from leanevolve.core.progress import Progress
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.project.lake import Project
from leanevolve.runs.record import read_events
from leanevolve.search.editing import as_saved
from leanevolve.search.goal_search import CHECK_SECONDS
from leanevolve.workers.pool import Pool
from leanevolve.workflows.bench.standalone import standalone
from leanevolve.workflows.conclude import conclude, rechecked
from leanevolve.workflows.inputs import Input
from leanevolve.workflows.journal import Audited, audited_files

_CLAIMS = ("status", "rung", "statement", "statement_hash")


def stage(project: Project, edited: dict[str, bytes]) -> None:
    """Put a run's proofs in the modules of a scratch copy, so that one can use another's."""
    modules = project.modules()
    for source, text in edited.items():
        if (path := Path(os.path.normpath(project.root / source))) in modules:
            write_atomic(path, text)


def recheck(folder: Path, project: Project, progress: Progress) -> dict[str, Any]:
    """`project` is a scratch copy made from the run's snapshot."""
    if next(read_events(folder)).data["kind"] == "bench":
        return _recheck_problems(folder, project, progress)
    events = (event for event in read_events(folder) if event.kind == "result")
    recorded = {(event.data["source"], event.data["name"]): event.data for event in events}
    claimed = {key: data for key, data in recorded.items() if data["status"] != "unresolved"}
    proved = {name for (_, name), data in claimed.items() if data["status"] == "proved"}
    audited = list(audited_files(folder))
    stage(project, {found.given.source: found.edited for found in audited})

    def audit(found: Audited) -> list[tuple[str, Result]]:
        workbench = found.given.open(pool)
        elsewhere = proved - {declaration.name for declaration in workbench.declarations}
        again = conclude(
            workbench, rechecked(workbench, found.settlements, CHECK_SECONDS[0]), elsewhere
        )
        if as_saved(found.given.original, again.edits) != found.edited:
            name = found.files.get("proved", found.given.source)
            raise broken(shown(folder), f"{name} is not what its proofs give when audited now")
        return [(found.files.get(result.status, ""), result) for result in again.results]

    confirmed: dict[tuple[str, str], Result] = {}
    with Pool(project, progress=progress) as pool, cancelling_threads(pool.size) as threads:
        for index, results in enumerate(threads.map(audit, audited)):
            progress(f"Audited {index + 1} of {len(audited)} files")
            confirmed |= {(file, result.name): result for file, result in results}
    for (_, name), data in claimed.items():
        _agree(folder, data, confirmed.get((data["file"], name)))
    return {"solved": len(proved), "total": len(recorded), "rechecked": len(claimed)}


def _agree(folder: Path, recorded: Mapping[str, Any], now: Result | None) -> None:
    for key in _CLAIMS:
        if now is None or getattr(now, key) != recorded[key]:
            found = getattr(now, key) if now else "nothing"
            fault = f"{recorded['name']} has the {key} {recorded[key]!r}, and Lean gives {found!r}"
            raise broken(shown(folder), fault)


def _recheck_problems(folder: Path, project: Project, progress: Progress) -> dict[str, Any]:
    statuses: dict[str, str] = {}
    claims: dict[str, tuple[dict[str, Any], Event | None]] = {}
    audits: dict[str, Event] = {}
    for event in read_events(folder):
        if event.kind == "audited":
            audits[event.data["subject"]] = event
        elif event.kind == "result":
            name, statuses[name] = event.data["name"], event.data["status"]
            claims[name] = (event.data, audits.pop(name, None))
            if statuses[name] == "unresolved":
                del claims[name]

    def audit(recorded: Mapping[str, Any], event: Event | None) -> None:
        name, file = recorded["name"], recorded["file"]
        if event is None or not {file, event.data["original"]} <= event.files.keys():
            raise broken(shown(folder), f"{name} has no audited file")
        workbench = Input("", read_bytes(folder / event.data["original"])).open(pool)
        settlement = UnauditedProof.model_validate(event.data["settlement"])
        settled = rechecked(workbench, [settlement], CHECK_SECONDS[0])
        now, text = standalone(workbench, *settled[0]) if settled else (None, "")
        _agree(folder, recorded, now)
        if text.encode() != read_bytes(folder / file):
            raise broken(shown(folder), f"{file} is not what its proof gives when audited now")

    with Pool(project, progress=progress) as pool, cancelling_threads(pool.size) as threads:
        for index, _ in enumerate(threads.map(lambda claim: audit(*claim), claims.values())):
            progress(f"Audited {index + 1} of {len(claims)} files")
    solved = sum(status == "proved" for status in statuses.values())
    return {"solved": solved, "total": len(statuses), "rechecked": len(claims)}

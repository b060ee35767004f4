"""Auditing every result of a `prove` or `bench` run again, with no model and no cached verdict."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from leanevolve.core.events import broken
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.values import Result
from leanevolve.kernel.build import Progress
from leanevolve.kernel.pool import Pool
from leanevolve.project.lake import Project
from leanevolve.runs.record import read_events
from leanevolve.search.conclude import conclude, rechecked
from leanevolve.search.editing import as_saved
from leanevolve.search.journal import Audited, audited_files
from leanevolve.search.session import CHECK_SECONDS


def stage(project: Project, edited: dict[str, bytes]) -> None:
    """Put a run's proofs in the modules of a scratch copy, so that one can use another's."""
    modules = project.modules()
    for source, text in edited.items():
        if (path := Path(os.path.normpath(project.root / source))) in modules:
            write_atomic(path, text)


def recheck(folder: Path, project: Project, progress: Progress) -> dict[str, Any]:
    """`project` is a scratch copy made from the run's snapshot."""
    events = (event for event in read_events(folder) if event.kind == "result")
    recorded = {(event.data["source"], event.data["name"]): event.data for event in events}
    claimed = {key: data for key, data in recorded.items() if data["status"] != "unresolved"}
    proved = {name for (_, name), data in claimed.items() if data["status"] == "proved"}
    audited = list(audited_files(folder))
    stage(project, {found.given.source: found.edited for found in audited})

    def audit(found: Audited) -> list[tuple[str, Result]]:
        bench = found.given.open(pool)
        elsewhere = proved - {declaration.name for declaration in bench.declarations}
        again = conclude(bench, rechecked(bench, found.settlements, CHECK_SECONDS[0]), elsewhere)
        if as_saved(found.given.original, again.edits) != found.edited:
            name = found.files.get("proved", found.given.source)
            raise broken(shown(folder), f"{name} is not what its proofs give when audited now")
        return [(found.files.get(result.status, ""), result) for result in again.results]

    confirmed: dict[tuple[str, str], Result] = {}
    with Pool(project, progress=progress) as pool, ThreadPoolExecutor(pool.size) as threads:
        for index, results in enumerate(threads.map(audit, audited)):
            progress(f"Audited {index + 1} of {len(audited)} files")
            confirmed |= {(file, result.name): result for file, result in results}
    for (_, name), data in claimed.items():
        now = confirmed.get((data["file"], name))
        for key in ("status", "rung", "statement", "statement_hash"):
            if now is None or getattr(now, key) != data[key]:
                found_now = getattr(now, key) if now else "nothing"
                raise broken(
                    shown(folder),
                    f"{name} has the {key} {data[key]!r}, and Lean gives {found_now!r}",
                )
    return {"solved": len(proved), "total": len(recorded), "rechecked": len(claimed)}

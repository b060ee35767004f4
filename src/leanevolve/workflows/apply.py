"""Writing audited proofs into the user's files. An edit of the user's is never overwritten."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from leanevolve.core.errors import ValidationError
from leanevolve.core.files import read_text, shown, write_atomic
from leanevolve.core.paths import workspace
from leanevolve.core.progress import Progress
from leanevolve.project.imports import ImportGraph
from leanevolve.project.lake import Project
from leanevolve.runs.record import first_event
from leanevolve.search.editing import as_saved
from leanevolve.search.goal_search import CHECK_SECONDS
from leanevolve.workers.pool import Pool
from leanevolve.workflows.conclude import conclude, rechecked
from leanevolve.workflows.inputs import Input
from leanevolve.workflows.journal import Audited, audited_files


@dataclass
class Applied:
    files: list[str] = field(default_factory=list)
    # Why a proof of the run was not written.
    skipped: list[str] = field(default_factory=list)
    diff: str = ""


def diff(label: str, before: bytes, after: bytes) -> str:
    old, new = (
        text.decode("utf-8-sig").replace("\r\n", "\n").split("\n") for text in (before, after)
    )
    return "".join(
        f"{line}\n" for line in difflib.unified_diff(old, new, label, label, lineterm="")
    )


def run_project(folder: Path, given: Path | None, kind: str = "prove") -> Project:
    """The project that a run was made in, unless another is given."""
    started = first_event(folder, kind)
    recorded = started.data["project"] and workspace() / started.data["project"]
    return Project.around_or_bare(given or (recorded if recorded and recorded.is_dir() else None))


def apply_run(pool: Pool, folder: Path, progress: Progress, audited_now: bool = False) -> Applied:
    """Unless the run was `audited_now` and the file is as it was, all is audited again first."""
    applied = Applied()
    changes: dict[Path, tuple[bytes, bytes]] = {}
    recorded = [found for found in audited_files(folder) if found.edited != found.given.original]
    proved = {s.result.name for found in recorded for s in found.settlements if s.complete}
    for found in recorded:
        path = found.given.path(pool.project)
        if path is None:
            continue
        if not path.is_file() or path.suffix != ".lean":
            applied.skipped.append(f"{shown(path)} is not there, or is no Lean file")
            continue
        read_text(path)  # for its checks of size and encoding
        now = path.read_bytes()
        edited = found.edited
        if now != edited and not (audited_now and now == found.given.original):
            progress(f"Auditing {shown(path)} as it is now")
            edited = _rebased(pool, Input(found.given.source, now), found, proved, applied.skipped)
        if edited != now:
            changes[path] = (now, edited)
    _write(pool.project, changes, applied, progress)
    return applied


def _rebased(pool: Pool, now: Input, found: Audited, proved: set[str], skipped: list[str]) -> bytes:
    label = now.label(pool.project)
    workbench = now.open(pool)
    if workbench.errors:
        skipped.append(f"{label} has an error now: {workbench.errors[0]}")
        return now.original
    wanted = [s.model_copy(update={"disproof": None}) for s in found.settlements if s.fills]
    elsewhere = proved - {declaration.name for declaration in workbench.declarations}
    conclusion = conclude(workbench, rechecked(workbench, wanted, CHECK_SECONDS[0]), elsewhere)
    lost = {s.result.name for s in wanted} - {s.result.name for s in conclusion.kept}
    skipped += [f"{name} in {label} has changed since the run" for name in sorted(lost)]
    return as_saved(now.original, conclusion.edits)


def _swap(path: Path, expected: bytes, new: bytes) -> bool:
    if path.read_bytes() != expected:
        return False
    write_atomic(path.resolve(), new)
    return True


def _write(
    project: Project, changes: dict[Path, tuple[bytes, bytes]], applied: Applied, progress: Progress
) -> None:
    """Write, then build every module that the change reaches. If one breaks, put all back."""
    written = {path: texts for path, texts in changes.items() if _swap(path, *texts)}
    applied.skipped += [
        f"{shown(p)} was edited during the audit" for p in changes if p not in written
    ]
    graph = ImportGraph(project)
    own = {graph.modules.get(path) for path in written}
    # The audit has built each changed file, so only their importers are in question.
    importers = [name for name in graph.affected_by(written) if name not in own or len(own) > 1]
    if importers:
        progress(f"Building the {len(importers)} modules that the proofs reach")
        _build_or_restore(project, [f"+{name}" for name in importers], written)
    for path, (before, after) in written.items():
        applied.files.append(shown(path))
        applied.diff += diff(shown(path), before, after)


def _failing(project: Project, targets: Sequence[str]) -> str:
    try:
        project.build(targets)
    except ValidationError as error:
        return error.message
    return ""


def _build_or_restore(
    project: Project, targets: Sequence[str], written: dict[Path, tuple[bytes, bytes]]
) -> None:
    if not (fault := _failing(project, targets)):
        return
    restored = {path: texts for path, texts in written.items() if _swap(path, *reversed(texts))}
    if not _failing(project, targets):
        raise ValidationError(
            f"The proofs break a module that imports them, so no file was changed. {fault}",
            "Prove fewer declarations at a time, with --name.",
        )
    # That module does not build without the proofs either, so they are not to blame.
    for path, texts in restored.items():
        _swap(path, *texts)

"""Writing audited proofs into the user's files. An edit of the user's is never overwritten."""

import difflib
from collections.abc import Callable
from pathlib import Path

from leanevolve.core.errors import LeanEvolveError, NoResultError, ValidationError
from leanevolve.core.files import read_bytes, shown, unix_text
from leanevolve.core.hashing import sha256
from leanevolve.core.progress import Progress
from leanevolve.core.receipts.runs import ApplyResult
from leanevolve.core.run_events import FileAudited, SearchEnded
from leanevolve.core.runner import parallel_map
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.project.transaction import Change, InputsChangedError, replace_files
from leanevolve.runs.record import read_events, read_start
from leanevolve.runs.verify import checked_events
from leanevolve.search.inputs import Input
from leanevolve.workers.pool import Pool
from leanevolve.workflows.audit_project import FileProofs, ProjectAudit, audit_project, sources_of
from leanevolve.workflows.campaign_proofs import campaign_proofs


def diff(label: str, before: bytes, after: bytes) -> str:
    old, new = (unix_text(text.decode(errors="replace")).split("\n") for text in (before, after))
    lines = difflib.unified_diff(old, new, label, label, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def write_audited(pool: Pool, audit: ProjectAudit) -> tuple[ApplyResult, LeanEvolveError | None]:
    """Write the files of an audit that built their importers. A withheld file is an error."""
    project = pool.project
    edited = {path: f for f in audit.files if f.edits and (path := f.given.path(project))}
    skipped = [f"{shown(path)}: {file.withheld}" for path, file in edited.items() if file.withheld]
    changes = {p: Change(f.given.original, f.edited) for p, f in edited.items() if not f.withheld}
    error: LeanEvolveError | None = None
    if skipped:
        recovery = "Adapt the module that imports it, or choose other declarations with --name."
        error = ValidationError(f"Not written: {skipped[0]}", recovery)
    if not changes:
        return ApplyResult(skipped=tuple(skipped)), error
    inputs = [file.given for file in audit.files]
    try:
        replace_files(
            project,
            changes,
            lambda: not sources_of(pool, inputs, True).changed_since(audit.sources),
        )
    except InputsChangedError:
        why = "the project kept changing during the audit"
        return ApplyResult(skipped=(why,)), NoResultError(
            f"Nothing was written: {why}.", "leanevolve apply --run-dir RUN"
        )
    proved = (r for path in changes for r in edited[path].results if r.status == "proved")
    written = ApplyResult(
        files=tuple(map(shown, changes)),
        skipped=tuple(skipped),
        diff="".join(diff(shown(path), *change) for path, change in changes.items()),
        rung=next(proved).rung,
    )
    return written, error


def _recorded_proofs(folder: Path) -> dict[str, list[UnauditedProof]]:
    """By file, the latest complete proof that a run found for each declaration."""
    ended = SearchEnded.among(checked_events(folder))
    latest = {(e.source, e.result.name, e.result.statement_hash): e for e in ended if e.complete}
    proofs: dict[str, list[UnauditedProof]] = {}
    for found in latest.values():
        if found.source:
            proofs.setdefault(found.source, []).append(found.proof)
    return proofs


def files_with_proofs(folder: Path) -> set[str]:
    """The hashes of the files that a run gives, with their proofs."""
    audits = (event for event in read_events(folder) if event.kind == FileAudited.KIND)
    return {event.files.get(FileAudited.read(event).proved, "") for event in audits}


def apply_run(
    pool: Pool, folder: Path, progress: Progress, confine: Callable[[str], object] = str
) -> tuple[ApplyResult, LeanEvolveError | None]:
    """Audit a run's proofs against the files as they are now, and write those that hold.

    `confine` is given each file first, and may refuse it.
    """
    is_campaign = read_start(folder, "prove", "campaign").kind == "campaign"
    proofs = campaign_proofs(pool, folder, progress) if is_campaign else _recorded_proofs(folder)
    inputs, skipped = [], []
    results = {(r.source, r.name): r for r in Result.among(read_events(folder))}
    for source in proofs:
        confine(source)
        path = Input(source, b"").path(pool.project)
        if path and path.is_file() and path.suffix == ".lean":
            inputs.append(Input(source, read_bytes(path)))
        else:
            skipped.append(f"{source} is not there, or is no Lean file")
    sources = sources_of(pool, inputs)

    def read(given: Input) -> FileProofs:
        progress(f"Reading {given.label(pool.project)} as it is now")
        return FileProofs.rechecked(pool, given, proofs[given.source])

    audit = audit_project(pool, parallel_map(read, inputs, pool.size), sources, True, progress)
    applied = files_with_proofs(folder)
    skipped += [
        f"{result.name} in {file.given.label(pool.project)}: {result.reason}"
        for file in audit.files
        if sha256(file.given.original) not in applied
        for result in file.results
        if result.status == "unresolved"
        and getattr(results.get((file.given.source, result.name)), "status", "") != "unresolved"
    ]
    written, error = write_audited(pool, audit)
    if skipped and not (written.files or error):
        error = NoResultError(f"Nothing was written: {skipped[0]}.", "leanevolve prove")
    return written.model_copy(update={"skipped": (*skipped, *written.skipped)}), error

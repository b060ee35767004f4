"""Replaying `prove` and `bench` runs: each recorded file is audited again as it was stored."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from leanevolve.core.events import Event
from leanevolve.core.files import unix_text
from leanevolve.core.run_events import FileAudited, RunResumed
from leanevolve.core.runner import parallel_map
from leanevolve.core.values import Json, Result
from leanevolve.kernel.builds import Builder, building
from leanevolve.kernel.declarations import Declaration
from leanevolve.kernel.workbench import Workbench
from leanevolve.runs.replay import Replay
from leanevolve.runs.snapshot import Snapshot
from leanevolve.search.inputs import Input
from leanevolve.search.unaudited import matching_declaration, unresolved_result
from leanevolve.workers.pool import Pool
from leanevolve.workflows.apply import files_with_proofs
from leanevolve.workflows.audit_file import REFUSALS, audit_text, claim_of
from leanevolve.workflows.bench.audit_problem import audit_kept
from leanevolve.workflows.staging import BrokenImporterError, stage_files


@dataclass
class _Stored:
    """An audited file, and the results that rest on it."""

    event: Event
    names: FileAudited
    claimed: list[Result] = field(default_factory=list)


def _sessions(replay: Replay) -> Iterator[tuple[Event, list[_Stored]]]:
    """The files that were audited together, after the event of their snapshot."""
    snapshot, files = replay.events[0], dict[str, _Stored]()
    for event in replay.events:
        if Snapshot.is_in(event) or event.kind == RunResumed.KIND:
            yield snapshot, list(files.values())
            snapshot, files = event if Snapshot.is_in(event) else snapshot, {}
        elif event.kind == FileAudited.KIND:
            names = FileAudited.read(event)
            files[names.subject or names.source] = _Stored(event, names)
        for result in replay.claimed.intersection(Result.among([event])):
            if stored := files.get(result.name if result.name in files else result.source):
                stored.claimed.append(result)
    yield snapshot, list(files.values())


def _each_session(replay: Replay, check: Callable[[Pool, list[_Stored]], object]) -> Json:
    sessions = [(e, files) for e, files in _sessions(replay) if any(f.claimed for f in files)]
    written = files_with_proofs(replay.folder)
    for event, files in sessions or [(replay.events[0], [])]:
        replay.progress("Rebuilding the project from the run's snapshot")
        with (
            Snapshot(replay.folder, event).restored(replay.supplier, written) as project,
            Pool(project, progress=replay.progress) as pool,
        ):
            check(pool, files)
    return {}


def _as_stated(
    workbench: Workbench, declaration: Declaration, recorded: Result, text: str
) -> Result:
    """The declaration's unresolved result, with the recorded proof if the audited text holds it."""
    now = unresolved_result(workbench, declaration)
    return now.model_copy(update={"proof": recorded.proof if recorded.proof in text else ""})


def _confirm(replay: Replay, recorded: Result, now: Result) -> None:
    # Release 0.1.0 recorded no module. It left out the proofs of a command's other declarations,
    # stated an example under section variables that it does not use, and hashed a statement with
    # other names for the auxiliary lemmas that it reaches.
    stated = ("statement",) if now.name.startswith("example@") else ()
    replay.confirm(recorded, now, () if recorded.module else ("proof", "statement_hash", *stated))


def _text(replay: Replay, stored: _Stored, name: str) -> str:
    return unix_text(replay.read(stored.event, name).decode())


def _audit_stored(replay: Replay, given: Input, stored: _Stored, builder: Builder) -> Path | None:
    replay.progress(f"Auditing {given.source or 'the statement'}")
    workbench, output = given.open(builder.pool), None
    for status, name in (("refuted", stored.names.refuted), ("proved", stored.names.proved)):
        results = [result for result in stored.claimed if result.status == status]
        if not (name and (results or status == "proved")):
            continue
        text, declarations = _text(replay, stored, name), list[Declaration]()
        for result in results:
            replay.same(f"the file of {result.name}", result.file, name)
            if not (declaration := matching_declaration(workbench, result, declarations)):
                raise replay.damaged(f"{stored.names.original} has no open {result.name}")
            declarations.append(declaration)
        claims = [
            (
                _as_stated(workbench, declaration, result, text),
                claim_of(declaration, status == "refuted"),
            )
            for declaration, result in zip(declarations, results, strict=True)
        ]
        try:
            audit = audit_text(builder, workbench.source, text, claims)
        except REFUSALS as refusal:
            raise replay.damaged(f"the audit refuses {name}: {refusal}") from None
        for recorded, now in zip(results, audit.results, strict=True):
            _confirm(replay, recorded, now)
        output = audit.output if status == "proved" and not stored.names.withheld else None
    return output


def read_prove(replay: Replay) -> Json:
    def check(pool: Pool, files: list[_Stored]) -> None:
        inputs = {Input(f.names.source, replay.read(f.event, f.names.original)): f for f in files}
        jobs = {
            given: functools.partial(_audit_stored, replay, given, f) for given, f in inputs.items()
        }
        try:
            with building(pool, runs_leanchecker=True) as builder:
                stage_files(builder, pool.import_graph(), jobs, False, replay.progress)
        except BrokenImporterError as broken:
            raise replay.damaged(f"its proofs break {broken}") from None

    return _each_session(replay, check)


def read_bench(replay: Replay) -> Json:
    counts = itertools.count(1)

    def check_one(pool: Pool, stored: _Stored) -> None:
        for recorded in stored.claimed:
            workbench = Input("", replay.read(stored.event, stored.names.original)).open(pool)
            [declaration], kept = workbench.declarations, _text(replay, stored, recorded.file)
            stated, refuted = (
                _as_stated(workbench, declaration, recorded, kept),
                recorded.status == "refuted",
            )
            with building(pool, runs_leanchecker=True) as builder:
                _confirm(
                    replay,
                    recorded,
                    audit_kept(builder, workbench, declaration, stated, kept, refuted),
                )
            replay.progress(f"Audited {next(counts)} of {len(replay.claimed)} files")

    return _each_session(
        replay,
        lambda pool, files: parallel_map(functools.partial(check_one, pool), files, pool.size),
    )

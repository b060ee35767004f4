"""Auditing the proofs of many files against the project as it is saved now."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from leanevolve.core.files import read_bytes
from leanevolve.core.paths import LAKEFILES
from leanevolve.core.progress import Progress
from leanevolve.core.runner import parallel_map
from leanevolve.core.values import Result, UnauditedProof
from leanevolve.kernel.builds import Builder, building
from leanevolve.kernel.declarations import Declaration
from leanevolve.project.sources import Sources, borrowed_digests
from leanevolve.search.editing import Searched, proof_edits
from leanevolve.search.inputs import Input
from leanevolve.search.unaudited import matching_declaration, rechecked
from leanevolve.syntax.names import qualified
from leanevolve.syntax.proofs import reaches_beyond
from leanevolve.workers.pool import Pool
from leanevolve.workflows.audit_file import AuditedFile, audit_file
from leanevolve.workflows.inputs import ReadFile
from leanevolve.workflows.staging import BrokenImporterError, culprits, stage_files

# How often the audit starts again because the user saved a file that it had read.
MAX_ROUNDS = 3


@dataclass(frozen=True)
class FileProofs:
    file: ReadFile
    searched: Sequence[Searched]
    # The results of declarations that the file no longer has open.
    lost: Sequence[Result] = ()
    # Its audit against the project's own build, if that was done straight after its searches.
    audited: AuditedFile | None = None

    @classmethod
    def rechecked(
        cls, pool: Pool, given: Input, proofs: Iterable[UnauditedProof], lost: Sequence[Result] = ()
    ) -> Self:
        """Match proofs that were found earlier to the holes that `given` has, and check them."""
        file = ReadFile.of(pool, given)
        matched: dict[Declaration, UnauditedProof] = {}
        lost = list(lost)
        for proof in proofs:
            workbench = file.workbench
            declaration = workbench and matching_declaration(workbench, proof.result, matched)
            if not (workbench and declaration):
                why = "it is no longer open" if workbench else file.errors[0]
                lost.append(
                    proof.result.stopped("changed", f"it has changed since the search: {why}")
                )
                continue
            now = rechecked(workbench, declaration, proof)
            if proof.found and not now.found:
                reason = "it has changed since the search, and its proof no longer holds"
                now = now.model_copy(update={"result": now.result.stopped("changed", reason)})
            matched[declaration] = now
        return cls(file, sorted(matched.items(), key=lambda item: item[0].keyword), lost)


def sources_of(
    pool: Pool,
    inputs: Sequence[Input],
    importers: bool = False,
    contents: Mapping[Path, bytes] = {},
) -> Sources:
    """What a build of these texts reads and, with `importers`, of the modules that import them."""
    graph, paths = pool.import_graph(), {p for given in inputs if (p := given.path(pool.project))}
    roots = {path for given in inputs for path in graph.imported_by(given.text)}
    roots |= graph.modules.keys() & paths
    roots |= graph.importers(paths) if importers and not pool.project.is_mathlib else set()
    return Sources.read(pool.project, graph.needed_by(roots) | paths, contents)


@dataclass(frozen=True)
class ProjectAudit:
    read: Sequence[ReadFile]
    files: Sequence[AuditedFile]
    # What the audit read. With importers, it is what must not change before the write.
    sources: Sources


def _may_reach_importers(proofs: FileProofs) -> bool:
    workbench = proofs.file.workbench
    edits = proof_edits(workbench, proofs.searched) if workbench else ()
    return any(reaches_beyond(edit.text, modules=True) for edit in edits)


def _audit_once(
    pool: Pool, files: Sequence[FileProofs], writing: bool, progress: Progress
) -> list[AuditedFile]:
    graph, audited = pool.import_graph(), {}
    withheld: dict[Input, str] = {}
    proved: set[str] = set()
    aliases = Counter(path.resolve() for path in graph.modules)

    def job(proofs: FileProofs, builder: Builder) -> Path | None:
        given, workbench = proofs.file.given, proofs.file.workbench
        assert workbench is not None
        done = None if builder.is_staged else proofs.audited
        if not done:
            if any(found.found for _, found in proofs.searched):
                progress(f"Auditing {proofs.file.label}")
            done = audit_file(builder, given, workbench, proofs.searched, set(proved))
        path = given.path(pool.project)
        if path and aliases[path.resolve()] > 1:
            withheld[given] = "it is the source of several modules, through a symbolic link"
        audited[given] = replace(done, withheld=withheld.get(given, ""))
        if given in withheld:
            return None
        proved.update(qualified(r.module, r.name) for r in done.results if r.status == "proved")
        return done.output

    jobs = {p.file.given: functools.partial(job, p) for p in files if p.searched}
    reaching = {proofs.file.given for proofs in files if _may_reach_importers(proofs)}
    # All of Mathlib would take hours, and private helpers cannot break it.
    all_importers = writing and (not pool.project.is_mathlib or bool(reaching))
    while True:
        try:
            with building(pool) as builder:
                stage_files(builder, graph, jobs, all_importers, progress, reaching)
            break
        except BrokenImporterError as broken:
            edited = {given: audited[given].edited for given in broken.staged}
            why = f"its proofs break a module that imports it: {broken}"
            withheld |= dict.fromkeys(culprits(pool, graph, broken, edited), why)
            proved.clear()
    done = (audited.get(p.file.given, AuditedFile(p.file.given, ())) for p in files)
    return [replace(d, results=[*d.results, *p.lost]) for d, p in zip(done, files, strict=True)]


class _Watcher:
    """Tells which files an edit by the user has reached."""

    def __init__(self, pool: Pool, originals: Mapping[Path, bytes]) -> None:
        self._pool, self._originals = pool, originals

    def saved(self, given: Input) -> Input:
        if not (path := given.path(self._pool.project)):
            return given
        content = self._originals.get(path) or (read_bytes(path) if path.is_file() else b"")
        return Input(given.source, content)

    def sources(self, files: Sequence[FileProofs], importers: bool) -> Sources:
        inputs = [self.saved(proofs.file.given) for proofs in files]
        return sources_of(self._pool, inputs, importers, self._originals)

    def reached(self, files: Sequence[FileProofs], then: Sources) -> list[bool]:
        known = {path: content for each in then.packages.values() for path, content in each.items()}
        changed = {
            path
            for path, content in known.items()
            if not path.is_file() or (self._originals.get(path) or path.read_bytes()) != content
        }
        graph = self._pool.import_graph()
        # Any module may read a data file, and all depend on the lakefile.
        everything = borrowed_digests(self._pool.project) != then.borrowed or any(
            path.suffix != ".lean" or path.name in LAKEFILES or not path.exists()
            for path in changed
        )
        return [
            everything
            or self.saved(given) != given
            or bool(changed and changed & graph.closure(graph.imported_by(given.text)))
            for given in (proofs.file.given for proofs in files)
        ]


def audit_project(
    pool: Pool,
    files: Sequence[FileProofs],
    sources: Sources,
    writing: bool,
    progress: Progress,
    originals: Mapping[Path, bytes] = {},
) -> ProjectAudit:
    """`sources` are what the files were read with. One that an edit has reached is read again.

    With `writing`, every module that imports an edited file is built over it too. `originals`
    stand in for the files that already hold this run's own proofs.
    """
    watcher = _Watcher(pool, originals)
    stale = watcher.reached(files, sources)

    def current(pair: tuple[FileProofs, bool]) -> FileProofs:
        proofs, is_stale = pair
        if not is_stale:
            return proofs
        progress(f"Reading {proofs.file.label} again, since it or an import has changed")
        found = (proof for _, proof in proofs.searched)
        return FileProofs.rechecked(pool, watcher.saved(proofs.file.given), found, proofs.lost)

    for _ in range(MAX_ROUNDS):
        sources = watcher.sources(files, writing)
        if any(stale):
            pool.forget_setups()
            files = parallel_map(current, list(zip(files, stale, strict=True)), pool.size)
        audited = _audit_once(pool, files, writing, progress)
        stale = watcher.reached(files, sources)
        if not any(stale) and not (
            writing and watcher.sources(files, writing).changed_since(sources)
        ):
            break
    reason = "it or an import kept changing during the audit"
    audited = [
        AuditedFile(file.given, [r.stopped("changed", reason) for r in file.results])
        if is_stale
        else file
        for file, is_stale in zip(audited, stale, strict=True)
    ]
    return ProjectAudit([proofs.file for proofs in files], audited, sources)

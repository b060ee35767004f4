"""The sources that a run needs, inside the run, and a scratch project made from them.

Dependencies given by path are part of the snapshot. Those from git are recorded by revision and
borrowed, already built, from a project that the user supplies. So is Mathlib, wherever it lies: it
is recorded by hash, and where it is the project itself, the supplied one is used in place. Nothing
is fetched or updated.
"""

import contextlib
import json
import os
import re
from collections.abc import Container, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any, Self

from leanevolve.core.errors import MissingToolError, ValidationError
from leanevolve.core.events import Event, broken
from leanevolve.core.files import read_text, shown, write_atomic, write_json
from leanevolve.core.hashing import hash_file
from leanevolve.core.paths import LAKEFILES, nearest
from leanevolve.core.run_events import RunStarted, SnapshotTaken
from leanevolve.core.scratch import scratch_folder
from leanevolve.core.values import Json
from leanevolve.project.lake import CONFIGURATION_FILES, OVERRIDES, Project
from leanevolve.project.manifest import MANIFEST, folder_name, read_manifest
from leanevolve.project.sources import Hashes, Sources, fingerprint
from leanevolve.runs.provenance import git
from leanevolve.runs.record import path_within, read_events, verify_files

FORMAT = "leanevolve-snapshot-v1"
_LAYOUT = "layout.json"


def snapshot(sources: Sources, folder: str = "snapshot") -> dict[str, bytes]:
    """The files for the event that records these sources."""
    project, files = sources.project, {}
    layout: Json = {"borrowed": sorted(project.borrowed)} if project.borrowed else {}

    def add(package: str, root: Path, under: str) -> PurePosixPath:
        """Returns where the package's root falls. A `srcDir` may lie above the root."""
        contents, place = sources.packages[package], PurePosixPath(folder, under)
        if project.is_mathlib:
            hashes = {
                os.path.relpath(p, root): digest for p, digest in sources.hashes()[""].items()
            }
            layout["in_place"] = hashes
            contents = {p: data for p, data in contents.items() if p.name in CONFIGURATION_FILES}
        top = os.path.commonpath([root, *contents])
        files.update({str(place / path.relative_to(top)): data for path, data in contents.items()})
        return place / root.relative_to(top)

    root, manifest = add("", project.root, "project"), read_manifest(project.root)
    for package in manifest.get("packages", []):
        if package["name"] in project.borrowed:
            package["dir"] = folder_name(package)
        elif dependency := project.path_dependencies.get(package["name"]):
            place = add(package["name"], dependency.root, f"packages/{folder_name(package)}")
            package["dir"] = os.path.relpath(place, root)
    files[str(root / MANIFEST)] = json.dumps(manifest, indent=1, ensure_ascii=False).encode()
    files[f"{folder}/{_LAYOUT}"] = json.dumps(
        {"format": FORMAT, "root": str(root), **layout}
    ).encode()
    return files


class Snapshot:
    """The snapshot that a `run_started` or `snapshot` event brought into a run."""

    def __init__(self, folder: Path, event: Event) -> None:
        self.folder, self.taken = folder, SnapshotTaken.read(event)
        layout = next((n for n in event.files if re.fullmatch(f"snapshot[^/]*/{_LAYOUT}", n)), None)
        if layout is None:
            raise broken(shown(folder), "the run has no snapshot of its project")
        top = layout.removesuffix(_LAYOUT)
        self._hashes = {
            name: digest for name, digest in event.files.items() if name.startswith(top)
        }
        verify_files(folder, event.files)
        described = json.loads(read_text(folder / layout))
        self._root = PurePosixPath(described["root"])
        self._borrowed: list[str] = described.get("borrowed", [])
        self._in_place: dict[str, str] | None = described.get("in_place")
        self._manifest = read_manifest(path_within(folder, str(self._root), shown(folder)))

    @staticmethod
    def is_in(event: Event) -> bool:
        return event.kind in (RunStarted.KIND, SnapshotTaken.KIND)

    @classmethod
    def latest(cls, folder: Path) -> Self:
        return cls(folder, [event for event in read_events(folder) if cls.is_in(event)][-1])

    def _hashes_in(self, project: Project) -> Hashes:
        """The recorded files, under the paths that they would have in `project`."""
        if self._in_place is not None:
            return {"": {project.root / name: digest for name, digest in self._in_place.items()}}
        dirs = {p["name"]: p["dir"] for p in self._manifest["packages"] if p["type"] == "path"}
        packages = {}
        for package, each in {"": project, **project.path_dependencies}.items():
            place = PurePosixPath(os.path.normpath(self._root / dirs.get(package, "")))
            top = PurePosixPath(*place.parts[: 3 if package else 2])
            packages[package] = {
                Path(os.path.normpath(each.root / os.path.relpath(name, place))): digest
                for name, digest in self._hashes.items()
                if top in PurePosixPath(name).parents
            }
        return {name: files for name, files in packages.items() if name not in self._borrowed}

    def changes_in(self, project: Project, written: Container[str] = ()) -> list[str]:
        """What differs in `project`. A file whose hash is in `written` counts as unchanged."""
        recorded = self._hashes_in(project)
        if fingerprint(project, recorded) != self.taken.provenance.project_fingerprint:
            return ["the toolchain or a dependency"]
        return [
            shown(path)
            for files in recorded.values()
            for path, digest in files.items()
            if path.name != MANIFEST
            and not (path.is_file() and ((now := hash_file(path)) == digest or now in written))
        ]

    def _supplied_mathlib(self, lender: Path | None, written: Container[str]) -> Project:
        commit = (self.taken.provenance.git or {}).get("commit", "the run's commit")
        recovery = f"Pass --project DIR, a built Mathlib at {commit} with the run's changes."
        if not lender:
            raise MissingToolError("The run was made in Mathlib, which is not supplied.", recovery)
        for changed in self.changes_in(project := Project(lender), written):
            raise ValidationError(f"{shown(lender)} is not as the run had it: {changed}.", recovery)
        return project

    def _lent_folder(self, name: str, lender: Path | None) -> str:
        recovery = f"Pass --project DIR, a built Lake project that has the same {name} by path."
        if not lender or name not in (project := Project(lender)).path_dependencies:
            raise MissingToolError(f"The run depends on {name}, which is not supplied.", recovery)
        folder = project.path_dependencies[name].root
        if project.borrowed_digest(name) != self.taken.provenance.dependencies.get(name):
            raise ValidationError(f"{shown(folder)} is not as the run had it.", recovery)
        return str(folder)

    @contextlib.contextmanager
    def restored(
        self, supplier: Path | None = None, written: Container[str] = ()
    ) -> Iterator[Project]:
        """The run's project in a scratch folder, with nothing built; or Mathlib, where it is.

        `supplier` is the project that lends dependencies; by default, the one around the user.
        `written` are the hashes of the files that the run gives, with their proofs.
        """
        lender = Project.around(supplier).root if supplier else nearest(Path.cwd(), *LAKEFILES)
        source, recorded = shown(self.folder), self.taken.provenance
        if self._in_place is not None:
            yield self._supplied_mathlib(lender, written)
            return
        with scratch_folder() as scratch:
            for name in self._hashes:
                write_atomic(path_within(scratch, name, source), (self.folder / name).read_bytes())
            root = path_within(scratch, str(self._root), source)
            packages = [
                p | {"dir": self._lent_folder(p["name"], lender)}
                if p["name"] in self._borrowed
                else p
                for p in self._manifest["packages"]
            ]
            from_git = [_borrowed(p, lender) for p in packages if p["type"] != "path"]
            write_json(root / MANIFEST, self._manifest | {"packages": packages})
            write_json(root / OVERRIDES, self._manifest | {"packages": from_git})
            project = Project(root, self._borrowed)
            if project.toolchain.identity != recorded.toolchain:
                raise MissingToolError(
                    f"The run used Lean {recorded.toolchain}, not {project.toolchain.identity}.",
                    f"elan toolchain install {recorded.toolchain.rpartition('-')[0]}",
                )
            if self.changes_in(project):
                raise broken(source, "the snapshot does not have the recorded fingerprint")
            # Lake gives a library's options only for a file that exists.
            file = project.layout.default_root_file()
            if file and not file.exists() and file.resolve().is_relative_to(scratch):
                write_atomic(file, "")
                _ = project.default_options
                file.unlink()
            yield project


def _borrowed(package: Mapping[str, Any], supplier: Path | None) -> dict[str, Any]:
    """An override that makes Lake read a git dependency from disk, so that it never runs git."""
    name, revision = folder_name(package), package["rev"]
    recovery = f"Pass --project DIR, a built Lake project that has {name} at {revision}."
    folder = supplier and supplier / read_manifest(supplier)["packagesDir"] / name
    if not folder or not (folder / ".git").exists():
        raise MissingToolError(f"The run depends on {name}, which is not supplied.", recovery)
    if (found := git(folder, "rev-parse", "HEAD")) != revision:
        raise ValidationError(f"{shown(folder)} is at {found}, not {revision}.", recovery)
    if git(folder, "status", "--porcelain", "--untracked-files=no"):
        raise ValidationError(f"{shown(folder)} has local changes.", recovery)
    return {**package, "type": "path", "dir": str(folder / (package.get("subDir") or ""))}

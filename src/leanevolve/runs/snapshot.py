"""The sources that a run needs, inside the run, and a scratch project made from them.

Dependencies given by path are part of the snapshot. Those from git are recorded by revision and
borrowed, already built, from a project that the user supplies. Nothing is fetched or updated.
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
from leanevolve.project.lake import MANIFEST, Project
from leanevolve.project.sources import Sources
from leanevolve.runs.provenance import git
from leanevolve.runs.record import path_within, read_events, verify_files

FORMAT = "leanevolve-snapshot-v1"
_LAYOUT = "layout.json"


def _manifest(root: Path) -> dict[str, Any]:
    # With no manifest at all, Lake would resolve and fetch the dependencies.
    empty: dict[str, Any] = {"version": "1.1.0", "packagesDir": ".lake/packages", "packages": []}
    return json.loads(read_text(root / MANIFEST)) if (root / MANIFEST).is_file() else empty


def _folder_name(package: Mapping[str, Any]) -> str:
    return str(package["name"]).replace("«", "").replace("»", "")


def snapshot(sources: Sources, folder: str = "snapshot") -> dict[str, bytes]:
    """The files for the event that records these sources."""
    project, files = sources.project, {}

    def add(package: str, root: Path, under: str) -> PurePosixPath:
        """Returns where the package's root falls. A `srcDir` may lie above the root."""
        contents, place = sources.packages[package], PurePosixPath(folder, under)
        top = os.path.commonpath([root, *contents])
        files.update({str(place / path.relative_to(top)): data for path, data in contents.items()})
        return place / root.relative_to(top)

    root, manifest = add("", project.root, "project"), _manifest(project.root)
    for package in manifest.get("packages", []):
        if dependency := project.path_dependencies.get(package["name"]):
            place = add(package["name"], dependency.root, f"packages/{_folder_name(package)}")
            package["dir"] = os.path.relpath(place, root)
    files[str(root / MANIFEST)] = json.dumps(manifest, indent=1, ensure_ascii=False).encode()
    files[f"{folder}/{_LAYOUT}"] = json.dumps({"format": FORMAT, "root": str(root)}).encode()
    return files


class Snapshot:
    """The snapshot that a `run_started` or `snapshot` event brought into a run."""

    def __init__(self, folder: Path, event: Event) -> None:
        self.folder, self.taken = folder, SnapshotTaken.read(event)
        layout = next((n for n in event.files if re.fullmatch(f"snapshot[^/]*/{_LAYOUT}", n)), None)
        if layout is None:
            raise broken(shown(folder), "the run has no snapshot of its project")
        top = layout.removesuffix(_LAYOUT)
        self._names = [name for name in event.files if name.startswith(top)]
        verify_files(folder, event.files)
        self._root = PurePosixPath(json.loads(read_text(folder / layout))["root"])
        self._manifest = _manifest(path_within(folder, str(self._root), shown(folder)))

    @staticmethod
    def is_in(event: Event) -> bool:
        return event.kind in (RunStarted.KIND, SnapshotTaken.KIND)

    @classmethod
    def latest(cls, folder: Path) -> Self:
        return cls(folder, [event for event in read_events(folder) if cls.is_in(event)][-1])

    def sources_in(self, project: Project) -> Sources:
        """The recorded contents, under the paths that they would have in `project`."""
        dirs = {p["name"]: p["dir"] for p in self._manifest["packages"] if p["type"] == "path"}
        packages = {}
        for package, each in {"": project, **project.path_dependencies}.items():
            place = PurePosixPath(os.path.normpath(self._root / dirs.get(package, "")))
            top = PurePosixPath(*place.parts[: 3 if package else 2])
            packages[package] = {
                Path(os.path.normpath(each.root / os.path.relpath(name, place))): (
                    self.folder / name
                ).read_bytes()
                for name in self._names
                if top in PurePosixPath(name).parents
            }
        return Sources(project, packages)

    def changes_in(self, project: Project, written: Container[str] = ()) -> list[str]:
        """What differs in `project`. A file whose hash is in `written` counts as unchanged."""
        recorded = self.sources_in(project)
        if recorded.fingerprint() != self.taken.provenance.project_fingerprint:
            return ["the toolchain or a dependency"]
        return [
            shown(path)
            for files in recorded.packages.values()
            for path, content in files.items()
            if path.name != MANIFEST
            and not (
                path.is_file() and (path.read_bytes() == content or hash_file(path) in written)
            )
        ]

    @contextlib.contextmanager
    def restored(self, supplier: Path | None = None) -> Iterator[Project]:
        """The run's project in a scratch folder, with nothing built.

        `supplier` is the project that lends git dependencies; by default, the one around the user.
        """
        lender = Project.around(supplier).root if supplier else nearest(Path.cwd(), *LAKEFILES)
        source, recorded = shown(self.folder), self.taken.provenance
        with scratch_folder() as scratch:
            for name in self._names:
                write_atomic(path_within(scratch, name, source), (self.folder / name).read_bytes())
            root = path_within(scratch, str(self._root), source)
            from_git = (p for p in self._manifest["packages"] if p["type"] != "path")
            borrowed = [_borrowed(package, lender) for package in from_git]
            write_json(
                root / ".lake/package-overrides.json", self._manifest | {"packages": borrowed}
            )
            project = Project(root)
            if project.toolchain.identity != recorded.toolchain:
                raise MissingToolError(
                    f"The run used Lean {recorded.toolchain}, not {project.toolchain.identity}.",
                    f"elan toolchain install {recorded.toolchain.rpartition('-')[0]}",
                )
            if self.changes_in(project):
                raise broken(source, "the snapshot does not have the recorded fingerprint")
            # Lake gives a library's options only for a file that exists.
            file = project.default_root_file()
            if file and not file.exists() and file.resolve().is_relative_to(scratch):
                write_atomic(file, "")
                _ = project.default_options
                file.unlink()
            yield project


def _borrowed(package: Mapping[str, Any], supplier: Path | None) -> dict[str, Any]:
    """An override that makes Lake read a git dependency from disk, so that it never runs git."""
    name, revision = _folder_name(package), package["rev"]
    recovery = f"Pass --project DIR, a built Lake project that has {name} at {revision}."
    folder = supplier and supplier / _manifest(supplier).get("packagesDir", ".lake/packages") / name
    if not folder or not (folder / ".git").exists():
        raise MissingToolError(f"The run depends on {name}, which is not supplied.", recovery)
    if (found := git(folder, "rev-parse", "HEAD")) != revision:
        raise ValidationError(f"{shown(folder)} is at {found}, not {revision}.", recovery)
    if git(folder, "status", "--porcelain", "--untracked-files=no"):
        raise ValidationError(f"{shown(folder)} has local changes.", recovery)
    return {**package, "type": "path", "dir": str(folder / (package.get("subDir") or ""))}

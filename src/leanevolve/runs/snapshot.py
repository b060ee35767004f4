"""A project's sources inside a run, and a scratch copy of the project made from them.

Dependencies given by path are part of the snapshot. Those from git are recorded by revision and
borrowed, already built, from a project that the user supplies. Nothing is fetched or updated.
"""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from leanevolve.core.errors import MissingToolError, ValidationError
from leanevolve.core.events import broken
from leanevolve.core.files import read_text, shown, write_atomic, write_json
from leanevolve.core.paths import LAKEFILES, nearest
from leanevolve.core.progress import Progress, silent
from leanevolve.project.lake import MANIFEST, Project
from leanevolve.runs.provenance import git
from leanevolve.runs.record import path_within, read_events, verify_files

FORMAT = "leanevolve-snapshot-v1"
FOLDER = "snapshot"
LAYOUT = f"{FOLDER}/layout.json"


def _manifest(root: Path) -> dict[str, Any]:
    # With no manifest at all, Lake would resolve and fetch the dependencies.
    empty: dict[str, Any] = {"version": "1.1.0", "packagesDir": ".lake/packages", "packages": []}
    return json.loads(read_text(root / MANIFEST)) if (root / MANIFEST).is_file() else empty


def _sources(project: Project, under: str) -> tuple[PurePosixPath, dict[str, bytes]]:
    """Where the project's root falls, and its files. A `srcDir` may lie above the root."""
    paths = project.sources()
    top = os.path.commonpath([project.root, *paths])
    place = PurePosixPath(FOLDER, under)
    files = {str(place / path.relative_to(top)): path.read_bytes() for path in paths}
    return place / project.root.relative_to(top), files


def snapshot(project: Project) -> dict[str, bytes]:
    """The files to give to `Run.create`."""
    root, files = _sources(project, "project")
    manifest = _manifest(project.root)
    dependencies = project.path_dependencies()
    for package in manifest.get("packages", []):
        if dependency := dependencies.get(package["name"]):
            place, sources = _sources(dependency, f"packages/{_folder_name(package)}")
            package["dir"] = os.path.relpath(place, root)
            files |= sources
    files[str(root / MANIFEST)] = json.dumps(manifest, indent=1, ensure_ascii=False).encode()
    files[LAYOUT] = json.dumps({"format": FORMAT, "root": str(root)}).encode()
    return files


def _folder_name(package: Mapping[str, Any]) -> str:
    return str(package["name"]).replace("«", "").replace("»", "")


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


@contextlib.contextmanager
def restored(
    folder: Path, supplier: Path | None = None, progress: Progress = silent
) -> Iterator[Project]:
    """The run's project, rebuilt from clean in a scratch folder.

    `supplier` is the project that lends git dependencies; by default, the one around the user.
    """
    started = next(read_events(folder))
    names = {n: digest for n, digest in started.files.items() if n.startswith(f"{FOLDER}/")}
    verify_files(folder, names)
    if LAYOUT not in names:
        raise broken(shown(folder), "the run has no snapshot of its project")
    layout = json.loads(read_text(folder / LAYOUT))
    lender = Project.around(supplier).root if supplier else nearest(Path.cwd(), *LAKEFILES)
    with tempfile.TemporaryDirectory(prefix="leanevolve-") as temporary:
        scratch = Path(temporary).resolve()
        for name in names:
            write_atomic(path_within(scratch, name, shown(folder)), (folder / name).read_bytes())
        root = path_within(scratch, layout["root"], shown(folder))
        manifest = _manifest(root)
        from_git = [p for p in manifest.get("packages", []) if p["type"] != "path"]
        write_json(
            root / ".lake" / "package-overrides.json",
            {**manifest, "packages": [_borrowed(package, lender) for package in from_git]},
        )
        project = Project(root)
        recorded = started.data["provenance"]
        if project.toolchain.identity != recorded["toolchain"]:
            raise MissingToolError(
                f"The run used Lean {recorded['toolchain']}, not {project.toolchain.identity}.",
                f"elan toolchain install {recorded['toolchain'].rpartition('-')[0]}",
            )
        if project.fingerprint() != recorded["project_fingerprint"]:
            raise broken(shown(folder), "the snapshot does not have the recorded fingerprint")
        progress("Rebuilding the project from the run's snapshot")
        project.build()
        yield project

"""The content, at one moment, of the files that a build reads."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from leanevolve.core.hashing import hash_json, sha256
from leanevolve.project.lake import Project
from leanevolve.project.manifest import MANIFEST

# The hash of each file, by package. The project's own package is "".
type Hashes = Mapping[str, Mapping[Path, str]]


def _relative(hashes: Mapping[Path, str], root: Path) -> dict[str, str]:
    # The manifest is covered by `dependencies`, and Lake may rewrite it.
    return {
        Path(os.path.relpath(path, root)).as_posix(): digest
        for path, digest in hashes.items()
        if path.name != MANIFEST
    }


def dependencies(project: Project, hashes: Hashes) -> dict[str, str]:
    """Each dependency's revision or, for one given by path, the hash of its sources."""
    return project.revisions() | {
        name: hash_json(_relative(hashes[name], each.root))
        if name in hashes
        else project.borrowed_digest(name)
        for name, each in project.path_dependencies.items()
    }


def fingerprint(project: Project, hashes: Hashes) -> str:
    """Covers sources, options, dependencies and toolchain; never outputs or the location."""
    own = _relative(hashes[""], project.root)
    return hash_json([own, dependencies(project, hashes), project.toolchain.identity])


def borrowed_digests(project: Project) -> dict[Path, str]:
    return {project.path_dependencies[n].root: project.borrowed_digest(n) for n in project.borrowed}


@dataclass(frozen=True)
class Sources:
    project: Project
    # By package, then by path. The project's own package is "", and the others are given by path.
    packages: Mapping[str, Mapping[Path, bytes]]
    # The digest of each borrowed dependency, by its folder.
    borrowed: Mapping[Path, str]

    @classmethod
    def read(
        cls,
        project: Project,
        modules: Collection[Path] | None = None,
        contents: Mapping[Path, bytes] = {},
    ) -> Self:
        """What a build of `modules` reads; by default, of all. `contents` stand in for files."""
        owners = {"": project, **project.copied_dependencies}
        packages = {
            name: {path: contents.get(path) or path.read_bytes() for path in each.sources(modules)}
            for name, each in owners.items()
        }
        return cls(project, packages, borrowed_digests(project))

    def changed_since(self, earlier: Sources) -> set[Path]:
        now, then = (
            {item for files in sources.packages.values() for item in files.items()}
            for sources in (self, earlier)
        )
        return {
            path for path, _ in (now ^ then) | (self.borrowed.items() ^ earlier.borrowed.items())
        }

    def hashes(self) -> Hashes:
        return {
            name: {path: sha256(content) for path, content in files.items()}
            for name, files in self.packages.items()
        }

    def fingerprint(self) -> str:
        return fingerprint(self.project, self.hashes())

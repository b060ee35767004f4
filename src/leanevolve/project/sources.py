"""The content, at one moment, of the files that a build reads."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from leanevolve.core.hashing import hash_json, sha256
from leanevolve.project.lake import MANIFEST, Project


@dataclass(frozen=True)
class Sources:
    project: Project
    # By package, then by path. The project's own package is "", and the others are given by path.
    packages: Mapping[str, Mapping[Path, bytes]]

    @classmethod
    def read(
        cls,
        project: Project,
        modules: Collection[Path] | None = None,
        contents: Mapping[Path, bytes] = {},
    ) -> Self:
        """What a build of `modules` reads; by default, of all. `contents` stand in for files."""
        owners = {"": project, **project.path_dependencies}
        packages = {
            name: {path: contents.get(path) or path.read_bytes() for path in each.sources(modules)}
            for name, each in owners.items()
        }
        return cls(project, packages)

    def changed_since(self, earlier: "Sources") -> set[Path]:
        now, then = (
            {item for files in sources.packages.values() for item in files.items()}
            for sources in (self, earlier)
        )
        return {path for path, _ in now ^ then}

    def _hashes(self, name: str, root: Path) -> dict[str, str]:
        # The manifest is covered by `dependencies`, and Lake may rewrite it.
        return {
            Path(os.path.relpath(path, root)).as_posix(): sha256(content)
            for path, content in self.packages[name].items()
            if path.name != MANIFEST
        }

    def dependencies(self) -> dict[str, str]:
        """Each dependency's revision or, for one given by path, the hash of its sources."""
        return self.project.revisions() | {
            name: hash_json(self._hashes(name, each.root))
            for name, each in self.project.path_dependencies.items()
        }

    def fingerprint(self) -> str:
        """Covers sources, options, dependencies and toolchain; never outputs or the location."""
        own = self._hashes("", self.project.root)
        return hash_json([own, self.dependencies(), self.project.toolchain.identity])

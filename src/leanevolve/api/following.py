"""Keeping warm workers true to files that change. While nothing changes, it costs a `stat` a file.

A worker serves one header. Here the header also carries a stamp of the compiled modules that it
imports, taken after Lake has built them, so a worker that loaded older ones is never chosen.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from leanevolve.core.hashing import sha256
from leanevolve.core.places import LAKEFILES, LOCAL_SETTINGS, SHARED_SETTINGS, workspace
from leanevolve.core.progress import Progress
from leanevolve.kernel.pool import Pool, Source
from leanevolve.library.modules import _stamps, _watched
from leanevolve.project.lake import MANIFEST, Project


class Watch:
    """Make one before the files are read, so that an edit in between is noticed."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._stamps = _stamps(map(str, paths))

    @property
    def changed(self) -> bool:
        return _stamps(self._stamps) != self._stamps


def watch_sources(project: Project) -> Watch:
    return Watch(_watched(project))


def watch_configuration(project: Project) -> Watch:
    roots = [project.root, *(found.root for found in project.path_dependencies().values())]
    return Watch(
        [
            *(root / name for root in roots for name in (*LAKEFILES, MANIFEST, "lean-toolchain")),
            *(workspace() / name for name in (SHARED_SETTINGS, LOCAL_SETTINGS)),
        ]
    )


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class _StampingProject(Project):
    def setup(self, header: dict[str, Any], file: Path | None = None) -> dict[str, Any]:
        setup = super().setup(header, file)
        return setup | {"built": sha256(ascii(_stamps(_strings(setup["importArts"]))))}


class FollowingPool(Pool):
    def __init__(self, root: Path, workers: int | None, progress: Progress) -> None:
        project = _StampingProject(root)
        self.configuration = watch_configuration(project)
        self._sources = watch_sources(project)
        self._built: list[Path] = []
        # Counts the changes. What was read under an earlier number must be looked at again.
        self.edition = 0
        super().__init__(project, workers, progress=progress)

    def refresh(self) -> None:
        cleaned = not all(folder.is_dir() for folder in self._built)
        if cleaned or self._sources.changed:
            sources = watch_sources(self.project)
            with self._header_mutex:
                self._setups.clear()
            self._sources, self._built = sources, []
            self.edition += 1

    def source(self, text: str, file: Path | None = None) -> Source:
        source = super().source(text, file)
        self._built = [folder for folder in self.project.search_path if folder.is_dir()]
        return replace(source, header={**source.header, "built": source.setup["built"]})

"""Keeping warm workers true to files that change. While nothing changes, it costs a `stat` a file.

A worker serves one header and setup. Here the setup also carries a stamp of the compiled modules
that it imports, taken after Lake has built them, so a worker with older ones is never chosen.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from leanevolve.core.hashing import sha256
from leanevolve.core.progress import Progress
from leanevolve.project.lake import Project
from leanevolve.project.watching import file_stamps, watch_configuration, watch_sources
from leanevolve.workers.pool import Pool


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)


class _StampingProject(Project):
    # The folders of compiled modules that stood after the last build.
    built: Sequence[Path] = ()

    def setup(self, header: dict[str, Any], file: Path | None = None) -> dict[str, Any]:
        setup = super().setup(header, file)
        self.built = [folder for folder in self.search_path if folder.is_dir()]
        return setup | {"stamp": sha256(ascii(file_stamps(_strings(setup["importArts"]))))}


class ProjectWatcher:
    """A pool, and a count of the changes to its project's sources."""

    def __init__(self, root: Path, workers: int | None, progress: Progress) -> None:
        self.project = _StampingProject(root)
        self.configuration = watch_configuration(self.project)
        self._sources = watch_sources(self.project)
        # What was read under an earlier number must be looked at again.
        self.edition = 0
        self.pool = Pool(self.project, workers, progress=progress)

    def refresh(self) -> None:
        cleaned = not all(folder.is_dir() for folder in self.project.built)
        if cleaned or self._sources.changed:
            sources = watch_sources(self.project)
            self.pool.forget_setups()
            self._sources, self.project.built = sources, ()
            self.edition += 1

"""Noticing that a project's files have changed. While none does, it costs a `stat` a file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from leanevolve.core.progress import Progress
from leanevolve.project.lake import Project
from leanevolve.project.watching import watch_configuration, watch_sources
from leanevolve.workers.pool import Pool


class _BuiltProject(Project):
    # The folders of compiled modules that stood after the last build.
    built: Sequence[Path] = ()

    def setup(self, header: dict[str, Any], file: Path | None = None) -> dict[str, Any]:
        setup = super().setup(header, file)
        self.built = [folder for folder in self.search_path if folder.is_dir()]
        return setup


class ProjectWatcher:
    """A pool, and a count of the changes to its project's sources."""

    def __init__(self, root: Path, workers: int | None, progress: Progress) -> None:
        self.project = _BuiltProject(root)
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

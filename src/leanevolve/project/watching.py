"""Noticing that files have changed, at the cost of one `stat` call for each."""

from collections.abc import Iterable
from pathlib import Path

from leanevolve.core.files import file_stamps
from leanevolve.core.paths import LOCAL_SETTINGS, SHARED_SETTINGS, workspace
from leanevolve.project.lake import CONFIGURATION_FILES, Project


def source_paths(project: Project) -> set[str]:
    """The sources, and the folders where a new module would appear."""
    projects = project.with_copied_dependencies()
    files = {file for each in projects for file in each.sources()}
    folders = {file.parent for file in files} - {each.root for each in projects}
    borrowed = (project.path_dependencies[name].package_files() for name in project.borrowed)
    return {str(path) for path in files | folders}.union(*borrowed)


class Watch:
    """Make one before the files are read, so that an edit in between is noticed."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._stamps = file_stamps(map(str, paths))

    @property
    def changed(self) -> bool:
        return file_stamps(self._stamps) != self._stamps


def watch_sources(project: Project) -> Watch:
    return Watch(source_paths(project))


def watch_configuration(project: Project) -> Watch:
    roots = [each.root for each in project.with_copied_dependencies()]
    return Watch(
        [
            *(root / name for root in roots for name in CONFIGURATION_FILES),
            *(workspace() / name for name in (SHARED_SETTINGS, LOCAL_SETTINGS)),
        ]
    )

"""A scratch folder that lies over a project's build. Modules compiled into it hide the project's.

Lean takes all modules with one root from the first folder of its search path that has that root.
So the overlay's folder links to the project's compiled files wherever it has none of its own.
"""

import contextlib
import tempfile
import threading
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from leanevolve.core.scratch import scratch_folder
from leanevolve.project.lake import Project
from leanevolve.syntax.names import name_parts

# The name of the compiled module in an output folder. Its other parts have further suffixes.
OLEAN = "module.olean"

type _Parts = tuple[str, ...]


def _link_except(original: Path, copy: Path, hidden: Collection[_Parts], top: bool) -> None:
    """Link what `original` holds into `copy`, apart from the files of the `hidden` modules.

    At the `top`, only their roots are linked.
    """
    copy.mkdir(exist_ok=True)
    for entry in original.iterdir() if original.is_dir() else ():
        below = [parts[1:] for parts in hidden if parts[0] == entry.name and parts[1:]]
        stems = [parts for parts in hidden if f"{entry.name}.".startswith(f"{parts[0]}.")]
        is_hidden = any(entry.name.startswith(f"{parts[0]}.") and not parts[1:] for parts in stems)
        if below:
            _link_except(entry, copy / entry.name, below, top=False)
        elif not is_hidden and (stems or not top):
            with contextlib.suppress(FileExistsError):
                (copy / entry.name).symlink_to(entry.resolve())


class Overlay:
    """Threads may share it. Build what will be imported first: later modules get no link."""

    def __init__(self, project: Project, folder: Path) -> None:
        self.project, self.folder = project, folder
        # The latest folder of links, and the roots that it has. An earlier one never changes.
        self._links: list[Path] = []
        self._roots: set[str] = set()
        self._mutex = threading.Lock()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def stage(self, module: str, output: Path) -> None:
        """From now on, the module is the one that was compiled into `output`."""
        with self._mutex:
            self._links = [self._layer({module: output})]
            self._roots.add(name_parts(module)[0])

    def search_path(self, extra: Mapping[str, Path] = {}) -> list[Path]:
        """The project's search path under the staged modules, and under `extra` ones as well."""
        with self._mutex:
            return [*([self._layer(extra)] if extra else self._links), *self.project.search_path]

    def _layer(self, modules: Mapping[str, Path]) -> Path:
        """A folder with these modules, and links to all else that their roots and ours hold."""
        outputs = {name_parts(name): output for name, output in modules.items()}
        links = self.new_folder()
        for earlier in self._links:
            _link_except(earlier, links, outputs, top=False)
        under_new_roots = [parts for parts in outputs if parts[0] not in self._roots]
        for built in self.project.search_path:
            _link_except(built, links, under_new_roots, top=True)
        for parts, output in outputs.items():
            folder = links.joinpath(*parts[:-1])
            folder.mkdir(parents=True, exist_ok=True)
            for file in output.iterdir():
                # `leanchecker` names a module by its real path, so a symbolic link will not do.
                (folder / f"{parts[-1]}.{file.name.partition('.')[2]}").hardlink_to(file)
        return links


@contextlib.contextmanager
def overlay(project: Project) -> Iterator[Overlay]:
    with scratch_folder() as folder:
        yield Overlay(project, folder)

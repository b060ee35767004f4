"""Which modules of a project, and of its dependencies by path, import which."""

import graphlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from leanevolve.project.lake import Project
from leanevolve.syntax.names import name_parts


class ImportGraph:
    """`read_imports` gives the modules that a text imports, as Lean's parser finds them."""

    def __init__(self, project: Project, read_imports: Callable[[str], Iterable[str]]) -> None:
        self._project, self._read_imports = project, read_imports
        self.modules = project.layout.modules()
        self._files = {
            name_parts(name): path
            for each in reversed(project.with_copied_dependencies())
            for path, name in (self.modules if each is project else each.layout.modules()).items()
        }
        self._imports: dict[Path, list[Path]] = {}

    def imported_by(self, text: str) -> list[Path]:
        names = map(name_parts, self._read_imports(text))
        return [self._files[name] for name in names if name in self._files]

    def imports(self, path: Path) -> list[Path]:
        if path not in self._imports:
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            self._imports[path] = self.imported_by(text)
        return self._imports[path]

    def closure(self, paths: Iterable[Path]) -> set[Path]:
        """These files and all that they import."""
        found: set[Path] = set()
        pending = list(paths)
        while pending:
            if (path := pending.pop()) not in found:
                found.add(path)
                pending += self.imports(path)
        return found

    def needed_by(self, paths: Iterable[Path]) -> set[Path]:
        """The closure, and the whole of each precompiled library that Lake would load for it."""
        found = self.closure(paths)
        for each in self._project.with_copied_dependencies():
            for library in each.layout.precompiled_libraries():
                if any(library.intersection(self.imports(path)) for path in found - library):
                    found |= self.closure(library)
        return found

    def order(self) -> list[Path]:
        """The project's own modules, each after those that it imports."""
        try:
            sorter = graphlib.TopologicalSorter({path: self.imports(path) for path in self.modules})
            return [path for path in sorter.static_order() if path in self.modules]
        except graphlib.CycleError:  # Lake will name the cycle
            return list(self.modules)

    def importers(self, paths: Collection[Path]) -> set[Path]:
        """The project's own modules that import one of `paths`, directly or not."""
        found: set[Path] = set()
        for path in self.order() if paths else ():
            if any(imported in paths or imported in found for imported in self.imports(path)):
                found.add(path)
        return found

"""Which of a project's modules import which. It only orders work, so a plain scan is enough."""

import graphlib
import re
from collections.abc import Collection
from pathlib import Path

from leanevolve.project.lake import Project

_IMPORT = re.compile(r"^(?:public |meta )*import (?:all )?\s*((?:«[^»]*»|\S)+)", re.MULTILINE)


class ImportGraph:
    def __init__(self, project: Project) -> None:
        self.modules = project.modules()
        files = {name: path for path, name in self.modules.items()}
        self._imports = {
            path: [files[name] for name in _IMPORT.findall(_text(path)) if name in files]
            for path in self.modules
        }
        try:
            self.order = list(graphlib.TopologicalSorter(self._imports).static_order())
        except graphlib.CycleError:  # Lake will name the cycle
            self.order = list(self.modules)

    def affected_by(self, changed: Collection[Path]) -> list[str]:
        """The changed modules, and all that import them."""
        affected: dict[Path, str] = {}
        for path in self.order:
            if path in changed or not affected.keys().isdisjoint(self._imports[path]):
                affected[path] = self.modules[path]
        return list(affected.values())


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")

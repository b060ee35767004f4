"""A package's libraries and programs as its lakefile declares them, and where their modules lie."""

import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from leanevolve.core.paths import EVENTS, nearest
from leanevolve.core.values import Json
from leanevolve.syntax.names import name_parts


@dataclass(frozen=True)
class Layout:
    root: Path
    # The lakefile, translated to TOML by Lake.
    configuration: Json

    def _source_dir(self, target: Json) -> Path:
        return self.root / str(self.configuration.get("srcDir", "")) / str(target.get("srcDir", ""))

    def file_of(self, target: Json, module: str) -> Path:
        return self._source_dir(target) / f"{'/'.join(name_parts(module))}.lean"

    def libraries(self, default_only: bool) -> list[Json]:
        libraries: list[Json] = self.configuration.get("lean_lib", [])
        defaults = self.configuration.get("defaultTargets", [])
        return (default_only and [lib for lib in libraries if lib["name"] in defaults]) or libraries

    def programs(self) -> list[Json]:
        programs = self.configuration.get("lean_exe", [])
        return [{**exe, "roots": [exe.get("root", exe["name"])]} for exe in programs]

    def _targets(self) -> list[Json]:
        """Each library and program, with `roots` that cover all its modules."""
        targets = []
        for library in self.libraries(default_only=False):
            globs = [re.sub(r"\.[+*]$", "", glob) for glob in library.get("globs", [])]
            targets.append(
                {**library, "roots": (library.get("roots") or [library["name"]]) + globs}
            )
        return targets + self.programs()

    def source_roots(self) -> list[Path]:
        return [self._source_dir(library) for library in self.libraries(default_only=False)]

    def default_root_file(self) -> Path | None:
        """Where the default library's first root module is, or would be."""
        for library in self.libraries(default_only=True):
            return self.file_of(library, (library.get("roots") or [library["name"]])[0])
        return None

    def owner(self, module: str) -> list[Json]:
        """The library or program that has the module, or else the default library, if any."""
        owners = [
            target
            for target in self._targets()
            if any(f"{module}.".startswith(f"{root}.") for root in target["roots"])
        ]
        return owners[-1:] or self.libraries(default_only=True)[:1]

    def flag_options(self, module: str) -> dict[str, str]:
        """Lake passes these to Lean as arguments, so they are not among a setup's options."""
        tables = [self.configuration, *self.owner(module)]
        words = [
            w for key in ("weakLeanArgs", "moreLeanArgs") for t in tables for w in t.get(key, [])
        ]
        return dict(re.findall(r"^-D\s*([^=\n]+)=(.*)", "\n".join(words), re.MULTILINE))

    def precompiled_libraries(self) -> list[set[Path]]:
        everything = self.configuration.get("precompileModules")
        return [
            set(self.files_of(target))
            for target in self._targets()
            if everything or target.get("precompileModules")
        ]

    def files_of(self, target: Json) -> Iterator[Path]:
        for root in target.get("roots") or [target["name"]]:
            stem = self._source_dir(target).joinpath(*name_parts(root))
            yield from (p for p in [stem.with_name(stem.name + ".lean")] if p.is_file())
            yield from sorted(stem.rglob("*.lean"), key=str)

    def modules(self) -> dict[Path, str]:
        """The package's own modules by file. Seeds, runs and stray files are not among them."""
        found: dict[str, str] = {}
        for target in self._targets():
            start = len(self._source_dir(target).parts)
            for path in self.files_of(target):
                parts = (*path.parts[start:-1], path.stem)
                name = ".".join(part if part.isidentifier() else f"«{part}»" for part in parts)
                found[os.path.normpath(path)] = name
        # A storage folder may be anywhere, so leave out whatever lies in a run.
        in_run = functools.cache(self._in_run)
        in_order = sorted(found, key=lambda path: path.split(os.sep))  # noqa: PTH206
        return {Path(p): found[p] for p in in_order if not in_run(p.rpartition(os.sep)[0])}

    def _in_run(self, folder: str) -> bool:
        run = nearest(Path(folder), EVENTS)
        return run is not None and not self.root.is_relative_to(run)

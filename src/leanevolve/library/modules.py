"""List the compiled modules of an environment, each with a hash of its content.

Asking Lake and Lean takes seconds, so the answer is cached until a file that it depends on changes.
"""

import contextlib
import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from leanevolve.core.errors import UsageError, ValidationError
from leanevolve.core.files import file_stamps, write_atomic
from leanevolve.core.hashing import hash_file, hash_json, sha256
from leanevolve.core.paths import user_cache
from leanevolve.project.lake import Project
from leanevolve.project.watching import source_paths

# Raise this with any change to the entries, to the terms, or to the files of a segment.
VERSION = 4
_PARTS = ("", ".server", ".private")

# Given root modules, returns each module that they reach, its compiled file and its imports.
type ListModules = Callable[[Sequence[str]], list[tuple[str, str, list[str]]]]


class Module(NamedTuple):
    name: str
    # The folder of compiled files that it lies in; Lake gives each package its own.
    package: str
    # Covers the module, all that it imports, and the toolchain.
    key: str


class Environment(NamedTuple):
    modules: list[Module]
    # Lake's error, if some of the project's modules did not build and were left out.
    build_error: str
    # When the last of the compiled files was written, as `time.time_ns` counts.
    built: int


def index_home() -> Path:
    return user_cache() / f"search-v{VERSION}"


def roots_of(project: Project, imports: Sequence[str] | None) -> list[str]:
    return ["Init", *(project.root_modules() if imports is None else imports)]


def _file(project: Project, imports: Sequence[str] | None) -> Path:
    place = hash_json([os.fsencode(project.root).hex(), imports and list(imports)])
    return index_home() / "environments" / f"{place}.json"


def known_environment(project: Project, imports: Sequence[str] | None) -> Environment | None:
    """The last survey, if no file that it rests on has changed."""
    with contextlib.suppress(FileNotFoundError, ValueError):
        kept: dict[str, Any] = json.loads(_file(project, imports).read_text())
        if file_stamps(kept["stamps"]) == kept["stamps"]:
            return Environment(
                [Module(*module) for module in kept["modules"]], kept["build_error"], kept["built"]
            )
    return None


def _content_hash(path: str) -> str:
    """Lake keeps the hash of a compiled file beside it, which spares reading gigabytes."""
    with contextlib.suppress(FileNotFoundError), open(f"{path}.hash") as file:  # noqa: PTH123
        return file.read()
    return hash_file(Path(path)) if Path(path).exists() else ""


def survey(project: Project, imports: Sequence[str] | None, listing: ListModules) -> Environment:
    """Named imports must build. With `None`, it is as much of the project as builds."""
    search_path = project.search_path  # Lake has then written the manifest, if there was none
    # Taken before the build, so that an edit during it is noticed next time.
    stamps = file_stamps([*source_paths(project), str(project.toolchain.program("lean"))])
    roots = roots_of(project, imports)
    shipped = project.toolchain.prefix / "lib" / "lean"
    targets = [f"+{m}" for m in roots if not (shipped / f"{m.replace('.', '/')}.olean").exists()]
    build_error = ""
    try:
        if targets:
            project.build(targets)
    except ValidationError as error:
        if unknown := re.search(r"unknown module (`.*`)", error.message):
            raise UsageError(
                f"There is no module {unknown[1]} here.",
                "Correct the name, or give the project that has it with --project.",
            ) from None
        if imports is not None:
            raise
        build_error = error.message
        # A later build that succeeds adds files there.
        stamps |= file_stamps(map(str, search_path))
    modules: dict[str, Module] = {}
    built = 0
    packages = {
        f"{folder}{os.sep}": folder.resolve() != shipped.resolve() for folder in search_path
    }
    for name, compiled, imported in listing(roots):
        package = next(folder for folder in packages if compiled.startswith(folder))
        content = [project.toolchain.identity, name]
        if packages[package]:
            stamps |= file_stamps([compiled])
            built = max(built, Path(compiled).stat().st_ctime_ns)
            content += (_content_hash(compiled + part) for part in _PARTS)
            content += (modules[module].key for module in imported)
        modules[name] = Module(name, package, sha256(" ".join(content))[:20])
    found = Environment(list(modules.values()), build_error, built)
    write_atomic(_file(project, imports), json.dumps({"stamps": stamps, **found._asdict()}))
    return found

"""List the compiled modules of an environment, each with a hash of its content.

Asking Lake and Lean takes seconds, so the answer is cached until a file that it depends on changes.
"""

import contextlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from leanevolve.core import process
from leanevolve.core.errors import InfrastructureError, UsageError, ValidationError
from leanevolve.core.files import file_stamps, write_atomic
from leanevolve.core.hashing import hash_file, hash_json, sha256
from leanevolve.core.paths import bundled, user_cache
from leanevolve.core.progress import Progress
from leanevolve.project.lake import Project
from leanevolve.project.watching import source_paths

# Raise this with any change to the scripts' output, to the terms, or to the files of a segment.
VERSION = 3
SCRIPT_SECONDS = 6 * 3600
_PARTS = ("", ".server", ".private")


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


def index_home() -> Path:
    return user_cache() / f"search-v{VERSION}"


def run_script(project: Project, name: str, arguments: Sequence[str], stdin: str = "") -> str:
    paths = {
        "LEAN_PATH": os.pathsep.join(map(str, project.search_path)),
        "LEAN_SRC_PATH": os.pathsep.join(map(str, project.source_roots())),
    }
    done = process.run(
        [
            project.toolchain.program("lean"),
            "--run",
            bundled("lean") / "scripts" / name,
            *arguments,
        ],
        cwd=project.root,
        env=project.toolchain.environment() | paths,
        timeout=SCRIPT_SECONDS,
        label="index",
        stdin=stdin,
    )
    if done.code != 0:
        raise InfrastructureError(
            f"Lean {project.toolchain.version} could not list the lemmas:\n{done.output[-2000:]}",
            "Run `lake build`, then `leanevolve doctor`.",
        )
    return done.stdout


def environment(project: Project, imports: Sequence[str] | None, progress: Progress) -> Environment:
    """Named imports must build. With `None`, it is as much of the project as builds."""
    place = hash_json([os.fsencode(project.root).hex(), imports and list(imports)])
    file = index_home() / "environments" / f"{place}.json"
    kept: dict[str, Any] = {"stamps": {}, "hashes": {}}
    with contextlib.suppress(FileNotFoundError, ValueError):
        kept = json.loads(file.read_text())
    if not kept["stamps"] or file_stamps(kept["stamps"]) != kept["stamps"]:
        progress("Building the imports")
        kept = _survey(project, imports, kept)
        write_atomic(file, json.dumps(kept))
    return Environment([Module(*module) for module in kept["modules"]], kept["build_error"])


def _survey(
    project: Project, imports: Sequence[str] | None, before: dict[str, Any]
) -> dict[str, Any]:
    search_path = project.search_path  # Lake has then written the manifest, if there was none
    # Taken before the build, so that an edit during it is noticed next time.
    stamps = file_stamps([*source_paths(project), str(project.toolchain.program("lean"))])
    roots = project.root_modules() if imports is None else imports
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
    hashes: dict[str, str] = {}
    modules: dict[str, Module] = {}
    lines = run_script(project, "ListModules.lean", ["Init", *roots]).splitlines()
    # Lines with no tab are Lean's warnings about the script, which differ between releases.
    for name, compiled, *imported in (line.split("\t") for line in lines if "\t" in line):
        package = next(str(p) for p in search_path if compiled.startswith(f"{p}{os.sep}"))
        content = [project.toolchain.identity, name]
        if Path(package).resolve() != shipped.resolve():
            for path, stamp in file_stamps(compiled + part for part in _PARTS).items():
                if stamp:
                    unchanged = before["stamps"].get(path) == stamp
                    hashes[path] = before["hashes"][path] if unchanged else hash_file(Path(path))
                    stamps[path] = stamp
                    content.append(hashes[path])
            content += [modules[module].key for module in imported]
        modules[name] = Module(name, package, sha256(" ".join(content))[:20])
    found = list(modules.values())
    return {"stamps": stamps, "hashes": hashes, "modules": found, "build_error": build_error}

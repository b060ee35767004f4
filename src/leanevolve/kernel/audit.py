"""The standalone audit: Lake builds a whole file in a scratch package for a fresh judge."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import tomli_w

from leanevolve.core import process
from leanevolve.core.deadline import Deadline
from leanevolve.core.files import write_atomic
from leanevolve.core.values import Json
from leanevolve.project.lake import build_errors, module_parts
from leanevolve.workers.pool import Pool, Source
from leanevolve.workers.protocol import (
    Block,
    Elaborator,
    Finding,
    Judge,
    KernelRefusalError,
    WorkerDiedError,
    WorkerTimeoutError,
)

_BUILT = Path(".lake/build/lib/lean")


class BuildRefusalError(Exception):
    """Lake did not build the file."""


def _mirror(original: Path, copy: Path, parts: Sequence[str]) -> None:
    """Link all of `original` into `copy`, apart from the files of the module `parts`."""
    copy.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir() if original.is_dir() else ():
        if len(parts) > 1 and entry.name == parts[0]:
            _mirror(entry, copy / entry.name, parts[1:])
        elif not (len(parts) == 1 and entry.name.startswith(f"{parts[0]}.")):
            with contextlib.suppress(FileExistsError):
                (copy / entry.name).symlink_to(entry.resolve())


class Scratch:
    """A Lake package that sees the project's compiled modules, and cannot write to them."""

    def __init__(self, pool: Pool, folder: Path) -> None:
        self._pool = pool
        self._folder = folder
        self._toolchain = pool.project.toolchain

    def _lake(self, deadline: Deadline, *arguments: str) -> process.Finished:
        done = process.run(
            self._pool.sandbox.wrap([self._toolchain.program("lake"), *arguments], self._folder),
            cwd=self._folder,
            env=self._toolchain.environment(),
            timeout=deadline.left,
            label="audit",
            max_memory=self._pool.launcher.max_memory,
        )
        if done.code is None and deadline.left <= 0:
            raise WorkerTimeoutError
        if done.code not in (0, 1) or re.search(r"Lean exited with code (?!1\b)", done.output):
            raise WorkerDiedError(f"Lean was killed in the audit: {done.output[-300:]}")
        return done

    def build(self, source: Source, deadline: Deadline, strict: bool = False) -> None:
        """Build `source` under its own module name, with the options that the project gives it."""
        module, setup = source.setup["name"], source.setup
        parts = module_parts(module)
        for built in self._pool.project.search_path:
            if not built.resolve().is_relative_to(self._toolchain.prefix):
                _mirror(built, self._folder / _BUILT, parts)
        if source.file and len(parts) <= len(source.file.parents):
            # So that `include_str` finds the file's neighbours.
            _mirror(source.file.parents[len(parts) - 1], self._folder / "source", parts)
        write_atomic(self._folder / "source" / f"{'/'.join(parts)}.lean", source.text)
        arguments = [f"-D{name}={_option(value)}" for name, value in setup["options"].items()]
        arguments += [f"--load-dynlib={path}" for path in setup["dynlibs"]]
        arguments += [
            f"--plugin={p if isinstance(p, str) else p['path']}" for p in setup["plugins"]
        ]
        library = {"name": "Audited", "srcDir": "source", "roots": [], "globs": [module]}
        package = {"name": "audit", "moreLeanArgs": arguments, "lean_lib": [library]}
        write_atomic(self._folder / "lakefile.toml", tomli_w.dumps(package))
        flags = ["--wfail"] if strict else []
        done = self._lake(deadline, "build", "--no-ansi", *flags, f"+{module}:olean")
        if done.code:
            raise BuildRefusalError(build_errors(done.output))

    def export(self, module: str, deadline: Deadline) -> Json:
        """The module's `blocks` and private `names`, read by a process that the judge never is."""
        path = [self._folder / _BUILT, *self._pool.project.search_path]
        request = {"op": "export", "module": module, "path": [str(folder) for folder in path]}
        with contextlib.closing(Elaborator(self._pool.launcher, self._folder)) as reader:
            return reader.ask(request, deadline.left)

    def leanchecker(self, module: str, deadline: Deadline) -> None:
        done = self._lake(deadline, "env", "leanchecker", module)
        if done.code:
            raise KernelRefusalError(f"leanchecker refuses the file: {done.output[:500]}")

    def elaborate(self, text: str, deadline: Deadline) -> list[Json]:
        """Lean's messages on `text`, which may import what was built here."""
        write_atomic(self._folder / "Check.lean", text)
        done = self._lake(deadline, "env", "lean", "--json", "Check.lean")
        messages = [json.loads(line) for line in done.stdout.split("\n") if line.startswith("{")]
        if done.code and not messages:
            raise BuildRefusalError(done.output[:500])
        return messages


def _option(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


@contextlib.contextmanager
def scratch(pool: Pool) -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="leanevolve-audit-") as folder:
        yield Scratch(pool, Path(folder).resolve())


def allowing_holes(source: Source) -> Source:
    """A project may make warnings errors, and an open `sorry` is a warning."""
    if "warningAsError" not in f"{source.setup['options']} {source.text}":
        return source
    options = {**source.setup["options"], "weak.warn.sorry": False}
    return replace(source, setup={**source.setup, "options": options})


def audit_edit(pool: Pool, original: Source, edited: str, claims: Sequence[Json]) -> list[Finding]:
    """Judge `claims` about an edited file, which must keep all that the original declared."""
    original = allowing_holes(original)
    module = original.setup["name"]

    def constants(text: str, deadline: Deadline, recheck: bool) -> Sequence[Block]:
        with scratch(pool) as package, ThreadPoolExecutor(1) as beside:
            package.build(replace(original, text=text), deadline)
            checked = beside.submit(package.leanchecker, module, deadline) if recheck else None
            blocks: Sequence[Block] = package.export(module, deadline)["blocks"]
            if checked:
                checked.result()
            return blocks

    def attempt() -> list[Finding]:
        deadline = Deadline(pool.settings.file_seconds)
        judge = Judge(pool.launcher, original.modules)
        with contextlib.closing(judge), ThreadPoolExecutor(1) as beside:
            before = beside.submit(constants, original.text, deadline, False)
            after = constants(edited, deadline, True)
            return judge.check(after, claims, deadline.left, before.result())

    return pool.retrying(attempt)

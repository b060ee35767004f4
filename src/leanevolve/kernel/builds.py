"""Compiling whole files over an overlay, each in a fresh process inside the sandbox."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from leanevolve.core import process
from leanevolve.core.deadline import Deadline
from leanevolve.core.files import write_json
from leanevolve.core.values import Json, Message
from leanevolve.project.overlay import OLEAN, Overlay, overlay
from leanevolve.workers.judge import Judge, KernelRefusalError
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import (
    Block,
    Elaborator,
    Launcher,
    Source,
    WorkerDiedError,
    WorkerTimeoutError,
)

# `leanchecker` checks every module under the name that it is given, so it is given this one.
_CHECKED_MODULE = "LeanEvolveAudited"


class BuildError(Exception):
    """Lean does not accept the file."""


@dataclass(frozen=True)
class Elaborated:
    """What a file declares, even if it has errors."""

    blocks: Sequence[Block]
    examples: Sequence[Block]
    errors: Sequence[Message]
    # The constants of the commands that have those errors.
    failed: Sequence[str]


def allowing_holes(source: Source) -> Source:
    """A project may make warnings errors, and an open `sorry` is a warning."""
    if "warningAsError" not in f"{source.setup['options']} {source.text}":
        return source
    options = {**source.setup["options"], "weak.warn.sorry": False}
    return replace(source, setup={**source.setup, "options": options})


class Builder:
    """`modules` maps more module names to output folders, for one call alone."""

    def __init__(self, pool: Pool, overlay: Overlay) -> None:
        self.pool, self.overlay = pool, overlay
        self._originals: dict[tuple[str, str], Elaborated] = {}

    def _launcher(self, path: Sequence[Path], output: Path | None = None) -> Launcher:
        sandbox = replace(self.pool.sandbox, readable=self.overlay.folder, writable=output)
        return replace(self.pool.launcher, sandbox=sandbox, search_path=path)

    def _run(
        self, launcher: Launcher, command: Sequence[str | Path], deadline: Deadline, stdin: str = ""
    ) -> process.Finished:
        project = self.pool.project
        wrapped = launcher.sandbox.wrap(
            [project.toolchain.program(str(command[0])), *command[1:]],
            LEAN_PATH=os.pathsep.join(map(str, launcher.search_path)),
            LEAN_SYSROOT=str(project.toolchain.prefix),
        )
        done = process.run(
            wrapped,
            cwd=project.root,
            env=project.toolchain.environment(),
            timeout=deadline.left,
            label="audit",
            stdin=stdin,
            max_memory=launcher.max_memory,
        )
        if done.code is None and deadline.left <= 0:
            raise WorkerTimeoutError
        if done.code not in (0, 1):
            raise WorkerDiedError(f"Lean was killed in the audit: {done.output[-300:]}")
        return done

    def messages(
        self,
        source: Source,
        deadline: Deadline,
        modules: Mapping[str, Path] = {},
        output: Path | None = None,
    ) -> list[Message]:
        """Run `lean` on the text, under the path, module name and options that Lake gives it."""
        setup = self.overlay.new_folder() / "setup.json"
        write_json(setup, source.setup)
        command: list[str | Path] = ["lean", "--json", f"--setup={setup}"]
        command += ["-o", output / OLEAN] if output else []
        command += ["--stdin", source.file or "Unlisted.lean"]
        launcher = self._launcher(self.overlay.search_path(modules), output)
        done = self._run(launcher, command, deadline, source.text)
        messages = []
        for line in done.stdout.split("\n"):
            with contextlib.suppress(ValueError, LookupError, TypeError):
                found = json.loads(line)
                messages.append(
                    Message(severity=found["severity"], text=found["data"], **found["pos"])
                )
        if done.code and not any(message.severity == "error" for message in messages):
            raise BuildError(done.output[:500])
        return messages

    def build(self, source: Source, deadline: Deadline, strict: bool = False) -> Path:
        """The folder of the compiled module. With `strict`, a warning is an error."""
        output = self.overlay.new_folder()
        messages = self.messages(source, deadline, output=output)
        for severity in ("error", "warning") if strict else ("error",):
            for message in (message for message in messages if message.severity == severity):
                raise BuildError(str(message)[:2000])
        return output

    def elaborate(
        self, source: Source, deadline: Deadline, output: Path | None = None, staged: bool = True
    ) -> Elaborated:
        """Unless `staged`, the imports are the project's own, with no edit of this overlay."""
        path = self.overlay.search_path() if staged else self.pool.project.search_path
        with contextlib.closing(Elaborator(self._launcher(path, output))) as elaborator:
            elaborator.import_for(source)
            request = source.request("compile") | {"olean": output and str(output / OLEAN)}
            reply = elaborator.ask(request, deadline.left)
        errors = [Message(**m) for m in reply["messages"] if m["severity"] == "error"]
        return Elaborated(reply["blocks"], reply["examples"]["blocks"], errors, reply["failed"])

    def original(self, source: Source, deadline: Deadline) -> Elaborated:
        """The user's file as it stands. It is read once, however many edits of it are audited."""
        key = (source.module, source.text)
        if key not in self._originals:
            self._originals[key] = self.elaborate(source, deadline, staged=False)
        return self._originals[key]

    def export(self, module: str, output: Path, deadline: Deadline) -> Json:
        launcher = self._launcher(self.overlay.search_path({module: output}))
        with contextlib.closing(Elaborator(launcher)) as reader:
            return reader.export(module, deadline.left)

    def leanchecker(self, output: Path, deadline: Deadline) -> None:
        launcher = self._launcher(self.overlay.search_path({_CHECKED_MODULE: output}))
        done = self._run(launcher, ["leanchecker", _CHECKED_MODULE], deadline)
        if done.code:
            raise KernelRefusalError(f"leanchecker refuses the file: {done.output[:500]}")

    def judge(self, modules: Sequence[str]) -> contextlib.closing[Judge]:
        return contextlib.closing(Judge(self._launcher(self.overlay.search_path()), modules))


@contextlib.contextmanager
def building(pool: Pool) -> Iterator[Builder]:
    with overlay(pool.project) as scratch:
        yield Builder(pool, scratch)

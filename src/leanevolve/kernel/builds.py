"""Compiling whole files over an overlay, in fresh processes inside the sandbox."""

import contextlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from leanevolve.core import process
from leanevolve.core.deadline import Deadline
from leanevolve.core.files import write_json
from leanevolve.core.values import Json, Message
from leanevolve.project.overlay import OLEAN, Overlay, overlay
from leanevolve.workers.judge import Judge, KernelRefusalError
from leanevolve.workers.lane import Lane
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

    @classmethod
    def of(cls, reply: Json) -> Self:
        errors = [Message(**m) for m in reply["messages"] if m["severity"] == "error"]
        return cls(reply["blocks"], reply["examples"]["blocks"], errors, reply["failed"])


def allowing_holes(source: Source) -> Source:
    """A project may make warnings errors, and an open `sorry` is a warning."""
    if not source.warnings_may_fail:
        return source
    options = {**source.setup["options"], "weak.warn.sorry": False}
    return replace(source, setup={**source.setup, "options": options})


def refuse_faults(messages: Sequence[Message], strict: bool = False) -> None:
    """With `strict`, a warning is an error."""
    for severity in ("error", "warning") if strict else ("error",):
        for message in (message for message in messages if message.severity == severity):
            raise BuildError(str(message)[:2000])


@dataclass(frozen=True)
class Builder:
    """`modules` maps more module names to output folders, for one call alone."""

    pool: Pool
    overlay: Overlay
    # Whether the file in hand imports a module of the overlay. If not, the pool's own lanes serve.
    is_staged: bool = False
    # The judge replays a module's declarations. `leanchecker` also vouches for the compiled file,
    # at the cost of an import. A module that another audit imports must have passed it.
    runs_leanchecker: bool = False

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
            watch=lambda child, _: launcher.memory_of(child) > launcher.max_memory,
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

    def build(self, source: Source, deadline: Deadline) -> Path:
        """The folder of the module that `lean` compiles."""
        output = self.overlay.new_folder()
        refuse_faults(self.messages(source, deadline, output=output))
        return output

    def on_fresh_workers[T](
        self, source: Source, judged: Sequence[str], work: Callable[[Elaborator, Judge], T]
    ) -> T:
        """An audit takes a lane of the pool, and runs in new forks of its two workers."""

        def forked(lane: Lane) -> T:
            with lane.elaborator.fresh(), lane.judge.fresh():
                return work(lane.elaborator, lane.judge)

        launcher = self._launcher(self.overlay.search_path()) if self.is_staged else None
        return self.pool.run(source, forked, judged, [source.text], launcher)

    def compile(
        self, elaborator: Elaborator, source: Source, deadline: Deadline, lint: bool = False
    ) -> tuple[Json, Path]:
        """The reply, and the folder of the module. A failing proof stands in it as `sorry`."""
        assert elaborator.folder is not None
        request = {"declares": True, "olean": str(elaborator.folder / OLEAN)}
        reply = elaborator.ask(source.request("compile", lint) | request, deadline.left)
        output = self.overlay.new_folder()
        # Copies, so that nothing can change them once they are checked.
        for file in elaborator.folder.glob(f"{Path(OLEAN).stem}.*"):
            if not stat.S_ISREG(file.lstat().st_mode):
                raise BuildError(f"{file.name} is not a plain file")
            shutil.copyfile(file, output / file.name, follow_symlinks=False)
            file.unlink()
        return reply, output

    def compile_apart(self, source: Source, deadline: Deadline) -> tuple[Json, Path]:
        """As `compile`, in a process that is started for it."""
        launcher = self._launcher(self.overlay.search_path(), self.overlay.new_folder())
        with contextlib.closing(Elaborator(launcher)) as elaborator:
            elaborator.import_for(source)
            return self.compile(elaborator, source, deadline)

    def original(self, source: Source, deadline: Deadline) -> Elaborated:
        """The user's file as it stands, read by a process that has seen no other text."""

        def read(lane: Lane) -> Json:
            with (reader := lane.reader()).fresh():
                return reader.ask(source.request("compile") | {"declares": True}, deadline.left)

        pool = self.pool
        with pool.originals_mutex:
            reply = pool.originals.get(source.identity)
        reply = reply or pool.run(source, read, related=[source.text])
        with pool.originals_mutex:
            pool.originals[source.identity] = reply
        return Elaborated.of(reply)

    def export(self, output: Path, deadline: Deadline) -> Json:
        """A compiled module's `blocks` and private `names`. This imports nothing."""
        with contextlib.closing(
            Elaborator(self._launcher(self.pool.launcher.search_path))
        ) as reader:
            return reader.ask({"op": "export", "olean": str(output / OLEAN)}, deadline.left)

    def leanchecker(self, output: Path, deadline: Deadline) -> None:
        launcher = self._launcher(self.overlay.search_path({_CHECKED_MODULE: output}))
        done = self._run(launcher, ["leanchecker", _CHECKED_MODULE], deadline)
        if done.code:
            raise KernelRefusalError(f"leanchecker refuses the file: {done.output[:500]}")


@contextlib.contextmanager
def building(pool: Pool, runs_leanchecker: bool = False) -> Iterator[Builder]:
    with overlay(pool.project) as scratch:
        yield Builder(pool, scratch, runs_leanchecker=runs_leanchecker)

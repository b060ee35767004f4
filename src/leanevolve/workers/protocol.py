"""One Lean worker process and its protocol. `lean/Judge/Protocol.lean` is the other end."""

import contextlib
import json
import os
import select
import tempfile
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from leanevolve.core.deadline import off_the_clock
from leanevolve.core.hashing import sha256
from leanevolve.core.process import POLL_SECONDS, Child, write_log
from leanevolve.core.values import Json
from leanevolve.workers.sandbox import Sandbox

# How long a cancelled worker has to answer before it is killed.
GRACE_SECONDS = 1.5
IMPORT_SECONDS = 1800.0
# The limit on building an index that grows with the imports. Lean cannot cancel that.
WARMING_SECONDS = 600.0
# For each tactic that searches the imports, the one that builds its index.
_INDEXING = {"exact?": "exact?", "apply?": "exact?", "try?": "exact?", "rw?": "rw?"}
MAX_CACHED_BLOCKS = 512


def indexes_for(text: str) -> set[str]:
    """The tactics that build the indexes which the library searches in `text` need."""
    return {index for word, index in _INDEXING.items() if word in text}


class WorkerError(Exception):
    """A worker gave no answer. That says nothing about the text."""


class WorkerDiedError(WorkerError):
    """The process ended or was killed for its memory."""

    retries = 3


class WorkerTimeoutError(WorkerError):
    def __str__(self) -> str:
        return "it ran out of time"


class WorkerFaultError(WorkerError):
    """The worker could not do what was asked, such as import a module, and says why."""


class Block(NamedTuple):
    """One encoded kernel declaration. The digest is ours, so no worker can forge it."""

    digest: str
    text: bytes


@dataclass(frozen=True)
class Source:
    """Lean text, with line ends as Lean reads them, and how Lake would set Lean up for it."""

    text: str
    file: Path | None
    header: Json
    setup: Json
    # Whether the linters that its imports bring may warn, as they do in a build.
    style: bool = True

    @property
    def module(self) -> str:
        return str(self.setup["name"])

    @property
    def modules(self) -> list[str]:
        return list(dict.fromkeys(entry["module"] for entry in self.header["imports"]))

    @property
    def key(self) -> str:
        """Sources with one key can share a worker. A `stamp` tells builds of the imports apart."""
        return json.dumps([self.header, *map(self.setup.get, ("plugins", "dynlibs", "stamp"))])

    @property
    def identity(self) -> str:
        """Covers all that Lean reads for it."""
        return sha256(json.dumps([self.text, self.setup]))

    @property
    def warnings_may_fail(self) -> bool:
        return "warningAsError" in f"{self.setup['options']} {self.text}"

    def request(self, op: str, lint: bool = False) -> Json:
        """Linters run on request, and wherever a warning or its absence can be an error."""
        return {
            "op": op,
            "text": self.text,
            "file": str(self.file or "candidate.lean"),
            "setup": self.setup,
            "style": self.style,
            "lint": lint or self.warnings_may_fail or "#guard_msgs" in self.text,
        }


@dataclass(frozen=True)
class Launcher:
    program: Path
    sandbox: Sandbox
    max_memory: int
    search_path: Sequence[Path]

    def memory_of(self, child: Child) -> int:
        return child.memory(self.sandbox.project.mapped_bytes)


class Worker:
    def __init__(self, launcher: Launcher, role: str) -> None:
        self.requests = 0
        self._role = role
        self._path = [str(folder) for folder in launcher.search_path]
        self._launcher = launcher
        self._buffer = bytearray()
        self._loading = False
        # Blocks that both ends hold, least recently used first, and how many the last use needed.
        self._held: OrderedDict[str, Block] = OrderedDict()
        self._working_set = 0
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as the process
        project = launcher.sandbox.project
        self.child = Child(
            launcher.sandbox.wrap([launcher.program, role]),
            cwd=project.root,
            env=project.toolchain.environment(),
            stderr=self._stderr,
        )

    @property
    def alive(self) -> bool:
        return self.child.popen.poll() is None

    def close(self) -> None:
        self.child.kill()

    def load(self, request: Json) -> None:
        """Begin to import. `ready` waits for it, so that two workers can import side by side."""
        self._send({**request, "op": "load", "path": self._path}, IMPORT_SECONDS, ())
        self._loading = True

    def ready(self) -> None:
        if self._loading:
            self._loading = False
            try:
                self._receive(IMPORT_SECONDS)
            except BaseException:
                self.close()
                raise

    @contextlib.contextmanager
    def fresh(self) -> Iterator[None]:
        """Inside, requests go to a new process: a fork of this one as it was after its imports."""
        self._exchange({"op": "enter"}, WARMING_SECONDS)
        held, self._held = (self._held, self._working_set), OrderedDict()
        try:
            yield
        finally:
            self._held, self._working_set = held
            # A worker that does not come back has been closed, and will be replaced.
            with contextlib.suppress(WorkerError):
                if self.alive:
                    self._exchange({"op": "leave"}, 60)

    def _exchange(
        self, request: Json, seconds: float, lines: Sequence[bytes] = ()
    ) -> tuple[Json, list[bytes]]:
        self.ready()
        if seconds <= 0:
            raise WorkerTimeoutError
        self.requests += 1
        self._send(request, seconds, lines)
        return self._receive(seconds)

    def _evict(self) -> list[str]:
        excess = len(self._held) - max(MAX_CACHED_BLOCKS, 2 * self._working_set)
        return [self._held.popitem(last=False)[0] for _ in range(excess)]

    def _send(self, request: Json, seconds: float, lines: Sequence[bytes]) -> None:
        head = {"forget": [], **request, "seconds": seconds, "lines": len(lines)}
        encoded = json.dumps(head, ensure_ascii=False).encode(errors="replace")
        self.child.send(b"\n".join([encoded, *lines, b""]))

    def _receive(self, seconds: float) -> tuple[Json, list[bytes]]:
        deadline = time.monotonic() + seconds + GRACE_SECONDS
        try:
            reply = json.loads(self._line(deadline))
            lines = [self._line(deadline) for _ in range(reply["lines"])]
        except BaseException as error:
            self.close()
            if isinstance(error, ValueError | KeyError | TypeError):
                raise self._died("sent a malformed reply") from None
            raise
        if reply.get("timeout"):
            raise WorkerTimeoutError
        if "fault" in reply:
            raise WorkerFaultError(reply["fault"])
        return reply, lines

    def _line(self, deadline: float) -> bytes:
        pipe = self.child.popen.stdout
        assert pipe is not None
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        searched = 0
        while (end := self._buffer.find(b"\n", searched)) < 0:
            searched = len(self._buffer)
            if time.monotonic() > deadline:
                raise WorkerTimeoutError
            if poller.poll(POLL_SECONDS * 1000):
                chunk = os.read(pipe.fileno(), 2**20)
                if not chunk:
                    raise self._died("ended")
                self._buffer += chunk
            elif self._launcher.memory_of(self.child) > (limit := self._launcher.max_memory):
                death = self._died(f"passed its memory limit of {limit / 2**30:g} GiB")
                death.retries = 1  # if a fresh worker needs as much, the text is the cause
                raise death
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        return line

    def _died(self, how: str) -> WorkerDiedError:
        self._stderr.seek(0)
        said = self._stderr.read(2**20)
        with contextlib.suppress(OSError):
            write_log(self._role, said)
        last = said.decode(errors="replace").strip()[-300:]
        return WorkerDiedError(f"the {self._role} {how}" + (f": {last}" if last else ""))


class Elaborator(Worker):
    def __init__(self, launcher: Launcher) -> None:
        super().__init__(launcher, "elaborator")
        # The one folder that it may write to.
        self.folder = launcher.sandbox.writable
        self._indexed: set[str] = set()

    def import_for(self, source: Source) -> None:
        """Begin to import. The compiled code comes too, so that samples can run definitions."""
        self.load({"header": source.header, "setup": source.setup, "code": True})

    def prepare_for(self, source: Source, text: str) -> None:
        """Build the indexes of the library searches that `text` calls, once and off the clock."""
        for tactic in indexes_for(text) - self._indexed:
            self._indexed.add(tactic)
            example = replace(source, text=f"example : 0 = 1 := by {tactic}")
            with off_the_clock():
                self.ask(example.request("check") | {"exact": False}, WARMING_SECONDS)

    def ask(self, request: Json, seconds: float) -> Json:
        """The reply, with each `blocks` list of ids, at any depth, turned into `Block`s."""
        forget = self._evict() if seconds > 0 else []
        reply, lines = self._exchange({**request, "forget": forget}, seconds)
        for name, text in zip(reply["new"], lines, strict=True):
            self._held[name] = Block(sha256(text), text)
        used: set[str] = set()
        self._resolve(reply, used)
        self._working_set = len(used) or self._working_set
        return reply

    def _resolve(self, value: Any, used: set[str]) -> None:
        if isinstance(value, dict):
            for inner in value.values():
                self._resolve(inner, used)
            if "blocks" in value:
                used.update(value["blocks"])
                for name in value["blocks"]:
                    self._held.move_to_end(name)
                value["blocks"] = tuple(self._held[name] for name in value["blocks"])
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for inner in value:
                self._resolve(inner, used)

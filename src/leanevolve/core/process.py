"""Child processes that end with their whole group, and never outlive us, even after SIGKILL."""

import atexit
import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import psutil

from leanevolve.core.errors import disk_full
from leanevolve.core.paths import new_state_file

# The background shell waits on a pipe that only we hold open, then kills the process group.
_LIFELINE = '(read _ </dev/fd/{fd}; kill -s KILL 0) >/dev/null 2>&1 & unset PWD; exec "$@"'
POLL_SECONDS = 0.1
MAX_LOG_BYTES = 2**20
_CUT = b"\n[the middle of this log was cut]\n"

_running: set[Child] = set()


def log_path(label: str) -> Path:
    return new_state_file("logs", f"{label}.log")


def write_log(label: str, content: bytes) -> Path:
    """Save a new log. One over `MAX_LOG_BYTES` keeps its start and its end."""
    if len(content) > MAX_LOG_BYTES:
        kept = (MAX_LOG_BYTES - len(_CUT)) // 2
        content = content[:kept] + _CUT + content[-kept:]
    path = log_path(label)
    path.write_bytes(content)
    return path


def fitting_processes(memory_each: int) -> int:
    """How many processes to run: one for each core, or fewer if free memory is short."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, min(cores or 1, psutil.virtual_memory().available // memory_each))


class Child:
    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        cwd: Path,
        env: Mapping[str, str],
        stdin: int | IO[Any] = subprocess.PIPE,
        stdout: int | IO[Any] = subprocess.PIPE,
        stderr: int | IO[Any] = subprocess.PIPE,
    ) -> None:
        watched, held = os.pipe()
        self._lifeline = os.fdopen(held, "wb")
        try:
            self.popen: subprocess.Popen[bytes] = subprocess.Popen(
                ["/bin/sh", "-c", _LIFELINE.format(fd=watched), "sh", *command],
                cwd=cwd,
                env=env,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=[watched],
                start_new_session=True,
            )
        finally:
            os.close(watched)
        self._tree: list[psutil.Process] = []
        self._tree_expires = 0.0
        _running.add(self)

    def send(self, data: bytes) -> None:
        """Write to standard input. A death shows when the reply is read, so it is ignored here."""
        assert self.popen.stdin is not None
        # The stream of `popen` would keep what it could not write, and fail again when collected.
        with (
            contextlib.suppress(BrokenPipeError),
            os.fdopen(self.popen.stdin.fileno(), "wb", closefd=False) as pipe,
        ):
            pipe.write(data)

    def memory(self, mapped: int = 0) -> int:
        """Bytes held by the largest process of the tree, apart from mapped files.

        Forks share most of their memory, so a sum would count it several times. macOS does not say
        how much is mapped; there, the `mapped` bytes of the imported modules are left out.
        """
        # Listing a tree reads every process on the machine, so it is not done at each poll.
        if time.monotonic() > self._tree_expires:
            self._tree_expires = time.monotonic() + 1
            with contextlib.suppress(psutil.Error):
                root = psutil.Process(self.popen.pid)
                self._tree = [root, *root.children(recursive=True)]
        most = 0
        for process in self._tree:
            with contextlib.suppress(psutil.Error):
                info = process.memory_info()
                most = max(most, info.rss - getattr(info, "shared", mapped))
        return most

    def kill(self) -> None:
        if not self._lifeline.closed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)
            self._lifeline.close()
        self.popen.wait()
        _running.discard(self)


@atexit.register
def kill_all() -> None:
    for child in list(_running):
        child.kill()


@dataclass(frozen=True)
class Finished:
    # `None` when we ended it for passing its time or memory limit.
    code: int | None
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return (self.stdout + self.stderr).strip()


def run(
    command: Sequence[str | Path],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    label: str | None = None,
    stdin: str = "",
    watch: Callable[[Child, bytes], object] = lambda child, output: False,
) -> Finished:
    """Run a command and wait for it. With a `label`, its output is saved as a log.

    `watch` is called at each poll with the latest output, and ends the command by returning true.
    """
    deadline = time.monotonic() + timeout
    with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("w+b") as given:
        given.write(stdin.encode())
        given.seek(0)
        child = Child(command, cwd=cwd, env=env, stdin=given)
    code, out, err = None, b"", b""
    try:
        while code is None and time.monotonic() < deadline:
            try:
                out, err = child.popen.communicate(timeout=POLL_SECONDS)
                code = child.popen.returncode
            except subprocess.TimeoutExpired as waiting:
                out, err = waiting.stdout or b"", waiting.stderr or b""
                if watch(child, out[-2000:] + b"\n" + err[-2000:]):
                    break
    finally:
        child.kill()
        if label:
            with contextlib.suppress(OSError):
                header = f"$ {shlex.join(map(str, command))}\nexit: {code}\n"
                write_log(label, os.fsencode(header) + out + err)
    finished = Finished(code, out.decode(errors="replace"), err.decode(errors="replace"))
    if code and "no space left on device" in finished.output.lower():
        raise disk_full(f"the output of {label or command[0]}")
    return finished

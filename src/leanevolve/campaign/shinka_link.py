"""Our end of the pipe to the Shinka process."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from leanevolve.core import process
from leanevolve.core.errors import InfrastructureError
from leanevolve.core.files import shown
from leanevolve.core.scratch import scratch_folder
from leanevolve.core.validation import Strict


class ShinkaEndedError(InfrastructureError):
    """The process ended before its last choice."""


class Choice(Strict):
    """What Shinka wants mutated in one generation. Candidates are named by address."""

    generation: int
    island: int
    patch: Literal["diff", "full", "cross", "fix"]
    parent: str
    inspirations: tuple[str, ...] = ()


class Shinka:
    """Start it early: its imports take seconds, which pass while Lean warms up."""

    def __init__(self) -> None:
        # Shinka reads `.env` from its folder and writes under HOME, so it gets an empty one.
        self._scratch = contextlib.ExitStack()
        self._home = self._scratch.enter_context(scratch_folder())
        self._log = process.log_path("shinka")
        self._mutex = threading.Lock()
        env = {"HOME": str(self._home), "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
        env |= {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        with self._log.open("wb") as log:
            self._child = process.Child(
                [sys.executable, "-P", Path(__file__).with_name("shinka_child.py")],
                cwd=self._home,
                env=env,
                stderr=log,
            )

    def _send(self, message: dict[str, Any]) -> None:
        with self._mutex:
            self._child.send(json.dumps(message).encode() + b"\n")

    def choices(self, start: dict[str, Any]) -> Iterator[Choice]:
        """One choice for each generation from `first` to `last`. Each needs an `answer`."""
        self._send(start)
        assert self._child.popen.stdout is not None
        for _ in range(start["first"], start["last"] + 1):
            line = self._child.popen.stdout.readline()
            if not line:
                raise ShinkaEndedError(
                    "The Shinka process ended early.", f"Read {shown(self._log)} for the cause."
                )
            yield Choice.model_validate_json(line)

    def answer(self, generation: int, child: dict[str, Any] | None) -> None:
        self._send({"generation": generation, "child": child})

    def stop(self) -> None:
        self._child.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.close()

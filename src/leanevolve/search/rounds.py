"""Rounds: every goal of a run gets a little work before any gets much.

A search saves checkpoints as it goes, and pauses when it has had its part of a round. The next
round, or a resumed run, goes on from the last checkpoint, in any process.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from leanevolve.core.attempts import Reduction
from leanevolve.core.files import write_atomic
from leanevolve.core.hashing import hash_json
from leanevolve.core.validation import Strict
from leanevolve.core.values import Json, Proposal, Step

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0, le=2**32)]


class PausedError(Exception):
    """The search has saved a checkpoint, and goes on in the next round."""


class SavedHole(Strict):
    spent: Seconds = 0
    # Its strategy has given up, or the hole is false.
    finished: bool = False
    # What its strategy needs to go on.
    state: Json = Field(default_factory=dict)


class Checkpoint(Strict):
    """One declaration's search, as text."""

    strategy: str
    # The first round in which it has work to do.
    round: Count = 0
    # Whether this run has checked and recorded the steps. It has not those of a cluster's worker.
    recorded: bool = True
    # The time that counts against the timeout, and all of the time.
    spent: Seconds = 0
    seconds: Seconds = 0
    slowest_reply: Seconds | None = None
    stage: str = ""
    diagnosis: str = ""
    objection: str = ""
    suspicion: str = ""
    reductions: dict[str, Reduction] = Field(default_factory=dict)
    # The goals at which the built-in prover has no move left.
    exhausted: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    recursive: dict[str, Proposal] = Field(default_factory=dict)
    attempts: Count = 0
    error_classes: tuple[str, ...] = ()
    # A goal's steps come after a step that has it as a premise.
    steps: tuple[Step, ...] = ()
    # By goal: the proof of its negation, and the values that make it false.
    refuted: dict[str, tuple[Proposal, str]] = Field(default_factory=dict)
    holes: dict[str, SavedHole] = Field(default_factory=dict)


class CheckpointFolder:
    """The latest checkpoint of each search of a run. On disk, they take no memory while paused."""

    def __init__(self, folder: Path, strategy: str) -> None:
        self._folder, self._strategy = folder, strategy

    def _path(self, source: str, subject: str) -> Path:
        return self._folder / f"{hash_json([source, subject])[:24]}.json"

    def read(self, source: str, subject: str) -> Checkpoint | None:
        """`None` for one that is damaged or another strategy's: that search starts again."""
        try:
            saved = Checkpoint.model_validate_json(self._path(source, subject).read_bytes())
        except FileNotFoundError, ValidationError:
            return None
        return saved if saved.strategy == self._strategy else None

    def write(self, source: str, subject: str, checkpoint: Checkpoint) -> None:
        write_atomic(self._path(source, subject), checkpoint.model_dump_json())

    def remove(self, source: str, subject: str) -> None:
        self._path(source, subject).unlink(missing_ok=True)


@dataclass
class Round:
    """The round that a search is in. By default there is only one."""

    number: int = 0
    # No search may pause in the last.
    is_last: bool = True
    checkpoint: Checkpoint | None = None
    store: Callable[[Checkpoint], object] = lambda _: None

    def save(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint.model_copy(update={"round": self.number})
        self.store(self.checkpoint)


@dataclass(frozen=True)
class HoleMemory:
    """What a strategy last saved at one hole, and how it saves a checkpoint with more."""

    state: Json = field(default_factory=dict)
    save: Callable[[Json], None] = lambda _: None

"""A Lean text to search in, and opening it on the warm pool."""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from leanevolve.core.errors import InfrastructureError, ValidationError
from leanevolve.core.files import decoded, read_bytes, shown
from leanevolve.core.paths import workspace
from leanevolve.kernel.workbench import Workbench
from leanevolve.project.lake import Project
from leanevolve.workers.pool import Pool
from leanevolve.workers.protocol import WorkerDiedError, WorkerFaultError, WorkerTimeoutError


class UnreadableFileError(InfrastructureError):
    """A worker died or ran out of time on one file."""


# What can go wrong with one file while the others are fine.
FILE_ERRORS = (ValidationError, UnreadableFileError)


@dataclass(frozen=True)
class Input:
    # Where it is, relative to `home`; empty for text that has no file.
    source: str
    original: bytes

    @classmethod
    def read(cls, project: Project, path: Path) -> Self:
        return cls(Path(os.path.relpath(path, home(project))).as_posix(), read_bytes(path))

    @property
    def text(self) -> str:
        return self.original.decode("utf-8-sig", errors="replace")

    def path(self, project: Project) -> Path | None:
        return Path(os.path.normpath(home(project) / self.source)) if self.source else None

    def label(self, project: Project) -> str:
        path = self.path(project)
        return shown(path) if path else "the statement"

    def open(self, pool: Pool) -> Workbench:
        label = self.label(pool.project)
        with reading(label):
            return Workbench(pool, decoded(self.original, label), self.path(pool.project))


def home(project: Project) -> Path:
    return workspace() if project.is_bare else project.root


@contextlib.contextmanager
def reading(label: str) -> Iterator[None]:
    """Turn a worker's trouble with the user's own text into the user's error."""
    try:
        yield
    except WorkerFaultError as fault:
        raise ValidationError(
            f"Lean cannot load the imports of {label}: {fault}", f"Correct the imports of {label}."
        ) from None
    except (WorkerDiedError, WorkerTimeoutError) as fault:
        raise UnreadableFileError(
            f"Lean could not read {label}: {fault}",
            "Raise `memory_gb` or `file_seconds` under [kernel] in leanevolve.toml.",
        ) from None

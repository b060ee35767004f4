"""The `[ledger]` settings."""

from pathlib import Path
from typing import Literal, Self

from pydantic import model_validator

from leanevolve.core.errors import MissingToolError
from leanevolve.core.paths import in_workspace
from leanevolve.core.validation import Strict

CONFIGURE = "leanevolve configure --ledger-database FILE --ledger-artifacts DIR"


class LedgerSettings(Strict):
    """Relative paths start at the workspace."""

    database: Path | None = None
    """The ledger's SQLite file. The ledger is off without it."""
    artifacts: Path | None = None
    """The folder in which the ledger stores files by content."""
    # A closed list, since a misspelt name would let its workflow run unrecorded.
    required_workflows: tuple[Literal["bench", "demo", "prove", "shinka"], ...] = ()
    """Commands that refuse to start when the ledger is unavailable."""

    @model_validator(mode="after")
    def _together(self) -> Self:
        if (self.database is None) != (self.artifacts is None):
            raise ValueError("database and artifacts come together or not at all")
        return self

    def paths(self) -> tuple[Path, Path]:
        if self.database is None or self.artifacts is None:
            raise MissingToolError("No ledger is configured.", CONFIGURE)
        return in_workspace(self.database), in_workspace(self.artifacts)

"""Results of the commands that check, configure and describe a workspace."""

from typing import Literal

from leanevolve.core.receipts.envelope import SparseResult
from leanevolve.core.validation import Strict
from leanevolve.core.values import Json

type CheckStatus = Literal["ok", "warning", "skipped", "failed"]


class Check(Strict):
    name: str
    status: CheckStatus
    detail: str
    recovery: str


class ChecksResult(Strict):
    """Of `setup`, `doctor`, `check` and `audit`."""

    checks: list[Check]


class ConfigureResult(Strict):
    """The local settings file, and the values in force in each section."""

    file: str
    model: dict[str, str | None]
    budget: Json
    storage: dict[str, str]
    ledger: dict[str, str] | None


class MenuResult[Workflow](Strict):
    workflows: list[Workflow]


class StatusResult(Strict):
    workspace: str
    project: str | None
    config: str | None
    lean: str | None
    model: str
    ledger: str | None
    runs: int
    # A row of `CampaignsResult.runs`.
    latest_run: Json | None
    next: str


class CampaignsResult(Strict):
    # Each has `id`, `run_dir` and `outcome`, and the unverified data of its `run_finished` event.
    runs: list[Json]


class StoredItem(SparseResult):
    kind: str
    path: str
    files: int
    bytes: int
    # For a run: the size of each entry of its folder.
    holds: dict[str, int] = {}


class ArtifactsResult(Strict):
    artifacts: list[StoredItem]
    total_bytes: int


class McpResult(Strict):
    project: str
    allow_write: bool
    consent: Json

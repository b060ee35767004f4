"""The results of the commands that make, apply and replay runs."""

from leanevolve.core.receipts.envelope import SparseResult
from leanevolve.core.run_events import RunKind, RunOutcome, SpotlightChanged
from leanevolve.core.validation import Strict
from leanevolve.core.values import Json, Result, Rung, Stop, Truth


class RunSummary(Strict):
    """What the receipt of every run holds."""

    run_dir: str
    digest: str
    model_calls: int
    spend_usd: float
    # False if a model command with no price was called.
    spend_known: bool
    consent: Json
    containment: Json


class SearchSummary(RunSummary):
    solved: int
    refuted: int
    total: int
    warnings: tuple[str, ...] = ()
    wiki: str | None = None


class ProvedGoal(Result):
    """Here `file` is the user's file, and `audited_file` the run's."""

    audited_file: str = ""


class ProveResult(SearchSummary):
    goals: tuple[ProvedGoal, ...]
    # Lean's errors in the chosen files.
    errors: tuple[str, ...]
    diff: str
    written: tuple[str, ...] = ()


class ProblemRow(Strict):
    name: str
    id: str
    status: Truth
    stop: Stop
    reason: str
    file: str
    seconds: float
    next_step: str


class BenchResult(SearchSummary):
    # Over the problems that no provider stopped; `None` if there is none.
    solve_rate: float | None
    # How many problems ended with each `stop`.
    unresolved: dict[str, int]
    problems: tuple[ProblemRow, ...]


class CampaignGoal(Strict):
    name: str
    status: Truth
    rung: Rung
    reason: str


class CampaignResult(RunSummary):
    outcome: RunOutcome
    seed_score: int | float
    best_score: int | float
    possible: int | float
    accepted: tuple[str, ...]
    rung: Rung
    best_file: str
    proposals: int
    unusable_replies: int
    # Why it ended early, if it did.
    stopped: str
    goals: tuple[CampaignGoal, ...]
    spotlights: tuple[SpotlightChanged, ...]


class ReplayedGoal(Strict):
    name: str
    status: Truth
    rung: Rung
    statement: str


class ReplayResult(SparseResult):
    run_dir: str
    kind: RunKind
    events: int
    files: int
    digest: str
    digest_checked: bool
    solved: int
    total: int
    rechecked: int
    goals: tuple[ReplayedGoal, ...]
    # Only for a campaign.
    candidates: int = 0
    best_score: int | float = 0
    possible: int | float = 0
    containment: Json = {}


class DemoResult(CampaignResult):
    seed_open: tuple[str, ...]
    replay: ReplayResult


class ApplyResult(Strict):
    files: tuple[str, ...] = ()
    # Why a proof of the run was not written.
    skipped: tuple[str, ...] = ()
    diff: str = ""
    rung: Rung = "none"

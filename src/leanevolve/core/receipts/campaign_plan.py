"""The result of `plan shinka`."""

from leanevolve.core.validation import Strict
from leanevolve.core.values import Json


class PlannedBatches(Strict):
    batches: int
    batch_size: int
    islands: int


class PlannedSpotlight(Strict):
    goal: str
    turns: int
    first_proposal: int
    # Links with `from`, `to` and `status`.
    path: list[Json]


class PlannedStorage(Strict):
    runs: str
    free_bytes: int
    estimated_bytes: int


class CampaignPlan(Strict):
    config: str
    goals: list[str]
    possible: int | float
    model: Json
    proposals: int
    max_model_calls: int
    schedule: PlannedBatches
    spotlights: list[PlannedSpotlight]
    # Both are `None` for a model command that has no price.
    batch_ceiling_usd: float | None
    spend_ceiling_usd: float | None
    storage: PlannedStorage
    tools: dict[str, str]

"""The results of the commands that read a project's open declarations."""

from leanevolve.core.validation import Strict
from leanevolve.core.values import Json


class ListedHole(Strict):
    line: int
    column: int
    goals: tuple[str, ...]
    obstacle: str


class ListedGoal(Strict):
    name: str
    file: str
    line: int
    statement: str
    holes: tuple[ListedHole, ...]


class GoalsResult(Strict):
    goals: tuple[ListedGoal, ...]
    errors: tuple[str, ...]


class ProveSchedule(Strict):
    goals: int
    seconds_each: float
    workers: int


class ProvePlan(Strict):
    goals: tuple[str, ...]
    errors: tuple[str, ...]
    strategy: str
    schedule: ProveSchedule
    max_model_calls: int
    spend_ceiling_usd: float | None
    model: Json
    storage: dict[str, str]
    containment: Json


class InitResult(Strict):
    config: str
    seed: str
    prompt: str
    goals: tuple[str, ...]
    skipped: tuple[str, ...]

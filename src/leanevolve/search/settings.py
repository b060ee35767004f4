"""The `[strategy]` settings. Every limit holds for one hole."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from leanevolve.core.validation import Strict

Count = Annotated[int, Field(ge=1, le=10**4)]
CountOrNone = Annotated[int, Field(ge=0, le=10**4)]
Seconds = Annotated[float, Field(ge=0, le=10**7)]


def _ascending(numbers: tuple[float, ...]) -> tuple[float, ...]:
    if list(numbers) != sorted(set(numbers)):
        raise ValueError("each number must be larger than the one before it")
    return numbers


type Pauses[T] = Annotated[tuple[T, ...], Field(max_length=100), AfterValidator(_ascending)]


class AutoSettings(Strict):
    pause_after: Pauses[Count] = (1, 2, 4, 8)
    """After so many model calls, a goal waits until every other goal has had as many."""


class BuiltinSettings(Strict):
    pause_after: Pauses[Annotated[float, Field(gt=0, le=10**7)]] = (3, 12)
    """After so many units of work, a goal waits until every other goal has had as many."""


class SampleSettings(Strict):
    attempts: Count = 18
    """Whole proofs to draw."""


class AgentSettings(Strict):
    turns: Count = 40
    """Model calls, summaries included."""
    context_tokens: Annotated[int, Field(ge=1000)] = 100_000
    """The model's context. A conversation that nearly fills it is summarised."""


class PlanSettings(Strict):
    calls: Count = 40
    """Model calls of all roles."""
    subgoals: Count = 3
    """The most subgoals in a plan."""
    sketches: Count = 3
    """Prose sketches that vote on how to prove a subgoal."""
    attempts: Count = 3
    """Attempts at a subgoal before a new plan."""
    replans: CountOrNone = 1
    """New plans after the first."""
    advice: bool = True
    """Whether the critic's model adds advice after a failure."""
    formalizer: Literal["chat", "whole_proof"] = "chat"
    """The formalizer's prompt: a request, or a file for a prover model to complete."""
    formalize_claims: bool = False
    """Under C2, whether to formalize each claimed proof, for the false-positive rate."""

    @property
    def call_bound(self) -> int:
        """Apart from one call to repair malformed JSON, which still counts toward `calls`."""
        each_plan = 1 + self.subgoals * self.attempts * (self.sketches + 2)
        return min(self.calls, (self.replans + 1) * each_plan)


class RecursiveSettings(Strict):
    turns: Count = 40
    """Prover calls over all lemmas. Each may be followed by one call to the auditor."""
    depth: CountOrNone = 3
    """How deep lemmas may nest; with 0, nothing is split."""
    children: Count = 4
    """The most child lemmas in one split."""
    siblings: Annotated[int, Field(ge=1, le=64)] = 3
    """Child lemmas that are worked on at a time."""
    revisions: CountOrNone = 3
    """Revisions of a lemma's prose, and of its split."""
    repairs: CountOrNone = 3
    """Repairs of a lemma's formalization."""
    prose_first: bool = False
    """Whether to skip the direct attempt in Lean."""


class EvolveSettings(Strict):
    rounds: Count = 40
    """Edits to try. Each makes at most one model call."""
    decomposition: bool = True
    """Whether the model may propose steps with holes."""
    repair: bool = True
    """Whether the model may mend a failed step."""
    recombination: bool = True
    """Whether schemas of the library are applied and shown."""

    @model_validator(mode="after")
    def _has_an_operator(self) -> Self:
        if not (self.decomposition or self.repair or self.recombination):
            raise ValueError("leave at least one operator on")
        return self


class StrategySettings(Strict):
    name: Literal["auto", "builtin", "sample", "agent", "plan", "recursive", "evolve"] = "auto"
    """How to search."""
    preset: Literal["C1", "C2", "C3", "C4", "C5"] | None = None
    """An ablation of `plan`, which it implies."""
    timeout: Annotated[float, Field(gt=0, le=10**7)] | None = None
    """Seconds per goal: by default 30 with no model, and 1,800 with one."""
    prepass: bool = True
    """Whether a goal goes to the free provers before the first model call."""
    prepass_seconds: Seconds = 30
    """The most time for that. It never takes more than a third of the goal's."""
    mend_seconds: Seconds = 20
    """The most time that the free provers spend on the holes of one reply."""
    lemmas: Annotated[int, Field(ge=0, le=100)] = 16
    """Retrieved lemmas in a prompt; with 0, there is no lemma search."""
    context_characters: Annotated[int, Field(ge=1000)] = 24_000
    """The most of the project's own text in a prompt."""
    unusable_replies: Count = 6
    """A search stops after so many replies in a row with no Lean in them. Baselines do not."""
    seed: int = 0
    """Seeds the draws of `evolve`. Runs with different seeds share no cached reply."""
    auto: AutoSettings = Field(default_factory=AutoSettings)
    builtin: BuiltinSettings = Field(default_factory=BuiltinSettings)
    sample: SampleSettings = Field(default_factory=SampleSettings)
    agent: AgentSettings = Field(default_factory=AgentSettings)
    plan: PlanSettings = Field(default_factory=PlanSettings)
    recursive: RecursiveSettings = Field(default_factory=RecursiveSettings)
    evolve: EvolveSettings = Field(default_factory=EvolveSettings)

    @field_validator("preset", mode="before")
    @classmethod
    def _any_case(cls, preset: Any) -> Any:
        return preset.upper() if isinstance(preset, str) else preset

    @model_validator(mode="before")
    @classmethod
    def _preset_implies_plan(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("preset"):
            data = {"name": "plan", **data}
            if data["name"] != "plan":
                raise ValueError(f"a preset belongs to `plan`, not to `{data['name']}`")
        return data

    def seconds(self, with_model: bool) -> float:
        return self.timeout or (1800 if with_model else 30)

    def rounds(self, with_model: bool) -> int:
        """How many times a run may go over its goals."""
        if with_model:
            return 1 + len(self.auto.pause_after) if self.name == "auto" else 1
        # A unit of work is about a second. A pause must leave most of the timeout for later.
        return 1 + sum(3 * work <= self.seconds(False) for work in self.builtin.pause_after)

    @property
    def pure(self) -> bool:
        """A baseline gets no free help but what its method describes."""
        return self.name == "sample" or self.preset is not None

    def ablated(self) -> Self:
        """These settings, without what the preset takes away."""
        if self.preset == "C3":
            return self.model_copy(update={"lemmas": 0})
        if self.preset == "C4":
            once = self.plan.model_copy(update={"attempts": 1, "replans": 0})
            return self.model_copy(update={"plan": once})
        return self

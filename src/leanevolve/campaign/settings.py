"""The `[campaign]` settings."""

from pydantic import Field

from leanevolve.core.validation import Strict

MAX_STEPS = 10_000


class CampaignSettings(Strict):
    proposal_steps: int = Field(
        default=20,
        ge=0,
        le=MAX_STEPS,
        description="Proposals in a run; each is at most one model call.",
    )
    parallel: int = Field(default=2, ge=1, le=64, description="Proposals in flight at once.")
    islands: int = Field(default=2, ge=1, le=64, description="Populations that Shinka keeps apart.")
    share_proofs: bool = Field(
        default=True,
        description="Give a parent the proofs that it lacks and the best candidate has.",
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="Seeds Shinka's choices.")
    prover_seconds: float = Field(
        default=20, gt=0, le=86_400, description="The built-in route's time for each goal."
    )
    repair_seconds: float = Field(
        default=10,
        ge=0,
        le=86_400,
        description="The built-in prover's time to mend a child; 0 for none.",
    )
    refute_seconds: float = Field(
        default=2,
        ge=0,
        le=86_400,
        description="Time to refute each goal before any spend; 0 for none.",
    )
    lemmas: int = Field(
        default=12, ge=0, le=200, description="Retrieved lemmas in a prompt; 0 for none."
    )
    max_prompt_bytes: int = Field(
        default=64_000,
        ge=1000,
        description="The largest prompt; the plan's ceiling assumes this size.",
    )
    max_unusable: int = Field(
        default=5,
        ge=1,
        description="Stop when this many replies, and over half of all, were unusable.",
    )

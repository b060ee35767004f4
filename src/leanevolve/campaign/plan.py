"""The dry run of a campaign. It calls no model and creates no run."""

import shutil
from importlib.metadata import version

from leanevolve.campaign.goals import open_goals
from leanevolve.campaign.inputs import Inputs
from leanevolve.campaign.spotlights import declared_path
from leanevolve.core.errors import InfrastructureError
from leanevolve.core.files import shown
from leanevolve.core.receipts.campaign_plan import (
    CampaignPlan,
    PlannedBatches,
    PlannedSpotlight,
    PlannedStorage,
)
from leanevolve.core.settings import storage
from leanevolve.project.lake import Project

# Room for the snapshot, the logs and an audit's scratch build.
BASE_BYTES = 32 * 2**20


def check_storage(inputs: Inputs) -> PlannedStorage:
    runs = storage().runs
    free = shutil.disk_usage(next(p for p in (runs, *runs.parents) if p.exists())).free
    # A proposal keeps its prompt twice, and up to three candidates with their receipts.
    each = 2 * inputs.settings.max_prompt_bytes + 6 * (len(inputs.seed) + 16_000)
    needed = BASE_BYTES + inputs.steps_left * each
    if free < needed:
        raise InfrastructureError(
            f"The disk is too full: {shown(runs)} has {free / 2**20:,.0f} MiB free, "
            f"and the run may need {needed / 2**20:,.0f} MiB.",
            "Free some space (`leanevolve artifacts` shows what is stored), then try again.",
        )
    return PlannedStorage(runs=shown(runs), free_bytes=free, estimated_bytes=needed)


def ceiling(inputs: Inputs, proposals: int) -> float | None:
    return inputs.models.ceiling(proposals, "generator", inputs.settings.max_prompt_bytes)


def plan_campaign(inputs: Inputs) -> CampaignPlan:
    config, models, steps = inputs.config_file.config, inputs.models, inputs.steps_left
    root = inputs.config_file.project_root
    size = 1 if models.builtin else inputs.settings.parallel
    schedule, first = [], 1
    for spotlight in inputs.schedule:
        path = declared_path(config, spotlight.goal)
        schedule.append(PlannedSpotlight(**dict(spotlight), first_proposal=first, path=path))
        first += spotlight.turns
    return CampaignPlan(
        config=shown(inputs.config_file.path),
        goals=[goal.name for goal in open_goals(config, ())],
        possible=config.possible,
        model=models.describe(),
        proposals=steps,
        max_model_calls=0 if models.builtin else min(steps, models.caps.max_calls),
        schedule=PlannedBatches(
            batches=-(-steps // size), batch_size=min(size, steps), islands=inputs.settings.islands
        ),
        spotlights=schedule,
        batch_ceiling_usd=ceiling(inputs, min(size, steps)),
        spend_ceiling_usd=ceiling(inputs, steps),
        storage=check_storage(inputs),
        tools={"lean": Project(root).toolchain.version, "shinka-evolve": version("shinka-evolve")},
    )

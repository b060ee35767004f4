"""`shinka`, its dry run, and the demo."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from leanevolve.cli.commands.plan import plan
from leanevolve.cli.options import (
    ConfigOption,
    ModelOptions,
    ResumeOption,
    SchedulerOption,
    WorkersOption,
)
from leanevolve.cli.task import Outcome, task

if TYPE_CHECKING:
    from rich.console import Console

    from leanevolve.campaign.inputs import CampaignRequest
    from leanevolve.core.receipts.runs import CampaignResult


@dataclass(frozen=True)
class CampaignOptions:
    config: ConfigOption = None
    proposal_steps: Annotated[
        int | None, Option(min=0, help="Proposals in the whole run; each is one call at most.")
    ] = None
    spotlight: Annotated[
        list[str] | None,
        Option(metavar="'GOAL for N turns'", help="Aim proposals at one goal. Repeatable."),
    ] = None
    parallel: Annotated[int | None, Option(min=1, help="Proposals in flight at once.")] = None
    seed: Annotated[int | None, Option(min=0, help="Seeds the draws and the samples.")] = None
    workers: WorkersOption = None
    scheduler: SchedulerOption = None


def _request(
    options: CampaignOptions, model: ModelOptions, resume: ResumeOption = None
) -> CampaignRequest:
    from leanevolve.campaign.inputs import CampaignRequest

    settings = {key: getattr(options, key) for key in ("proposal_steps", "parallel", "seed")}
    spotlights = options.spotlight or ()
    return CampaignRequest(
        options.config,
        dataclasses.asdict(model),
        settings,
        spotlights,
        resume,
        options.workers,
        options.scheduler,
    )


def _dollars(amount: float | None) -> str:
    return "an unknown amount (the command has no price)" if amount is None else f"${amount:.4f}"


def _say(out: Console, *lines: str) -> None:
    from leanevolve.views.terminal import say

    for line in filter(None, lines):
        say(out, line)


def _links(path: Sequence[dict[str, Any]]) -> list[str]:
    return [
        f"  {link['from']} serves {link['to']} ({link['status'].replace('_', ' ')})"
        for link in path
    ]


def _show_run(out: Console, result: CampaignResult) -> None:
    from leanevolve.views.terminal import table

    spent = _dollars(result.spend_usd if result.spend_known else None)
    if result.goals:
        rows = ((goal.name, goal.status, goal.reason) for goal in result.goals)
        out.print(table(["goal", "status", "reason"], rows))
    for spotlight in result.spotlights:
        _say(out, f"Spotlight on {spotlight.goal}: {spotlight.status}", *_links(spotlight.path))
    _say(
        out,
        f"Score: {result.seed_score} → {result.best_score} of {result.possible} "
        f"({result.rung.replace('_', ' ')}). Proposals: {result.proposals}. "
        f"Model calls: {result.model_calls}. Spent: {spent}.",
        f"Unusable replies: {result.unusable_replies}" if result.unusable_replies else "",
        f"Best file: {result.best_file}",
        f"Run: {result.run_dir}",
        f"Digest: {result.digest}",
    )


@task(
    "shinka",
    inputs="evolve.json, its seed and prompt, and a model (or none)",
    outputs="a run folder with every candidate, and the audited winner",
    cost="free with the built-in prover; else up to the caps",
    time="seconds to hours",
    example="leanevolve shinka --yes --proposal-steps 3",
)
def shinka(options: CampaignOptions, model: ModelOptions, resume: ResumeOption = None) -> Outcome:
    """Evolve a Lean file towards weighted goals, scored by the kernel."""
    from leanevolve.campaign.inputs import load_inputs
    from leanevolve.campaign.plan import ceiling, check_storage
    from leanevolve.llm.consent import consent
    from leanevolve.views.terminal import progress
    from leanevolve.workers.sandbox import containment_warning
    from leanevolve.workflows.shinka import run_campaign

    request = _request(options, model, resume)
    inputs = load_inputs(request)
    check_storage(inputs)
    most = ceiling(inputs, inputs.steps_left)
    what = f"{inputs.steps_left} proposals" + (f" (at most {_dollars(most)})" if most else "")
    prefix = inputs.config_file.config.kernel.sandbox_prefix
    given = consent(inputs.models, model.yes, what, containment_warning(prefix))
    with progress("Starting Lean and Shinka") as update:
        result, error = run_campaign(request, inputs, given, update)

    def show(out: Console) -> None:
        _show_run(out, result)
        if result.stopped and not error:
            _say(out, f"Stopped early: {result.stopped}")

    return Outcome(result, show, error)


@task(
    "plan shinka",
    group=plan,
    inputs="the same as shinka",
    outputs="the schedule, the spend ceiling and the storage needed",
    time="a second",
    example="leanevolve plan shinka --proposal-steps 10",
)
def plan_shinka(options: CampaignOptions, model: ModelOptions) -> Outcome:
    """Check a campaign and show the most that it can cost, without running it."""
    from leanevolve.campaign.inputs import load_inputs
    from leanevolve.campaign.plan import plan_campaign

    result = plan_campaign(load_inputs(_request(options, model)))

    def show(out: Console) -> None:
        schedule, storage = result.schedule, result.storage
        _say(
            out,
            f"Goals, worth {result.possible} in all: {', '.join(result.goals)}",
            f"Model: {result.model['name']}, at most {result.max_model_calls} calls",
            f"Proposals: {result.proposals}, in batches of {schedule.batch_size}",
            f"Ceiling: {_dollars(result.batch_ceiling_usd)} a batch, "
            f"{_dollars(result.spend_ceiling_usd)} for the run",
        )
        for spotlight in result.spotlights:
            turns = f"{spotlight.turns} turns, from proposal {spotlight.first_proposal}"
            _say(out, f"Spotlight on {spotlight.goal}: {turns}", *_links(spotlight.path))
        _say(
            out,
            f"Storage: about {storage.estimated_bytes / 2**20:,.0f} MiB in {storage.runs}, "
            f"which has {storage.free_bytes / 2**20:,.0f} MiB free",
            "Tools: " + ", ".join(f"{name} {version}" for name, version in result.tools.items()),
        )

    return Outcome(result, show)


@task(
    "demo",
    inputs="nothing",
    outputs="a run folder: a small campaign, audited and replayed",
    time="under a minute, once the workers are compiled",
    example="leanevolve demo",
)
def demo() -> Outcome:
    """Run a small offline campaign from seed to replay."""
    from leanevolve.views.terminal import progress
    from leanevolve.workflows.demo import run_demo

    with progress("Starting Lean and Shinka") as update:
        result = run_demo(update)

    def show(out: Console) -> None:
        still_open = ", ".join(result.seed_open)
        _say(
            out,
            f"The seed scores {result.seed_score} of {result.possible}; open: {still_open}.",
        )
        _say(out, f"The campaign reaches {result.best_score} of {result.possible}.")
        _show_run(out, result)
        _say(
            out,
            f"The replay judged all {result.replay.candidates} candidates again, and agrees.",
        )

    return Outcome(result, show)

"""A campaign from start to seal: set up, evolve, audit the winner, and say how it ended."""

import contextlib
import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.goals import lean_errors, served_by
from leanevolve.campaign.inputs import (
    CampaignRequest,
    Inputs,
    latest_session,
    remember_config,
    working_config,
)
from leanevolve.campaign.loop import CampaignLoop
from leanevolve.campaign.population import Judge, Population
from leanevolve.campaign.prompt import Prompter
from leanevolve.campaign.shinka_link import Shinka
from leanevolve.campaign.turns import Campaign
from leanevolve.core.errors import (
    InterruptError,
    LeanEvolveError,
    NoResultError,
    ValidationError,
    as_known,
)
from leanevolve.core.files import shown
from leanevolve.core.progress import Progress
from leanevolve.core.values import Result
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.ledger.recording import recording
from leanevolve.llm.client import Client
from leanevolve.llm.config import BUILTIN
from leanevolve.llm.exchange import BudgetError, ProviderError
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run, read_events
from leanevolve.runs.snapshot import snapshot
from leanevolve.runs.verify import reopen


@dataclass(frozen=True)
class Ending:
    result: dict[str, Any]
    error: LeanEvolveError | None


def _check_frame(evaluator: Evaluator, inputs: Inputs) -> None:
    """A seed may be broken between its markers. Nothing could ever mend it outside them."""
    verdict = evaluator.evaluate(inputs.seed)
    if verdict.failure and evaluator.evaluate(Frame.of(inputs.seed).file("")).failure:
        seed = shown(inputs.config_file.seed)
        cause = lean_errors(verdict.messages, inputs.seed.decode()) or verdict.reason
        raise ValidationError(f"Lean refuses the seed {seed}:\n{cause}", f"Correct {seed}.")


def _open_run(request: CampaignRequest, inputs: Inputs, evaluator: Evaluator, consent: Any) -> Run:
    config = evaluator.config
    session = {
        "settings": inputs.settings.model_dump(),
        "spotlights": [spotlight.model_dump() for spotlight in inputs.schedule],
        "model": inputs.models.describe(),
        "consent": consent,
        "containment": evaluator.pool.sandbox.report(),
    }
    if request.resume:
        run = reopen(request.resume, "campaign")
        run.append("session", session)
        return run
    started = {
        **session,
        "strategy": "shinka",
        "seed": inputs.settings.seed,
        "provenance": provenance(evaluator.project),
        "goals": [goal.model_dump() for goal in config.goals],
        "possible": config.possible,
    }
    run = Run.create("campaign", started, inputs.files() | snapshot(evaluator.project))
    remember_config(run.folder.name, inputs.config_file)
    return run


def _evolve(campaign: Campaign, inputs: Inputs, shinka: Shinka, progress: Progress) -> None:
    population, settings = campaign.population, campaign.settings
    campaign.refute_first(progress)
    with contextlib.ExitStack() as stack:
        client = None
        if not inputs.models.builtin and inputs.steps_left:
            prompter = Prompter(
                campaign.evaluator, population.frame, inputs.task, settings, progress
            )
            client = stack.enter_context(Client(inputs.models, population.run))
            campaign.asking = (client, prompter)

        def tick() -> None:
            best = population.best.verdict
            spend = f", ${client.totals().cost_usd:.4f} spent" if client else ""
            progress(
                f"Generation {len(campaign.turns)} of {settings.proposal_steps}: best {best.score} "
                f"of {best.possible}, {len(best.accepted)} of {len(best.goals)} goals{spend}"
            )

        CampaignLoop(campaign, shinka, tick).run()
    outcomes = {turn["outcome"]: turn["reason"] for turn in campaign.turns.values()}
    if outcomes.keys() == {"provider"}:
        raise ProviderError(outcomes["provider"], "Check the provider, then start a new run.")


def _results(campaign: Campaign, stop: LeanEvolveError | None) -> list[Result]:
    best, served = campaign.population.best, served_by(campaign.evaluator.config)
    cause: dict[str, Any] = {"stop": "search", "reason": "no proof was found"}
    if isinstance(stop, BudgetError | ProviderError):
        cause = {
            "stop": "budget" if isinstance(stop, BudgetError) else "provider",
            "reason": stop.message,
        }
    results = []
    for goal in campaign.goals.values():
        if goal.name in campaign.refuted:
            results.append(campaign.refuted[goal.name])
        elif goal.name in best.accepted:
            found = campaign.auditor.proved(goal, best)
            reason = found.reason or campaign.notes.get(goal.name, "")
            results.append(found.model_copy(update={"reason": reason}))
        else:
            false = [name for name in campaign.refuted if goal.name in served[name]]
            waits = {"stop": "waits", "reason": f"it depends on {', '.join(false)}, which is false"}
            results.append(
                campaign.auditor.unresolved(goal).model_copy(update=waits if false else cause)
            )
    return results


def _verdict_on_run(
    campaign: Campaign, results: list[Result], stop: LeanEvolveError | None, builtin: bool
) -> tuple[str, LeanEvolveError | None]:
    """The run's outcome, and the error that the command ends with."""
    population = campaign.population
    again = f"leanevolve shinka --resume {shlex.quote(shown(population.run.folder))}"
    if isinstance(stop, InterruptError):
        return "interrupted", InterruptError("Stopped by a signal; nothing is lost.", again)
    if stop and not isinstance(stop, NoResultError):
        return "failed", stop
    if refused := next((result for result in results if result.stop == "audit"), None):
        return "failed", ValidationError(
            f"The warm check accepted {refused.name}, but {refused.reason}.",
            f"If time ran out, go on with `{again}`; otherwise report this as a bug.",
        )
    settled = any(data["status"] == "refuted" for data in campaign.spotlights.latest.values())
    outcome = "budget" if isinstance(stop, BudgetError) else ""
    if settled or population.best.verdict.score > population.seed.verdict.score:
        return outcome or "completed", None
    if stop:
        return outcome or "no_result", stop
    if campaign.attainable():
        counts = f"proposals: {len(campaign.turns)}, unusable: {campaign.unusable}"
        message = f"No new goal was proved ({counts})."
        more = f"{again} --proposal-steps {2 * max(campaign.settings.proposal_steps, 1)}"
        recovery = "Give a model with --model NAME or --model-command CMD." if builtin else more
    elif campaign.refuted:
        message = (
            f"Nothing can be gained, since these goals are false: {', '.join(campaign.refuted)}."
        )
        recovery = "Correct their statements."
    else:
        message, recovery = "The seed already proves every goal.", "Add goals to evolve.json."
    return "no_result", NoResultError(message, recovery)


def _seal(campaign: Campaign, results: list[Result], stop: LeanEvolveError | None) -> Ending:
    population, run = campaign.population, campaign.population.run
    population.close()
    for result in results:
        run.append("result", result.model_dump())
    events = list(read_events(run.folder))
    keys = ("address", "parent", "generation", "island", "origin", "file")
    lineage = [{key: getattr(member, key) for key in keys} for member in population.all()]
    earlier = sum(event.kind == "lineage" for event in events)
    name = f"lineage-{earlier + 1}.json" if earlier else "lineage.json"
    content = json.dumps({"format": "leanevolve-lineage-v1", "candidates": lineage}, indent=1)
    run.append("lineage", {"file": name}, {name: content.encode()})

    best = population.best
    verdict = campaign.auditor.verdict(best) if results and best.accepted else best.verdict
    calls = [event.data for event in events if event.kind == "model_call"]
    summary = {
        "seed_score": population.seed.verdict.score,
        "best_score": verdict.score,
        "possible": verdict.possible,
        "accepted": list(verdict.accepted),
        "rung": verdict.rung,
        "best_file": best.file,
        "proposals": len(campaign.turns),
        "unusable_replies": campaign.unusable,
        "model_calls": len(calls),
        "spend_usd": round(sum(call["cost_usd"] for call in calls), 9),
    }
    session = latest_session(events)
    outcome, error = _verdict_on_run(campaign, results, stop, session["model"]["route"] == BUILTIN)
    digest = run.finish(outcome, summary)
    receipt = {
        "run_dir": shown(run.folder),
        **summary,
        "best_file": shown(run.folder / best.file),
        "spend_known": all(call["priced"] for call in calls),
        "outcome": outcome,
        "stopped": stop.message if stop else "",
        "goals": [r.model_dump(include={"name", "status", "rung", "reason"}) for r in results],
        "spotlights": list(campaign.spotlights.latest.values()),
        "digest": digest,
        **{key: session[key] for key in ("consent", "containment")},
    }
    return Ending(receipt, error)


def _guarded(work: Callable[[], object]) -> LeanEvolveError | None:
    try:
        work()
    except (LeanEvolveError, OSError) as error:
        return as_known(error)
    except KeyboardInterrupt:
        return InterruptError("Stopped by a signal.", "")
    return None


def run_campaign(
    request: CampaignRequest,
    inputs: Inputs,
    consent: Any,
    progress: Progress,
    workflow: str = "shinka",
    cluster: Callable[[Evaluator], contextlib.AbstractContextManager[Judge]] | None = None,
) -> Ending:
    with contextlib.ExitStack() as stack:
        record = stack.enter_context(recording(workflow))
        shinka = stack.enter_context(Shinka())
        config_file = stack.enter_context(working_config(request, inputs, progress))
        evaluator = stack.enter_context(Evaluator(config_file, request.workers, progress))
        progress("Judging the seed")
        _check_frame(evaluator, inputs)
        run = stack.enter_context(_open_run(request, inputs, evaluator, consent))
        # The ledger watches the user's own files, and a scratch copy is soon gone.
        restored = request.resume and config_file.path == inputs.config_file.path
        lasting = workflow == "shinka" and not restored
        record(run, *((evaluator.project, config_file) if lasting else ()))
        events = list(read_events(run.folder))
        judge = stack.enter_context(cluster(evaluator)) if cluster else evaluator.evaluate
        # The seed has its verdict here already, and the run cannot be sealed without it.
        population = Population(
            run,
            events,
            Frame.of(inputs.seed),
            lambda content: (evaluator.evaluate if content == inputs.seed else judge)(content),
        )
        population.add(inputs.seed, None, "seed", 0, 0)
        campaign = Campaign(evaluator, population, inputs.settings, inputs.schedule, events)
        stop = _guarded(lambda: _evolve(campaign, inputs, shinka, progress))
        shinka.stop()
        results: list[Result] = []

        def conclude() -> None:
            progress("Auditing the best candidate")
            campaign.end_spotlights([goal.name for goal in campaign.attainable()] if stop else ())
            results.extend(_results(campaign, stop))

        if not isinstance(stop, InterruptError):
            stop = _guarded(conclude) or stop
        return _seal(campaign, results, stop)

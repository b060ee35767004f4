"""A campaign from start to seal: set up, evolve, audit the winner, and say how it ended."""

import contextlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence

from leanevolve.campaign.frame import Frame
from leanevolve.campaign.goals import served_by
from leanevolve.campaign.inputs import CampaignRequest, Inputs, remember_config, working_config
from leanevolve.campaign.loop import CampaignLoop
from leanevolve.campaign.population import Evaluate, Population
from leanevolve.campaign.prompt import Prompter
from leanevolve.campaign.shinka_link import Shinka
from leanevolve.campaign.steps import record_steps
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
from leanevolve.core.receipts.runs import CampaignGoal, CampaignResult
from leanevolve.core.run_events import (
    LemmaSearchFailed,
    LineageSaved,
    RunFinished,
    RunOutcome,
    RunStarted,
    SessionStarted,
)
from leanevolve.core.validation import known
from leanevolve.core.values import Json, Result, Stop, Verdict
from leanevolve.kernel.evaluator import Evaluator
from leanevolve.ledger.recording import recording
from leanevolve.library.store import Store
from leanevolve.llm.client import Client
from leanevolve.llm.config import BUILTIN
from leanevolve.llm.exchange import BudgetError, ProviderError
from leanevolve.llm.feedback import file_errors
from leanevolve.project.sources import Sources
from leanevolve.runs.lifecycle import ActiveRun, active_run
from leanevolve.runs.provenance import provenance
from leanevolve.runs.record import Run, read_events
from leanevolve.runs.snapshot import snapshot
from leanevolve.runs.verify import reopen
from leanevolve.search.goal_search import Tools
from leanevolve.syntax.commands import split_commands
from leanevolve.workers.protocol import WorkerError


def _check_frame(evaluator: Evaluator, inputs: Inputs) -> None:
    """A seed may be broken between its markers. Nothing could ever mend it outside them."""
    verdict = evaluator.evaluate(inputs.seed)
    if verdict.failure and evaluator.evaluate(Frame.of(inputs.seed).file("")).failure:
        seed = shown(inputs.config_file.seed)
        cause = file_errors(verdict.messages, inputs.seed.decode()) or verdict.reason
        raise ValidationError(f"Lean refuses the seed {seed}:\n{cause}", f"Correct {seed}.")


def _sources(evaluator: Evaluator, seed: bytes) -> Sources:
    """What the targets and the candidates can import."""
    frame, graph = Frame.of(seed), evaluator.pool.import_graph()
    if all(part.kind in ("import", "module") for part in split_commands(frame.head)):
        return Sources.read(evaluator.project)  # the block may hold imports of its own
    roots = [*graph.imported_by(evaluator.targets.source.text), *graph.imported_by(frame.text(""))]
    return Sources.read(evaluator.project, graph.needed_by(roots))


def _open_run(
    request: CampaignRequest, inputs: Inputs, evaluator: Evaluator, session: SessionStarted
) -> Run:
    if request.resume:
        run = reopen(request.resume, "campaign")
        run.append(session)
        return run
    config, sources = evaluator.config, _sources(evaluator, inputs.seed)
    started = RunStarted(
        **dict(session),
        kind="campaign",
        strategy="shinka",
        seed=inputs.settings.seed,
        provenance=provenance(sources),
        goals=tuple(goal.model_dump(mode="json") for goal in config.goals),
        possible=config.possible,
    )
    run = Run.create(started, inputs.files() | snapshot(sources))
    remember_config(run.folder.name, inputs.config_file)
    return run


def _evolve(campaign: Campaign, inputs: Inputs, shinka: Shinka, progress: Progress) -> None:
    population, settings = campaign.population, campaign.settings
    earlier = set(campaign.turns)
    campaign.refute_first(progress)
    with contextlib.ExitStack() as stack:
        client = None
        if not inputs.models.builtin and inputs.steps_left:
            prompter = Prompter(campaign.evaluator, population.frame, inputs.task, settings)
            client = stack.enter_context(Client(inputs.models, population.run))
            campaign.asking = (client, prompter)

        def tick() -> None:
            best = population.best.verdict
            spend = f", ${client.totals().cost_usd:.4f} spent" if client else ""
            progress(
                f"Generation {len(campaign.turns)} of {campaign.steps}: best {best.score} "
                f"of {best.possible}, {len(best.accepted)} of {len(best.goals)} goals{spend}"
            )

        CampaignLoop(campaign, shinka, tick).run()
        if campaign.asking and (failure := campaign.asking[1].index_failure):
            population.record(LemmaSearchFailed(error=type(failure).__name__))
    outcomes = {turn.outcome for number, turn in campaign.turns.items() if number not in earlier}
    if campaign.fault and outcomes == {"provider"}:
        raise campaign.fault


def _results(
    campaign: Campaign, audited: Mapping[str, Result], stop: LeanEvolveError | None
) -> list[Result]:
    best, served = campaign.population.best, served_by(campaign.evaluator.config)
    cause: tuple[Stop, str] = ("search", "no proof was found")
    if isinstance(stop, BudgetError | ProviderError):
        cause = ("budget" if isinstance(stop, BudgetError) else "provider", stop.message)
    results = []
    for goal in campaign.goals.values():
        false = ", ".join(name for name in campaign.refuted if goal.name in served[name])
        if goal.name in campaign.refuted:
            results.append(campaign.refuted[goal.name])
        elif goal.name in best.accepted:
            reason = audited[goal.name].reason or campaign.notes.get(goal.name, "")
            results.append(audited[goal.name].model_copy(update={"reason": reason}))
        else:
            waits: tuple[Stop, str] = ("waits", f"it depends on {false}, which is false")
            results.append(campaign.auditor.unresolved(goal).stopped(*(waits if false else cause)))
    return results


def _conclude(
    campaign: Campaign, stop: LeanEvolveError | None, library: Store | None
) -> tuple[Verdict, list[Result]]:
    """Audit the best candidate. The goals that it proves become steps and schemas."""
    population, best = campaign.population, campaign.population.best
    campaign.end_spotlights([goal.name for goal in campaign.attainable()] if stop else ())
    verdict, audited = campaign.auditor.audit(best) if best.accepted else (best.verdict, {})
    results, ids = _results(campaign, audited, stop), {}
    if proved := [campaign.goals[result.name] for result in results if result.status == "proved"]:
        tools = Tools(library=library, record=population.record)
        # The results stand without their steps.
        with contextlib.suppress(WorkerError, ValidationError):
            ids = record_steps(campaign.evaluator.pool, population.frame, best, proved, tools)
    return verdict, [
        r.model_copy(update={"goals": (ids[r.name],)}) if r.name in ids else r for r in results
    ]


def _ending(
    active: ActiveRun, campaign: Campaign, results: Sequence[Result], stop: LeanEvolveError | None
) -> tuple[RunOutcome, LeanEvolveError | None]:
    """The run's outcome, and the error that the command ends with."""
    population, again = campaign.population, active.resume_command
    if isinstance(stop, InterruptError):
        return "interrupted", active.interrupted()
    if stop and not isinstance(stop, NoResultError):
        return "failed", stop
    if refused := next((result for result in results if result.stop == "audit"), None):
        return "failed", ValidationError(
            f"The warm check accepted {refused.name}, but {refused.reason}.",
            f"If time ran out, go on with `{again}`; otherwise report this as a bug.",
        )
    settled = any(ended.status == "refuted" for ended in campaign.spotlights.latest.values())
    capped = isinstance(stop, BudgetError)
    if settled or population.best.verdict.score > population.seed.verdict.score:
        return "budget" if capped else "completed", None
    if stop:
        return "budget" if capped else "no_result", stop
    if campaign.attainable():
        counts = f"proposals: {len(campaign.turns)}, unusable: {campaign.unusable}"
        message = f"No new goal was proved ({counts})."
        more = f"{again} --proposal-steps {2 * max(campaign.settings.proposal_steps, 1)}"
        builtin = active.session.model["route"] == BUILTIN
        recovery = "Give a model with --model NAME or --model-command CMD." if builtin else more
    elif campaign.refuted:
        message = (
            f"Nothing can be gained, since these goals are false: {', '.join(campaign.refuted)}."
        )
        recovery = "Correct their statements."
    else:
        message, recovery = "The seed already proves every goal.", "Add goals to evolve.json."
    return "no_result", NoResultError(message, recovery)


def _seal(
    active: ActiveRun,
    campaign: Campaign,
    verdict: Verdict,
    results: Sequence[Result],
    stop: LeanEvolveError | None,
) -> tuple[CampaignResult, LeanEvolveError | None]:
    population, run = campaign.population, active.run
    population.close()
    for result in results:
        run.append(result)
    keys = ("address", "parent", "generation", "island", "origin", "file")
    lineage = [{key: getattr(member, key) for key in keys} for member in population.all()]
    earlier = sum(1 for _ in LineageSaved.among(read_events(run.folder)))
    name = f"lineage-{earlier + 1}.json" if earlier else "lineage.json"
    content = json.dumps({"format": "leanevolve-lineage-v1", "candidates": lineage}, indent=1)
    run.append(LineageSaved(file=name), {name: content.encode()})
    outcome, error = _ending(active, campaign, results, stop)
    summary = RunFinished(
        outcome=outcome,
        seed_score=population.seed.verdict.score,
        best_score=verdict.score,
        possible=verdict.possible,
        accepted=verdict.accepted,
        rung=verdict.rung,
        best_file=population.best.file,
        proposals=len(campaign.turns),
        unusable_replies=campaign.unusable,
    )
    return CampaignResult(
        **summary.model_dump(exclude_unset=True, exclude={"best_file"}),
        best_file=shown(run.folder / summary.best_file),
        **dict(active.finish(summary)),
        stopped=stop.message if stop else "",
        goals=tuple(known(CampaignGoal, dict(result)) for result in results),
        spotlights=tuple(campaign.spotlights.latest.values()),
    ), error


def _guarded(work: Callable[[], object]) -> LeanEvolveError | None:
    try:
        work()
    except (LeanEvolveError, OSError) as error:
        return as_known(error)
    except KeyboardInterrupt:
        return InterruptError("Stopped by a signal.", "")
    return None


@contextlib.contextmanager
def _evaluating(
    evaluator: Evaluator, scheduler: str | None, progress: Progress
) -> Iterator[Evaluate]:
    if scheduler is None:
        yield evaluator.evaluate
        return
    # Without a cluster, nothing of Dask is imported.
    from leanevolve.cluster.remote import remote_evaluator

    with remote_evaluator(scheduler, evaluator, progress) as evaluate:
        yield evaluate


def run_campaign(
    request: CampaignRequest,
    inputs: Inputs,
    consent: Json,
    progress: Progress,
    workflow: str = "shinka",
) -> tuple[CampaignResult, LeanEvolveError | None]:
    """The receipt's result, and the error that the command ends with, if any."""
    with contextlib.ExitStack() as stack:
        record = stack.enter_context(recording(workflow))
        shinka = stack.enter_context(Shinka())
        config_file = stack.enter_context(working_config(request, inputs))
        evaluator = stack.enter_context(Evaluator(config_file, request.workers, progress))
        progress("Judging the seed")
        _check_frame(evaluator, inputs)
        evaluate = stack.enter_context(_evaluating(evaluator, request.scheduler, progress))
        session = SessionStarted(
            settings=inputs.settings.model_dump(),
            spotlights=tuple(spotlight.model_dump() for spotlight in inputs.schedule),
            model=inputs.models.describe(),
            consent=consent,
            containment=evaluator.pool.sandbox.report(),
        )
        run = _open_run(request, inputs, evaluator, session)
        active = stack.enter_context(active_run(run, session, evaluator.pool))
        # The ledger watches the user's own files, and a scratch copy is soon gone.
        restored = request.resume and config_file.path == inputs.config_file.path
        is_demo = workflow != "shinka"
        record(run, *(() if is_demo or restored else (evaluator.project, config_file)))
        events = list(read_events(run.folder))
        # The seed has its verdict here already, and the run cannot be sealed without it.
        population = Population(
            run,
            events,
            Frame.of(inputs.seed),
            lambda content: (evaluator.evaluate if content == inputs.seed else evaluate)(content),
        )
        population.add(inputs.seed, None, "seed", 0, 0)
        campaign = Campaign(evaluator, population, inputs.settings, inputs.schedule, events)
        stop = _guarded(lambda: _evolve(campaign, inputs, shinka, progress))
        shinka.stop()
        concluded: list[tuple[Verdict, list[Result]]] = []
        if not isinstance(stop, InterruptError):
            progress("Auditing the best candidate")
            library = None if is_demo else Store()
            stop = _guarded(lambda: concluded.append(_conclude(campaign, stop, library))) or stop
        verdict, results = concluded[0] if concluded else (population.best.verdict, [])
        return _seal(active, campaign, verdict, results, stop)

"""`goals`, `prove`, `plan prove`, `apply` and `init`: working on a project's own `sorry`s."""

import contextlib
import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leanevolve.cli.commands.plan import plan
from leanevolve.cli.options import (
    ModelOptions,
    ProjectOption,
    ResumeOption,
    RunDirOption,
    SchedulerOption,
    WorkersOption,
)
from leanevolve.cli.strategy_options import StrategyOptions
from leanevolve.cli.task import Outcome, said, task
from leanevolve.core.files import shown

if TYPE_CHECKING:
    from leanevolve.workflows.prove import ProveRequest

Paths = Annotated[
    list[Path] | None, Argument(help="Lean files or folders; by default, the whole project.")
]


@dataclass(frozen=True)
class GoalOptions:
    name: Annotated[list[str] | None, Option(help="Only this declaration; repeatable.")] = None
    statement: Annotated[str | None, Option(help="A theorem, as text, in place of files.")] = None
    project: ProjectOption = None
    workers: WorkersOption = None


def _request(
    paths: Paths, goals: GoalOptions, strategy: StrategyOptions, model: ModelOptions
) -> ProveRequest:
    from leanevolve.workflows.prove import ProveRequest

    return ProveRequest(
        paths=paths or (),
        names=goals.name or (),
        statement=goals.statement,
        project=goals.project,
        workers=goals.workers,
        strategy=strategy.settings(),
        model=dataclasses.asdict(model),
    )


@task(
    "goals",
    inputs="Lean files, folders or the project",
    outputs="each open declaration, its statement and its holes",
    time="as long as Lean takes on the files that have a `sorry`",
    example="leanevolve goals MyProject/Basic.lean",
)
def goals(
    paths: Paths = None, project: ProjectOption = None, workers: WorkersOption = None
) -> Outcome:
    """List the declarations that have a `sorry`."""
    from leanevolve.views.proving import show_goals
    from leanevolve.views.terminal import progress
    from leanevolve.workers.pool import Pool
    from leanevolve.workflows.inputs import (
        find_inputs,
        first_error,
        list_goals,
        project_for,
        read_files,
    )

    with (
        progress("Looking for holes") as update,
        Pool(project_for(paths or (), project), workers, progress=update, judging=False) as pool,
    ):
        files = read_files(pool, find_inputs(pool, paths or (), update), update)
    result = list_goals(files)
    return Outcome(result, lambda out: show_goals(out, result), first_error(files))


@task(
    "prove",
    inputs="Lean files, folders, the project or one statement",
    outputs="audited proofs and counterexamples, a diff, and a run folder",
    cost="free with no model; with one, at most --max-usd",
    time="seconds for an easy goal, and at most --timeout for each",
    example="leanevolve prove MyProject/Basic.lean --write",
)
def prove(
    goal_options: GoalOptions,
    strategy: StrategyOptions,
    model: ModelOptions,
    paths: Paths = None,
    write: Annotated[bool, Option("--write", help="Put the audited proofs in the files.")] = False,
    resume: ResumeOption = None,
    scheduler: SchedulerOption = None,
) -> Outcome:
    """Prove or refute the open declarations. No file changes without --write."""
    from leanevolve.views.proving import show_proved
    from leanevolve.views.terminal import progress
    from leanevolve.views.wiki import write_wiki
    from leanevolve.workflows.prove import Proving

    request = _request(paths, goal_options, strategy, model)
    request = dataclasses.replace(request, write=write, resume=resume, scheduler=scheduler)
    with progress("Looking for holes") as update:
        proving = Proving(request, update)
    with contextlib.closing(proving):
        proving.ask_consent()
        with progress(f"Reading {len(proving.inputs)} files") as update:
            result, error = proving.run(update)
    if wiki := write_wiki(Path(result.run_dir)):
        result = result.model_copy(update={"wiki": shown(wiki)})
    return Outcome(result, lambda out: show_proved(out, result), error)


@task(
    "plan prove",
    group=plan,
    inputs="the arguments of `prove`",
    outputs="the goals, the schedule, the spend ceiling and the storage",
    time="as `goals`",
    example="leanevolve plan prove --model NAME --max-usd 2",
)
def plan_prove(
    goal_options: GoalOptions, strategy: StrategyOptions, model: ModelOptions, paths: Paths = None
) -> Outcome:
    """Show what `prove` would do and the most that it could cost. Calls no model."""
    from leanevolve.views.proving import show_plan
    from leanevolve.views.terminal import progress
    from leanevolve.workflows.prove import Proving

    request = _request(paths, goal_options, strategy, model)
    with (
        progress("Looking for holes") as update,
        contextlib.closing(Proving(request, update)) as proving,
    ):
        result = proving.plan(update)
    return Outcome(result, lambda out: show_plan(out, result))


@task(
    "apply",
    inputs="the folder of a `prove` run, or of a campaign that `init` wrote",
    outputs="your files, with their holes filled",
    time="a few seconds a file, and a build of the modules that import it",
    example="leanevolve apply --run-dir runs/ID",
)
def apply(run_dir: RunDirOption, project: ProjectOption = None) -> Outcome:
    """Audit a run's proofs against your files as they are now, and write them."""
    from leanevolve.views.proving import show_applied
    from leanevolve.views.terminal import progress
    from leanevolve.workers.pool import Pool
    from leanevolve.workflows.apply import apply_run
    from leanevolve.workflows.search_run import run_project

    with (
        progress("Reading the run") as update,
        Pool(run_project(run_dir, project, "prove", "campaign"), progress=update) as pool,
    ):
        result, error = apply_run(pool, run_dir, update)
    return Outcome(result, lambda out: show_applied(out, result), error)


@task(
    "init",
    inputs="a project's open theorems",
    outputs="evolve.json, seed.lean and prompt.md",
    time="as `goals`",
    example="leanevolve init",
)
def init(
    paths: Paths = None,
    project: ProjectOption = None,
    out: Annotated[Path, Option(help="The folder for the three files.")] = Path(),
    force: Annotated[bool, Option("--force", help="Replace files that exist.")] = False,
) -> Outcome:
    """Write a campaign whose goals are the project's open theorems."""
    from leanevolve.views.terminal import progress
    from leanevolve.workers.pool import Pool
    from leanevolve.workflows.init import init_campaign
    from leanevolve.workflows.inputs import find_inputs, project_for

    with progress("Looking for holes") as update:
        found = project_for(paths or (), project)
        with Pool(found, progress=update) as pool:
            result = init_campaign(pool, find_inputs(pool, paths or (), update), out, force, update)
    left = f" Left out, as no public theorem: {', '.join(result.skipped)}." * bool(result.skipped)
    text = f"Wrote {result.config} with {len(result.goals)} goals.{left}"
    text += "\nNext: leanevolve plan shinka"
    return said(result, text)

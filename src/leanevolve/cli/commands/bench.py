"""`bench`: run a strategy over a set of problems."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from leanevolve.cli.options import (
    ModelOptions,
    ProjectOption,
    ResumeOption,
    SchedulerOption,
    WorkersOption,
)
from leanevolve.cli.strategy_options import StrategyOptions
from leanevolve.cli.task import Outcome, task
from leanevolve.core.files import shown

if TYPE_CHECKING:
    from rich.console import Console

    from leanevolve.core.receipts.runs import BenchResult

MAX_ROWS = 200
_STOPS = {
    "search": "not found",
    "statement": "not stated",
    "budget": "stopped by a cap",
    "provider": "stopped by the provider",
    "audit": "refused by the audit",
    "data": "left alone for a `sorry` in data",
    "axioms": "stated with an axiom that is not allowed",
    "waits": "waiting on an open lemma",
}


@dataclass(frozen=True)
class SetOptions:
    split: Annotated[str | None, Option(help="Only the problems of this split.")] = None
    limit: Annotated[int | None, Option(min=1, help="Only this many problems.")] = None
    seed: Annotated[
        int | None, Option(min=0, max=2**32, help="Draws --limit's problems and all samples.")
    ] = None
    header: Annotated[str | None, Option(help="Lean text for problems with no header.")] = None
    with_answers: Annotated[
        bool, Option("--with-answers", help="Fill in answers that are given in comments.")
    ] = False
    library: Annotated[
        Path | None, Option(dir_okay=False, help="Start from this library, not an empty one.")
    ] = None
    library_mode: Annotated[
        Literal["keep", "reset", "random"],
        Option(help="Let the library grow, reset it for each problem, or draw from it at random."),
    ] = "keep"


def _show(out: Console, result: BenchResult) -> None:
    from leanevolve.views.proving import show_totals
    from leanevolve.views.terminal import say, table

    problems = result.problems
    rows = ([p.id, p.status, f"{p.seconds:.1f}", p.reason] for p in problems[:MAX_ROWS])
    out.print(table(["problem", "status", "seconds", "note"], rows))
    if problems[MAX_ROWS:]:
        out.print(f"… and {len(problems) - MAX_ROWS} more, which --json lists.")
    left = "".join(f"; {n} {_STOPS.get(stop, stop)}" for stop, n in result.unresolved.items())
    show_totals(out, result, left)
    if (stopped := result.unresolved.get("provider")) and result.solve_rate is not None:
        counted = f"{result.solved} of {result.total - stopped}"
        say(out, f"Without the provider's stops, {counted} are proved: {result.solve_rate:.1%}.")
    say(out, f"The audited files are in {result.run_dir}")


@task(
    "bench",
    inputs="a JSONL set of problems, or a folder of Lean files",
    outputs="a standalone Lean file for each proved or refuted problem, and a run folder",
    cost="free with no model; with one, at most --max-usd",
    time="at most --timeout for each problem, and a few seconds for each audit",
    example="leanevolve bench minif2f.jsonl --split test --timeout 30",
)
def bench(
    chosen: SetOptions,
    strategy: StrategyOptions,
    model: ModelOptions,
    data: Annotated[Path | None, Argument(help="A JSONL file, or a folder of Lean files.")] = None,
    project: ProjectOption = None,
    workers: WorkersOption = None,
    resume: ResumeOption = None,
    scheduler: SchedulerOption = None,
) -> Outcome:
    """Prove or refute each problem of a set."""
    from leanevolve.views.terminal import progress
    from leanevolve.views.wiki import write_wiki
    from leanevolve.workflows.bench.problems import Selection
    from leanevolve.workflows.bench.run import Benchmark, BenchRequest

    request = BenchRequest(
        data=data,
        selection=Selection(chosen.split, chosen.limit, chosen.seed),
        header=chosen.header,
        with_answers=chosen.with_answers,
        library=chosen.library,
        library_mode=chosen.library_mode,
        project=project,
        resume=resume,
        workers=workers,
        scheduler=scheduler,
        strategy=strategy.settings(),
        model=dataclasses.asdict(model),
    )
    with progress("Reading the problems"):
        benchmark = Benchmark(request)
    benchmark.ask_consent()
    with progress("Starting Lean") as update:
        result, error = benchmark.run(update)
    if wiki := write_wiki(Path(result.run_dir)):
        result = result.model_copy(update={"wiki": shown(wiki)})
    return Outcome(result, lambda out: _show(out, result), error)

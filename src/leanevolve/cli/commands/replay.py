"""`replay`: recheck a run."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from leanevolve.cli.options import RunDirOption
from leanevolve.cli.task import Outcome, task

if TYPE_CHECKING:
    from rich.console import Console


@task(
    "replay",
    inputs="a run folder",
    outputs="agreement, or the first thing that differs",
    time="a build of the project, and a check of every candidate",
    example="leanevolve replay --run-dir runs/ID",
)
def replay(
    run_dir: RunDirOption,
    project: Annotated[
        Path | None, Option(help="A built Lake project that supplies dependencies such as Mathlib.")
    ] = None,
    digest: Annotated[str | None, Option(help="The run's digest, from a source you trust.")] = None,
) -> Outcome:
    """Verify a run's record, rebuild its project and judge it again, with no model."""
    from leanevolve.views.terminal import plain, progress, say, table
    from leanevolve.workflows.replay import replay as replay_run

    with progress("Verifying the record") as update:
        result = replay_run(run_dir, project, digest, update)

    def show(out: Console) -> None:
        if goals := result.goals:
            rows = ((goal.name, goal.status, goal.statement) for goal in goals)
            out.print(table(["goal", "status", "statement"], rows))
        counts = f"{result.events} events and {result.files} files"
        out.print(plain(f"The replay agrees with the run: {counts}.", "green"))
        note = "as given" if digest else "compare it with one that you trust, or pass --digest"
        say(out, f"Digest: {result.digest} ({note})")

    return Outcome(result, show)

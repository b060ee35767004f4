"""`evaluate`: score candidate files."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leanevolve.cli.options import ConfigOption, WorkersOption
from leanevolve.cli.task import Outcome, task
from leanevolve.core.files import shown

if TYPE_CHECKING:
    from rich.console import Console


@task(
    "evaluate",
    inputs="evolve.json and candidate Lean files",
    outputs="each file's score, and why each goal is or is not accepted",
    time="seconds",
    example="leanevolve evaluate seed.lean",
)
def evaluate(
    files: Annotated[list[Path], Argument(help="Candidate Lean files.")],
    config: ConfigOption = None,
    audit: Annotated[
        bool, Option("--audit", help="Judge in fresh processes, through Lake.")
    ] = False,
    workers: WorkersOption = None,
) -> Outcome:
    """Score Lean files against a campaign's goals."""
    from leanevolve.campaign.scoring import score_files
    from leanevolve.core.receipts.evaluation import EvaluateResult, FileEvaluation
    from leanevolve.llm.feedback import file_errors
    from leanevolve.views.terminal import plain, progress, table

    with progress("Starting Lean") as update:
        scored, containment = score_files(config, files, audit, workers, update)

    def show(out: Console) -> None:
        for file, (verdict, _) in zip(files, scored, strict=True):
            rung = verdict.failure or verdict.rung.replace("_", " ")
            out.print(
                plain(f"{shown(file)}: {verdict.score} of {verdict.possible} ({rung})", "bold")
            )
            if verdict.failure:
                text = file.read_text("utf-8-sig", "replace") if verdict.messages else ""
                out.print(plain(file_errors(verdict.messages, text) or verdict.reason))
            else:
                rows = ((goal.name, goal.status, goal.reason) for goal in verdict.goals)
                out.print(table(["goal", "status", "reason"], rows))

    evaluations = [
        FileEvaluation(file=shown(file), **dict(verdict), feedback=feedback)
        for file, (verdict, feedback) in zip(files, scored, strict=True)
    ]
    return Outcome(EvaluateResult(evaluations=evaluations, containment=containment), show)

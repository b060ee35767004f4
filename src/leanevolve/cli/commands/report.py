"""`report` and `compare`: views of runs that are already recorded."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from leanevolve.cli.commands.ledger import LedgerOptions
from leanevolve.cli.task import Outcome, said, task
from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.paths import EVENTS, INVENTORY, nearest, state_dir

OutputOption = Annotated[Path | None, Option("--output", "-o", help="The file to write.")]
PAGE = "report.html"


class Format(StrEnum):
    terminal = "terminal"
    json = "json"
    markdown = "markdown"
    latex = "latex"
    html = "html"


SUFFIXES = {".json": "json", ".md": "markdown", ".tex": "latex", ".html": "html"}


def _write(path: Path, text: str) -> str:
    run = nearest(path.parent, INVENTORY)
    if path.is_dir():
        raise UsageError(f"{shown(path)} is a folder.", "Give --output the name of a file.")
    if run and (run / EVENTS).exists() and path.resolve() != run / PAGE:
        raise UsageError(
            f"{shown(path)} would alter the sealed run {shown(run)}.",
            "Give --output a file outside the run folder.",
        )
    write_atomic(path, text)
    return shown(path)


@task(
    "report",
    inputs="one or two run folders, or the ledger",
    outputs="one self-contained HTML file",
    time="seconds",
    example="leanevolve report --run-dir runs/ID",
)
def report(
    place: LedgerOptions,
    run_dir: Annotated[
        list[Path] | None,
        Option(help="A run folder; by default, the latest. Give two to see them side by side."),
    ] = None,
    ledger: Annotated[bool, Option("--ledger", help="Report on the ledger instead.")] = False,
    output: OutputOption = None,
) -> Outcome:
    """Write a page that shows what was proved, how, and at what cost."""
    from leanevolve.core.receipts.reports import ReportResult
    from leanevolve.runs.listing import run_folders
    from leanevolve.runs.reading import History
    from leanevolve.views.report import pages
    from leanevolve.views.terminal import progress

    if (ledger or place.database) and run_dir:
        raise UsageError("A report is of runs or of the ledger.", "Leave out one of the two.")
    with progress("Writing the report"):
        if ledger or place.database:
            with place.open() as opened:
                page, default = pages.ledger_page(opened), state_dir("reports") / "ledger.html"
        elif not (runs := [History(folder) for folder in run_dir or run_folders()[-1:]]):
            raise UsageError("There is no run to report on.", "leanevolve demo")
        elif len(runs) == 1:
            page, default = pages.run_page(runs[0]), runs[0].folder / PAGE
        else:
            name = "-".join(run.digest[:8] for run in runs[:8])
            page, default = pages.comparison_page(runs), state_dir("reports") / f"{name}.html"
    path = _write(output or default, page)
    return said(ReportResult(path=path), f"Wrote {path}")


@task(
    "compare",
    inputs="run folders",
    outputs="paired statistics",
    time="seconds",
    example="leanevolve compare runs/A runs/B --output comparison.tex",
)
def compare(
    runs: Annotated[list[Path], Argument(help="Run folders over the same problems.")],
    form: Annotated[
        Format | None, Option("--format", help="By default, chosen by the suffix of --output.")
    ] = None,
    output: OutputOption = None,
) -> Outcome:
    """Compare runs on the problems that they share, with intervals and paired tests."""
    from leanevolve.core.receipts.reports import CompareResult
    from leanevolve.views.terminal import progress

    chosen = form or (SUFFIXES.get(output.suffix.lower(), "terminal") if output else "terminal")
    if output and chosen == "terminal":
        raise UsageError(
            f"Which format should {shown(output)} have?", f"End it in one of {', '.join(SUFFIXES)}."
        )
    with progress("Comparing the runs"):
        from leanevolve.runs.reading import History
        from leanevolve.views import comparison
        from leanevolve.views.report.pages import comparison_page
        from leanevolve.workflows.compare.comparison import compare as paired

        histories = [History(folder) for folder in runs]
        result = paired(histories)
        if chosen == "terminal":
            return Outcome(CompareResult(**result), lambda out: comparison.show(result, out))
        text = {
            "json": lambda: json.dumps(result, indent=2) + "\n",
            "markdown": lambda: comparison.markdown(result),
            "latex": lambda: comparison.latex(result),
            "html": lambda: comparison_page(histories),
        }[chosen]()
    if not output:
        return Outcome(CompareResult(**result, text=text), lambda out: out.file.write(text))
    path = _write(output, text)
    return said(CompareResult(**result, path=path), f"Wrote {path}")

"""`menu`, `status`, `campaigns` and `artifacts`: summaries of the commands and the workspace."""

from typing import TYPE_CHECKING

from leanevolve.cli.task import WORKFLOWS, Outcome, task

if TYPE_CHECKING:
    from rich.console import Console


@task(
    "menu",
    inputs="None",
    outputs="Every command's inputs, outputs, cost and run time, with an example",
    time="At once",
    example="leanevolve menu",
)
def menu() -> Outcome:
    """Describe every workflow."""
    from leanevolve.core.receipts.housekeeping import MenuResult
    from leanevolve.views.terminal import print_facts

    workflows = [WORKFLOWS[name] for name in sorted(WORKFLOWS)]

    def show(out: Console) -> None:
        for workflow in workflows:
            facts = dict(vars(workflow))
            out.print(f"{facts.pop('name')}: {facts.pop('summary')}", style="bold")
            print_facts(out, facts)
            out.line()

    return Outcome(MenuResult(workflows=workflows), show)


@task(
    "status",
    inputs="The workspace around you",
    outputs="The set-up, the latest run and the next step",
    time="At once",
    example="leanevolve status",
)
def status() -> Outcome:
    """Show the set-up, the latest run and the next step."""
    from leanevolve.runs import listing
    from leanevolve.views.terminal import print_facts
    from leanevolve.workflows import status

    result = status.status()
    facts = {name.replace("_", " "): value or "none" for name, value in result}
    if run := result.latest_run:
        parts = (run["run_dir"], run["outcome"], listing.gains(run))
        facts["latest run"] = ", ".join(str(part) for part in parts if part)
    return Outcome(result, lambda out: print_facts(out, facts))


@task(
    "campaigns",
    inputs="The runs folder",
    outputs="Every run, latest first, with its outcome and spend",
    time="At once",
    example="leanevolve campaigns",
)
def campaigns() -> Outcome:
    """List all runs with their outcomes."""
    from leanevolve.core.receipts.housekeeping import CampaignsResult
    from leanevolve.runs import listing
    from leanevolve.views.terminal import table

    runs = listing.runs()

    def show(out: Console) -> None:
        if not runs:
            out.print("No runs yet. `leanevolve demo` makes one.")
            return
        rows = ((r["run_dir"], r["outcome"], listing.gains(r), listing.spend(r)) for r in runs)
        out.print(table(("run", "outcome", "result", "spend"), rows))

    return Outcome(CampaignsResult(runs=runs), show)


@task(
    "artifacts",
    inputs="The runs folder, the library, the ledger and the caches",
    outputs="What each holds, and its size",
    time="Seconds",
    example="leanevolve artifacts",
)
def artifacts() -> Outcome:
    """Show what runs and caches hold, and their size."""
    from rich.filesize import decimal

    from leanevolve.views.terminal import progress, table
    from leanevolve.workflows.artifacts import inventory

    with progress("Measuring what is stored"):
        result = inventory()
    rows = [(a.kind, a.path, str(a.files), decimal(a.bytes)) for a in result.artifacts]
    rows.append(("total", "", "", decimal(result.total_bytes)))
    return Outcome(result, lambda out: out.print(table(("kind", "path", "files", "size"), rows)))

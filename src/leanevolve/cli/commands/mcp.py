"""`mcp`: serve the project to an editor's agent."""

import dataclasses
from typing import Annotated

from typer import Option

from leanevolve.cli.options import ModelOptions, ProjectOption, WorkersOption
from leanevolve.cli.task import Outcome, task


@task(
    "mcp",
    inputs="a Lake project, and an MCP client on standard input and output",
    outputs="tools to list, check, search, prove, audit and apply",
    cost="free; with a model and --yes, at most --max-usd while it runs",
    time="until the client disconnects",
    example="leanevolve mcp --project . --allow-write",
)
def mcp(
    model: ModelOptions,
    project: ProjectOption = None,
    workers: WorkersOption = None,
    allow_write: Annotated[
        bool, Option("--allow-write", help="Let the agent put audited proofs in your files.")
    ] = False,
) -> Outcome:
    """Serve the project to an agent over the Model Context Protocol."""
    from leanevolve.mcp.server import serve

    return Outcome(serve(project, workers, allow_write, dataclasses.asdict(model)))

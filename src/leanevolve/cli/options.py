"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

ConfigOption = Annotated[
    Path | None, Option("--config", help="The campaign's evolve.json; by default, the nearest.")
]
ProjectOption = Annotated[
    Path | None, Option("--project", help="The Lake project; by default, the one around you.")
]
RunDirOption = Annotated[Path, Option("--run-dir", help="A run folder.")]
ResumeOption = Annotated[Path | None, Option("--resume", help="Go on with this run folder.")]
WorkersOption = Annotated[
    int | None,
    Option("--workers", min=1, help="Lean workers; by default, what cores and memory allow."),
]
SchedulerOption = Annotated[
    str | None, Option("--scheduler", help="Work on the Dask cluster at this address.")
]
ProtocolOption = Annotated[
    str | None,
    Option(metavar="chat|responses|messages", help="The endpoint's API; chat at a --base-url."),
]
KeyOption = Annotated[
    str | None, Option(metavar="VARIABLE", help="The variable that holds this endpoint's key.")
]


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[str | None, Option(help="A model's name, or `builtin`.")] = None
    base_url: Annotated[str | None, Option(help="An endpoint other than its maker's.")] = None
    protocol: ProtocolOption = None
    api_key_env: KeyOption = None
    model_command: Annotated[
        str | None, Option(help="A program that reads a prompt and prints a reply.")
    ] = None
    profile: Annotated[str | None, Option(help="A named set of models in the settings.")] = None
    max_usd: Annotated[float | None, Option(min=0, help="Hard cap on the run's spend.")] = None
    max_calls: Annotated[int | None, Option(min=0, help="Hard cap on model calls.")] = None
    max_tokens: Annotated[int | None, Option(min=1, help="Longest reply, in tokens.")] = None
    price: Annotated[
        str | None, Option(metavar="IN,OUT", help="Dollars per million tokens, if not known.")
    ] = None
    yes: Annotated[bool, Option("--yes", help="Consent to spend without being asked.")] = False

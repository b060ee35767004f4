"""`configure`: this machine's models and storage locations."""

from pathlib import Path
from typing import Annotated

from typer import Option

from leanevolve.cli.options import KeyOption, ProtocolOption
from leanevolve.cli.task import Outcome, task


@task(
    "configure",
    inputs="Options; with none, it only shows the settings in force",
    outputs="leanevolve.local.toml, and a new ledger if one is asked for",
    time="A second",
    example="leanevolve configure --model NAME --max-usd 2",
)
def configure(
    model: Annotated[str | None, Option(help="The default model's name, or `builtin`.")] = None,
    base_url: Annotated[str | None, Option(help="An endpoint other than its maker's.")] = None,
    protocol: ProtocolOption = None,
    model_command: Annotated[str | None, Option(help="A program to use as the model.")] = None,
    api_key_env: KeyOption = None,
    profile: Annotated[str | None, Option(help="The default set of models.")] = None,
    price: Annotated[
        str | None, Option(metavar="IN,OUT", help="The model's dollars per million tokens.")
    ] = None,
    max_tokens: Annotated[int | None, Option(help="The default for the longest reply.")] = None,
    max_usd: Annotated[float | None, Option(help="The default cap on a run's spend.")] = None,
    max_calls: Annotated[int | None, Option(help="The default cap on a run's calls.")] = None,
    project_max_usd: Annotated[float | None, Option(help="The cap over all runs.")] = None,
    runs: Annotated[Path | None, Option(metavar="DIR", help="Where new runs go.")] = None,
    library: Annotated[Path | None, Option(metavar="FILE", help="The schema library.")] = None,
    ledger_database: Annotated[
        Path | None, Option(metavar="FILE", help="Turn the ledger on, with this database.")
    ] = None,
    ledger_artifacts: Annotated[
        Path | None, Option(metavar="DIR", help="Where the ledger keeps files.")
    ] = None,
    unset: Annotated[
        list[str] | None,
        Option(metavar="SECTION[.KEY]", help="Remove a setting of this machine. Repeatable."),
    ] = None,
) -> Outcome:
    """Choose this machine's models and storage locations. Never stores a key."""
    from leanevolve.views.terminal import print_facts
    from leanevolve.workflows import configure

    options: configure.Tables = {
        "model": {
            "name": model,
            "base_url": base_url,
            "protocol": protocol,
            "command": model_command,
            "api_key_env": api_key_env,
            "profile": profile,
            "price": price,
            "max_tokens": max_tokens,
        },
        "budget": {"max_usd": max_usd, "max_calls": max_calls, "project_max_usd": project_max_usd},
        "storage": {"runs": runs, "library": library},
        "ledger": {"database": ledger_database, "artifacts": ledger_artifacts},
    }
    result = configure.configure(options, unset or ())
    facts = {"file": result.file} | {
        f"{name}.{key}": value
        for name in options
        for key, value in (getattr(result, name) or {}).items()
        if value not in (None, "")
    }
    return Outcome(result, lambda out: print_facts(out, facts))

"""The `leanevolve` program."""

import gc
import importlib
import io
import pkgutil
import sys
from typing import Annotated

import typer

from leanevolve.cli import commands
from leanevolve.cli.task import WORKFLOWS, Outcome, app, conclude
from leanevolve.core.errors import UsageError

for _module in pkgutil.iter_modules(commands.__path__, f"{commands.__name__}."):
    importlib.import_module(_module.name)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"leanevolve {version('leanevolve')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    pass


def main() -> None:
    # At its default, the collector takes a tenth of the time to index a library.
    gc.set_threshold(100_000)
    # Goals are full of symbols that a terminal in another encoding than UTF-8 cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    words = sys.argv[1:] or ["--help"]
    try:
        code = app(words, prog_name="leanevolve", standalone_mode=False)
    except typer.TyperException as malformed:
        named = (
            name
            for name in WORKFLOWS
            if set(name.split()) <= set(words) and name.split()[0] == words[0]
        )
        name = next(named, "")
        error = UsageError(
            malformed.format_message(), f"leanevolve {name} --help".replace("  ", " ")
        )
        code = conclude(name or "leanevolve", Outcome({}, error=error), "--json" in words)
    sys.exit(code or 0)

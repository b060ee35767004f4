"""What every command shares: `--json`, a saved receipt, and one place where errors become exits."""

import contextlib
import dataclasses
import inspect
import json
import math
import signal
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from leanevolve.core.errors import (
    ExitClass,
    InfrastructureError,
    InterruptError,
    LeanEvolveError,
    as_known,
)
from leanevolve.core.files import write_json
from leanevolve.core.paths import new_state_file

if TYPE_CHECKING:
    from pydantic import BaseModel
    from rich.console import Console

app = typer.Typer(
    help="Search for Lean 4 proofs. Anything may propose; only Lean's kernel gives credit.",
    no_args_is_help=True,
    # Plain help starts in half the time of the boxed kind.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


type CommandFunction = Callable[..., "Outcome"]


@dataclass(frozen=True)
class Outcome:
    """A command's result, how to show it to a person, and the error that it ends with, if any."""

    result: BaseModel | dict[str, Any]
    show: Callable[[Console], object] | None = None
    error: LeanEvolveError | None = None


def said(
    result: BaseModel | dict[str, Any], text: str, error: LeanEvolveError | None = None
) -> Outcome:
    """An outcome that is shown as plain text."""
    from leanevolve.views.terminal import say

    return Outcome(result, lambda out: say(out, text), error)


@dataclass(frozen=True)
class Workflow:
    """What `menu` and the reference say about a command."""

    name: str
    summary: str
    inputs: str
    outputs: str
    cost: str
    time: str
    example: str


WORKFLOWS: dict[str, Workflow] = {}


def task(
    name: str,
    *,
    inputs: str,
    outputs: str,
    time: str,
    example: str,
    cost: str = "free",
    group: typer.Typer = app,
) -> Callable[[CommandFunction], CommandFunction]:
    """Register a command; `name` has two words for one in a `group`, as in "plan shinka".

    A parameter whose type is a dataclass is spread into one option per field.
    """

    def register(function: CommandFunction) -> CommandFunction:
        doc = inspect.getdoc(function) or ""
        summary = doc.partition("\n")[0]
        WORKFLOWS[name] = Workflow(name, summary, inputs, outputs, cost, time, example)
        parameters: list[inspect.Parameter] = []
        bundles: dict[str, Any] = {}
        for parameter in inspect.signature(function).parameters.values():
            if dataclasses.is_dataclass(parameter.annotation):
                bundles[parameter.name] = parameter.annotation
                parameters += inspect.signature(bundles[parameter.name]).parameters.values()
            else:
                parameters.append(parameter)
        keyword = inspect.Parameter.KEYWORD_ONLY
        flag = Annotated[bool, typer.Option("--json", help="Print the receipt and nothing else.")]
        parameters.append(inspect.Parameter("as_json", keyword, default=False, annotation=flag))

        def command(as_json: bool, **given: Any) -> None:
            for key, bundle in bundles.items():
                given[key] = bundle(
                    **{f.name: given.pop(f.name) for f in dataclasses.fields(bundle)}
                )
            # Under --json, a stray print must not mix with the receipt.
            with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
                outcome = _attempt(lambda: function(**given))
            raise typer.Exit(conclude(name, outcome, as_json))

        signature = inspect.Signature([p.replace(kind=keyword) for p in parameters])
        command.__signature__ = signature  # type: ignore[attr-defined]
        command.__annotations__ = {p.name: p.annotation for p in parameters}
        group.command(name.split()[-1], help=doc, epilog=f"Example: {example}")(command)
        return function

    return register


def _stop_on_signals() -> None:
    last = -math.inf

    def stop(*_: object) -> None:
        # mise forwards a terminal's Ctrl-C, so it comes twice. The second would stop the clean-up.
        nonlocal last
        previous, last = last, time.monotonic()
        if last - previous > 1:
            raise KeyboardInterrupt

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)


def _attempt(work: Callable[[], Outcome]) -> Outcome:
    from leanevolve.core.process import kill_all, write_log

    _stop_on_signals()
    error: LeanEvolveError
    try:
        return work()
    except (LeanEvolveError, OSError) as failure:
        error = as_known(failure)
    except KeyboardInterrupt, typer.Abort:
        error = InterruptError("Stopped by a signal.", "Run the command again.")
    except Exception as bug:
        recovery = "Report this as a bug."
        with contextlib.suppress(OSError):
            log = write_log("internal-error", traceback.format_exc().encode(errors="replace"))
            recovery = f"Report this as a bug, with {log}."
        error = InfrastructureError(f"Internal error: {bug!r}", recovery)
    # Other threads may be waiting on Lean, and Python waits for them before it exits.
    kill_all()
    return Outcome(error.result, error=error)


def conclude(name: str, outcome: Outcome, as_json: bool) -> int:
    """Save the receipt, tell the user, and return the exit code."""
    from leanevolve.core.receipts.envelope import ReceiptError, TaskReceipt

    error, result = outcome.error, outcome.result
    exit_class = error.exit_class if error else ExitClass.OK
    receipt = TaskReceipt(
        task=name,
        exit_code=int(exit_class),
        exit_class=exit_class.name,
        result=result if isinstance(result, dict) else result.model_dump(mode="json"),
        error=ReceiptError(message=error.message, recovery=error.recovery) if error else None,
    ).model_dump()
    try:
        write_json(new_state_file("receipts", f"{name.replace(' ', '-')}.json"), receipt)
    except (OSError, UnicodeError) as failure:
        print(f"The receipt was not saved: {failure}", file=sys.stderr)
    if as_json:
        print(json.dumps(receipt, indent=2))
        return exit_class
    from leanevolve.views.terminal import console, show_error

    if outcome.show:
        outcome.show(console())
    if error:
        show_error(error)
    return exit_class

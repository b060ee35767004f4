"""`ledger`: the commands that check, fill and edit the research ledger."""

import getpass
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from leanevolve.cli.options import ProjectOption
from leanevolve.cli.task import CommandFunction, Outcome, app, said, task
from leanevolve.core.errors import LeanEvolveError, UsageError
from leanevolve.core.progress import Progress

if TYPE_CHECKING:
    from leanevolve.core.receipts.ledger import LedgerReplayed
    from leanevolve.ledger.store import Ledger

group = typer.Typer(rich_markup_mode=None)
app.add_typer(group, name="ledger")

DatabaseOption = Annotated[
    Path | None, Option("--database", help="The ledger's file; by default, the configured one.")
]
ArtifactsOption = Annotated[Path | None, Option("--artifacts", help="Its folder of artifacts.")]
ActorOption = Annotated[
    str | None, Option("--actor", help="The author to record; by default, your login name.")
]
ObjectArgument = Annotated[str, Argument(help="An id such as goal:main, or just the name.")]

# These options are accepted before the subcommand as well as after it.
_before: dict[str, Path | None] = {}


@group.callback()
def _options(database: DatabaseOption = None, artifacts: ArtifactsOption = None) -> None:
    """Keep one auditable record of goals, claims, sources and runs."""
    _before.update(database=database, artifacts=artifacts)


@dataclass(frozen=True)
class LedgerOptions:
    database: DatabaseOption = None
    artifacts: ArtifactsOption = None

    def open(self, *, files: bool = False, create: bool = False) -> Ledger:
        """Open the ledger. Pass `files` if the command reads or writes artifacts."""
        from leanevolve.core.settings import section
        from leanevolve.ledger.settings import LedgerSettings
        from leanevolve.ledger.store import Ledger

        database = self.database or _before.get("database")
        artifacts = self.artifacts or _before.get("artifacts")
        if not (database and artifacts):
            settings = section("ledger", LedgerSettings)
            if not database or (
                settings.database and settings.paths()[0].resolve() == database.resolve()
            ):
                database, artifacts = settings.paths()[0], artifacts or settings.paths()[1]
            elif files or create:
                raise UsageError(f"Where are the artifacts of {database}?", "Add --artifacts DIR.")
        return Ledger(database, artifacts or database.parent, create)


def ledger_task(
    name: str, example: str, outputs: str, time: str = "under a second"
) -> Callable[[CommandFunction], CommandFunction]:
    return task(
        f"ledger {name}",
        inputs="the ledger",
        outputs=outputs,
        time=time,
        example=f"leanevolve ledger {name} {example}".strip(),
        group=group,
    )


@ledger_task("init", "", "an empty ledger")
def init(place: LedgerOptions) -> Outcome:
    """Create the ledger, unless it exists."""
    from leanevolve.core.receipts.ledger import LedgerCreated

    with place.open(create=True) as ledger:
        ledger.last()
        result = LedgerCreated(database=ledger.name, events=ledger.head()["events"])
    return said(result, f"{result.database} is ready, with {result.events:,} events.")


@ledger_task("verify", "--deep", "the number of events and the head", "seconds")
def verify(
    place: LedgerOptions,
    deep: Annotated[bool, Option("--deep", help="Hash every artifact too.")] = False,
    expect: Annotated[
        str | None, Option(metavar="HASH", help="An earlier head hash that the chain must contain.")
    ] = None,
) -> Outcome:
    """Check the chain, every row derived from it, and the artifacts."""
    from leanevolve.core.receipts.ledger import LedgerVerified
    from leanevolve.ledger import verify as checks
    from leanevolve.views.terminal import progress

    with place.open(files=True) as ledger, progress("Verifying the ledger") as tell:
        result = LedgerVerified(**checks.verify(ledger, deep, expect, tell))
    return said(
        result,
        f"Intact: {result.events:,} events, {result.artifacts:,} artifacts"
        f" {'hashed' if deep else 'present'}.\nHead: {result.head or 'none'}",
    )


@ledger_task("rebuild", "", "fresh projections", "seconds")
def rebuild(place: LedgerOptions) -> Outcome:
    """Rebuild the derived tables from the events."""
    from leanevolve.core.receipts.ledger import LedgerRebuilt
    from leanevolve.ledger import verify as checks
    from leanevolve.views.terminal import progress

    with place.open() as ledger, progress("Rebuilding from the events") as tell:
        events = checks.rebuild(ledger, tell)
    return said(LedgerRebuilt(events=events), f"Rebuilt from {events:,} events.")


def _edit(
    place: LedgerOptions, kind: str, actor: str | None, file: Path | None = None, **fields: Any
) -> Outcome:
    from leanevolve.core.receipts.ledger import LedgerEdited
    from leanevolve.ledger.edits import edit
    from leanevolve.ledger.projections import told

    with place.open(files=file is not None) as ledger:
        event = edit(ledger, kind, file, actor=actor or getpass.getuser(), **fields)
    made = {"id": f"{fields['type']}:{fields['name']}"} if kind == "added" else {}
    result = LedgerEdited(**{**event.data, **made}, event=event.seq, hash=event.hash)
    return said(result, f"Event {event.seq}: {' '.join(told(event))}")


@ledger_task("add", 'claim main --text "Sorting is stable."', "a new event")
def add(
    kind: Annotated[
        str,
        Argument(
            metavar="TYPE", help="goal, claim, definition, proof, counterexample, source or note."
        ),
    ],
    name: Annotated[str, Argument(help="Adding a name again corrects its text and file.")],
    place: LedgerOptions,
    text: Annotated[str, Option(help="The statement, citation or note.")] = "",
    file: Annotated[Path | None, Option(help="A file to keep with it.")] = None,
    actor: ActorOption = None,
) -> Outcome:
    """Add an object. Adding one never marks a goal as proved."""
    return _edit(place, "added", actor, file, type=kind, name=name, text=text)


@ledger_task("link", "claim:main cites source:knuth", "a new event")
def link(
    source: ObjectArgument,
    relation: Annotated[str, Argument(help="depends_on, proves, refutes, supersedes or cites.")],
    target: ObjectArgument,
    place: LedgerOptions,
    retract: Annotated[
        str | None, Option(metavar="REASON", help="Withdraw the link instead.")
    ] = None,
    actor: ActorOption = None,
) -> Outcome:
    """Declare a relation between two objects."""
    ends = {"source": source, "relation": relation.replace("-", "_"), "target": target}
    if retract is None:
        return _edit(place, "linked", actor, None, **ends)
    return _edit(place, "unlinked", actor, None, reason=retract, **ends)


@ledger_task("annotate", 'claim:main "Try induction on the list."', "a new event")
def annotate(
    name: ObjectArgument, text: str, place: LedgerOptions, actor: ActorOption = None
) -> Outcome:
    """Attach a remark to an object."""
    return _edit(place, "annotated", actor, object=name, text=text)


@ledger_task("retract", 'claim:main --reason "Misstated."', "a new event")
def retract(
    name: ObjectArgument,
    place: LedgerOptions,
    reason: Annotated[str, Option(help="Why it is withdrawn.")] = "no reason given",
    undo: Annotated[bool, Option("--undo", help="Undo a retraction.")] = False,
    actor: ActorOption = None,
) -> Outcome:
    """Withdraw an object. A withdrawn proof or run no longer proves or refutes a goal."""
    return _edit(place, "retracted", actor, object=name, reason=None if undo else reason)


def _replay(
    ledger: Ledger, runs: Iterable[str], project: Path | None, tell: Progress
) -> tuple[LedgerReplayed, LeanEvolveError | None]:
    """Replay every run, even after one fails. Also return the first error."""
    from leanevolve.core.receipts.ledger import LedgerReplayed
    from leanevolve.core.scratch import scratch_folder
    from leanevolve.ledger.runs import confirm
    from leanevolve.workflows.replay import replay as check

    replayed: list[str] = []
    failed: dict[str, LeanEvolveError] = {}
    for run in runs:
        tell(f"Replaying {run}")
        try:
            with scratch_folder() as scratch:
                confirm(
                    ledger,
                    run,
                    scratch,
                    lambda folder: check(folder, project, progress=tell, finished=False),
                )
            replayed.append(run)
        except LeanEvolveError as error:
            cause = error.message.replace(str(scratch), "Its copy")
            failed[run] = type(error)(f"Run {run} did not replay. {cause}", error.recovery)
    result = LedgerReplayed(replayed=replayed, failed={run: str(e) for run, e in failed.items()})
    return result, next(iter(failed.values()), None)


@ledger_task("replay", "", "imported results that count", "as long as their audits")
def replay(
    place: LedgerOptions,
    runs: Annotated[
        list[str] | None, Argument(help="Run ids; by default, all that await a replay.")
    ] = None,
    project: ProjectOption = None,
) -> Outcome:
    """Check imported runs with Lean, so that their results count."""
    from leanevolve.ledger.projections import awaiting_runs
    from leanevolve.views.terminal import progress

    with place.open(files=True) as ledger, progress("Reading the queue") as tell:
        named = [run.removeprefix("run:") for run in runs or awaiting_runs(ledger)]
        result, error = _replay(ledger, named, project, tell)
    return said(result, f"{len(result.replayed)} of {len(named)} runs replayed.", error)


@ledger_task("import", "runs/* --replay", "new events", "seconds")
def import_(
    paths: Annotated[
        list[Path], Argument(help="Runs, folders of runs, or files from `ledger export`.")
    ],
    place: LedgerOptions,
    replay: Annotated[
        bool, Option("--replay", help="Also check them with Lean, so that their results count.")
    ] = False,
    project: ProjectOption = None,
) -> Outcome:
    """Import older runs or another ledger. Their results count only after a replay."""
    from leanevolve.core.receipts.ledger import LedgerImported
    from leanevolve.ledger.exchange import import_all
    from leanevolve.ledger.projections import awaiting_runs
    from leanevolve.views.terminal import progress

    with place.open(create=True) as ledger, progress("Importing") as tell:
        runs, new, faults = import_all(ledger, paths, tell)
        due = [run for run in awaiting_runs(ledger) if run in runs]
        checked, error = _replay(ledger, due, project, tell) if replay else ((), None)
        due = [run for run in awaiting_runs(ledger) if run in runs]
    text = f"Runs read: {len(runs)}. New events: {new:,}."
    if due:
        text += f" Runs whose results wait for `leanevolve ledger replay`: {len(due)}."
    if faults:
        text += f" Paths refused: {len(faults)}."
    result = LedgerImported(
        runs=sorted(runs),
        new_events=new,
        awaiting=due,
        refused=[*map(str, faults)],
        **dict(checked),
    )
    return said(result, text, faults[0] if faults else error)


@ledger_task("export", "ledger.zip", "one zip file", "seconds")
def export(
    path: Annotated[Path, Argument(help="A new zip file.")], place: LedgerOptions
) -> Outcome:
    """Write every event and artifact into one file."""
    from leanevolve.core.receipts.ledger import LedgerExported
    from leanevolve.ledger import exchange
    from leanevolve.views.terminal import progress

    with place.open(files=True) as ledger, progress("Exporting") as tell:
        result = LedgerExported(**exchange.export(ledger, path, tell))
    return said(result, f"Wrote {result.events:,} events to {result.path}.")

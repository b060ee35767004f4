"""`library`: list, show, export and prune the schemas that runs have kept."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leanevolve.cli.options import ProjectOption
from leanevolve.cli.task import Outcome, said, task
from leanevolve.core.errors import UsageError
from leanevolve.core.files import shown, write_atomic
from leanevolve.core.paths import LAKEFILES, nearest

if TYPE_CHECKING:
    from leanevolve.library.store import Store

EXPORT_MARK = "-- Exported by `leanevolve library export`.\n"


class Action(StrEnum):
    LIST = "list"
    SHOW = "show"
    EXPORT = "export"
    PRUNE = "prune"


@task(
    "library",
    inputs="The schema library",
    outputs="Its schemas as a table, as Lean text or as a module",
    time="under a second",
    example="leanevolve library export --output Schemas.lean",
)
def library(
    action: Annotated[Action, Argument(help="What to do.")] = Action.LIST,
    names: Annotated[list[str] | None, Argument(help="Schemas; by default, all.")] = None,
    file: Annotated[
        Path | None, Option("--library", help="The library; by default, the workspace's.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="export: the file.")] = None,
    imports: Annotated[
        list[str] | None,
        Option("--import", help="export: a module to import; by default, the project's roots."),
    ] = None,
    project: ProjectOption = None,
    idle_days: Annotated[
        float | None, Option(min=0, help="prune: schemas not added or used in this many days.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="prune: list, but remove nothing.")] = False,
) -> Outcome:
    """List, show, export or prune the proved schemas that runs have kept."""
    from leanevolve.core.receipts.library import LibraryResult
    from leanevolve.library.store import Store, as_module
    from leanevolve.project.lake import Project
    from leanevolve.views.terminal import table

    if file and not file.is_file():
        raise UsageError(f"There is no library {shown(file)}.", "Check the path and try again.")
    store = Store(file)
    if action == Action.PRUNE:
        return _prune(store, names or [], idle_days, dry_run)
    schemas = store.get(*names) if names else store.all()
    result = LibraryResult(library=shown(store.path), schemas=schemas)
    if action == Action.LIST:
        rows = [(s.name, s.use_count, s.origin, s.statement) for s in schemas]
        listing = table(("Name", "Uses", "From goal", "Statement"), rows)
        empty = "The library is empty. `leanevolve prove` adds what it proves."
        return Outcome(result, lambda console: console.print(listing if rows else empty))
    if action == Action.SHOW:
        text = as_module(schemas, [])
    else:
        if imports is None and (project or nearest(Path.cwd(), *LAKEFILES)):
            imports = Project.around(project).root_modules()
        text = EXPORT_MARK + as_module(schemas, imports or [])
    result = result.model_copy(update={"source": text})
    if action == Action.EXPORT and output:
        if output.exists() and not output.read_bytes().startswith(EXPORT_MARK.strip().encode()):
            raise UsageError(
                f"{shown(output)} exists and is not an earlier export.", "Choose another --output."
            )
        write_atomic(output, text)
        result = result.model_copy(update={"path": shown(output)})
        text = f"Wrote {len(schemas)} schemas to {shown(output)}."
    return said(result, text)


def _prune(store: Store, names: list[str], idle_days: float | None, dry_run: bool) -> Outcome:
    from leanevolve.core.receipts.library import PruneResult

    if not names and idle_days is None:
        raise UsageError(
            "Say what to prune: names, or --idle-days.", "leanevolve library prune --idle-days 90"
        )
    removed = store.prune(names, idle_days, dry_run)
    kept = sorted(set(names) - set(removed))
    lines = [f"{'Would remove' if dry_run else 'Removed'} {len(removed)} schemas.", *removed]
    lines += [f"Kept {name}: another schema uses it." for name in kept]
    result = PruneResult(library=shown(store.path), removed=removed, kept=kept, dry_run=dry_run)
    return said(result, "\n".join(lines))

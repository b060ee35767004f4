"""`search`: find lemmas in the project's environment and in the library."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from leanevolve.cli.options import ProjectOption
from leanevolve.cli.task import Outcome, task
from leanevolve.core.errors import UsageError
from leanevolve.core.paths import LAKEFILES, nearest

if TYPE_CHECKING:
    from rich.console import Console

MAX_HITS = 1000
MAX_QUERY_CHARACTERS = 100_000


@task(
    "search",
    inputs="Words, a goal state, a statement or a name",
    outputs="The best lemmas, with their signatures",
    time="about a second; the first search builds an index",
    example='leanevolve search "(xs ++ ys).length"',
)
def search(
    query: Annotated[str, Argument(help="Words, a goal state, a statement or a misspelt name.")],
    project: ProjectOption = None,
    k: Annotated[int, Option("-k", min=1, max=MAX_HITS, help="How many lemmas.")] = 16,
    imports: Annotated[
        list[str] | None,
        Option("--import", help="Search under this module, not the project's roots. Repeatable."),
    ] = None,
) -> Outcome:
    """Find lemmas in the project's environment and in the library."""
    from leanevolve.core.receipts.library import SearchResult
    from leanevolve.library.retriever import Retriever
    from leanevolve.library.store import Store
    from leanevolve.project.lake import Project
    from leanevolve.views.terminal import plain, progress

    if not 0 < len(query.strip()) <= MAX_QUERY_CHARACTERS:
        raise UsageError(
            f"A query has 1 to {MAX_QUERY_CHARACTERS:,} characters.",
            'leanevolve search "length of a reversed list"',
        )
    if not (imports or project or nearest(Path.cwd(), *LAKEFILES)):
        imports = ["Init", "Std"]
    with progress("Searching") as report:
        (found := Project.around_or_bare(project)).runner.progress = report
        retriever = Retriever(found, imports, report, Store())
        hits = retriever.search(query, k)

    def show(console: Console) -> None:
        for hit in hits:
            statement = plain(hit.signature.removeprefix(hit.name))
            line = plain("") + plain(hit.name, "bold") + statement + plain(f"  {hit.module}", "dim")
            console.print(line, soft_wrap=True)
        if not hits:
            console.print("No lemma matches.")
        if retriever.build_error:
            note = "Modules that do not build were left out; `lake build` shows why."
            console.print(plain(note, "yellow"))

    return Outcome(SearchResult(hits=hits, build_error=retriever.build_error), show)

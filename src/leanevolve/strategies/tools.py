"""Opening the shared tools of a search run: the model client, the library and lemma search."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from leanevolve.core.errors import UsageError
from leanevolve.library.store import Store
from leanevolve.llm.client import Client
from leanevolve.llm.config import Models
from leanevolve.project.lake import Project
from leanevolve.runs.record import Run
from leanevolve.search.goal_search import Tools
from leanevolve.search.settings import StrategySettings

if TYPE_CHECKING:
    from leanevolve.library.retriever import Retriever


def needs_model(settings: StrategySettings, models: Models) -> bool:
    if models.builtin and settings.name not in ("auto", "builtin"):
        raise UsageError(
            f"The strategy `{settings.name}` needs a model.",
            "Add --model NAME or --model-command CMD, or use --strategy builtin.",
        )
    return not models.builtin and settings.name != "builtin"


def retrievers(project: Project, library: Store | None) -> Callable[[tuple[str, ...]], Retriever]:
    mutex = threading.Lock()

    @functools.lru_cache(8)
    def build(modules: tuple[str, ...]) -> Retriever:
        from leanevolve.library.retriever import Retriever

        return Retriever(project, list(modules), library=library, background=True)

    def retriever(modules: tuple[str, ...]) -> Retriever:
        with mutex:
            return build(modules)

    return retriever


@contextlib.contextmanager
def open_tools(
    run: Run,
    project: Project,
    settings: StrategySettings,
    models: Models,
    library: Store | None,
) -> Iterator[tuple[Tools, Client | None]]:
    with (
        Client(models, run) if needs_model(settings, models) else contextlib.nullcontext() as client
    ):
        yield (
            Tools(settings, client, library, run.append, retrievers(project, library)),
            client,
        )


def searches_per_worker(with_model: bool) -> int:
    # While one search waits for its model, another can use the worker.
    return 2 if with_model else 1

"""Lemma search over one Lean environment, and over the schema library."""

import functools
import re
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Concatenate

import numpy as np

from leanevolve.core.deadline import off_the_clock
from leanevolve.core.errors import InterruptError
from leanevolve.core.progress import Progress, silent
from leanevolve.library.index import find_cover, open_corpus
from leanevolve.library.modules import Environment, known_environment
from leanevolve.library.naming import by_name, by_words
from leanevolve.library.ragged import Floats, Ints
from leanevolve.library.ranking import rank
from leanevolve.library.schema_corpus import schema_part
from leanevolve.library.segment import Corpus
from leanevolve.library.store import Store
from leanevolve.library.terms import Field, codes
from leanevolve.project.lake import Project

# How long after its start a background index is waited for: enough to take in an edit.
GRACE_SECONDS = 5
# Of a longer query, only the end is read: that is where a goal state has its conclusion.
QUERY_CHARACTERS = 8000
_IDENTIFIER = re.compile(r"[\w.'?!«»]+")
_COMPOUND = re.compile(r"\w[._]\w|[a-z][A-Z]")
_FORMULA = re.compile(r"[^\w\s.,'\"?!`-]|\s-\s|\b_\b")


@dataclass(frozen=True)
class Hit:
    name: str
    # Nearly as `#check` prints it, starting with the name.
    signature: str
    # Up to 1. Comparable within one answer only.
    score: float
    module: str
    line: int = 0
    doc: str = ""
    # "theorem", "definition", "open" (rests on `sorry`) or "schema".
    kind: str = "theorem"


def _guarded[**P](
    query: Callable[Concatenate[Retriever, P], list[Hit]],
) -> Callable[Concatenate[Retriever, P], list[Hit]]:
    """Prompts can do without lemmas, so a background index that cannot be read finds nothing."""

    @functools.wraps(query)
    def guarded(self: Retriever, /, *args: P.args, **keywords: P.kwargs) -> list[Hit]:
        try:
            return query(self, *args, **keywords)
        except InterruptError:
            raise
        except Exception as failure:  # NumPy has many ways to say that a file is damaged
            if not self.background:
                raise
            self.failure = self.failure or failure
            return []

    return guarded


class Retriever:
    """Searches one environment, and builds its index if needed. Threads may share one.

    `imports` are module names, which must build; `None` means as much of the project as builds.
    In the `background`, searches use as much of the index as is ready, and never raise.
    """

    def __init__(
        self,
        project: Project,
        imports: Sequence[str] | None = None,
        progress: Progress = silent,
        library: Store | None = None,
        background: bool = False,
    ) -> None:
        self._library, self._grace_ends = library, time.monotonic() + GRACE_SECONDS
        self._environment = Environment([], "", 0)
        self._corpus: tuple[int, Corpus] | None = None
        self._version, self._ended = 0, threading.Event()
        self.background = background
        # In the background, what stopped the build or a search.
        self.failure: Exception | None = None

        def index() -> None:
            known = known_environment(project, imports)
            if known and not find_cover(known.modules)[1]:
                return self._advance(known)
            # A search of a finished index has no use for the workers' code.
            from leanevolve.library.indexer import index_environment

            return index_environment(project, imports, known, progress, self._advance)

        def in_background() -> None:
            try:
                index()
            except Exception as failure:
                self.failure = failure
            self._ended.set()

        if background:
            threading.Thread(target=in_background, daemon=True).start()
        else:
            index()
            self._ended.set()

    def _advance(self, environment: Environment) -> None:
        self._environment, self._version = environment, self._version + 1

    @property
    def build_error(self) -> str:
        return self._environment.build_error

    @property
    def corpus(self) -> Corpus:
        if not self._ended.is_set():
            with off_the_clock():
                self._ended.wait(max(self._grace_ends - time.monotonic(), 0))
        version = self._version
        if not self._corpus or self._corpus[0] != version:
            cover, _ = find_cover(self._environment.modules)
            self._corpus = version, open_corpus(cover) if cover else Corpus([schema_part([])])
        return self._corpus[1]

    @_guarded
    def search(self, query: str, k: int = 16, constants: Iterable[str] = ()) -> list[Hit]:
        """Proved theorems for words, a goal state, a statement or a name that may be misspelt."""
        query, constants = query.strip().strip("`")[-QUERY_CHARACTERS:], list(constants)
        corpus = self.corpus
        if schemas := self._library.relevant(query, k, constants) if self._library else ():
            # Scores are comparable only within one corpus.
            corpus = Corpus([*corpus.parts, schema_part(schema.entry() for schema in schemas)])
        is_identifier = _IDENTIFIER.fullmatch(query)
        if constants or _FORMULA.search(query):
            return _hits(corpus, *rank(corpus, query, k, constants))
        if is_identifier and _COMPOUND.search(query):
            return _hits(corpus, *by_name(corpus, query, k, corpus.is_theorem))
        hits = _hits(corpus, *by_words(corpus, query, k))
        if is_identifier:
            near = _hits(corpus, *by_name(corpus, query, k, corpus.is_theorem))
            hits = [h for h in near if h.name == query] + [h for h in hits if h.name != query]
            hits = hits or near
        return sorted(hits, key=lambda hit: -hit.score)[:k]

    def lookup(self, name: str) -> Hit | None:
        """The theorem or definition with exactly this full name."""
        return next((hit for hit in self._named(name) if hit.name == name), None)

    @_guarded
    def _named(self, name: str) -> list[Hit]:
        _, entries, _ = (corpus := self.corpus).postings(codes(Field.NAME, [name]))
        return _hits(corpus, entries, np.ones(len(entries)))

    @_guarded
    def near_names(self, name: str, k: int = 5) -> list[Hit]:
        """What an unknown identifier may have meant, definitions included."""
        near = by_name(corpus := self.corpus, name[:QUERY_CHARACTERS], k, corpus.visible)
        return [hit for hit in _hits(corpus, *near) if hit.kind != "open"]


def _hits(corpus: Corpus, numbers: Ints, scores: Floats) -> list[Hit]:
    return [
        Hit(e.name, e.signature, round(float(score), 4), e.module, e.line, e.doc.strip(), e.kind)
        for e, score in zip(map(corpus.entry, numbers), scores, strict=True)
    ]

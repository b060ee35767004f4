"""Lemma search over one Lean environment, and over the schema library."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from leanevolve.core.progress import Progress, silent
from leanevolve.library.index import open_corpus
from leanevolve.library.modules import environment
from leanevolve.library.naming import by_name, by_words
from leanevolve.library.ranking import rank
from leanevolve.library.schema_corpus import schema_part
from leanevolve.library.segment import Corpus, Floats, Ints
from leanevolve.library.store import Store
from leanevolve.library.terms import Field, codes
from leanevolve.project.lake import Project

# Of a longer query, only the end is read: that is where a goal state has its conclusion.
QUERY_CHARACTERS = 8000
_IDENTIFIER = re.compile(r"[\w.'?!«»]+")
_COMPOUND = re.compile(r"\w[._]\w|[a-z][A-Z]")
_FORMULA = re.compile(r"[^\w\s.,'\"?!`-]|\s-\s|\b_\b")


@dataclass(frozen=True)
class Hit:
    name: str
    # As `#check` prints it, starting with the name.
    signature: str
    # Up to 1. Comparable within one answer only.
    score: float
    module: str
    line: int = 0
    doc: str = ""
    # "theorem", "definition", "open" (rests on `sorry`) or "schema".
    kind: str = "theorem"


class Retriever:
    """Searches one environment, and builds its index if needed. Threads may share one.

    `imports` are module names, which must build; `None` means as much of the project as builds.
    """

    def __init__(
        self,
        project: Project,
        imports: Sequence[str] | None = None,
        progress: Progress = silent,
        library: Store | None = None,
    ) -> None:
        modules, self.build_error = environment(project, imports, progress)
        self.corpus = open_corpus(project, modules, progress)
        self._library = library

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
        _, entries, _ = self.corpus.postings(np.array(list(codes(Field.NAME, [name]))))
        hits = _hits(self.corpus, entries, np.ones(len(entries)))
        return next((hit for hit in hits if hit.name == name), None)

    def near_names(self, name: str, k: int = 5) -> list[Hit]:
        """What an unknown identifier may have meant, definitions included."""
        near = by_name(self.corpus, name[:QUERY_CHARACTERS], k, self.corpus.visible)
        return [hit for hit in _hits(self.corpus, *near) if hit.kind != "open"]


def _hits(corpus: Corpus, numbers: Ints, scores: Floats) -> list[Hit]:
    return [
        Hit(e.name, e.signature, round(float(score), 4), e.module, e.line, e.doc.strip(), e.kind)
        for e, score in zip(map(corpus.entry, numbers), scores, strict=True)
    ]

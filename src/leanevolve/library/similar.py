"""Ranking theorems that are in no index, such as those before a hole in the file being read."""

from collections.abc import Iterable, Sequence

from leanevolve.library.entry import SCHEMA_MODULE, Entry
from leanevolve.library.ranking import rank
from leanevolve.library.schema_corpus import schema_part
from leanevolve.library.segment import Corpus
from leanevolve.library.text import as_statement


class Theorems:
    def __init__(self, theorems: Iterable[tuple[str, str, Sequence[str]]]) -> None:
        """Each is given by its name, its binders with its type, and the constants in those."""
        entries = [
            Entry(name, SCHEMA_MODULE, 0, "theorem", f"{name} {type_}", "", [*constants], [], [])
            for name, type_, constants in theorems
        ]
        self._part, self._count = schema_part(entries), len(entries)

    def similar(self, goal: str, k: int, constants: Iterable[str] = ()) -> list[tuple[int, float]]:
        """The positions of the nearest theorems, and their scores. The goal would score about 1."""
        # The ranker's odds mean little in a small corpus, so the goal itself sets the scale.
        constants = list(constants)
        statement = f"goal {as_statement(goal)}"
        itself = Entry("goal", SCHEMA_MODULE, 0, "theorem", statement, "", constants, [], [])
        corpus = Corpus([self._part, schema_part([itself])])
        places, scores = rank(corpus, goal, k + 1, constants, unlikely=True)
        ranked = zip(places.tolist(), scores.tolist(), strict=True)
        return [(place, score) for place, score in ranked if place < self._count][:k]

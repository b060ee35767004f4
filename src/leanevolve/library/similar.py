"""Ranking theorems that are in no index, such as those before a hole in the file being read."""

from collections.abc import Iterable, Sequence

from leanevolve.library.entry import SCHEMA_MODULE, Entry
from leanevolve.library.ranking import best, resemblance
from leanevolve.library.schema_corpus import schema_part
from leanevolve.library.segment import Corpus
from leanevolve.library.text import as_statement


def _entry(name: str, statement: str, constants: Iterable[str]) -> Entry:
    return Entry(name, SCHEMA_MODULE, 0, "theorem", f"{name} {statement}", "", [*constants], [], [])


class Theorems:
    def __init__(self, theorems: Iterable[tuple[str, str, Sequence[str]]]) -> None:
        """Each is given by its name, its binders with its type, and the constants in those."""
        self._part = schema_part(_entry(*theorem) for theorem in theorems)

    def similar(self, goal: str, k: int, constants: Sequence[str] = ()) -> list[tuple[int, float]]:
        """The positions of the nearest theorems, and their scores. The goal itself would score 1.

        The ranker's network is left out. It says whether a proof would cite a theorem, and a proof
        to follow is often of the same fact about other things.
        """
        itself = schema_part([_entry("goal", as_statement(goal), constants)])
        scores = resemblance(Corpus([self._part, itself]), goal, constants)
        scores = scores[:-1] / max(scores[-1], 1e-9)
        return [(int(place), float(scores[place])) for place in best(scores, k)]

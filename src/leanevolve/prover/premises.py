"""The lemmas and the earlier proofs that bear on a goal, from its file and from its imports.

`library/` ranks them. The file in hand is in no index, so Lean lists it for each search.
"""

import functools
import math
import threading
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from leanevolve.core.deadline import off_the_clock
from leanevolve.core.errors import InterruptError, LeanEvolveError
from leanevolve.core.values import Goal
from leanevolve.library.entry import Entry
from leanevolve.project.lake import Project
from leanevolve.prover.goal_info import Inspector, LemmaInfo
from leanevolve.syntax.names import last_part, unqualified

if TYPE_CHECKING:
    from leanevolve.library.segment import Corpus

# What one query of the ranker costs, in heartbeats.
_RANKING_COST = 60
_CANDIDATES = 400
# These are added to the logarithm of a lemma's odds: for standing in the goal's file, for standing
# just above the goal, and for having the words of its name.
_SAME_FILE, _JUST_ABOVE, _SAME_WORDS = 0.7, 1.8, 3.0
# `_JUST_ABOVE` falls by a factor of e with each so many declarations.
_REACH = 8
# The logarithm of the odds of a nearby lemma that the ranker left out, against those of its best.
_UNRANKED = -6.0
# Each of these types has its own copy of the general lemmas, which is of no use for another type.
_CONCRETE = {"Nat", "Int", "Rat", "Real", "Complex", "Fin", "BitVec", "Array", "Vector", "String"}
_CONCRETE |= {f"{kind}{size}" for kind in ("Int", "UInt") for size in (8, 16, 32, 64)}
_CONCRETE |= {"USize", "ISize", "Dyadic"}
_LISTING_SECONDS = 120
_mutex = threading.Lock()


@functools.lru_cache(8)
def _imported(project: Project, modules: tuple[str, ...], build: str) -> Corpus | None:
    """`build` tells builds of the imports apart. With no index, the file's own lemmas remain."""
    from leanevolve.library.retriever import Retriever

    try:
        return Retriever(project, modules, project.runner.progress).corpus
    except InterruptError:
        raise
    except LeanEvolveError, OSError, ValueError:
        return None


def _words_of(name: str) -> set[str]:
    from leanevolve.library.text import name_words

    return {*name_words(last_part(name))}


def _may_bear_on(entry: Entry, constants: Collection[str]) -> bool:
    subject = entry.name.partition(".")[0]
    is_foreign = subject in _CONCRETE and subject in entry.constants and subject not in constants
    return entry.is_theorem and not (entry.module and (is_foreign or entry.is_automatic))


class Premises:
    def __init__(self, inspector: Inspector) -> None:
        self._inspector, self._meter = inspector, inspector.meter
        self.owner = self._meter.workbench.owner(inspector.root)
        self._facts: dict[str, LemmaInfo | None] = {}
        self._open: set[str] = set()
        self._grind_forms: dict[str, list[str]] = {}

    def ask(self, goal: Goal, about: str, names: Sequence[str], **arguments: object) -> Any:
        request = {"about": about, "names": names, "roots": self._inspector.roots, **arguments}
        reply = self._meter.ask(goal, "lemmas", **request) if names or about == "matching" else None
        return reply["answer"] if reply else []

    @functools.cached_property
    def corpus(self) -> Corpus:
        """The imports, then the file up to the goal. It is made off the clock."""
        # This imports NumPy, which an easy goal should not wait for.
        from leanevolve.library.schema_corpus import schema_part
        from leanevolve.library.segment import Corpus

        inspector, workbench = self._inspector, self._meter.workbench
        source = workbench.source
        with off_the_clock():
            with _mutex:
                imported = _imported(workbench.pool.project, tuple(source.modules), source.key)
            # The index leaves out open lemmas, so those that may be used are listed here.
            elsewhere = (n for n in inspector.usable if not n.startswith(f"{workbench.module}:"))
            request = {
                "about": "entries",
                "roots": [],
                "names": sorted(map(unqualified, elsewhere)),
            }
            reply = workbench.ask(inspector.root, "lemmas", _LISTING_SECONDS, **request)
            entries = [Entry.decode(record) for record in (reply["answer"] if reply else ())]
            self._open = {entry.name for entry in entries if entry.kind == "open"}
            usable = (e._replace(kind="theorem") if e.kind == "open" else e for e in entries)
            own = schema_part(sorted(usable, key=lambda entry: (entry.line, entry.name)), "")
            return Corpus([*(imported.parts if imported else ()), own])

    def _bonus(self, number: int, entry: Entry, ours: set[str]) -> float:
        """`ours` are the words of the goal's own name."""
        distance = len(self.corpus.visible) - 1 - number
        bonus = 0 if entry.module else _SAME_FILE + _JUST_ABOVE * math.exp(-distance / _REACH)
        theirs = _words_of(entry.name)
        return bonus + _SAME_WORDS * math.pow(len(ours & theirs) / max(len(ours | theirs), 1), 1.5)

    def _ordered(self, scores: dict[int, float], constants: Collection[str]) -> list[Entry]:
        entries = {n: e for n in scores if _may_bear_on(e := self.corpus.entry(n), constants)}
        ours = _words_of(self.owner.name) if self.owner else set()
        total = {n: scores[n] + self._bonus(n, entry, ours) for n, entry in entries.items()}
        return [entries[n] for n in sorted(total, key=lambda number: -total[number])]

    def _just_above(self, count: int) -> range:
        total, own = len(self.corpus.visible), len(self.corpus.parts[-1][0]["module"])
        return range(total - min(own, count), total)

    def _described(self, goal: Goal, names: Sequence[str]) -> list[LemmaInfo]:
        """Those of the lemmas that exist at the goal and may be used."""
        new = [name for name in names if name not in self._facts]
        self._facts |= dict.fromkeys(new)
        for lemma in (LemmaInfo(**found) for found in self.ask(goal, "facts", new)):
            self._facts[lemma.constant] = lemma if self._inspector.allows(lemma) else None
        return list(filter(None, map(self._facts.get, names)))

    def allowed(self, goal: Goal, names: Sequence[str]) -> list[str]:
        """Without those that rest on an open lemma that must not be used."""
        self._described(goal, [name for name in names if name in self._open])
        return [name for name in names if name not in self._open or self._facts[name]]

    def ranked(self, goal: Goal, constants: Collection[str], count: int) -> list[str]:
        """The theorems that a proof may use, the likeliest first."""
        from leanevolve.library.ranking import log_odds

        self._meter.charge(_RANKING_COST)
        numbers, odds = log_odds(self.corpus, goal.state, sorted(constants))
        scores = dict.fromkeys(self._just_above(3 * _REACH), _UNRANKED)
        best_first = sorted(zip(odds - odds.max(initial=-math.inf), numbers, strict=True))[::-1]
        scores |= {int(number): float(score) for score, number in best_first[:_CANDIDATES]}
        names = [entry.name for entry in self._ordered(scores, constants)]
        return self.allowed(goal, names[:count])

    def above(self, goal: Goal, count: int) -> list[str]:
        """The theorems that stand just above the goal in its file."""
        entries = map(self.corpus.entry, self._just_above(count))
        return self.allowed(goal, [entry.name for entry in entries if entry.is_theorem])

    def with_uses(self, goal: Goal, names: Sequence[str]) -> list[LemmaInfo]:
        lemmas = self._described(goal, names)
        uses = self.ask(goal, "uses", [lemma.constant for lemma in lemmas])
        return [replace(lemma, uses=found) for lemma, found in zip(lemmas, uses, strict=False)]

    def grind_forms(self, goal: Goal, lemmas: Sequence[LemmaInfo]) -> list[list[str]]:
        """For each lemma, the modifiers with which `grind` accepts it."""
        new = [lemma.constant for lemma in lemmas if lemma.constant not in self._grind_forms]
        self._grind_forms.update(zip(new, self.ask(goal, "grind", new), strict=False))
        return [self._grind_forms.get(lemma.constant, []) for lemma in lemmas]

    def neighbours(self, goal: Goal, constants: Collection[str], count: int) -> list[Entry]:
        """The theorems whose statements are most like the goal."""
        from leanevolve.library.ranking import best, resemblance

        self._meter.charge(_RANKING_COST)
        likeness = resemblance(self.corpus, goal.state, sorted(constants))
        numbers = (*map(int, best(likeness, 5 * count)), *self._just_above(3 * _REACH))
        scale = 6 / float(likeness.max(initial=1e-9))
        return self._ordered({n: scale * float(likeness[n]) for n in numbers}, constants)[:count]
